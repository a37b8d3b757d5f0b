"""The round loop's own steps: calling a wave that the budget allows, and taking stock after it."""

import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from itertools import accumulate

from moot.errors import BudgetError
from moot.models import estimate_prompt
from moot.nodes.grouping import group_turns
from moot.nodes.layout import prompt_for, summaries_of
from moot.policies import Seat
from moot.policies.policy import Move
from moot.policies.transcript import merge_seats, sample_indices
from moot.records import StopReason, Turn
from moot.runtime.budget import require_price
from moot.runtime.state import Data, DebateState
from moot.runtime.step import QUEUED, Step

Assign = Callable[[DebateState, Step], Awaitable[list[Seat]]]
"""Seats the agents for the current round."""
Pick = Callable[[DebateState, Step, list[Turn]], Awaitable[Turn]]
"""Picks one of an agent's candidate replies."""

FAILED = "failed"
"""The stop reason when every agent of a round has failed. Only escalation can then answer."""

logger = logging.getLogger("moot")

USEFUL_REPLY = 128
"""Under a budget, fewer agents are asked rather than give each fewer tokens than this."""


async def plain_seats(state: DebateState, step: Step) -> list[Seat]:
    return step.seats()


async def first_answer(state: DebateState, step: Step, candidates: list[Turn]) -> Turn:
    return next((turn for turn in candidates if turn.answer and not turn.rejected), candidates[0])


async def assign(seating: Assign, state: DebateState, step: Step) -> Data:
    """Call the wave that the plan asks for, as the method seats it and the budget allows."""
    transcript = step.transcript
    planned = [Seat(**seat) for seat in state["planned"]]
    roster = await seating(state, step)
    wave = merge_seats(planned or step.policy.next_move(transcript).wave, roster, transcript)
    number = 1 + max((turn.wave for turn in transcript.turns), default=0)
    draw = sample_indices(wave, roster, transcript)
    wanted = [
        {"seat": asdict(seat), "sample": sample, "wave": number, "draw": draw[seat.agent]}
        for sample in range(1, max((seat.candidates for seat in wave), default=0) + 1)
        for seat in wave
        if sample <= seat.candidates
    ]
    speakers, limit = affordable(wanted, state, step)
    return {
        "planned": [],
        "roster": [seat.agent for seat in roster],
        "seats": speakers,
        "stop_reason": limit,
    }


async def choose(pick: Pick, state: DebateState, step: Step) -> Data:
    """Keep one reply of each agent, group the answers, and ask the policy what follows."""
    if not state["turns"] and state["stop_reason"]:
        raise _too_small(state, step)
    turns = step.turns
    for agent in sorted({speaker["seat"]["agent"] for speaker in state["seats"]}):
        candidates = [turn for turn in turns if (turn.round, turn.agent) == (step.round, agent)]
        if len(candidates) > 1:
            replies = [turn for turn in candidates if not turn.error] or candidates[:1]
            chosen = await pick(state, step, replies) if len(replies) > 1 else replies[0]
            for turn in candidates:
                turn.chosen = turn.sample == chosen.sample
    await group_turns(step, turns)

    transcript = replace(step.transcript, turns=[t for t in turns if t.chosen], usage=step.usage)
    all_failed = not transcript.waiting and all(turn.error for turn in transcript.current)
    if reason := state["stop_reason"] or step.stopped or (FAILED if all_failed else None):
        move = Move(step.round, [], reason)
    else:
        move = step.policy.next_move(transcript)
    if move.stop_reason:
        logger.info(
            f"Stopped in round {move.round}, after {len(turns)} replies: {move.stop_reason}"
        )
    return {
        "turns": [turn.model_dump() for turn in turns],
        "planned": [asdict(seat) for seat in move.wave],
        "round": move.round,
        "roster": transcript.roster if move.round == step.round else None,
        "stop_reason": move.stop_reason,
    }


def _too_small(state: DebateState, step: Step) -> BudgetError:
    if "queued" in state["note_codes"].values():
        return BudgetError(f"No agent could reply in time. {QUEUED}")
    reply = "one reply and its structured form" if step.brief.needs_structuring else "one reply"
    return BudgetError(
        f"{state['stop_reason']} is too small for even {reply}. Raise it, or unset it."
    )


def affordable(
    wanted: list[Data], state: DebateState, step: Step
) -> tuple[list[Data], StopReason | None]:
    """The speakers that can be paid for, and the budget that leaves out the rest, if one does."""
    allowance = step.for_agents()
    most: dict[StopReason, float] = {"budget_calls": max(allowance.calls, 0)}
    if step.resources.tools and 1 < allowance.calls < math.inf:
        most["budget_calls"] //= 2  # One call to use a tool, and one to answer.
    costs: list[float] = []
    if wanted and allowance.counts_tokens:
        prompt = _prompt_size(Seat(**wanted[0]["seat"]), state, step)
        reply = min(step.settings.max_tokens, USEFUL_REPLY)
        at_least = 0 if state["turns"] else 1  # A first reply is tried, however short it must be.
        if allowance.tokens < math.inf:
            most["budget_tokens"] = max(allowance.tokens // (prompt + reply), at_least)
        if allowance.cost < math.inf:
            costs = [_cost(speaker, prompt, reply, step) for speaker in wanted]
            fitting = sum(total <= allowance.cost for total in accumulate(costs))
            most["budget_cost"] = max(fitting, at_least)

    limit = min(most, key=most.__getitem__)
    speakers = wanted[: int(min(most[limit], len(wanted)))]
    if whole := sum(costs[: len(speakers)]):  # A costlier model needs more of the money.
        shares = zip(speakers, costs, strict=False)
        speakers = [{**speaker, "share_of_cost": cost / whole} for speaker, cost in shares]
    return speakers, limit if len(speakers) < len(wanted) else None


def _prompt_size(seat: Seat, state: DebateState, step: Step) -> int:
    prompt = prompt_for(step.transcript, seat, summaries_of(state), step.resources.prompts)
    return estimate_prompt(step.messages(prompt), step.resources.tools) + step.brief.offer.tokens


def _cost(speaker: Data, prompt: int, reply: int, step: Step) -> float:
    model = step.resources.model_named(speaker["seat"]["model"])
    return require_price(model).of(prompt, reply)
