"""Running the tools that an agent calls."""

import asyncio
from collections.abc import Sequence

from langchain_core.messages import ToolMessage
from langchain_core.tools.base import get_all_basemodel_annotations
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolNode

from moot.records import Turn
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step

MAX_TOOL_OUTPUT = 20_000


async def run_tools(
    calls: Sequence[Data], turn: Turn, state: DebateState, step: Step
) -> list[ToolMessage]:
    """A result for each call, which is also recorded in the turn."""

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
