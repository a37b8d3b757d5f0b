"""A short answer at the end of a reply: a number, an expression, a choice or a few words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from moot.answers.phrases import Reading
from moot.answers.reading import read
from moot.answers.waiting import agroup, are_correct
from moot.forms.form import Answers, Form, Groups
from moot.records import AnswerType


@dataclass
class ShortAnswers(Form):
    kind: AnswerType
    choices: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.is_open = self.kind == "open"

    def read(self, text: str, cut_off: bool = False, heard: Sequence[str] = ()) -> Reading:
        return read(text, self.kind, self.choices, cut_off=cut_off, heard=heard)

    async def group(self, answers: Answers, seconds: float = math.inf) -> Groups:
        return await agroup(answers, self.kind, self.choices, seconds=seconds)

    async def grade(self, answers: Answers, golds: Sequence[str]) -> dict[str | None, bool]:
        return await are_correct(answers, golds, self.kind, self.choices)
