"""Answers that the user's own function finds, such as by running a query."""

import asyncio
import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from moot.answers.equivalence import numbered
from moot.answers.numbers import parse_number
from moot.answers.phrases import Reading
from moot.forms.form import Answers, Form, Grouping
from moot.forms.short import ShortAnswers

Reader = Callable[[str], Any]


@dataclass
class OwnReader(Form):
    form: Form
    """What is asked for. With labels or a schema, what the function finds must still fit them."""
    function: Reader

    def __post_init__(self) -> None:
        self.schema = self.form.schema

    def variables(self) -> dict[str, Any]:
        return self.form.variables()

    def read(self, text: str, cut_off: bool = False, heard: Sequence[str] = ()) -> Reading:
        if cut_off:  # Half a query may still run, and return something else.
            return Reading(is_plain=True, fault="It was cut off before its end.")
        try:
            value = self.function(text)
        except Exception as error:  # A user's function may raise anything.
            return Reading(
                is_plain=True, fault=f"The reader raised {type(error).__name__}: {error}"
            )
        if not (answer := _as_text(value)) or isinstance(self.form, ShortAnswers):
            return Reading(answer or None, is_plain=True)
        return self.form.read(answer)._replace(is_plain=True)

    async def group(self, answers: Answers, seconds: float = math.inf) -> Grouping:
        if not isinstance(self.form, ShortAnswers):
            return await self.form.group(answers, seconds)
        return numbered(map(_identity, answers)), []

    def disputed(self, answers: Sequence[str]) -> list[str]:
        return self.form.disputed(answers)

    def check_gold(self, gold: str) -> None:
        self.form.check_gold(gold)

    async def grade(self, answers: Answers, golds: Sequence[str]) -> dict[str | None, bool]:
        """A gold is the answer itself, or a reply that the function finds the answer in."""
        right = await self.form.grade(answers, golds)
        if not isinstance(self.form, ShortAnswers):
            return right
        # A word or a number is no reply, and a careless reader might find anything in it.
        replies = [gold for gold in golds if re.search(r"[\s(]", gold) and not parse_number(gold)]
        readings = [await asyncio.to_thread(self.read, reply) for reply in replies]
        found = {_identity(reading.answer) for reading in readings} - {None}
        return {answer: right[answer] or _identity(answer) in found for answer in answers}

    def marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, Any]:
        return self.form.marks(answer, golds)


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return json.dumps({str(key): value[key] for key in sorted(value, key=str)}, default=str)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    return "" if value is None else str(value)


def _identity(answer: str | None) -> object:
    """What a function gives is exact, but `4` is `4.0`."""
    is_figures = answer and len(answer) < 100 and not answer.strip("-./0123456789")
    number = parse_number(answer) if is_figures else None
    return number.value if number else answer
