"""Grading a debate's result. This is outside the graph, which never sees a gold answer."""

import asyncio
import inspect
import json
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from moot.errors import CallError, InputError
from moot.forms import Form, OutputSchema, Reader, form_for
from moot.forms.objects import Objects, as_object
from moot.models import Request
from moot.nodes.intake import read_task
from moot.plugins import load_user_function
from moot.records import Problem, Result
from moot.runtime.resources import Resources
from moot.settings import EvalSettings, MethodSettings
from moot.storage.rows import Row
from moot.thinking import without_thinking

READER_VERSION = 1
"""Raise this when answers are read or compared differently. Resumed runs are then regraded."""

Grader = Callable[[Problem, Result], Any]


async def grade(
    problem: Problem, result: Result, resources: Resources, grader: Grader | None = None
) -> Row:
    """A result as a row, with `correct` set on it and on each turn. None means ungraded."""
    row = result.model_dump(exclude={"question"})
    form = grading_form(problem, resources.settings, resources.schema, resources.reader)
    if grader:
        row["correct"] = await by_function(grader, problem, result)
    elif problem.gold is not None and form.is_open:
        row["correct"] = await _by_judge(problem, result, resources)
        if row["correct"] is None:
            note = "The judge's grade could not be read, so this is not graded."
            row["notes"].append(note)
            row["note_codes"][note] = "helper"
    else:
        await by_gold(row, problem, form, resources.settings)
    return row


def grader_of(settings: EvalSettings) -> Grader | None:
    return load_user_function("grader", settings.grader, "the problem", "the result")


def grading_form(
    problem: Problem,
    settings: MethodSettings,
    schema: OutputSchema | None,
    reader: Reader | None = None,
) -> Form:
    """The form that grades this problem. With a schema, an object is scored by field."""
    if schema and as_object(problem.gold):
        return Objects(schema)
    return form_for(settings, problem.choices, schema, reader)


def check_golds(problems: Sequence[Problem], settings: EvalSettings) -> None:
    """Refuse, before any call is paid for, a gold that no answer could match."""
    schema = OutputSchema(settings.output_schema) if settings.output_schema else None
    form_for(settings, (), schema)
    for problem in problems:
        try:
            form = grading_form(problem, settings, schema)
            if problem.gold is not None and not settings.grader:
                for gold in (problem.gold, *problem.also_right):
                    form.check_gold(gold)
        except InputError as error:
            raise InputError(f"Question {problem.id}: {error}") from None


async def by_gold(row: Row, problem: Problem, form: Form, settings: MethodSettings) -> None:
    """Set `correct` on the row and on its turns, by comparing answers with the gold."""
    if problem.gold is None:
        return
    golds, answer, turns = [problem.gold, *problem.also_right], row["answer"], row["turns"]
    if is_restated(form, settings) and not as_object(answer):  # The turns have no object.
        answer, turns = json.dumps(row["structured"]), []
    right = await form.grade([answer, *(turn["answer"] for turn in turns)], golds)
    row |= {"correct": right[answer], **form.marks(answer, golds)}
    for turn in turns:
        turn["correct"] = right[turn["answer"]]


def is_restated(form: Form, settings: MethodSettings) -> bool:
    """Whether what is graded is the judge's object, and not one that the agents wrote."""
    return form.schema is not None and settings.vote != "fields"


async def by_function(grader: Grader, problem: Problem, result: Result) -> bool | None:
    try:
        verdict = await asyncio.to_thread(grader, problem, result)
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
    except Exception as error:  # A user's function may raise anything. It is retried on resume.
        raise CallError(f"The grader raised {type(error).__name__}: {error}") from None
    verdict = verdict.item() if getattr(verdict, "shape", None) == () else verdict  # NumPy's
    if verdict is not None and not (isinstance(verdict, int | float) and verdict in (0, 1)):
        raise InputError(
            f"The grader returned {verdict!r:.60} for question {problem.id}. It must return True, "
            "False, or None for ungraded: compare a score with your threshold, and put a "
            "regular expression's match in bool()."
        )
    return None if verdict is None else bool(verdict)


async def _by_judge(problem: Problem, result: Result, resources: Resources) -> bool | None:
    if result.answer is None:
        return False
    judge = resources.helpers.get("judge") or resources.agents[0]
    task = read_task({"question": problem.question, "choices": list(problem.choices)}, "open")
    reference = "\n\nOr, just as right:\n".join([problem.gold or "", *problem.also_right])
    messages = resources.prompts.messages("grade", **task, reference=reference, reply=result.reply)
    temperature = None if judge.borrowed or judge.settings.temperature == "none" else 0.0
    cap = judge.settings.max_tokens or resources.settings.max_tokens
    is_set = judge.settings.max_tokens or "max_tokens" in resources.settings.model_fields_set
    request = Request(messages, 0, temperature, cap, room=0 if is_set else math.inf)
    reply = await resources.caller.call(judge, request, {"metadata": {"template": "grade"}})
    verdict = re.match(r"\W*(yes|no)\b", without_thinking(reply.text), re.IGNORECASE)
    return verdict[1].lower() == "yes" if verdict else None
