"""One agent's turn: its prompt, its tool calls and its reply."""

import asyncio
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.errors import GraphBubbleUp

from moot.answers import extract
from moot.errors import CallError, UnreachableError
from moot.models import Reply
from moot.records import Turn
from moot.runtime.budget import OverBudgetError
from moot.runtime.state import Data, DebateState, Seat, aside_of, rounds_of
from moot.runtime.step import Step

MAX_TOOL_OUTPUT = 20_000


async def speak(state: DebateState, step: Step) -> Data:
    """An agent whose call fails abstains. One that the budget cuts short leaves no turn."""
    seat, sample = Seat(**state["speaker"]["seat"]), state["speaker"]["sample"]
    step.allowance = step.for_agents().shared(len(state["seats"]))
    turn = Turn(
        attempt=step.attempt,
        round=step.round,
        agent=seat.agent,
        sample=sample,
        model=seat.model,
        strategy=seat.strategy,
        role=seat.role,
    )
    try:
        reply = await _converse(step, turn, *prompt_for(state, seat))
    except OverBudgetError as error:
        return {"stop_reason": error.reason}
    except CallError as error:
        turn.error, turn.unreachable = str(error), isinstance(error, UnreachableError)
    else:
        turn.text, turn.cut_off, turn.shortened = reply.text, reply.cut_off, reply.shortened
        answer_type, choices = step.settings.answer_type, step.task["choices"]
        turn.answer = extract(reply.text, answer_type, choices, cut_off=reply.cut_off)
    step.emit("turn", **turn.model_dump())
    return {"turns": [turn.model_dump()]}


def prompt_for(state: DebateState, seat: Seat) -> tuple[str, Data]:
    """The template for a seat in the current round, and its variables."""
    earlier = rounds_of(state)[: state["round"] - 1]
    heard = [turn for turn in earlier[-1] if turn.text] if earlier else []
    own = next((turn for turn in heard if turn.agent == seat.agent), None)
    variables = {
        "strategy": seat.strategy,
        "role": seat.role_prompt,
        "principles": None,
        "replies": [turn.text for turn in heard],
        "summary": aside_of(state, "summary"),
        "own": heard.index(own) + 1 if own else None,
        "own_answer": own.answer if own else None,
    }
    return seat.prompt or ("revise" if heard else "solve"), variables | seat.variables


async def _converse(step: Step, turn: Turn, template: str, variables: Data) -> Reply:
    """Ask until the agent answers, running the tools that it calls on the way."""
    labels = turn.model_dump(include={"agent", "sample"})
    exchange: list[BaseMessage] = []
    for used in range(step.settings.tool_steps + 1):
        must_answer = used == step.settings.tool_steps or step.unspent.calls < 2
        if must_answer and step.resources.tools:
            step.note(f"Agent {turn.agent} was told to answer after {used} tool steps.")
            exchange.append(HumanMessage(step.resources.prompts.text("tools_spent", **step.task)))
        reply = await step.ask(
            template,
            variables,
            then=exchange,
            model=step.resources.models[turn.model],
            sample=(turn.agent, turn.sample),
            tools=step.resources.tools,
            labels=labels,
        )
        if must_answer or not reply.tool_calls:
            break
        exchange.append(AIMessage(reply.text, tool_calls=reply.tool_calls))
        exchange += await _run_tools(step, turn, reply.tool_calls)
    return reply


async def _run_tools(step: Step, turn: Turn, calls: Sequence[Data]) -> list[ToolMessage]:
    tools = {tool.name: tool for tool in step.resources.tools}

    async def run(call: Data) -> tuple[str, Any]:
        try:
            if call["name"] not in tools:
                raise LookupError(f"there is no tool named {call['name']}")
            return "output", await tools[call["name"]].ainvoke(call["args"], step.config)
        except GraphBubbleUp:
            raise
        except Exception as error:  # A user's tool may raise anything. The agent is told.
            step.note(f"The tool {call['name']} failed for agent {turn.agent}: {error}")
            return "error", f"{type(error).__name__}: {error}"

    async with step.allowance.in_time():
        outcomes = await asyncio.gather(*map(run, calls))
    messages = []
    for call, (kind, value) in zip(calls, outcomes, strict=True):
        text = str(value)[:MAX_TOOL_OUTPUT]
        turn.tool_calls.append({"name": call["name"], "args": call["args"], kind: text})
        status = "error" if kind == "error" else "success"
        messages.append(ToolMessage(text, tool_call_id=call["id"], status=status))
    return messages
