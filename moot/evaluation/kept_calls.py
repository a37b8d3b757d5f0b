"""The calls that a row keeps under `keep_prompts`, and which turn each belongs to."""

import json
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from moot.errors import InputError, MootError
from moot.files import new_file
from moot.models.kept_calls import Call, CallKeeper, keeping
from moot.records import Problem, Result
from moot.runtime.resources import Resources
from moot.storage.manifests import read_run
from moot.storage.rows import LOG, Row, read_rows

KEPT = "kept_calls"
Debate = Callable[[Problem], Awaitable[Result]]
Place = tuple[int, int, int]


async def debate_and_keep(
    debate: Debate, problem: Problem, resources: Resources, stored_only: bool = False
) -> tuple[Result, list[Call]]:
    with keeping(CallKeeper(resources.caller, resources.models.values(), stored_only)) as calls:
        result = await debate(problem)
    _assign_to_turns(calls, [turn.model_dump() for turn in result.turns])
    return result, calls


def require_kept(folder: Path) -> None:
    if any(KEPT in row for row in read_rows(folder)):
        return
    remedy = (
        "Run its command again with --keep-prompts (keep_prompts=True), which takes them from "
        "its store of calls and pays for no finished debate."
    )
    if read_run(folder).replayed is not None:
        remedy = "A replay has them only if its run kept them, and it dropped or moved no turn."
    raise InputError(f"{folder} kept no prompts. {remedy}")


def last_calls(row: Row) -> dict[Place, Call]:
    """The call that gave each turn's reply, by the turn's place. Earlier ones called tools."""
    return {place_of(call): call for call in row.get(KEPT, ()) if call["of_turn"]}


def place_of(turn: Row) -> Place:
    return turn["round"], turn["agent"], turn["sample"]


def without_stale_calls(row: Row, stored: Row) -> Row:
    """A replayed row, less its kept calls if the replay dropped or moved any turn."""
    if KEPT not in row or _replies(row["turns"]) == _replies(stored["turns"]):
        return row
    return {key: value for key, value in row.items() if key != KEPT}


async def backfill(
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
                row |= await _calls_from_store(row, by_id[row["id"]], debate, resources)
            log.write(json.dumps(row) + "\n")


def gaps(folder: Path) -> list[str]:
    """Warnings that count the prompts and thinking that a run could not keep."""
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


async def _calls_from_store(
    row: Row, problem: Problem, debate: Debate, resources: Resources
) -> Row:
    try:
        result, calls = await debate_and_keep(debate, problem, resources, stored_only=True)
    except MootError:
        return {}
    is_the_same = _replies(turn.model_dump() for turn in result.turns) == _replies(row["turns"])
    return {KEPT: calls} if is_the_same else {}


def _lacks_calls(row: Row) -> bool:
    return KEPT not in row and not row["error"]


def _replies(turns: Iterable[Row]) -> set[tuple[Any, ...]]:
    return {(*place_of(turn), turn["model"], turn["text"]) for turn in turns}


def _assign_to_turns(calls: list[Call], turns: list[Row]) -> None:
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
    if left:
        for turn in escalated:
            take(turn, shift=min(one["agent"] for one in escalated) - min(left))
