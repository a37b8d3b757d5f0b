"""Running a graph on one question, and reading its output as a result."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from moot.answers import extract
from moot.errors import InputError
from moot.records import Problem, Result
from moot.runtime.state import DebateInput
from moot.settings import Settings


def input_of(problem: Problem) -> DebateInput:
    """What a graph may see of a problem, which is never its gold answer."""
    return {
        "question": problem.question,
        "choices": list(problem.choices),
        "documents": list(problem.documents),
        "instructions": problem.instructions,
    }


def result_of(output: Mapping[str, Any], given: Mapping[str, Any], settings: Settings) -> Result:
    """A user's own graph need only give an `answer`, a `reply` or a last message."""
    fields = {key: value for key, value in output.items() if value is not None}
    if "reply" not in fields and fields.get("messages"):
        fields["reply"] = str(fields["messages"][-1].text)
    if "answer" in fields:
        fields["answer"] = str(fields["answer"])
    elif "answer" not in output:
        choices = given.get("choices") or ()
        fields["answer"] = extract(fields.get("reply", ""), settings.answer_type, choices)
    try:
        return Result.model_validate({**fields, "question": given["question"].strip()})
    except ValidationError as error:
        raise InputError(f"The graph's output is not a debate's result: {error}") from None


def refuse_review(settings: Settings) -> None:
    if settings.review_below is not None:
        raise InputError(
            "review_below pauses a graph, which needs a checkpointer. Use "
            "moot.build(..., checkpointer=...) or LangGraph Studio."
        )
