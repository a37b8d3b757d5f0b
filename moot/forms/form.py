"""What every form of answer does."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

from moot.answers.phrases import Reading
from moot.forms.schema import OutputSchema
from moot.forms.wording import split_by_wording
from moot.records import Turn

Answers = Sequence[str | None]
Grouping = tuple[list[int | None], list[str]]
"""A number for each answer, and the answers that could not be compared in time."""


class Form(Protocol):
    is_open: bool = False
    """Whether the whole reply is the answer, so that only a judge can compare two."""
    schema: OutputSchema | None = None
    """The schema that each reply fills in, if it is an object."""

    def variables(self) -> dict[str, Any]:
        """For the prompts. `answer_form` names the template that takes the place of `ending`."""
        return {}

    def read(self, text: str, cut_off: bool = False, heard: Sequence[str] = ()) -> Reading:
        """A reply's answer, and whether it is plain. `heard` are the peers' replies."""

    def read_turn(self, turn: Turn, heard: Sequence[str]) -> Reading:
        """The answer of a turn's reply or, if that was not plain, of its author's restatement."""
        first = self.read(turn.text, turn.cut_off, heard)
        if first.is_plain or turn.restatement is None:
            return first
        second = self.read(turn.restatement)
        if second.is_plain or first.answer in (None, second.answer):
            return second
        return first if second.answer is None else Reading()

    async def group(self, answers: Answers, seconds: float = math.inf) -> Grouping:
        """Answers that are one share a number, counted from 0 as they appear."""

    async def group_turns(self, turns: Sequence[Turn], seconds: float = math.inf) -> list[str]:
        """Set each turn's `group`. Gives the answers that could not be compared in time."""
        answers = [None if turn.rejected else turn.answer for turn in turns]
        numbers, given_up = await self.group(answers, seconds)
        wordings = [turn.wording for turn in turns]
        numbers = split_by_wording(numbers, wordings) if any(wordings) else numbers
        for turn, number in zip(turns, numbers, strict=True):
            turn.group = number
        return given_up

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
