"""The reply in the shape of `output_schema`."""

import json
import re
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from moot.errors import InputError
from moot.forms import OutputSchema
from moot.forms.objects import as_object
from moot.forms.values import leaves
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step

TRIES = 2
DIGIT = re.compile(r"\d")


async def structure(state: DebateState, step: Step) -> Data | None:
    if step.brief.schema is None or state.get("tool_calls"):
        return None
    if not step.brief.restates:
        if state["answer"] is None:
            return None
        with suppress(ValueError):  # A reviewer's correction may be in words.
            return step.brief.schema.conform(as_object(state["answer"]))
    structured = await _restated(state["reply"], step.brief.schema, step)
    is_short = step.brief.restates and not step.form.is_open and state["answer"] is not None
    if structured is not None and is_short and not await _holds(structured, state["answer"], step):
        step.note(f"`structured` contradicts the vote: it lacks the answer, {state['answer']:.80}.")
    return structured


async def _restated(text: str, schema: OutputSchema, step: Step) -> Data | None:
    fault = None
    for attempt in range(TRIES):
        variables = {"reply": text, "schema": json.dumps(schema.json), "fault": fault}
        reply = await step.consult("judge", "structure", variables, [attempt], step.remaining)
        if not reply:
            return None
        try:
            return schema.conform(_first_object(reply.text))
        except InputError:
            raise
        except ValueError as error:
            fault = " ".join(str(error).split())[:400]
    step.note(f"No reply fitted output_schema, so `structured` is None: {fault}")
    return None


def _first_object(text: str) -> object:
    return json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))[0]


async def _holds(structured: Data, answer: str, step: Step) -> bool:
    """Whether some field is the answer. Words that mention it do, unless numbers say otherwise."""
    values = [value for _, value in leaves(structured.get("answer", structured))]
    texts = [json.dumps(structured), *map(_as_text, values)]
    right = await step.form.grade(texts, [answer])
    if any(right.values()):
        return True
    if DIGIT.search(answer) and any(type(value) in (int, float) for value in values):
        return False
    words = dict(zip(ascii_uppercase, step.task["choices"], strict=False)).get(answer, answer)
    mention = re.compile(rf"(?<!\w){re.escape(words)}(?!\w)", re.IGNORECASE)
    return any(mention.search(text) for text in texts[1:])


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
