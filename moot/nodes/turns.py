"""One agent's turn: its prompt, its tool calls, its reply, and the user's check of it."""

import asyncio
from collections.abc import Sequence
from functools import partial

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools.base import get_all_basemodel_annotations
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolNode

from moot.answers.phrases import Reading
from moot.errors import (
    CallError,
    ContextOverflowError,
    FilteredError,
    UnreachableError,
)
from moot.forms.actions import InvalidCallError, format_call
from moot.models import Reply
from moot.nodes import restating
from moot.nodes.layout import prompt_for, summaries_of
from moot.policies import Seat, Transcript
from moot.policies.stated_confidence import split_confidence
from moot.policies.transcript import checked
from moot.prompts import Prompt
from moot.records import Turn
from moot.runtime.budget import Allowance, OverBudgetError
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step

RESTATEMENT_TOKENS = 96

MAX_TOOL_OUTPUT = 20_000


async def speak(state: DebateState, step: Step) -> Data:
    """Take one agent's turn. If its call fails it abstains; over budget, it leaves no turn."""
    speaker, speakers = state["speaker"], len(state["seats"])
    seat = Seat(**speaker["seat"])
    turn = open_turn(seat, step.transcript, step.attempt)
    turn.sample, turn.wave = speaker["sample"], speaker["wave"]
    allowance = step.for_agents().shared(speakers, speaker.get("share_of_cost", 1 / speakers))
    try:
        await take_turn(turn, seat, step.transcript, state, step, speaker["draw"], allowance)
    except OverBudgetError as error:
        return {"stop_reason": error.reason}
    return {"turns": [turn.model_dump()]}


def open_turn(seat: Seat, transcript: Transcript, attempt: int) -> Turn:
    return Turn(
        attempt=attempt,
        round=transcript.round,
        agent=seat.agent,
        model=seat.model,
        strategy=seat.strategy,
        role=seat.role,
        heard=[turn.agent for turn in transcript.heard_by(seat)],
        relay=seat.relay,
    )


async def take_turn(
    turn: Turn,
    seat: Seat,
    transcript: Transcript,
    state: DebateState,
    step: Step,
    draw: int,
    allowance: Allowance,
) -> None:
    """Fill in an open turn. Raises `OverBudgetError` if the allowance runs out first."""
    prompt = prompt_for(transcript, seat, summaries_of(state), step.resources.prompts)
    model = step.resources.model_named(seat.model)
    embedder = step.resources.sight.embedder_for(model)
    options = {
        "postscript": prompt.postscript,
        "earlier": prompt.earlier,
        "model": model,
        "sample": (draw, turn.sample),
        "tools": step.resources.tools,
        "offer": step.brief.offer,
        "labels": turn.model_dump(include={"round", "agent", "sample"}),
        "allowance": allowance,
    }
    exchange: list[BaseMessage] = []
    try:
        reply = await _converse(
            turn, state, step, prompt, exchange, options | {"embedder": embedder}
        )
    except OverBudgetError:
        raise
    except CallError as error:
        turn.error, turn.unreachable = str(error), isinstance(error, UnreachableError)
        turn.refused = isinstance(error, FilteredError | ContextOverflowError)
        step.note(f"Agent {turn.agent} abstained in round {turn.round}: {error}", "turn")
    else:
        step.resources.sight.mark(turn, reply, embedder)
        if prompt.variables.get("asks_confidence"):
            text, turn.stated_confidence = split_confidence(reply.text)
            reply = reply.model_copy(update={"text": text})
        heard = [other.text for other in transcript.heard_by(seat) if other.agent != seat.agent]
        restate = partial(_restate, turn, step, prompt, exchange, reply, options)
        await _read(turn, reply, heard, step, restate)
    step.emit("turn", **turn.model_dump())


async def _converse(
    turn: Turn,
    state: DebateState,
    step: Step,
    prompt: Prompt,
    exchange: list[BaseMessage],
    options: Data,
) -> Reply:
    """Ask until the agent answers, running the tools that it calls on the way."""
    allowance = options["allowance"]
    for used in range(step.settings.tool_steps + 1):
        must_answer = used == step.settings.tool_steps or step.left_of(allowance).calls < 2
        if must_answer and step.resources.tools:
            step.note(f"Agent {turn.agent} was told to answer after {used} tool steps.", "turn")
            exchange.append(HumanMessage(step.resources.prompts.text("tools_spent", **step.task)))
        reply = await step.ask(prompt.template, dict(prompt.variables), then=exchange, **options)
        _charge(turn, reply)
        if must_answer or not reply.tool_calls or _proposes(reply, step):
            break
        exchange.append(reply.as_message())
        async with allowance.in_time():
            exchange += await run_tools(reply.tool_calls, turn, state, step)
    return reply


async def _restate(
    turn: Turn,
    step: Step,
    prompt: Prompt,
    exchange: list[BaseMessage],
    first: Reply,
    options: Data,
    reading: Reading,
) -> str | None:
    """Ask the agent, in its own chat, for its final answer alone."""
    request = step.resources.prompts.text(restating.RESTATE, **step.task, fault=reading.fault)
    then = [*exchange, AIMessage(first.text), HumanMessage(request)]
    needs_room = first.thought or step.form.schema or "```" in first.text
    options = options | {
        "labels": options["labels"] | {"template": restating.RESTATE},
        "most_tokens": None if needs_room else RESTATEMENT_TOKENS,
        "one_of": () if needs_room else restating.ways_to_give_a_label(step),
        "is_optional": True,
    }
    try:
        reply = await step.ask(prompt.template, dict(prompt.variables), then=then, **options)
    except CallError as error:
        note = f"Agent {turn.agent} could not be asked again in round {turn.round}: {error}"
        step.note(note, "turn")
        return None
    _charge(turn, reply)
    # The last line of a reply that was cut off may lack a digit.
    return reply.text.rpartition("\n")[0] if reply.cut_off else reply.text


def _charge(turn: Turn, reply: Reply) -> None:
    turn.calls += reply.tokens.calls
    turn.input_tokens += reply.input_tokens
    turn.cached_tokens += reply.cached_tokens
    turn.output_tokens += reply.output_tokens


def _proposes(reply: Reply, step: Step) -> bool:
    """Whether a reply calls anything but the agents' own tools, where there are actions."""
    own = {tool.name for tool in step.resources.tools}
    return bool(step.task.get("actions")) and any(c["name"] not in own for c in reply.tool_calls)


async def _read(
    turn: Turn, reply: Reply, heard: list[str], step: Step, restate: restating.Restate
) -> None:
    """Fill in the turn from its reply: the text, any proposed calls, and the checked answer."""
    turn.cut_off, turn.shortened = reply.cut_off, reply.shortened
    if reply.withheld:
        turn.rejected = reply.withheld
        step.note(f"A reply cast no vote. {reply.withheld}", "turn")
        return
    turn.text = reply.text
    if _proposes(reply, step):
        turn.proposed = [{"name": call["name"], "args": call["args"]} for call in reply.tool_calls]
        calls = "; ".join(map(format_call, turn.proposed))
        proposal = step.resources.prompts.text("proposal", **step.task, calls=calls)
        turn.text = f"{turn.text}\n\n{proposal}".strip()
    try:
        turn.answer = step.brief.actions.read(turn.proposed, turn.cut_off)
    except InvalidCallError as error:
        turn.rejected, turn.unfit = str(error), True
    if turn.text and not (turn.answer or turn.unfit):
        await restating.read_answer(turn, heard, step, restate)
    if turn.text and step.resources.check and not turn.unfit:
        turn.rejected = await checked(step.resources.check, turn)
    if turn.rejected:
        step.note(f"Rejected agent {turn.agent} in round {turn.round}: {turn.rejected}", "turn")


async def run_tools(
    calls: Sequence[Data], turn: Turn, state: DebateState, step: Step
) -> list[ToolMessage]:
    """Run the calls, record them in the turn, and give a message with each result."""

    async def run(call: Data) -> tuple[str, str]:
        try:
            return await _outcome(call, state, step)
        except GraphBubbleUp:
            raise
        except Exception as error:  # A user's tool may raise anything. The agent is told.
            return "error", f"{type(error).__name__}: {error}"

    messages = []
    for call, (kind, whole) in zip(calls, await asyncio.gather(*map(run, calls)), strict=True):
        text = whole[:MAX_TOOL_OUTPUT]
        if kind == "error":
            step.note(
                f"The tool {call['name']} failed for agent {turn.agent}: {text[:400]}", "tool"
            )
        elif text != whole:
            note = f"The output of the tool {call['name']} was cut at {len(text):,} characters."
            step.note(note, "tool")
        turn.tool_calls.append({"name": call["name"], "args": call["args"], kind: text})
        status = "error" if kind == "error" else "success"
        messages.append(ToolMessage(text, tool_call_id=call["id"], status=status))
    return messages


async def _outcome(call: Data, state: DebateState, step: Step) -> tuple[str, str]:
    tool = next((tool for tool in step.resources.tools if tool.name == call["name"]), None)
    if tool is None:
        raise LookupError(f"there is no tool named {call['name']}")
    injected = get_all_basemodel_annotations(tool.get_input_schema()).keys() - tool.args.keys()
    if not injected:
        return "output", str(await tool.ainvoke(call["args"], step.config))
    # LangGraph's own node supplies a ToolRuntime, the state, the store and the call's id.
    asked = {"__type": "tool_call_with_context", "tool_call": call, "state": state}
    output = await ToolNode([tool], handle_tool_errors=False).ainvoke(asked, step.config)
    if not isinstance(output, dict):
        raise TypeError("a tool cannot return a Command here, since every agent may call it")
    (message,) = output["messages"]
    return "error" if message.status == "error" else "output", str(message.text)
