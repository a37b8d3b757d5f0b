"""Reading a debate's input, and clearing what an earlier debate left on the thread."""

import time
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.tools import BaseTool
from langgraph.types import Overwrite

from moot.errors import InputError
from moot.files import digest
from moot.forms import OutputSchema
from moot.forms.actions import checked_actions
from moot.forms.schema import CallersSchema
from moot.models.attachments import check_attachments, unshown_parts, words_in
from moot.policies.transcript import plain_seat
from moot.records import FORMAT_VERSION, MAX_QUESTION_CHARS
from moot.runtime.brief import as_question, as_text, spoken
from moot.runtime.state import Data, empty_output

MAX_CHOICES = 26
QUESTION_ID = "question_id"
"""The key by which a debate's message says which question it answers."""


def begin(given: Mapping[str, Any], settings: Data, tools: Sequence[BaseTool] = ()) -> Data:
    """A debate's first state."""
    task = read_task(given, settings.get("answer_type", "auto"), settings.get("instructions"))
    task |= _read_offer(given, tools)
    del task["conversation"]
    _, before, shown = _question_and_conversation(given)
    fixed, notes = settings.get("strategy", []), unshown_parts(shown)
    seats = [plain_seat(n + 1, settings["model"], fixed) for n in range(settings["agents"])]
    return {
        # The input is cleared too, or a later one that leaves a key out would inherit it.
        "question": "",
        "choices": [],
        "documents": [],
        "instructions": "",
        "actions": [],
        "tool_choice": None,
        "output_schema": None,
        **empty_output(),
        "strategies": [seat.strategy or "" for seat in seats] if any(fixed) else [],
        "task": task,
        "notes": Overwrite(notes),
        "note_codes": Overwrite(dict.fromkeys(notes, "input")),
        "format_version": FORMAT_VERSION,
        "recalled": len(before),
        "shown": len(shown),
        "settings": settings,
        "started": time.time(),
        "attempt": 1,
        "round": 1,
        "roster": None,
        "planned": [],
        "seats": [],
        "supporters": [],
        "streamed": None,
    }


def read_task(given: Mapping[str, Any], answer_type: str, instructions: str | None = None) -> Data:
    """Check the input, and give the variables that every prompt may use."""
    system = [message for message in given.get("messages") or [] if message.type == "system"]
    parts = [instructions, *(words_in(message) for message in system), given.get("instructions")]
    question, said, shown = _question_and_conversation(given)
    check_attachments([*system, *shown])
    if not isinstance(question, str) or not question.strip():
        raise InputError("The question is empty. Give a `question` as text, or `messages`.")
    choices = _texts("choices", given.get("choices"))
    documents = _texts("documents", given.get("documents"))
    if len(choices) == 1 or len(choices) > MAX_CHOICES or (answer_type == "choice" and not choices):
        raise InputError(f"A multiple-choice question needs 2 to {MAX_CHOICES} `choices`.")
    instruction = "\n\n".join(_texts("instructions", [text for text in parts if text]))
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
        "conversation": as_text(said),
        "hint": "",
        "answer_type": answer_type,
    }


def parts_of(task: Data, settings: Data) -> list[str]:
    """What a request brings besides its question, that changes what the agents are asked for."""
    brought = {
        "choices": task["choices"],
        "instructions": task["instructions"] != (settings.get("instructions") or ""),
        "actions": task.get("actions") and task["tool_choice"] != "none",
        "output_schema": task.get("output_schema") and settings.get("vote") == "fields",
    }
    return [name for name, part in brought.items() if part]


def _read_offer(given: Mapping[str, Any], tools: Sequence[BaseTool]) -> Data:
    """The request's own actions and schema, if it has any."""
    size = len(repr([given.get("actions"), given.get("output_schema")]))
    if size > MAX_QUESTION_CHARS:
        raise InputError(
            f"`actions` and `output_schema` have {size:,} characters. "
            f"Shorten them to {MAX_QUESTION_CHARS:,}."
        )
    actions, choice = checked_actions(given.get("actions"), given.get("tool_choice"))
    if both := {tool.name for tool in tools} & {one["function"]["name"] for one in actions}:
        raise InputError(f"{min(both)} is among both `tools` and `actions`. Rename one.")
    offer: Data = {"actions": actions, "tool_choice": choice} if actions else {}
    if (schema := given.get("output_schema")) is not None:
        checked = OutputSchema.of(schema).checked()
        # A chat keeps no checkpoint, so its state can hold the model, with its validators.
        offer["output_schema"] = checked if isinstance(schema, CallersSchema) else checked.json
    return offer


def _question_and_conversation(
    given: Mapping[str, Any],
) -> tuple[Any, list[BaseMessage], list[BaseMessage]]:
    """The question, and the conversation without and with the message that asked it."""
    messages = given.get("messages") or []
    said = spoken(messages)
    question = given.get("question")
    if question and not _is_left_over(question, said):
        # A conversation that ends with a reply is what an earlier question left on the thread.
        said = [] if said and said[-1].type == "ai" else said
    elif messages:
        question = _last_question(said)
    is_users = said and said[-1].type == "human"
    asked_last = is_users and question in (_last_question(said), words_in(said[-1]))
    return question, said[:-1] if asked_last else said, said


def question_id(question: str) -> str:
    return digest(question.strip())[:12]


def _is_left_over(question: Any, said: Sequence[BaseMessage]) -> bool:
    """Whether a thread's `question` was asked and answered before the user's last message."""
    if not isinstance(question, str) or not said or said[-1].type == "ai":
        return False
    asked = [n for n, message in enumerate(said) if message.type == "human"]
    earlier, wanted = said[: asked[-1]] if asked else [], question_id(question)
    return any(
        reply.type == "ai"
        and (reply.response_metadata.get(QUESTION_ID) == wanted or words_in(before) == question)
        for before, reply in pairwise([HumanMessage(""), *earlier])
    )


def _last_question(messages: Sequence[BaseMessage]) -> str:
    for n, message in reversed(list(enumerate(messages))):
        if message.type == "human":
            return as_question(message, messages[:n])
    raise InputError(
        "The conversation has no user message. Add one to `messages`, or give a `question`."
    )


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
