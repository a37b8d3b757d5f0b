"""The reply in the shape of `output_schema`."""

import json
import re
from contextlib import suppress
from string import ascii_uppercase

from moot.answers.text import DENIAL
from moot.errors import InputError
from moot.forms import OutputSchema
from moot.forms.objects import Objects, as_object
from moot.forms.values import leaves
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step

TRIES = 2
CONTRADICTS = "`structured` contradicts the vote, or leaves it out"
MOST_WORDS = 3
"""A text with more is prose, which may mention an answer without giving it."""
DIGIT = re.compile(r"\d")


async def structure(state: DebateState, step: Step) -> Data | None:
    if step.brief.schema is None or state["tool_calls"]:
        return None
    if not step.brief.restates:
        if state["answer"] is None:
            return None
        with suppress(ValueError):  # A reviewer's correction may be in words.
            return step.brief.schema.conform(as_object(state["answer"]))
    is_short = step.brief.restates and not step.form.is_open
    return await _restated(
        state["reply"], state["answer"] if is_short else None, step.brief.schema, step
    )


async def _restated(text: str, answer: str | None, schema: OutputSchema, step: Step) -> Data | None:
    """The judge is asked again if its object is invalid, or does not hold the answer."""
    fault, structured = None, None
    for attempt in range(TRIES):
        variables = {"reply": text, "schema": json.dumps(schema.json), "fault": fault}
        reply = await step.consult("judge", "structure", variables, [attempt], step.remaining)
        if not reply:
            break
        try:
            structured = _object_in(reply.text, schema)
        except InputError:
            raise
        except ValueError as error:
            fault = " ".join(str(error).split())[:400]
            continue
        if answer is None or await _holds(structured, answer, step):
            return structured
        fault = f"no field is the answer, {answer:.80}."
    if structured is not None:  # The schema may have no place for the answer.
        step.note(f"{CONTRADICTS}: no field is the answer, {answer:.80}.", "helper")
    elif reply:
        step.note(f"No reply fitted output_schema, so `structured` is None: {fault}", "helper")
    return structured


def _object_in(text: str, schema: OutputSchema) -> Data:
    reading = Objects(schema).read(text)
    if reading.answer is None:
        raise ValueError(reading.fault)
    return schema.conform(as_object(reading.answer))


async def _holds(structured: Data, answer: str, step: Step) -> bool:
    """Whether some field is the answer. Prose counts only if no shorter text might be another."""
    words = dict(zip(ascii_uppercase, step.task["choices"], strict=False)).get(answer, answer)
    values = [value for _, value in leaves(structured.get("answer", structured))]
    most = max(MOST_WORDS, len(words.split()) + 1)
    texts = [value for value in values if isinstance(value, str)]
    short = [text for text in texts if 0 < len(text.split()) <= most]
    texts = short or texts
    others = [json.dumps(value) for value in (structured, *values) if not isinstance(value, str)]
    if any((await step.form.grade([*texts, *others], [answer])).values()):
        return True
    if DIGIT.search(answer) and any(type(value) in (int, float) for value in values):
        return False
    mention = re.compile(rf"(?<!\w){re.escape(words)}(?!\w)", re.IGNORECASE)
    mentions = filter(None, map(mention.search, texts))
    return any(not DENIAL.search(found.string[: found.start()]) for found in mentions)
