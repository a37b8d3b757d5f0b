"""Asking a dearer model what the agents did not settle."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from moot.nodes.turns import open_turn, take_turn
from moot.policies import Seat
from moot.records import Turn
from moot.runtime.budget import OverBudgetError
from moot.runtime.state import DebateState
from moot.runtime.step import Step

Refer = Callable[[DebateState, Step], Awaitable[list[Turn]]]
"""Gives the turns of whatever a debate is escalated to. They take the seats after the agents'."""


async def ask_dearer_model(state: DebateState, step: Step) -> list[Turn]:
    """It hears nobody, so this is the call that it makes alone, and may be found in the store."""
    turns = step.transcript.turns
    agent = 1 + max([step.settings.agents, *(turn.agent for turn in turns)])
    seat = Seat(agent, str(step.settings.escalate))
    afresh = replace(step.transcript, turns=(), round=1)
    turn = open_turn(seat, afresh, step.attempt)
    turn.escalated, turn.wave = True, 1 + max((turn.wave for turn in turns), default=0)
    try:
        await take_turn(turn, seat, afresh, state, step, draw=1, allowance=step.allowance)
    except OverBudgetError as error:
        step.note(f"{seat.model} was not asked, since {error}.")
        return []
    return [turn]
