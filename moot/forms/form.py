"""What every form of answer does."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol

from moot.forms.schema import OutputSchema

Answers = Sequence[str | None]
Groups = tuple[list[int | None], list[str]]
"""A number for each answer, and the answers that could not be compared in time."""


class UnfitError(ValueError):
    """A reply is not in the form that was asked for. The message tells its author why."""


class Form(Protocol):
    is_open: bool = False
    """Whether the whole reply is the answer, so that only a judge can compare two."""
    schema: OutputSchema | None = None
    """The schema that each reply fills in, if it is an object."""

    def variables(self) -> dict[str, Any]:
        """For the prompts. `answer_form` names the template that takes the place of `ending`."""
        return {}

    def read(self, text: str, cut_off: bool = False, heard: Sequence[str] = ()) -> str | None:
        """A reply's answer. Raises `UnfitError` if it breaks the form."""

    async def group(self, answers: Answers, seconds: float = math.inf) -> Groups:
        """Answers that are one share a number, counted from 0 as they appear."""

    def disputed(self, answers: Sequence[str]) -> list[str]:
        """The parts on which these answers differ, if an answer has parts."""
        return []

    def check_gold(self, gold: str) -> None:
        """Raises `InputError` if no answer could ever match it."""
        return

    async def grade(self, answers: Answers, golds: Sequence[str]) -> dict[str | None, bool]:
        """Whether each answer is right, by any one of the golds."""

    def marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, Any]:
        """What a graded row records besides `correct`."""
        return {}


def numbered(identities: Iterable[Hashable | None]) -> list[int | None]:
    numbers: dict[Hashable, int] = {}
    return [None if one is None else numbers.setdefault(one, len(numbers)) for one in identities]
