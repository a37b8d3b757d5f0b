"""The plain records that pass between Moot's layers."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

AnswerType = Literal["auto", "math", "choice", "text", "open"]

MAX_QUESTION_CHARS = 200_000
"""The limit on a question together with its choices, documents and instructions."""


class Problem(BaseModel):
    """One row of a data set. The gold answer and the solution never enter a graph."""

    model_config = ConfigDict(frozen=True)

    id: str
    question: str
    gold: str | None = None
    """The right answer; for a question with choices, its letter."""
    choices: tuple[str, ...] = ()
    documents: tuple[str, ...] = ()
    instructions: str = ""
    solution: str | None = None
    """The worked solution, where the data has one."""
