"""The pool of selected strategies, and the training examples made from it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_core.messages.utils import convert_to_openai_messages

from moot.graphs.running import input_of
from moot.nodes.cmad.echoes import Echoes
from moot.nodes.intake import read_task
from moot.prompts import Prompts
from moot.records import Problem
from moot.runs.log import Row
from moot.settings import CmadSettings
from moot.similarity.embedding import embed
from moot.trainers.finetuning import Example, Fit

CAUSES = {
    "selector": "your selector kept none",
    "correctness": (
        "correctness selection dropped them all, since no vote had a strict majority. Use more "
        "questions, stronger agents or --no-correctness-selection"
    ),
    "alignment": "the alignment stage dropped them all, since each stated the final answer",
}


@dataclass(frozen=True)
class Entry:
    """The strategies that one debate of one question left."""

    problem: Problem
    iteration: int
    strategies: list[str]

    def row(self) -> dict[str, Any]:
        question = {"id": self.problem.id, "question": self.problem.question}
        return {**question, "iteration": self.iteration, "strategies": self.strategies}


def entries_of(problems: Sequence[Problem], rows: Sequence[Row], iteration: int) -> list[Entry]:
    pairs = ((problems[row["index"]], row) for row in rows)
    return [Entry(problem, iteration, row["examples"]) for problem, row in pairs if row["examples"]]


def without_near_copies(pool: list[Entry], new: list[Entry], settings: CmadSettings) -> list[Entry]:
    """The new entries, less each strategy that is nearly one from any question or iteration."""
    from moot.similarity.diversity import select_diverse

    if not (new and settings.diversity_selection and settings.pool_tau) or settings.selector:
        return new
    texts = [strategy for entry in pool + new for strategy in entry.strategies]
    picks = set(select_diverse(embed(texts, settings.embedder), settings.pool_tau))
    position = iter(range(sum(len(entry.strategies) for entry in pool), len(texts)))
    thinned = (
        replace(entry, strategies=[text for text in entry.strategies if next(position) in picks])
        for entry in new
    )
    return [entry for entry in thinned if entry.strategies]


def without_echoes(pool: Sequence[Entry], prompts: Prompts, settings: CmadSettings) -> list[Entry]:
    """Moot 0.1 selected stock and copied strategies too, and its finished debates hold them."""
    entries = []
    for entry in pool:
        echoes = Echoes(prompts, read_task(input_of(entry.problem), settings.answer_type))
        if own := [text for text in entry.strategies if text not in echoes]:
            entries.append(replace(entry, strategies=own))
    return entries


def kept_by_stage(rows: Sequence[Row], pooled: Sequence[Entry]) -> dict[str, int]:
    kept: Counter[str] = Counter()
    for row in rows:
        kept.update(row["kept"])
    return {**kept, "pool": sum(len(entry.strategies) for entry in pooled)}


def why_none(kept: Mapping[str, int], echoes: int, settings: CmadSettings) -> str:
    stage = next((stage for stage, count in kept.items() if not count), None)
    if stage is None or echoes == kept["proposed"]:
        return (
            "No training example survived: every strategy was a stock one, or a copy of an "
            "example in the prompt. Use a stronger --generator, or more questions."
        )
    counts = ", ".join(f"{name} {count}" for name, count in kept.items())
    if echoes:
        counts += f". Of those proposed, {echoes} were set aside first as stock or copied"
    return (
        f"No training example survived: {CAUSES.get(stage, f'{stage} dropped them all')}. "
        f"Strategies left after each stage: {counts}. To reuse these debates under other "
        f"settings, give a new --out and --cache {settings.cache or settings.out}."
    )


def as_examples(
    entries: Sequence[Entry], prompts: Prompts, settings: CmadSettings
) -> list[Example]:
    """The serving prompt, asking for as many strategies as were kept; then those strategies."""
    examples = []
    for entry in entries:
        task = read_task(input_of(entry.problem), settings.answer_type)
        prompt = prompts.messages("strategies", **task, count=len(entry.strategies), similar=[])
        listed = "\n".join(f"{n}. {text}" for n, text in enumerate(entry.strategies, 1))
        examples.append(Example(convert_to_openai_messages(prompt), listed))
    return examples


def write_library(folder: Path, pool: Sequence[Entry], embedder: str) -> Fit:
    from moot.similarity.library import Library

    Library.write(folder, [entry.row() for entry in pool], embedder)
    return Fit(examples=len(pool), too_long=0, losses=[])
