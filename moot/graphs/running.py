"""Running a graph on one question, and reading its output as a result."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from langchain_core.messages import HumanMessage
from pydantic import ValidationError

from moot.errors import InputError
from moot.forms import form_for
from moot.images import image_urls
from moot.records import IllustratedProblem, Problem, Result
from moot.runtime.resources import reader_of
from moot.runtime.state import DebateInput
from moot.settings import Settings


def input_of(problem: Problem) -> DebateInput:
    """What a graph may see of a problem, which is never its gold answer."""
    images = problem.shown_images if isinstance(problem, IllustratedProblem) else ()
    return {
        **with_images(problem.question, images),
        "question": problem.question,
        "choices": list(problem.choices),
        "documents": list(problem.documents),
        "instructions": problem.instructions,
    }


def with_images(question: str, images: Sequence[str | Path]) -> DebateInput:
    """The input that carries a question's images: a message, since those are stored once."""
    if not (urls := image_urls(images)):
        return {}
    return {"messages": [HumanMessage([*map(_block, urls), {"type": "text", "text": question}])]}


def _block(url: str) -> dict[str, Any]:
    if url.startswith("data:application/pdf"):
        return {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def result_of(output: Mapping[str, Any], given: Mapping[str, Any], settings: Settings) -> Result:
    """Read a graph's output as a result. It needs only an `answer`, a `reply` or a message."""
    fields = {key: value for key, value in output.items() if value is not None}
    if "reply" not in fields and fields.get("messages"):
        fields["reply"] = str(fields["messages"][-1].text)
    if "answer" in fields:
        fields["answer"] = str(fields["answer"])
    elif "answer" not in output:
        form = form_for(settings, given.get("choices") or (), reader=reader_of(settings))
        fields["answer"] = form.read(fields.get("reply", "")).answer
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
