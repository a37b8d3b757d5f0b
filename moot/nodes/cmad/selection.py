"""From a finished CMAD debate to the strategies worth training on (Eq. 4, 7 and 8)."""

import asyncio
import random
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Annotated

from moot.errors import InputError, require
from moot.learned.cmad import diversity
from moot.learned.embedding import embed
from moot.nodes.cmad.filters import Echoes, states_answer
from moot.nodes.cmad.strategies import are_steps, read_list, similar_examples, without_result
from moot.nodes.review import support
from moot.runtime.state import Data, DebateOutput, DebateState, about, rounds_of
from moot.runtime.step import Step
from moot.settings import SelectionSettings

PREAMBLE = re.compile(r"\A(?:.*:\n|\W*(?:\w+ )?strategy\W*:\W*)", re.IGNORECASE)
SENTENCE_END = re.compile(r"(?<=[a-z)]{3}[.!?]) (?=[A-Z])")


@dataclass(frozen=True)
class Candidate:
    """An agent's strategy, and where it led. `agrees` compares with the vote, never with a gold."""

    agent: int
    strategy: str
    solution: str
    answer: str | None
    agrees: bool
    right_alone: bool = False
    """Whether its first-round answer, which the strategy guided, matched the vote."""


Selector = Callable[[str, list[Candidate]], Iterable[Candidate]]
"""Takes the question and the candidates, and returns those to keep."""


class SelectionOutput(DebateOutput, total=False):  # type: ignore[call-arg]
    examples: Annotated[list[str], about("The strategies to train on, the preferred first.")]
    others: Annotated[list[str], about("The rest, less any that give the answer away.")]
    kept: Annotated[dict[str, int], about("How many strategies were left after each stage.")]
    echoes: Annotated[int, about("How many were stock ones, or copies of a prompt's examples.")]


class SelectionState(SelectionOutput, DebateState, total=False):  # type: ignore[call-arg]
    candidates: list[Data]


async def select_correct(selector: Selector | None, state: SelectionState, step: Step) -> Data:
    """Keep the strategies of the agents who ended on a strict majority's answer (Eq. 4).

    They are put in the order that diversity selection prefers. A user's `selector` replaces both.
    """
    echoes = Echoes(step.resources.prompts, step.task, await similar_examples(step))
    copied = [strategy for strategy in state["strategies"] if strategy in echoes]
    candidates = _eligible_candidates(state, copied)
    counts, set_aside = {"proposed": len(state["strategies"])}, {"echoes": len(copied)}
    if selector:
        chosen = await asyncio.to_thread(selector, step.task["question"], candidates)
        chosen = list(chosen) if isinstance(chosen, Iterable) else [chosen]
        if not all(isinstance(candidate, Candidate) for candidate in chosen):
            raise InputError("A selector must return some of the candidates that it was given.")
        return _after("selector", chosen, counts) | set_aside
    order = _by_preference(state, step)
    candidates.sort(key=lambda candidate: order.index(candidate.agent))
    if _settings(state).correctness_selection:
        candidates = [each for each in candidates if each.agrees and support(state, step) > 0.5]
    return _after("correctness", candidates, counts) | set_aside


async def keep_diverse(embedder: str, state: SelectionState, step: Step) -> Data:
    """Keep the candidates that are far enough from those before them (Eq. 7)."""
    settings, candidates = _settings(state), _candidates(state)
    if "selector" in state["kept"]:
        return {}
    if settings.diversity_selection and len(candidates) > 1:
        question = step.task["question"]
        candidates = await asyncio.to_thread(_diverse, candidates, question, settings, embedder)
    return _after("diversity", candidates, state["kept"])


async def align(state: SelectionState, step: Step) -> Data:
    """Rewrite each strategy to match its solution, and drop any that states the answer."""
    question, choices = step.task["question"], step.task["choices"]

    def gives_away(text: str, own_answer: str | None = None) -> bool:
        answers = {state["answer"], own_answer} - {None}
        return any(states_answer(text, str(answer), question, choices) for answer in answers)

    echoes = Echoes(step.resources.prompts, step.task, await similar_examples(step))
    examples: dict[str, int] = {}  # Each with its agent.
    for candidate in _candidates(state):
        rewritten = ""
        if _settings(state).alignment:
            rewritten = await _aligned(
                step, candidate.strategy, candidate.solution, candidate.agent
            )
        versions = [text for text in (rewritten, candidate.strategy) if text and text not in echoes]
        for text in (text for text in versions if text not in examples):
            if not await asyncio.to_thread(gives_away, text, candidate.answer):
                examples[text] = candidate.agent
                break
    unused = (agent for agent in _by_preference(state, step) if agent not in examples.values())
    others = [
        text
        for text in (state["strategies"][agent - 1] for agent in unused)
        if text not in echoes and not await asyncio.to_thread(gives_away, text)
    ]
    kept = {**state["kept"], "alignment": len(examples)}
    return {"examples": list(examples), "others": others, "kept": kept}


async def describe_solution(solutions: Mapping[str, str], state: DebateState, step: Step) -> Data:
    """Ask the aligner for the strategy that this question's solution followed."""
    strategy = await _aligned(step, "", solutions[step.task["question"]], agent=1)
    return {"strategies": [strategy] if strategy else []}


def _eligible_candidates(state: SelectionState, copied: list[str]) -> list[Candidate]:
    """A candidate for each agent who replied in the last round, less `copied` strategies."""
    strategies, supporters, alone = state["strategies"], state["supporters"], _right_alone(state)
    candidates = [
        Candidate(
            t.agent,
            strategies[t.agent - 1],
            t.text,
            t.answer,
            t.agent in supporters,
            t.agent in alone,
        )
        for t in rounds_of(state)[-1]
        # A supporter with no last vote stands on an earlier answer, which this text does not give.
        if t.text and (t.group is not None or t.agent not in supporters)
    ]
    own = [each for each in candidates if each.strategy not in copied]
    # If all were copied, the aligner may yet write new ones from their solutions.
    return own if own or not _settings(state).alignment else candidates


def _right_alone(state: SelectionState) -> set[int]:
    """The agents whose first-round answer is the one that won."""
    rounds = rounds_of(state)
    voters = [turn for turns in rounds for turn in turns if turn.group is not None]
    winner = next((t.group for t in reversed(voters) if t.agent in state["supporters"]), None)
    return {turn.agent for turn in voters if turn.round == 1 and turn.group == winner}


def _by_preference(state: SelectionState, step: Step) -> list[int]:
    """Order the agents: right alone, then persuaded, then wrong. Ties are drawn at random.

    Diversity selection keeps whichever comes first, so the order of the seats must play no part.
    """
    agents = range(1, len(state["strategies"]) + 1)
    lots = random.Random(f"{step.settings.seed} {step.task['question']}")
    drawn = lots.sample(agents, len(agents))
    if not _settings(state).correctness_selection:
        return drawn
    alone = _right_alone(state)
    return sorted(drawn, key=lambda agent: (agent not in alone, agent not in state["supporters"]))


async def _aligned(step: Step, strategy: str, solution: str, agent: int) -> str:
    """Ask the aligner for a strategy that matches the solution (Eq. 8). Empty if unusable."""
    variables = {"strategy": strategy, "solution": solution}
    reply = await step.consult("aligner", "align", variables, [agent])
    if reply is None or reply.cut_off or len(read_list(reply.text)) > 1:
        return ""
    said = (part for part in reply.text.split("\n\n") if not part.rstrip("* ").endswith(":"))
    paragraph = " ".join(PREAMBLE.sub("", next(said, "")).split()).strip('"')
    sentence = SENTENCE_END.split(paragraph)[0]  # Small models go on to solve the question.
    return "" if are_steps([sentence]) else without_result(sentence)


def _diverse(
    candidates: list[Candidate], question: str, settings: SelectionSettings, embedder: str
) -> list[Candidate]:
    require("train", "faiss", "sentence_transformers")
    texts = [c.strategy if settings.embed == "strategies" else c.solution for c in candidates]
    if settings.mask_question:
        texts = [diversity.without_words_of(question, text) for text in texts]
    return [candidates[i] for i in diversity.select_diverse(embed(texts, embedder), settings.tau)]


def _settings(state: SelectionState) -> SelectionSettings:
    return SelectionSettings.model_construct(**state["settings"])


def _candidates(state: SelectionState) -> list[Candidate]:
    return [Candidate(**candidate) for candidate in state["candidates"]]


def _after(stage: str, candidates: list[Candidate], counts: dict[str, int]) -> Data:
    return {"candidates": list(map(asdict, candidates)), "kept": {**counts, stage: len(candidates)}}
