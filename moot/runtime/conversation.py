"""The conversation as a model is shown it. It is never stored, since the messages are."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, get_buffer_string

from moot.forms.actions import written
from moot.models.attachments import attachments_in, blocks_of, words_in

WORDLESS = "(See what is attached.)"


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
                f"{call} {'failed' if step.status == 'error' else 'returned'}: {words_in(step)}"
            )
    return "\n".join(lines)


def as_question(message: BaseMessage, before: Sequence[BaseMessage]) -> str:
    words = _placed(message, len(attachments_in(before)) + 1) or words_in(message)
    return WORDLESS if not words.strip() and attachments_in([message]) else words


def as_text(messages: Sequence[BaseMessage]) -> str:
    """A line says which of the attachments came with it, since they are all sent together."""
    lines, first = [], 1
    for message in messages:
        numbers = range(first, first + len(attachments_in([message])))
        marks = "".join(f" [attachment {n}]" for n in numbers)
        lines.append(_line(message, _placed(message, first) or words_in(message) + marks))
        first = numbers.stop
    return "\n".join(lines)


def _placed(message: BaseMessage, first: int) -> str | None:
    """Its words with a mark where each attachment stood, unless all stood on one side of them."""
    is_text = [block["type"] == "text" for block in blocks_of(message)]
    is_interleaved = len(list(groupby(is_text))) > 2
    return words_in(message, first) if is_interleaved else None


def variables(said: Sequence[BaseMessage], task: Mapping[str, Any]) -> dict[str, str]:
    """With actions, tool results follow the question. Before it, they would be asked for again."""
    before, since = split_at_question(said) if task.get("actions") else (list(said), [])
    if since and as_question(asked := said[len(before)], before).strip() != task["question"]:
        before.append(asked)
    return {"conversation": as_text(before), "progress": as_progress(since)}


def _line(message: BaseMessage, words: str) -> str:
    if isinstance(message, AIMessage) and message.tool_calls:
        calls = " ".join(f"{call['name']}({call['args']})" for call in message.tool_calls)
        message = AIMessage(f"{words} {calls}".strip())
    else:
        message = message.model_copy(update={"content": words})
    return get_buffer_string([message], human_prefix="User", ai_prefix="Assistant")
