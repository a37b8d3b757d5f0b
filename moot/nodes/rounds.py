"""The round loop's own steps: who speaks next, which replies count, and when to stop."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import asdict

from moot.answers import group
from moot.errors import BudgetError, DebateError, NoServerError
from moot.models import estimate_prompt
from moot.nodes.judge import group_by_judge
from moot.nodes.turns import prompt_for
from moot.records import StopReason, Turn
from moot.runtime.state import Data, DebateState, Seat, turns_of
from moot.runtime.step import Step

Assign = Callable[[DebateState, Step], Awaitable[list[Seat]]]
"""Seats the agents for the current round."""
Pick = Callable[[DebateState, Step, list[Turn]], Awaitable[Turn]]
"""Picks one of an agent's candidate replies."""

USEFUL_REPLY = 128
"""Under a token budget, fewer agents are asked rather than give each less than this."""


async def plain_seats(state: DebateState, step: Step) -> list[Seat]:
    return step.seats()


async def first_answer(state: DebateState, step: Step, candidates: list[Turn]) -> Turn:
    return next((turn for turn in candidates if turn.answer), candidates[0])


async def assign(seating: Assign, state: DebateState, step: Step) -> Data:
    """Call on the agents yet to speak in this round: as many as the quorum and budget allow."""
    spoken = {turn.agent for turn in turns_of(state) if turn.round == step.round}
    seats = [seat for seat in await seating(state, step) if seat.agent not in spoken]
    opening = step.settings.adaptive and step.round == 1 and not spoken
    called = seats[: step.settings.quorum] if opening else seats
    wanted = [
        {"seat": asdict(seat), "sample": sample}
        for sample in range(1, max(seat.candidates for seat in called) + 1)
        for seat in called
        if sample <= seat.candidates
    ]
    affordable, limit = _affordable(state, step, called[0])
    return {
        "seats": wanted[: int(min(affordable, len(wanted)))],
        "waiting": len(called) < len(seats),
        "stop_reason": limit if affordable < len(wanted) else None,
    }


async def choose(pick: Pick, state: DebateState, step: Step) -> Data:
    """Keep one reply of each agent, group the answers, and see whether the debate is over."""
    turns = turns_of(state)
    if not state["turns"]:
        raise BudgetError(
            f"{state['stop_reason']} is too small for even one reply"
            f"{' and its structured form' * bool(step.resources.schema)}. Raise it, or unset it."
        )
    asked = sorted({speaker["seat"]["agent"] for speaker in state["seats"]})
    current = [turn for turn in turns if turn.round == step.round]
    for agent in asked:
        candidates = [turn for turn in current if turn.agent == agent]
        if len(candidates) > 1:
            replies = [turn for turn in candidates if not turn.error] or candidates[:1]
            chosen = await pick(state, step, replies) if len(replies) > 1 else replies[0]
            for turn in candidates:
                turn.chosen = turn.sample == chosen.sample
    current = [turn for turn in current if turn.chosen]
    if current and all(turn.error for turn in current) and not state["waiting"]:
        kind = NoServerError if all(turn.unreachable for turn in current) else DebateError
        reasons = " ".join(dict.fromkeys(turn.error or "" for turn in current))
        raise kind(f"Every agent failed in round {step.round}. {reasons}")
    await _group(step, turns, current)
    reason = state["stop_reason"] or step.stopped or _reason_to_stop(state, step, current)
    return {
        "turns": [turn.model_dump() for turn in turns],
        "stop_reason": reason,
        "round": step.round if reason or state["waiting"] else step.round + 1,
    }


async def _group(step: Step, turns: list[Turn], current: list[Turn]) -> None:
    answer_type = step.settings.answer_type
    if answer_type == "open":
        replies = [turn for turn in current if turn.text]
        taken = max((turn.group or 0 for turn in turns if turn.round < step.round), default=-1)
        groups = await group_by_judge(step, [turn.text for turn in replies])
        if groups is None and step.round == 1:  # Each stands alone. Later, round 1 stands.
            groups = list(range(len(replies)))
        for turn, number in zip(replies, groups or (), strict=False):
            turn.group = taken + 1 + number
        return
    answers = [turn.answer for turn in turns]
    numbers = await asyncio.to_thread(group, answers, answer_type, step.task["choices"])
    for turn, found in zip(turns, numbers, strict=True):
        turn.group = found


def _reason_to_stop(state: DebateState, step: Step, current: list[Turn]) -> StopReason | None:
    groups = {turn.group for turn in current}
    unanimous = len(groups) == 1 and None not in groups
    if state["waiting"]:
        return "quorum" if unanimous else None
    if step.round >= step.settings.rounds:
        return "rounds"
    return "unanimous" if unanimous and step.settings.adaptive else None


def _affordable(state: DebateState, step: Step, seat: Seat) -> tuple[float, StopReason]:
    """How many replies like this seat's the budget allows, and which budget says so."""
    allowance = step.for_agents()
    by_calls = allowance.calls
    if step.resources.tools and 1 < by_calls < math.inf:
        by_calls //= 2  # One call to use a tool, and one to answer.
    by_tokens = math.inf
    if allowance.tokens < math.inf:
        template, variables = prompt_for(state, seat)
        prompt = step.resources.prompts.messages(template, **step.task, **variables)
        reply = min(step.settings.max_tokens, USEFUL_REPLY)
        by_tokens = allowance.tokens // (estimate_prompt(prompt, step.resources.tools) + reply)
        by_tokens = max(by_tokens, 0 if state["turns"] else 1)
    if by_tokens < by_calls:
        return by_tokens, "budget_tokens"
    return max(by_calls, 0), "budget_calls"
