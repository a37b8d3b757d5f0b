"""The conversation as a model is shown it. It is never stored, since the messages are."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, get_buffer_string


def spoken(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if message.type != "system"]


def as_text(messages: Sequence[BaseMessage]) -> str:
    return "\n".join(map(_line, messages))


def _line(message: BaseMessage) -> str:
    if isinstance(message, AIMessage) and message.tool_calls:
        calls = " ".join(f"{call['name']}({call['args']})" for call in message.tool_calls)
        message = AIMessage(f"{message.text} {calls}".strip())
    return get_buffer_string([message], human_prefix="User", ai_prefix="Assistant")
