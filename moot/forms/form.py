"""The `Form` protocol, and the simple forms: short answers, labels and a user's own reader."""

import asyncio
import json
import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from moot.answers.equivalence import Groups, agroup, are_correct, cluster, numbered
from moot.answers.numbers import NUMERAL, parse_number
from moot.answers.options import label_of
from moot.answers.phrases import Reading
from moot.answers.reading import read
from moot.answers.text import code_lines, fold
from moot.answers.units import unit_at
from moot.errors import InputError, unknown
from moot.forms.schema import OutputSchema
from moot.records import AnswerType, Turn

_FILLER = {"the", "an", "of", "is", "are", "was", "were", "has", "have", "so", "there", "therefore"}

Answers = Sequence[str | None]
Grouping = tuple[Groups, list[str]]
"""A number for each answer, and the answers that could not be compared in time."""
Reader = Callable[[str], Any]


class Form(Protocol):
    is_open: bool = False
    """Whether the whole reply is the answer, so that only a judge can compare two."""
    schema: OutputSchema | None = None
    """The schema that each reply fills in, if it is an object."""

    def variables(self) -> dict[str, Any]:
        """The prompts' variables. `answer_form` names the template that replaces `ending`."""
        return {}

    def read(self, text: str, cut_off: bool = False, heard: Sequence[str] = ()) -> Reading:
        """A reply's answer, and whether it is plain. `heard` are the peers' replies."""

    def read_turn(self, turn: Turn, heard: Sequence[str]) -> Reading:
        """Read a turn's reply or, if that was not plain, the agent's restatement of it."""
        first = self.read(turn.text, turn.cut_off, heard)
        if first.is_plain or turn.restatement is None:
            return first
        second = self.read(turn.restatement)
        if second.is_plain or first.answer in (None, second.answer):
            return second
        return first if second.answer is None else Reading()

    async def group(self, answers: Answers, seconds: float = math.inf) -> Grouping:
        """Number the answers from 0, so that equivalent ones share a number."""

    async def group_turns(self, turns: Sequence[Turn], seconds: float = math.inf) -> list[str]:
        """Set each turn's `group`, and return the answers that were not compared in time."""
        answers = [None if turn.rejected else turn.answer for turn in turns]
        numbers, given_up = await self.group(answers, seconds)
        wordings = [turn.wording for turn in turns]
        numbers = _split_by_wording(numbers, wordings) if any(wordings) else numbers
        for turn, number in zip(turns, numbers, strict=True):
            turn.group = number
        return given_up

    def disputed(self, answers: Sequence[str]) -> list[str]:
        """The parts on which these answers differ, if an answer has parts."""
        return []

    def check_gold(self, gold: str) -> None:
        """Raise `InputError` if no answer could ever match this gold."""
        return

    async def grade(self, answers: Answers, golds: Sequence[str]) -> dict[str | None, bool]:
        """Whether each answer matches any of the golds."""

    def marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, Any]:
        """The fields that a graded row records besides `correct`."""
        return {}


@dataclass
class ShortAnswers(Form):
    kind: AnswerType
    choices: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.is_open = self.kind == "open"

    def read(self, text: str, cut_off: bool = False, heard: Sequence[str] = ()) -> Reading:
        return read(text, self.kind, self.choices, cut_off=cut_off, heard=heard)

    async def group(self, answers: Answers, seconds: float = math.inf) -> Grouping:
        return await agroup(answers, self.kind, self.choices, seconds=seconds)

    async def grade(self, answers: Answers, golds: Sequence[str]) -> dict[str | None, bool]:
        return await are_correct(answers, golds, self.kind, self.choices)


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

    async def group(self, answers: Answers, seconds: float = math.inf) -> Grouping:
        return numbered(answers), []

    def check_gold(self, gold: str) -> None:
        if self._labels([gold]) == [None]:
            raise InputError(f"Its gold is no label. {unknown('label', gold, self.descriptions)}")

    async def grade(self, answers: Answers, golds: Sequence[str]) -> dict[str | None, bool]:
        right = set(self._labels(golds)) - {None}
        return {answer: answer in right for answer in answers}

    def marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, Any]:
        right = self._labels(golds)
        return {"gold_label": answer if answer and answer in right else right[0]}

    def _labels(self, golds: Sequence[str]) -> list[str | None]:
        """The label that each gold names, in any of the spellings that a reply may use."""
        return [label_of(gold, tuple(self.descriptions)) for gold in golds]


@dataclass
class OwnReader(Form):
    form: Form
    """The form that is asked for. The function's result must fit its labels or schema."""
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
            fault = f"The reader raised {type(error).__name__}: {error}"
            return Reading(is_plain=True, fault=fault)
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
        """Grade against golds that are either answers, or replies to run the function on."""
        right = await self.form.grade(answers, golds)
        if not isinstance(self.form, ShortAnswers):
            return right
        # A single word or number is not read as a reply: the function might misread it.
        replies = [gold for gold in golds if re.search(r"[\s(]", gold) and not parse_number(gold)]
        readings = [await asyncio.to_thread(self.read, reply) for reply in replies]
        found = {_identity(reading.answer) for reading in readings} - {None}
        return {answer: right[answer] or _identity(answer) in found for answer in answers}

    def marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, Any]:
        return self.form.marks(answer, golds)


def _split_by_wording(groups: Groups, wordings: Sequence[str | None]) -> Groups:
    """Split groups whose equal answers have different words, such as `8 pears` and `8 plums`."""
    parts: dict[int, Hashable] = {}
    for group in set(groups) - {None}:
        places = [n for n, one in enumerate(groups) if one == group]
        within = cluster([wordings[n] or "" for n in places], _same_wording, _same_wording)
        parts |= {n: (group, part) for n, part in zip(places, within, strict=True)}
    return numbered(map(parts.get, range(len(groups))))


def _same_wording(a: str, b: str) -> bool:
    """Whether one phrase's words all appear in the other, in order. Code must match exactly."""
    if a.startswith("```") and b.startswith("```"):
        return a[3] in "{[" or code_lines(a) == code_lines(
            b
        )  # JSON has been compared by its values.
    fewer, more = sorted([_words(a), _words(b)], key=len)
    remaining = iter(more)  # The order counts: "Ana owes Ben" is not "Ben owes Ana".
    return all(word in remaining for word in fewer)


def _words(phrase: str) -> list[str]:
    """A phrase's words, without numbers, their units, filler words or plural endings."""
    before, *afters = NUMERAL.split(phrase)
    rest = " ".join([before, *(after.replace(unit_at(after).text, "", 1) for after in afters)])
    words = re.findall(r"\w\w+", fold(rest))
    return [re.sub("e?s$|e$", "", word) for word in words if word not in _FILLER]


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return json.dumps({str(key): value[key] for key in sorted(value, key=str)}, default=str)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    return "" if value is None else str(value)


def _identity(answer: str | None) -> object:
    """The key that a reader's results are compared by: the exact text, except that `4` is `4.0`."""
    is_figures = answer and len(answer) < 100 and not answer.strip("-./0123456789")
    number = parse_number(answer) if is_figures else None
    return number.value if number else answer
