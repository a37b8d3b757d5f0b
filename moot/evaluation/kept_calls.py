"""The calls that a row keeps under `keep_prompts`, and which turn each belongs to."""

import json
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from moot.errors import MootError
from moot.files import new_file
from moot.models.kept_calls import Call, CallKeeper, keeping
from moot.records import Problem, Result
from moot.runtime.resources import Resources
from moot.storage.rows import LOG, Row, read_rows

KEPT = "kept_calls"
Debate = Callable[[Problem], Awaitable[Result]]
Place = tuple[int, int, int]


async def debate_and_keep(
    debate: Debate, problem: Problem, resources: Resources, stored_only: bool = False
) -> tuple[Result, list[Call]]:
    with keeping(CallKeeper(resources.caller, resources.models.values(), stored_only)) as calls:
        result = await debate(problem)
    _seat(calls, [turn.model_dump() for turn in result.turns])
    return result, calls


def last_calls(row: Mapping[str, Any]) -> dict[Place, Call]:
    """By its turn's place, the call that gave each reply. Any before it called tools."""
    return {place_of(call): call for call in row.get(KEPT, ()) if call["of_turn"]}


def place_of(turn: Mapping[str, Any]) -> Place:
    return turn["round"], turn["agent"], turn["sample"]


def with_calls_that_hold(row: Row, stored: Row) -> Row:
    """A replay that drops or reseats turns would leave calls with the wrong ones."""
    if KEPT not in row or _said(row["turns"]) == _said(stored["turns"]):
        return row
    return {key: value for key, value in row.items() if key != KEPT}


async def recover(
    folder: Path, problems: Sequence[Problem], debate: Debate, resources: Resources
) -> None:
    """Give finished rows their calls, by debating again from the store alone. No result changes."""
    if not any(map(_lacks_calls, read_rows(folder))):
        return
    by_id = {problem.id: problem for problem in problems}
    with new_file(folder / LOG) as log:
        for row in read_rows(folder):
            # A user's tool may act on the world, so it is never run again just for this.
            if _lacks_calls(row) and not any(turn.get("tool_calls") for turn in row["turns"]):
                row |= await _recovered(row, by_id[row["id"]], debate, resources)
            log.write(json.dumps(row) + "\n")


def gaps(folder: Path) -> list[str]:
    """What a run that keeps its prompts must say that it lacks."""
    debates = thoughts = 0
    for row in read_rows(folder):
        debates += _lacks_calls(row)
        thoughts += sum(call["thought"] and not call["thinking"] for call in row.get(KEPT, ()))
    counts = {
        "Debates that finished earlier and have no prompts, since they ran tools or the store of "
        "calls cannot repeat them": debates,
        "Calls whose thinking is missing, since the model showed none or the reply was stored "
        "without keep_prompts": thoughts,
    }
    return [f"{what}: {count}." for what, count in counts.items() if count]


async def _recovered(row: Row, problem: Problem, debate: Debate, resources: Resources) -> Row:
    try:
        result, calls = await debate_and_keep(debate, problem, resources, stored_only=True)
    except MootError:
        return {}
    is_the_same = _said(turn.model_dump() for turn in result.turns) == _said(row["turns"])
    return {KEPT: calls} if is_the_same else {}


def _lacks_calls(row: Row) -> bool:
    return KEPT not in row and not row["error"]


def _said(turns: Iterable[Row]) -> set[tuple[Any, ...]]:
    return {(*place_of(turn), turn["model"], turn["text"]) for turn in turns}


def _seat(calls: list[Call], turns: list[Row]) -> None:
    """Mark the calls of each turn. An escalation's debate numbered its own agents from 1."""
    waiting: dict[Place, deque[Call]] = {}
    for call in calls:
        call["of_turn"] = False
        if call["agent"]:
            waiting.setdefault(place_of(call), deque()).append(call)

    def take(turn: Row, shift: int = 0) -> None:
        queue = waiting.get((turn["round"], turn["agent"] - shift, turn["sample"]), deque())
        for _ in range(min(turn["calls"], len(queue))):
            queue.popleft().update(of_turn=True, agent=turn["agent"])

    for turn in (turn for turn in turns if not turn["escalated"]):
        take(turn)
    escalated = [turn for turn in turns if turn["escalated"] and turn["calls"]]
    left = [agent for (_, agent, _), queue in waiting.items() if queue]
    for turn in escalated if left else ():
        take(turn, shift=min(one["agent"] for one in escalated) - min(left))
