"""Whether two answers are the same, for votes and for grading."""

import asyncio
import math
import re
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import combinations
from string import ascii_uppercase
from typing import TypeVar

from moot.answers import symbolic
from moot.answers.formats import as_json, same_form
from moot.answers.numbers import Number, is_title, parse_number, parse_numbers
from moot.answers.options import letters_of
from moot.answers.reading import read
from moot.answers.symbolic import same_maths
from moot.answers.text import MAX_ANSWER_CHARS, as_code, before_prose, fold, is_code, tidy
from moot.answers.units import CURRENCY_SIGNS, NO_UNIT, Unit, unit_at
from moot.records import AnswerType

Comparison = bool | tuple[str, str]
"""A verdict, or the two expressions that a LaTeX worker has to compare for one."""
Compare = Callable[[str, str], Comparison]
Groups = list[int | None]

_IN_BASE = re.compile(r"([\dA-F]+)(?:_\{?(\d+)\}?)?")
_PLAIN = re.compile(r"[-\d./]+%?|\(?[\w .',]+\)?")  # A date such as 2024-01-05 is no subtraction.
_CALCULATION = re.compile(r"^[-+*/^()\d.% =]+= ?(?=[-\d./%]+$)")  # All but the 8 of "5 + 3 = 8"
_QUALIFIED = re.compile(r"(.+) \([^()]*[^\W\d]{2}[^()]*\)|([A-J])\. \w.*")
_SHORT_UNIT = re.compile(r"(?:[\d}]|\\pi) ([a-zA-Z]{1,2}(?:/[a-z]+)?(?:\^\{?[23]\}?)?)$")
_TRUTH = {"true": "yes", "false": "no"}

T = TypeVar("T")


def group(
    answers: Sequence[str | None],
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
    same: Compare | None = None,
) -> Groups:
    """A number for each answer, shared by equivalent ones. Without `same`, LaTeX blocks."""
    quick = partial(compare, answer_type=answer_type, choices=choices)

    def waiting(a: str, b: str) -> bool:
        return verdict if isinstance(verdict := quick(a, b), bool) else same_maths(*verdict)

    return cluster(answers, same or waiting, quick)


def cluster(texts: Sequence[str | None], same: Compare, quick: Compare) -> Groups:
    """Groups that do not depend on the texts' order.

    One that fits two different ones, as `5` fits `5 km` and `5 m`, sides with neither.
    `quick` is all of `same` that needs no waiting, and gives True or False where it can tell.
    """
    distinct = sorted({text for text in texts if text is not None})

    def is_vague(text: str) -> bool:
        fits = [other for other in distinct if quick(text, other) is True]
        return any(quick(*pair) is False for pair in combinations(fits, 2))

    vague = {text: is_vague(text) for text in distinct}
    groups: dict[str, list[str]] = {}
    for text in distinct:
        fitting = (
            first
            for first, members in groups.items()
            if all(vague[other] == vague[text] and same(other, text) for other in members)
        )
        groups.setdefault(next(fitting, text), []).append(text)
    firsts = {text: first for first, members in groups.items() for text in members}
    return numbered(None if text is None else firsts[text] for text in texts)


def numbered(identities: Iterable[Hashable | None]) -> Groups:
    """A number for each identity, counted from 0 as they appear."""
    numbers: dict[Hashable, int] = {}
    return [None if one is None else numbers.setdefault(one, len(numbers)) for one in identities]


def restates(answer: str, gold: str, answer_type: AnswerType, choices: Sequence[str]) -> bool:
    """Whether an answer is the gold as a reply would be read, in another order, or rounded."""
    if choices:
        picked = [set(_picked(one, choices)) for one in (answer, gold)]
        return all(picked) and picked[0] == picked[1]
    if answer == gold or answer in _readings(gold, answer_type):
        return True
    if answer_type == "choice" or max(len(answer), len(gold)) > MAX_ANSWER_CHARS:
        return False
    answer, gold = tidy(answer), tidy(gold)
    given, wanted = (parse_numbers(one, several=True) for one in (answer, gold))
    # A gold seldom means the order of its numbers, unless it names them.
    if answer_type != "text" and given[1:] and wanted[1:] and "=" not in gold:
        xs, ys = (sorted(one, key=lambda number: number.value) for one in (given, wanted))
        return len(xs) == len(ys) and all(map(Number.matches, xs, ys))
    number, exact = parse_number(answer), parse_number(gold)
    return bool(number and exact and answer_type != "text" and _rounds(exact, to=number))


def compare(a: str, b: str, answer_type: AnswerType, choices: Sequence[str]) -> Comparison:
    """Whether two answers are one, as far as that is quick. Expressions are in sorted order."""
    return a == b or _compare(min(a, b), max(a, b), answer_type, tuple(choices))


@lru_cache(maxsize=1024)
def _readings(gold: str, answer_type: AnswerType) -> set[str | None]:
    """A reply that repeats the gold is shortened by the reader, so the gold is shortened alike."""
    replies = [f"The answer is {gold}.", f"The answer is {gold}", rf"\boxed{{{gold}}}"]
    return {read(reply, answer_type).answer for reply in replies}


@lru_cache(maxsize=16_384)
def _compare(a: str, b: str, answer_type: AnswerType, choices: tuple[str, ...]) -> Comparison:
    if choices or answer_type == "choice":
        picked = [_picked(answer, choices) for answer in (a, b)]
        if all(picked):
            return picked[0] == picked[1]
    if (x := as_json(a)) and (y := as_json(b)):
        return x == y
    if is_code(a) or is_code(b) or max(len(a), len(b)) > MAX_ANSWER_CHARS:
        return as_code(a) == as_code(b)
    a, b = tidy(a) or a, tidy(b) or b
    return _same_words(a, b) if answer_type in ("text", "open") else _same_meaning(a, b)


def _picked(answer: str, choices: Sequence[str]) -> list[str]:
    """The choices' texts, since some published questions offer one choice twice."""
    texts = dict(zip(ascii_uppercase, choices, strict=False))
    letters = letters_of(answer, choices, ranked=True)
    return [texts.get(letter, letter) for letter in letters.split(", ")] if letters else []


def _same_words(a: str, b: str) -> bool:
    """As with a unit, a qualifier on one side only is dropped: `Mercury (planet)`, `B. green`."""
    x, y = _QUALIFIED.fullmatch(a), _QUALIFIED.fullmatch(b)
    if not (x and y):
        a, b = (x[1] or x[2] if x else a), (y[1] or y[2] if y else b)
    return _TRUTH.get(fold(a), fold(a)) == _TRUTH.get(fold(b), fold(b))


def _same_meaning(a: str, b: str) -> Comparison:
    a, b = _CALCULATION.sub("", a), _CALCULATION.sub("", b)
    if a.replace(" ", "") == b.replace(" ", "") and "/" not in a + b:  # "1 1/2" is not "11/2"
        return True
    first, second = parse_numbers(a), parse_numbers(b)
    are_names = is_title(a) and is_title(b)
    if first and second and min(a.count("="), b.count("=")) < 2 and not are_names:
        if len(first) != len(second):
            first, second = parse_numbers(a, several=True), parse_numbers(b, several=True)
        return len(first) == len(second) and all(map(Number.matches, first, second))
    if (verdict := same_form(a, b)) is not None:
        return verdict
    if (x := _IN_BASE.fullmatch(a)) and (y := _IN_BASE.fullmatch(b)):
        return x[1] == y[1] and (x[2] == y[2] or not (x[2] and y[2]))
    (x_maths, x_unit), (y_maths, y_unit) = _as_maths(a, first), _as_maths(b, second)
    if x_maths and y_maths and not (_PLAIN.fullmatch(x_maths) and _PLAIN.fullmatch(y_maths)):
        return x_unit.agrees(y_unit) and (x_maths == y_maths or (x_maths, y_maths))
    return _same_words(a, b)


def _as_maths(text: str, numbers: list[Number]) -> tuple[str, Unit]:
    """The text as an expression and its unit. Words and symbols are no expression."""
    if len(numbers) == 1 and "=" not in text:
        number = numbers[0]
        figures = number.figures if number.places else str(number.value)
        return figures.replace(",", ".") + "%" * number.percent, number.unit
    text = re.sub(f"[{CURRENCY_SIGNS}]", "", re.sub(r",? (?:and|or) ", ", ", text))
    maths = re.sub(r"(?<=[\d}]) [mgsVNJW]$", "", before_prose(text))
    words = text[len(maths) :]
    is_unit = re.fullmatch(r"[a-zVNJW ./()]*(?:\^\{?[23]\}?)?", words)
    if not is_unit or maths.endswith(("+", "#")) or ":" in maths or not re.search(r"\w", maths):
        return "", NO_UNIT
    # The m of "2\pi m" may be a variable, so it stays in the expression. Still, it is not cm.
    short = _SHORT_UNIT.search(maths)
    return maths, unit_at(words or (short[1] if short else ""))


def _rounds(gold: Number, to: Number) -> bool:
    """For a repeating decimal such as `0.6666666666666666`, `0.67` is right, though not `0.7`."""
    is_rounding = gold.places >= 12 and to.places >= 2 and round(gold.value, to.places) == to.value
    return is_rounding and gold.unit.agrees(to.unit)


async def agroup(
    answers: Sequence[str | None],
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
    seconds: float = math.inf,
) -> tuple[list[int | None], list[str]]:
    """The numbers that `group` gives, and the answers that could not be compared in time."""
    inquiry = _Inquiry(answer_type, choices, seconds)
    numbers = await inquiry.settle(lambda: group(answers, answer_type, choices, inquiry.same))
    return numbers, [a for a in dict.fromkeys(answers) if a is not None and a in inquiry.given_up]


async def are_correct(
    answers: Iterable[str | None],
    golds: Sequence[str],
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
) -> dict[str | None, bool]:
    """Whether each answer is right, by any one of the golds."""
    inquiry, distinct = _Inquiry(answer_type, choices, math.inf), dict.fromkeys(answers)

    def is_right(answer: str | None) -> bool:
        return answer is not None and any(
            restates(answer, gold, answer_type, choices) or inquiry.same(answer, gold)
            for gold in golds
        )

    return await inquiry.settle(lambda: {answer: is_right(answer) for answer in distinct})


class _Inquiry:
    """Compares answers at once, and notes the pairs whose verdict has to be waited for."""

    def __init__(self, answer_type: AnswerType, choices: Sequence[str], seconds: float) -> None:
        self._answer_type, self._choices = answer_type, choices
        self._deadline = time.monotonic() + seconds
        self._open: dict[tuple[str, str], tuple[str, str]] = {}
        self._settled: dict[tuple[str, str], bool] = {}
        self.given_up: set[str] = set()

    def same(self, a: str, b: str) -> bool:
        verdict = compare(a, b, self._answer_type, self._choices)
        if isinstance(verdict, bool):
            return verdict
        pair = min(a, b), max(a, b)
        if pair not in self._settled:
            self._open[pair] = verdict
        return self._settled.get(pair, False)

    async def settle(self, compute: Callable[[], T]) -> T:
        """Compute again with the workers' verdicts, until none is missing."""
        result = compute()
        while self._open:
            for pair, expressions in self._open.items():
                self._settled[pair] = await self._are_equal(pair, expressions)
            self._open.clear()
            result = compute()
        return result

    async def _are_equal(self, answers: tuple[str, str], expressions: tuple[str, str]) -> bool:
        if not self.given_up.isdisjoint(answers):
            return False
        questions = [([answer], [part]) for answer, part in zip(answers, expressions, strict=True)]
        for suspects, asked in [*questions, (list(answers), list(expressions))]:
            verdict = await self._ask(asked)
            if verdict is None:
                unsettled = suspects if time.monotonic() < self._deadline else answers
                # A plain number is never the cause, and can still be compared with others.
                self.given_up.update(answer for answer in unsettled if not parse_numbers(answer))
            if not verdict:
                return False
        return True

    async def _ask(self, expressions: Sequence[str]) -> bool | None:
        verdict = symbolic.ask(*expressions)
        left = min(self._deadline - time.monotonic(), 86_400)
        if not verdict.done() and left > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(verdict), left)
        return verdict.result() if verdict.done() else None
