"""The conversation as a model is shown it. It is never stored, since the messages are."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, get_buffer_string

from moot.forms.actions import written
from moot.models.attachments import attachments_in


def spoken(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if message.type != "system"]


def split_at_question(said: Sequence[BaseMessage]) -> tuple[list[BaseMessage], list[BaseMessage]]:
    """What came before the user's last message, and the tool calls and results since, if any."""
    asked = [n for n, message in enumerate(said) if message.type == "human"]
    if not asked or said[-1].type != "tool":
        return list(said), []
    return list(said[: asked[-1]]), list(said[asked[-1] + 1 :])


def as_progress(steps: Sequence[BaseMessage]) -> str:
    """Each result beside its call, since parallel calls may return in any order."""
    calls: dict[str | None, str] = {}
    lines = []
    for step in steps:
        if isinstance(step, AIMessage):
            calls |= {call["id"]: written(dict(call)) for call in step.tool_calls}
            lines += [f"You said: {step.text}"] if step.text else []
        elif isinstance(step, ToolMessage):
            call = calls.get(step.tool_call_id, step.name or "A tool")
            lines.append(
                f"{call} {'failed' if step.status == 'error' else 'returned'}: {step.text}"
            )
    return "\n".join(lines)


def as_text(messages: Sequence[BaseMessage]) -> str:
    """A line says which of the attachments came with it, since they are all sent together."""
    lines, count = [], 0
    for message in messages:
        numbers = [count := count + 1 for _ in attachments_in([message])]
        lines.append(_line(message) + "".join(f" [attachment {n}]" for n in numbers))
    return "\n".join(lines)


def variables(said: Sequence[BaseMessage], task: Mapping[str, Any]) -> dict[str, str]:
    """With actions, tool results follow the question. Before it, they would be asked for again."""
    before, since = split_at_question(said) if task.get("actions") else (list(said), [])
    if since and (asked := said[len(before)]).text.strip() != task["question"]:
        before.append(asked)
    return {"conversation": as_text(before), "progress": as_progress(since)}


def _line(message: BaseMessage) -> str:
    if isinstance(message, AIMessage) and message.tool_calls:
        calls = " ".join(f"{call['name']}({call['args']})" for call in message.tool_calls)
        message = AIMessage(f"{message.text} {calls}".strip())
    return get_buffer_string([message], human_prefix="User", ai_prefix="Assistant")
