"""The pool of selected strategies, as training examples and in OpenAI's and Nova's formats."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_core.messages.utils import convert_to_openai_messages

from moot.evaluation.export import as_chat, stored_winner
from moot.files import write_lines
from moot.forms import form_for
from moot.graphs.running import input_of
from moot.learned.cmad.diversity import select_diverse
from moot.learned.cmad.library import Library
from moot.learned.embedding import embed
from moot.nodes.cmad.filters import Echoes, states_answer
from moot.nodes.intake import read_task
from moot.records import Problem
from moot.runtime.resources import Resources
from moot.runtime.state import Data
from moot.settings import CmadSettings
from moot.storage.rows import Row
from moot.trainers.cmad.history import Iteration
from moot.trainers.finetuning import Example, Fit

CAUSES = {
    "selector": "your selector kept none",
    "correctness": (
        "correctness selection dropped them all, since no vote had a strict majority. Use more "
        "questions, stronger agents or --no-correctness-selection"
    ),
    "alignment": "the alignment stage dropped them all, since each stated the final answer",
}

NOVA_RESERVED = re.compile(
    r"(User|Bot|Assistant|System|Thought):|\[EOS\]|<(image|video)>", re.IGNORECASE
)
"""A Nova job fails if a text holds one of these, so its colon or its brackets are replaced."""
UNRESERVED = str.maketrans({":": " -", "[": "(", "]": ")", "<": "(", ">": ")"})


@dataclass(frozen=True)
class Entry:
    """The strategies that one debate of one question left."""

    problem: Problem
    iteration: int
    strategies: list[str]
    asked: int
    """How many strategies the generator was asked for."""
    fillers: list[str]
    """Those that were not selected, but may fill an exported list up. The preferred first."""

    def row(self) -> dict[str, Any]:
        question = {"id": self.problem.id, "question": self.problem.question}
        return {**question, "iteration": self.iteration, "strategies": self.strategies}


def entries_of(
    problems: Sequence[Problem], rows: Sequence[Row], iteration: int, settings: CmadSettings
) -> list[Entry]:
    """An entry for each debate that left any examples."""
    pairs = ((problems[row["index"]], row) for row in rows)
    return [
        Entry(problem, iteration, row["examples"], len(row["strategies"]), _fillers(row, settings))
        for problem, row in pairs
        if row["examples"]
    ]


def entries_for(
    problems: Sequence[Problem], found: Iteration, settings: CmadSettings
) -> list[Entry]:
    """An entry for each question with the served strategies, if any of those has a text."""
    records = [one for one in found.records if one.strategy.text]
    served = list(dict.fromkeys(one.strategy.text for one in records if one.served))
    harmless = [one.strategy.text for one in records if one.gain.trained >= one.gain.untrained]
    agents = settings.for_method().agents
    return [Entry(one, found.number, served, agents, harmless) for one in problems if served]


def _fillers(row: Row, settings: CmadSettings) -> list[str]:
    """The unselected strategies that may fill up an exported list. None states the answer."""
    if settings.selector:
        return []
    answer, asked = row["answer"], (row["question"], row["choices"])
    safe = [text for text in row["others"] if not (answer and states_answer(text, answer, *asked))]
    if not settings.correctness_selection:
        return safe
    right = {row["strategies"][agent - 1] for agent in _right_throughout(row)}
    return [text for text in safe if text in right]


def _right_throughout(row: Row) -> set[int]:
    """The agents who always gave the answer that won. Open answers count in the last round only."""
    winner, turns = stored_winner(row, by_count=True), row["turns"]
    if all(turn["answer"] is None for turn in turns):
        turns = [turn for turn in turns if turn["round"] == turns[-1]["round"]]
    astray = {turn["agent"] for turn in turns if winner is None or turn["group"] != winner}
    return {turn["agent"] for turn in turns} - astray


def without_near_copies(pool: list[Entry], new: list[Entry], settings: CmadSettings) -> list[Entry]:
    """The new entries, less each strategy that is nearly one from any question or iteration."""
    if not (new and settings.diversity_selection and settings.pool_tau) or settings.selector:
        return new
    texts = [strategy for entry in pool + new for strategy in entry.strategies]
    picks = set(select_diverse(embed(texts, settings.sentence_embedder), settings.pool_tau))
    thinned, offset = [], sum(len(entry.strategies) for entry in pool)
    for entry in new:
        kept = [text for n, text in enumerate(entry.strategies, offset) if n in picks]
        offset += len(entry.strategies)
        if kept:
            dropped = [text for text in entry.strategies if text not in kept]
            thinned.append(replace(entry, strategies=kept, fillers=dropped + entry.fillers))
    return thinned


def without_echoes(pool: Sequence[Entry], resources: Resources) -> list[Entry]:
    """The pool, less stock strategies and copies of the prompt's examples."""
    entries = []
    for entry in pool:
        echoes = Echoes(resources.prompts, task_of(entry.problem, resources))
        if own := [text for text in entry.strategies if text not in echoes]:
            fillers = [text for text in entry.fillers if text not in echoes]
            entries.append(replace(entry, strategies=own, fillers=fillers))
    return entries


def kept_by_stage(rows: Sequence[Row], pooled: Sequence[Entry]) -> dict[str, int]:
    """How many strategies were left after each stage, over all the debates."""
    kept: Counter[str] = Counter()
    for row in rows:
        kept.update(row["kept"])
    return {**kept, "pool": sum(len(entry.strategies) for entry in pooled)}


def why_none(kept: Mapping[str, int], echoes: int, settings: CmadSettings) -> str:
    """The error message for an iteration that left no examples."""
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


def as_examples(entries: Sequence[Entry], resources: Resources) -> list[Example]:
    """Fine-tuning examples: the generator's prompt, and the selected strategies as its reply.

    A short list ends at the next number with no end-of-turn token, so that the model does not
    learn to stop early.
    """
    examples = []
    for entry in entries:
        is_short = len(entry.strategies) < entry.asked
        listed = _numbered([*entry.strategies, ""] if is_short else entry.strategies)
        examples.append(Example(_serving_prompt(entry, resources), listed, unfinished=is_short))
    return examples


def as_lessons(entries: Sequence[Entry], resources: Resources) -> list[Example]:
    """Examples that end with their last strategy, since serving repeats those of a short list."""
    return [Example(_serving_prompt(one, resources), _numbered(one.strategies)) for one in entries]


def as_whole_examples(entries: Sequence[Entry], resources: Resources) -> list[Example]:
    """Examples with full-length lists, filled up from the fillers, for hosted fine-tuning."""
    examples = []
    for entry in without_echoes(entries, resources):
        strategies = list(dict.fromkeys(entry.strategies + entry.fillers))[: entry.asked]
        if len(strategies) == entry.asked:
            examples.append(Example(_serving_prompt(entry, resources), _numbered(strategies)))
    return examples


def task_of(problem: Problem, resources: Resources) -> Data:
    """The variables that a debate of this problem gives its prompts."""
    settings = resources.settings
    task = read_task(input_of(problem), settings.answer_type, settings.instructions)
    return task | form_for(settings, problem.choices, resources.schema).variables()


def _serving_prompt(entry: Entry, resources: Resources) -> list[dict[str, Any]]:
    task = task_of(entry.problem, resources)
    prompt = resources.prompts.messages("strategies", **task, count=entry.asked, similar=[])
    return convert_to_openai_messages(prompt)


def _numbered(strategies: Sequence[str]) -> str:
    return "\n".join(f"{n}. {text}" for n, text in enumerate(strategies, 1)).rstrip()


def write_library(folder: Path, pool: Sequence[Entry], embedder: str) -> Fit:
    """Index the pool by question, which is all that the `library` learner does."""
    Library.write(folder, [entry.row() for entry in pool], embedder)
    return Fit(examples=len(pool), too_long=0, losses=[])


def export(pool: Sequence[Entry], resources: Resources, out: Path) -> int:
    """Write the pool, also in the services' formats. Gives how many entries those lack."""
    whole = as_whole_examples(pool, resources)
    write_lines(out / "examples.jsonl", (entry.row() for entry in pool))
    write_exports(whole, out / "export")
    return len(pool) - len(whole)


def write_exports(examples: Sequence[Example], folder: Path) -> None:
    chats = [as_chat(each.prompt, each.completion) for each in examples]
    write_lines(folder / "openai.jsonl", chats)
    write_lines(folder / "nova.jsonl", (_nova(chat["messages"]) for chat in chats))


def _nova(chat: list[dict[str, Any]]) -> dict[str, Any]:
    def blocks(turn: dict[str, Any]) -> list[dict[str, str]]:
        return [
            {"text": NOVA_RESERVED.sub(lambda word: word[0].translate(UNRESERVED), turn["content"])}
        ]

    system = [block for turn in chat if turn["role"] == "system" for block in blocks(turn)]
    return {
        "schemaVersion": "bedrock-conversation-2024",
        **({"system": system} if system else {}),
        "messages": [
            {"role": turn["role"], "content": blocks(turn)}
            for turn in chat
            if turn["role"] != "system"
        ],
    }
