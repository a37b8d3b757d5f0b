"""The round loop's own steps: calling a wave, and taking stock after it."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace

from moot.errors import BudgetError
from moot.nodes.affording import affordable
from moot.nodes.grouping import group_turns
from moot.policies import Seat
from moot.policies.policy import Move
from moot.policies.seating import draws, dressed
from moot.records import Turn
from moot.runtime.state import Data, DebateState
from moot.runtime.step import QUEUED, Step

Assign = Callable[[DebateState, Step], Awaitable[list[Seat]]]
"""Seats the agents for the current round."""
Pick = Callable[[DebateState, Step, list[Turn]], Awaitable[Turn]]
"""Picks one of an agent's candidate replies."""

FAILED = "failed"
"""The stop reason when every agent of a round has failed. Only escalation can then answer."""

logger = logging.getLogger("moot")


async def plain_seats(state: DebateState, step: Step) -> list[Seat]:
    return step.seats()


async def first_answer(state: DebateState, step: Step, candidates: list[Turn]) -> Turn:
    return next((turn for turn in candidates if turn.answer and not turn.rejected), candidates[0])


async def assign(seating: Assign, state: DebateState, step: Step) -> Data:
    """Call the wave that the plan asks for, as the method seats it and the budget allows."""
    transcript = step.transcript
    planned = [Seat(**seat) for seat in state["planned"]]
    roster = await seating(state, step)
    wave = dressed(planned or step.policy.next_move(transcript).wave, roster, transcript)
    number = 1 + max((turn.wave for turn in transcript.turns), default=0)
    draw = draws(wave, roster, transcript)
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
        logger.info("Stopped in round %d, after %d replies: %s", *_ending(move, turns))
    return {
        "turns": [turn.model_dump() for turn in turns],
        "planned": [asdict(seat) for seat in move.wave],
        "round": move.round,
        "roster": transcript.roster if move.round == step.round else None,
        "stop_reason": move.stop_reason,
    }


def _ending(move: Move, turns: list[Turn]) -> tuple[int, int, str | None]:
    return move.round, len(turns), move.stop_reason


def _too_small(state: DebateState, step: Step) -> BudgetError:
    if "queued" in state["note_codes"].values():
        return BudgetError(f"No agent could reply in time. {QUEUED}")
    return BudgetError(
        f"{state['stop_reason']} is too small for even one reply"
        f"{' and its structured form' * step.brief.restates}. Raise it, or unset it."
    )
