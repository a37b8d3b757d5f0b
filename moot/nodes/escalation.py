"""Asking a dearer model, or a whole debate, what the agents did not settle."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from langchain_core.messages import HumanMessage

from moot.errors import BudgetError, DebateError
from moot.nodes.turns import open_turn, take_turn
from moot.policies import Seat
from moot.policies.seating import times_seated
from moot.records import Turn, Usage
from moot.runtime.budget import OverBudgetError
from moot.runtime.state import DebateState
from moot.runtime.step import Step

WHOLE_NUMBERS = {"budget_calls", "budget_tokens"}

Refer = Callable[[DebateState, Step], Awaitable[list[Turn]]]
"""Gives the turns of whatever a debate is escalated to. They take the seats after the agents'."""


async def ask_dearer_model(
    state: DebateState, step: Step, strategy: str | None = None
) -> list[Turn]:
    """It hears nobody, so this is the call that it makes alone, and may be found in the store."""
    turns = step.transcript.turns
    agent = 1 + max([step.settings.agents, *(turn.agent for turn in turns)])
    seat = Seat(agent, str(step.settings.escalate), strategy)
    afresh = replace(step.transcript, turns=(), round=1)
    turn = open_turn(seat, afresh, step.attempt)
    turn.escalated, turn.wave = True, 1 + max((turn.wave for turn in turns), default=0)
    try:
        draw = 1 + times_seated(seat, step.transcript)
        await take_turn(turn, seat, afresh, state, step, draw=draw, allowance=step.allowance)
    except OverBudgetError as error:
        step.note(f"{seat.model} was not asked, since {error}.")
        return []
    return [turn]


async def hold_debate(graph: Any, state: DebateState, step: Step) -> list[Turn]:
    """Run another method's graph on the same input, with what is left of the budget."""
    task, left = step.task, step.allowance
    limits = {
        "calls": left.calls,
        "tokens": left.tokens,
        "cost": left.cost,
        "seconds": left.seconds,
    }
    budgets = {f"budget_{unit}": most for unit, most in limits.items() if most < math.inf}
    for name, most in budgets.items():
        if most <= 0:
            step.note(f"There was no debate, since {name} ran out.")
            return []
    budgets |= {name: math.ceil(budgets[name]) for name in budgets.keys() & WHOLE_NUMBERS}
    given = {key: task[key] for key in ("question", "choices", "documents", "instructions")}
    if task["hint"]:
        given["instructions"] = f"{task['instructions']}\n\nHint: {task['hint']}".strip()
    given |= {key: task[key] for key in ("actions", "tool_choice") if key in task}
    given["output_schema"] = step.form.schema and step.form.schema.json
    said = step.brief.messages
    holds_the_question = task["progress"] or len(said) > state["recalled"]
    given["messages"] = said if holds_the_question else [*said, HumanMessage(task["question"])]
    context = {"seed": step.settings.seed, "labels": step.settings.labels, **budgets}
    try:
        output = await graph.ainvoke(given, step.config, context=context)
    except (BudgetError, DebateError) as error:
        step.note(f"The debate failed. {error}")
        step.absorb(Usage(), failed_calls=isinstance(error, DebateError))
        return []
    step.absorb(Usage(**output["usage"]), output["failed_calls"])
    for note in output["notes"]:
        step.note(note, output["note_codes"].get(note, "other"))
    if output["stop_reason"].startswith("budget"):
        step.note(f"The debate was not used, since {output['stop_reason']} cut it short.")
        return []
    turns = [Turn(**turn) for turn in output["turns"]]
    waves = max((turn.wave for turn in step.transcript.turns), default=0)
    for turn in turns:
        turn.escalated, turn.attempt, turn.wave = True, step.attempt, turn.wave + waves
        turn.agent += step.settings.agents
        turn.heard = [agent + step.settings.agents for agent in turn.heard]
    return turns
