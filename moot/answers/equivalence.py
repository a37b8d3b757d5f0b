"""Whether two answers are one: for votes, and for grading against a gold answer."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from string import ascii_uppercase

from moot.answers.choices import letter_of
from moot.answers.numbers import Number, parse_number, parse_numbers
from moot.answers.symbolic import same_maths
from moot.answers.text import MAX_ANSWER_CHARS, before_prose, fold, is_name, tidy
from moot.records import AnswerType

_CLOCK = re.compile(
    r"([012]?\d)(?::([0-5]\d))?(?::([0-5]\d))? ?(?:([ap])\.?m(?:\.? on .*)?)?", re.I
)
_RATIO = re.compile(r"(\d+) ?(?::|/|to) ?([1-9]\d*)")
_IN_BASE = re.compile(r"([\dA-F]+)(?:_\{?(\d+)\}?)?")
_PLAIN = re.compile(r"[-\d./]+%?|\(?[\w .']+\)?")  # A date such as 2024-01-05 is no subtraction.
_CALCULATION = re.compile(r"^[-+*/^()\d.% =]+= ?(?=[-\d./%]+$)")  # All but the 8 of "5 + 3 = 8"
_VERB = r"(?:is|are|was|were|has|have|had)"


def equivalent(
    a: str, b: str, answer_type: AnswerType = "auto", choices: Sequence[str] = ()
) -> bool:
    """Whether two answers are one, as `1/2` and `0.5` are. Their order does not matter."""
    if a == b:
        return True
    if choices or answer_type == "choice":
        first, second = letter_of(a, choices), letter_of(b, choices)
        if first and second:  # Some published questions offer one choice twice.
            texts = dict(zip(ascii_uppercase, choices, strict=False))
            return texts.get(first, first) == texts.get(second, second)
    if max(len(a), len(b)) > MAX_ANSWER_CHARS:
        return fold(a) == fold(b)
    return _same(*sorted((a, b)), as_text=answer_type in ("text", "open"))


def group(
    answers: Sequence[str | None], answer_type: AnswerType = "auto", choices: Sequence[str] = ()
) -> list[int | None]:
    """A number for each answer, shared by equivalent ones and counted from 0 as they appear."""
    leaders: list[str] = []

    def number_for(answer: str) -> int:
        for number, leader in enumerate(leaders):
            if equivalent(leader, answer, answer_type, choices):
                return number
        leaders.append(answer)
        return len(leaders) - 1

    numbers = {
        answer: number_for(answer) for answer in dict.fromkeys(answers) if answer is not None
    }
    return [None if answer is None else numbers[answer] for answer in answers]


def is_correct(
    answer: str | None, gold: str, answer_type: AnswerType = "auto", choices: Sequence[str] = ()
) -> bool:
    """Whether an answer is equivalent to the gold, or says the same less exactly."""
    if answer is None:
        return False
    if equivalent(answer, gold, answer_type, choices):
        return True
    if choices or answer_type == "choice" or max(len(answer), len(gold)) > MAX_ANSWER_CHARS:
        return False
    answer, gold = tidy(answer), tidy(gold)
    given, wanted = parse_number(answer), parse_number(gold)
    if given and wanted:
        return answer_type != "text" and _rounds(wanted, to=given)
    return _asserts(fold(answer), fold(gold))


@lru_cache(maxsize=4096)
def _same(a: str, b: str, *, as_text: bool) -> bool:
    a, b = tidy(a), tidy(b)
    if as_text or (is_name(a) and is_name(b) and not (_CLOCK.fullmatch(a) or _CLOCK.fullmatch(b))):
        return fold(a) == fold(b)
    a, b = _CALCULATION.sub("", a), _CALCULATION.sub("", b)
    if a.replace(" ", "") == b.replace(" ", "") and "/" not in a + b:  # "1 1/2" is not "11/2"
        return True
    first, second = parse_numbers(a), parse_numbers(b)
    if first and second and min(a.count("="), b.count("=")) < 2:
        return _same_values(first, second)
    if (verdict := _same_time_or_ratio(a, b)) is not None:
        return verdict
    if (x := _IN_BASE.fullmatch(a)) and (y := _IN_BASE.fullmatch(b)):
        return x[1] == y[1] and (x[2] == y[2] or not (x[2] and y[2]))
    x_maths, y_maths = _as_maths(a, first), _as_maths(b, second)
    if x_maths and y_maths and not (_PLAIN.fullmatch(x_maths) and _PLAIN.fullmatch(y_maths)):
        return same_maths(x_maths, y_maths)
    return fold(a) == fold(b)


def _same_values(first: list[Number], second: list[Number]) -> bool:
    """In any order, since a question that asks for two ages seldom fixes one."""
    xs, ys = (sorted(numbers, key=lambda number: number.value) for numbers in (first, second))
    return len(xs) == len(ys) and all(x.matches(y) for x, y in zip(xs, ys, strict=True))


def _same_time_or_ratio(a: str, b: str) -> bool | None:
    """`None` unless one is a time or a ratio. A time is never divided out like a ratio."""
    x, y = _CLOCK.fullmatch(a), _CLOCK.fullmatch(b)
    if x and y and (x[2] or x[4]) and (y[2] or y[4]):
        return not _seconds(x).isdisjoint(_seconds(y)) if x[4] or y[4] else _parts(x) == _parts(y)
    if ":" not in a + b:
        return None
    if (x := _RATIO.fullmatch(a)) and (y := _RATIO.fullmatch(b)):
        return Fraction(int(x[1]), int(x[2])) == Fraction(int(y[1]), int(y[2]))
    return fold(a) == fold(b)


def _parts(clock: re.Match[str]) -> list[int]:
    return [int(part or 0) for part in clock.groups()[:3]]


def _seconds(clock: re.Match[str]) -> set[int]:
    """The times of day that a clock reading can mean: `3:30` is two."""
    hour, minute, second = _parts(clock)
    half = (clock[4] or "").lower() or ("p" if hour > 12 else "a" if hour == 0 else "")
    offsets = {"a": [0], "p": [12], "": [0, 12]}[half]
    return {(hour % 12 + offset) * 3600 + minute * 60 + second for offset in offsets}


def _as_maths(text: str, numbers: list[Number]) -> str | None:
    """The text as an expression without its unit; `None` for words."""
    if len(numbers) == 1 and "=" not in text:
        return numbers[0].text
    text = re.sub(r",? (?:and|or) ", ", ", text)
    maths = before_prose(text)
    if maths.endswith(("+", "#")):  # C++ and C#
        return None
    return maths if re.fullmatch(r"[a-z ./()]*(?:\^\{?[23]\}?)?", text[len(maths) :]) else None


def _rounds(gold: Number, to: Number) -> bool:
    """For a repeating decimal such as `0.6666666666666666`, `0.67` is right, though not `0.7`."""
    return gold.places >= 12 and to.places >= 2 and round(gold.value, to.places) == to.value


def _asserts(answer: str, gold: str) -> bool:
    """Whether a sentence has the gold as its subject or complement: `the capital is paris`."""
    if not gold or re.search(r"\b(?:not|no|never|neither|or)\b", answer):
        return False
    name = re.escape(gold)
    return bool(re.search(rf"^{name} {_VERB} | {_VERB} (?:the |an? )?{name}$", answer))
