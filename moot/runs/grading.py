"""Grading a debate's result. This is outside the graph, which never sees a gold answer."""

import asyncio
import inspect
import math
import re
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from moot import answers
from moot.errors import CallError, InputError
from moot.files import digest, read_text
from moot.models import Request
from moot.nodes.intake import read_task
from moot.records import AnswerType, Problem, Result
from moot.runs.log import Row
from moot.runtime.resources import Resources
from moot.thinking import without_thinking

Grader = Callable[[Problem, Result], Any]


async def grade(
    problem: Problem, result: Result, resources: Resources, grader: Grader | None = None
) -> Row:
    """A result as a row, with `correct` set on it and on each turn. None means ungraded."""
    row = result.model_dump(exclude={"question"})
    answer_type = resources.settings.answer_type
    if grader:
        row["correct"] = await by_function(grader, problem, result)
    elif problem.gold is not None and answer_type == "open":
        row["correct"] = await _by_judge(problem, result, resources)
        if row["correct"] is None:
            row["notes"].append("The judge's grade could not be read, so this is not graded.")
    else:
        await by_gold(row, problem, answer_type)
    return row


async def by_gold(row: Row, problem: Problem, answer_type: AnswerType) -> None:
    if problem.gold is None:
        return
    graded = (row, *row["turns"])
    given, golds = {one["answer"] for one in graded}, (problem.gold, *problem.also_right)
    right = await answers.are_correct(given, golds, answer_type, problem.choices)
    for one in graded:
        one["correct"] = right[one["answer"]]


async def by_function(grader: Grader, problem: Problem, result: Result) -> bool | None:
    try:
        verdict = await asyncio.to_thread(grader, problem, result)
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
    except Exception as error:  # A user's function may raise anything. It is retried on resume.
        raise CallError(f"The grader raised {type(error).__name__}: {error}") from None
    if isinstance(verdict, re.Match):
        return True
    verdict = verdict.item() if getattr(verdict, "shape", None) == () else verdict  # NumPy's
    if verdict is not None and not (isinstance(verdict, int | float) and verdict in (0, 1)):
        raise InputError(
            f"The grader returned {verdict!r:.60} for question {problem.id}. It must return True, "
            "False, or None for ungraded: compare a score with your threshold."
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


@cache
def reader_fingerprint() -> str:
    """Changes with the code that reads and compares answers, so that no one must remember to."""
    package = Path(answers.__file__).parent
    sources = [*sorted(package.glob("*.py")), package.with_name("thinking.py")]
    return digest([version("math-verify"), *map(read_text, sources)])[:12]
