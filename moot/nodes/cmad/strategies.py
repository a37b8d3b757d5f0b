"""Proposing a strategy for each agent (CMAD, Eq. 1), and seating the agents with them."""

import asyncio
import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from moot.learned.cmad.generator import Generator
from moot.learned.cmad.library import Strategy
from moot.policies import Seat
from moot.prompts import Prompts
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step

ITEM = re.compile(
    r"^(?P<indent>[ \t]*)(?:#+ *)?"
    r"(?:(?P<label>strategy|method|approach|technique|instruction|step) *\d+ *[.):-]?"
    r"|\d+[.):]|(?P<bullet>[-*•]))"
    r"(?: +|$)",
    re.IGNORECASE | re.MULTILINE,
)
QUOTED = re.compile(r'[\[,]\s*"([^"\n]+)"(?=\s*[,\]])')
SEQUEL = re.compile(r"(then|next|finally|lastly|after that|step \d)\b", re.IGNORECASE)
OPERATION = re.compile(
    r"(first|add|subtract|multiply|divide|calculate|compute|find|identify|determine|read)\b",
    re.IGNORECASE,
)
RESULT = re.compile(r"= *-?\$?\d[\d,.]*\W*$|\banswer (is|would be|will be)\b", re.IGNORECASE)
NO_STRATEGY = "none"
SIMILAR_EXAMPLES = 2
CLAUSE_END = re.compile(r"(?<=[.:;,])\s+")


async def propose_strategies(state: DebateState, step: Step) -> Data:
    """Give each agent a strategy: a fixed one, one from the library, or else a generated one."""
    if step.settings.fixed_strategies or any(step.settings.strategy):
        return await fix_strategies(state, step)
    generator = step.resources.generator
    if generator and generator.kind == "library" and generator.strategies:
        return _announce(step, await asyncio.to_thread(from_library, generator, step))
    return _announce(step, await propose(step, step.settings.agents))


def from_library(generator: Generator, step: Step) -> list[str]:
    """The learned strategies, which take seats in turn. Each agent has neighbours of its own."""
    agents, question = step.settings.agents, step.task["question"]
    dealt = generator.library.neighbours(question, agents) if generator.library else [[]] * agents
    seats = zip(itertools.cycle(generator.strategies), dealt)
    return [written_out(one, step.resources.prompts, question, near) for one, near in seats]


def written_out(
    strategy: Strategy, prompts: Prompts, question: str, neighbours: Sequence[Data]
) -> str:
    """A learned strategy as an agent is given it for a question."""
    example = strategy.example_for(question)
    shown = neighbours if strategy.neighbours else []
    if not (example or shown):
        return strategy.text
    return prompts.text("solved", strategy=strategy.text, example=example, neighbours=shown)


async def fix_strategies(state: DebateState, step: Step) -> Data:
    """The user's own strategies, or else the predefined ones."""
    own = step.settings.strategy
    lines = own if any(own) else step.resources.prompts.lines("fixed_strategies")
    fixed = itertools.cycle("" if line == NO_STRATEGY else line for line in lines)
    return _announce(step, list(itertools.islice(fixed, step.settings.agents)))


async def with_opening_strategies(state: DebateState, step: Step) -> list[Seat]:
    """Seat the agents, with their strategies in the first round only (CMAD, Eq. 2 and 3)."""
    return await with_strategies(state, step) if step.round == 1 else step.seats()


async def with_strategies(state: DebateState, step: Step) -> list[Seat]:
    strategies = state["strategies"]
    return [replace(seat, strategy=strategies[seat.agent - 1] or None) for seat in step.seats()]


async def propose(step: Step, count: int) -> list[str]:
    """Ask the generator for `count` strategies (Eq. 1). Repair the list, or top it up."""
    similar = await similar_examples(step)
    reply = await step.consult("generator", "strategies", {"count": count, "similar": similar})
    listed = read_list(reply.text) if reply else []
    if reply and reply.cut_off:
        listed = listed[:-1]
    if are_steps(listed):
        step.note(
            "The generator listed the steps of one solution, which were set aside.", "strategies"
        )
        listed = []
    repaired = [without_result(strategy) for strategy in listed]
    if repaired[:count] != listed[:count]:
        step.note("A strategy gave away a result, which was cut from it.", "strategies")
    usable = list({strategy.casefold(): strategy for strategy in repaired if strategy}.values())
    generator = step.resources.generator
    learned = [one.text for one in generator.strategies if one.text] if generator else []
    if len(usable) < min(count, len(learned) or count):  # It may have learned a shorter list.
        note = f"The generator gave {len(usable)} of {count} strategies; the list was topped up."
        step.note(note, "strategies_topped_up")
    spare = learned or step.resources.prompts.lines("stock_strategies")
    return list(itertools.islice(itertools.cycle(dict.fromkeys(usable + spare)), count))


async def similar_examples(step: Step) -> list[Data]:
    """What Algorithm 1's library adds to the generator's examples, the nearest last."""
    generator, question = step.resources.generator, step.task["question"]
    if not (generator and generator.library) or generator.strategies:
        return []
    return (await asyncio.to_thread(generator.library.nearest, question, SIMILAR_EXAMPLES))[::-1]


def read_list(text: str) -> list[str]:
    """The items of a numbered, bulleted, quoted or bare list. Sub-items stay in their item."""
    text = text.replace("**", "")
    marks = list(ITEM.finditer(text))
    if not marks:
        lines = [line.strip() for line in QUOTED.findall(text) or text.splitlines()]
        lines = [line for line in lines if line and not line.endswith(":")]
        return lines if len(lines) > 1 else []
    marks = [mark for mark in marks if mark["label"]] or marks
    marks = [mark for mark in marks if not mark["bullet"]] or marks
    marks = [mark for mark in marks if len(mark["indent"]) <= len(marks[0]["indent"]) + 1]
    items = []
    for mark, following in itertools.zip_longest(marks, marks[1:]):
        body = text[mark.end() : following.start() if following else None].strip()
        body = body if following else body.split("\n\n")[0]
        label = mark[0] if (mark["label"] or "").lower() == "step" else ""
        items.append(" ".join((label + body).split()))
    return [item for item in items if item]


def are_steps(items: list[str]) -> bool:
    """Whether a list walks through one solution, as small models' lists often do."""
    all_operations = len(items) > 1 and all(map(OPERATION.match, items))
    return all_operations or any(map(SEQUEL.match, items))


def without_result(strategy: str) -> str:
    """The clauses of a strategy before the first that states a result."""
    clauses = CLAUSE_END.split(strategy)
    kept = list(itertools.takewhile(lambda clause: not RESULT.search(clause), clauses))
    if len(kept) == len(clauses):
        return strategy
    return " ".join(kept).rstrip(".:;,") + "." if kept else ""


def _announce(step: Step, strategies: list[str]) -> Data:
    step.emit("strategies", strategies=strategies)
    return {"strategies": strategies}
