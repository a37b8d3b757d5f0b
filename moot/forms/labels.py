"""One of a closed set of labels. Two are the same only if they are the same label."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from moot.answers.equivalence import numbered
from moot.answers.options import label_of
from moot.answers.phrases import Reading
from moot.answers.reading import read
from moot.errors import InputError, unknown
from moot.forms.form import Answers, Form, Groups


@dataclass
class Labels(Form):
    descriptions: Mapping[str, str]

    def variables(self) -> dict[str, Any]:
        return {"answer_form": "labels", "labels": self.descriptions}

    def read(self, text: str, cut_off: bool = False, heard: Sequence[str] = ()) -> Reading:
        reading = read(text, cut_off=cut_off, heard=heard, labels=tuple(self.descriptions))
        if reading.answer is not None:
            return reading
        if cut_off:
            return reading._replace(fault="It was cut off before it gave a label.")
        return reading._replace(fault="It did not end with exactly one of the labels.")

    async def group(self, answers: Answers, seconds: float = math.inf) -> Groups:
        return numbered(answers), []

    def check_gold(self, gold: str) -> None:
        if self._label(gold) is None:
            raise InputError(f"Its gold is no label. {unknown('label', gold, self.descriptions)}")

    async def grade(self, answers: Answers, golds: Sequence[str]) -> dict[str | None, bool]:
        right = set(map(self._label, golds)) - {None}
        return {answer: answer in right for answer in answers}

    def marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, Any]:
        right = [self._label(gold) for gold in golds]
        return {"gold_label": answer if answer and answer in right else right[0]}

    def _label(self, gold: str) -> str | None:
        """A gold may be spelt as a model might spell it."""
        return label_of(gold, tuple(self.descriptions))
