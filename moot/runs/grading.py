"""Grading a debate's result. This is outside the graph, which never sees a gold answer."""

import asyncio
import inspect
import re
from collections.abc import Callable
from typing import Any

from moot.answers import is_correct, without_thinking
from moot.errors import CallError
from moot.models import Request
from moot.nodes.intake import read_task
from moot.records import Problem, Result
from moot.runtime.resources import Resources

Grader = Callable[[Problem, Result], Any]


async def grade(
    problem: Problem, result: Result, resources: Resources, grader: Grader | None = None
) -> dict[str, Any]:
    """A result as a row, with `correct` set on it and on each turn. None means ungraded."""
    row = result.model_dump(exclude={"question"})
    answer_type = resources.settings.answer_type
    if grader:
        row["correct"] = await _by_function(grader, problem, result)
    elif problem.gold is not None and answer_type == "open":
        row["correct"] = await _by_judge(problem, result, resources)
        if row["correct"] is None:
            row["notes"].append("The judge's grade could not be read, so this is not graded.")
    elif (gold := problem.gold) is not None:
        answers = {result.answer, *(turn.answer for turn in result.turns)}
        right = await asyncio.to_thread(
            lambda: {
                given: is_correct(given, gold, answer_type, problem.choices) for given in answers
            }
        )
        for graded in (row, *row["turns"]):
            graded["correct"] = right[graded["answer"]]
    return row


async def _by_function(grader: Grader, problem: Problem, result: Result) -> bool | None:
    try:
        verdict = await asyncio.to_thread(grader, problem, result)
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
    except Exception as error:  # A user's function may raise anything. It is retried on resume.
        raise CallError(f"The grader raised {type(error).__name__}: {error}") from None
    return None if verdict is None else bool(verdict)


async def _by_judge(problem: Problem, result: Result, resources: Resources) -> bool | None:
    if result.answer is None:
        return False
    judge = resources.helpers.get("judge") or resources.agents[0]
    task = read_task({"question": problem.question, "choices": list(problem.choices)}, "open")
    messages = resources.prompts.messages(
        "grade", **task, reference=problem.gold, reply=result.reply
    )
    temperature = None if judge.borrowed or judge.settings.temperature == "none" else 0.0
    request = Request(
        messages, 0, temperature, judge.settings.max_tokens or resources.settings.max_tokens
    )
    reply = await resources.caller.call(judge, request, {"metadata": {"template": "grade"}})
    verdict = re.match(r"\W*(yes|no)\b", without_thinking(reply.text), re.IGNORECASE)
    return verdict[1].lower() == "yes" if verdict else None
