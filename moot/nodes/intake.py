"""Reading a debate's input, and clearing what an earlier debate left on the thread."""

import time
from collections.abc import Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, get_buffer_string
from langgraph.types import Overwrite

from moot.errors import InputError
from moot.records import MAX_QUESTION_CHARS, Usage
from moot.runtime.state import Data, DebateInput

MAX_CHOICES = 26


def read_task(given: DebateInput, answer_type: str) -> Data:
    """The variables that every prompt may use."""
    messages = given.get("messages") or []
    system = [str(message.text) for message in messages if message.type == "system"]
    instructions = [*system, given.get("instructions")]
    said = [message for message in messages if message.type != "system"]
    if question := given.get("question"):
        # A conversation that ends with a reply is what an earlier question left on the thread.
        said = [] if said and said[-1].type == "ai" else said
    elif messages:
        question = _last_question(said)
    if said and said[-1].type == "human" and said[-1].text == question:
        said.pop()
    if not isinstance(question, str) or not question.strip():
        raise InputError("The question is empty. Give a `question` as text, or `messages`.")
    choices = _texts("choices", given.get("choices"))
    documents = _texts("documents", given.get("documents"))
    if len(choices) == 1 or len(choices) > MAX_CHOICES or (answer_type == "choice" and not choices):
        raise InputError(f"A multiple-choice question needs 2 to {MAX_CHOICES} `choices`.")
    instruction = "\n\n".join(_texts("instructions", [text for text in instructions if text]))
    size = sum(map(len, [question, instruction, *choices, *documents]))
    if size > MAX_QUESTION_CHARS:
        raise InputError(
            f"The question, with its choices, documents and instructions, has {size:,} "
            f"characters. Shorten it to {MAX_QUESTION_CHARS:,}."
        )
    return {
        "question": question.strip(),
        "choices": choices,
        "documents": documents,
        "instructions": instruction,
        "conversation": "\n".join(map(_line, said)),
        "hint": "",
        "answer_type": answer_type,
    }


def clean_state() -> Data:
    return {
        # The input is cleared too, or a later one that leaves a key out would inherit it.
        "question": "",
        "choices": [],
        "documents": [],
        "instructions": "",
        "answer": None,
        "reply": "",
        "agreement": 0.0,
        "tie": False,
        "stop_reason": None,
        "strategies": [],
        "structured": None,
        "review": None,
        "supporters": [],
        **{key: Overwrite([]) for key in ("turns", "asides", "notes")},
        "failed_calls": Overwrite(0),
        "usage": Overwrite(Usage().model_dump()),
        "started": time.time(),
        "attempt": 1,
        "round": 1,
        "seats": [],
        "waiting": False,
    }


def _last_question(messages: Sequence[BaseMessage]) -> str:
    for message in reversed(messages):
        if message.type == "human":
            return str(message.text)
    raise InputError(
        "The conversation has no user message. Add one to `messages`, or give a `question`."
    )


def _line(message: BaseMessage) -> str:
    if isinstance(message, AIMessage) and message.tool_calls:
        calls = " ".join(f"{call['name']}({call['args']})" for call in message.tool_calls)
        message = AIMessage(f"{message.text} {calls}".strip())
    return get_buffer_string([message], human_prefix="User", ai_prefix="Assistant")


def _texts(name: str, values: Any) -> list[str]:
    def text(value: Any) -> str:
        if isinstance(value, Document):
            return value.page_content
        if isinstance(value, dict) and "page_content" in value:
            return str(value["page_content"])
        if isinstance(value, str | int | float):
            return str(value)
        raise InputError(f"`{name}` must be text, not {type(value).__name__}.")

    if not isinstance(values, list | tuple):
        values = [values] if values else []
    return [text(value) for value in values]
