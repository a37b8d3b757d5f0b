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
from moot.answers.formats import as_json, same_format
from moot.answers.numbers import Number, is_title, parse_number, parse_numbers
from moot.answers.options import letters_of
from moot.answers.reading import read
from moot.answers.text import MAX_ANSWER_CHARS, before_prose, code_lines, fold, is_code, tidy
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
    answers: Sequence[str | None], answer_type: AnswerType = "auto", choices: Sequence[str] = ()
) -> Groups:
    """Number the answers so that equivalent ones share a number. It blocks on LaTeX."""
    quick = partial(compare, answer_type=answer_type, choices=choices)

    def blocking(a: str, b: str) -> bool:
        verdict = quick(a, b)
        return verdict if isinstance(verdict, bool) else symbolic.same_maths(*verdict)

    return cluster(answers, blocking, quick)


async def agroup(
    answers: Sequence[str | None],
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
    seconds: float = math.inf,
) -> tuple[Groups, list[str]]:
    """Like `group`, without blocking. Also returns the answers that were not compared in time."""
    comparer = _Comparer(answer_type, choices, seconds)
    numbers = await comparer.settle(lambda: cluster(answers, comparer.same, comparer.quick))
    return numbers, [a for a in dict.fromkeys(answers) if a is not None and a in comparer.given_up]


async def are_correct(
    answers: Iterable[str | None],
    golds: Sequence[str],
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
) -> dict[str | None, bool]:
    """Whether each answer matches any of the golds."""
    comparer, distinct = _Comparer(answer_type, choices, math.inf), dict.fromkeys(answers)

    def is_right(answer: str | None) -> bool:
        return answer is not None and any(
            matches_gold(answer, gold, answer_type, choices) or comparer.same(answer, gold)
            for gold in golds
        )

    return await comparer.settle(lambda: {answer: is_right(answer) for answer in distinct})


def compare(a: str, b: str, answer_type: AnswerType, choices: Sequence[str]) -> Comparison:
    """Whether two answers are the same or, if that needs a worker, the expressions to compare."""
    return a == b or _compare(min(a, b), max(a, b), answer_type, tuple(choices))


def cluster(texts: Sequence[str | None], same: Compare, quick: Compare) -> Groups:
    """Group texts by `same`, whatever their order.

    A text that matches two different ones, as `5` matches `5 km` and `5 m`, joins neither.
    `quick` is a version of `same` that never waits, and gives True or False where it can tell.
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
    """Number the distinct values from 0, in order of first appearance. None stays None."""
    numbers: dict[Hashable, int] = {}
    return [None if one is None else numbers.setdefault(one, len(numbers)) for one in identities]


def matches_gold(answer: str, gold: str, answer_type: AnswerType, choices: Sequence[str]) -> bool:
    """Whether an answer is the gold shortened by the reader, in another order, or rounded."""
    if choices:
        picked = [set(_chosen_texts(one, choices)) for one in (answer, gold)]
        return all(picked) and picked[0] == picked[1]
    if answer == gold or answer in _gold_readings(gold, answer_type):
        return True
    if answer_type == "choice" or max(len(answer), len(gold)) > MAX_ANSWER_CHARS:
        return False
    answer, gold = tidy(answer), tidy(gold)
    given, wanted = (parse_numbers(one, several=True) for one in (answer, gold))
    # The order of a gold's numbers matters only if it names them, as in "x = 2, y = 3".
    if answer_type != "text" and given[1:] and wanted[1:] and "=" not in gold:
        xs, ys = (sorted(one, key=lambda number: number.value) for one in (given, wanted))
        return len(xs) == len(ys) and all(map(Number.matches, xs, ys))
    number, exact = parse_number(answer), parse_number(gold)
    return bool(number and exact and answer_type != "text" and _rounds(exact, to=number))


class _Comparer:
    """Compares answers without blocking, and queues the pairs that need a LaTeX worker."""

    def __init__(self, answer_type: AnswerType, choices: Sequence[str], seconds: float) -> None:
        self.quick = partial(compare, answer_type=answer_type, choices=choices)
        self._deadline = time.monotonic() + seconds
        self._pending: dict[tuple[str, str], tuple[str, str]] = {}
        self._settled: dict[tuple[str, str], bool] = {}
        self.given_up: set[str] = set()

    def same(self, a: str, b: str) -> bool:
        if isinstance(verdict := self.quick(a, b), bool):
            return verdict
        pair = min(a, b), max(a, b)
        if pair not in self._settled:
            self._pending[pair] = verdict
        return self._settled.get(pair, False)

    async def settle(self, compute: Callable[[], T]) -> T:
        """Run `compute` again with the workers' verdicts, until no comparison is pending."""
        result = compute()
        while self._pending:
            for pair, expressions in self._pending.items():
                self._settled[pair] = await self._are_equal(pair, expressions)
            self._pending.clear()
            result = compute()
        return result

    async def _are_equal(self, answers: tuple[str, str], expressions: tuple[str, str]) -> bool:
        if not self.given_up.isdisjoint(answers):
            return False
        # Each expression is tried alone first, to find which one is too slow.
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


@lru_cache(maxsize=1024)
def _gold_readings(gold: str, answer_type: AnswerType) -> set[str | None]:
    """What the reader takes from a reply that only repeats the gold."""
    replies = [f"The answer is {gold}.", f"The answer is {gold}", rf"\boxed{{{gold}}}"]
    return {read(reply, answer_type).answer for reply in replies}


@lru_cache(maxsize=16_384)
def _compare(a: str, b: str, answer_type: AnswerType, choices: tuple[str, ...]) -> Comparison:
    is_choice = choices or answer_type == "choice"
    if is_choice and all(picked := [_chosen_texts(answer, choices) for answer in (a, b)]):
        return picked[0] == picked[1]
    if (x := as_json(a)) and (y := as_json(b)):
        return x == y
    if is_code(a) or is_code(b) or max(len(a), len(b)) > MAX_ANSWER_CHARS:
        return code_lines(a) == code_lines(b)
    a, b = tidy(a) or a, tidy(b) or b
    return _same_words(a, b) if answer_type in ("text", "open") else _same_meaning(a, b)


def _chosen_texts(answer: str, choices: Sequence[str]) -> list[str]:
    """The texts of the choices that an answer picks. Two letters may have the same text."""
    texts = dict(zip(ascii_uppercase, choices, strict=False))
    letters = letters_of(answer, choices, ranked=True)
    return [texts.get(letter, letter) for letter in letters.split(", ")] if letters else []


def _same_words(a: str, b: str) -> bool:
    """Compare as words, ignoring a qualifier on one side only: `Mercury (planet)`, `B. green`."""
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
    if (verdict := same_format(a, b)) is not None:
        return verdict
    if (x := _IN_BASE.fullmatch(a)) and (y := _IN_BASE.fullmatch(b)):
        return x[1] == y[1] and (x[2] == y[2] or not (x[2] and y[2]))
    (x_maths, x_unit), (y_maths, y_unit) = _as_maths(a, first), _as_maths(b, second)
    if x_maths and y_maths and not (_PLAIN.fullmatch(x_maths) and _PLAIN.fullmatch(y_maths)):
        return x_unit.agrees(y_unit) and (x_maths == y_maths or (x_maths, y_maths))
    return _same_words(a, b)


def _as_maths(text: str, numbers: list[Number]) -> tuple[str, Unit]:
    """Split a text into an expression and its unit. The expression is empty if there is none."""
    if len(numbers) == 1 and "=" not in text:
        number = numbers[0]
        figures = number.figures if number.places else str(number.value)
        return figures.replace(",", ".") + ("%" if number.percent else ""), number.unit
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
    """Whether `to` rounds a repeating decimal to 2 or more places: `0.67` for `0.666666666666`."""
    is_rounding = gold.places >= 12 and to.places >= 2 and round(gold.value, to.places) == to.value
    return is_rounding and gold.unit.agrees(to.unit)
