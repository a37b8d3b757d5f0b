"""Numbers as people write them, read exactly and without SymPy."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import count

from moot.answers.text import is_name
from moot.answers.units import CURRENCY_SIGNS, NO_UNIT, Unit, unit_at

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), start=2)}
_PARTS = {"half": 2, "halve": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "tenth": 10}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES |= {"trillion": 10**12, "quadrillion": 10**15, "quintillion": 10**18}
_SCALES |= {"lakh": 10**5, "crore": 10**7}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
_SHORT_SCALES |= {"万": 10**4, "億": 10**8, "亿": 10**8}
_NUMBER_WORD = "|".join([*_WORDS, *_SCALES])
SPELLED = re.compile(
    rf"\b(?:{'|'.join(_WORDS)})\b(?:(?:[ -]|(?<=d) and )(?:{_NUMBER_WORD})\b)*", re.IGNORECASE
)

_DECIMAL_COMMA = r"(?:\d{1,3}(?:\.\d{3})+,\d+|0,\d+|\d+,(?:\d\d?|\d{4,}))(?!,?\d)"
_GROUPED = r"\d{1,3}(?:[,']\d{3})+|\d\d?(?:,\d\d)+,\d{3}|\d{1,3}(?:\.\d{3}){2,}(?!\.\d)"
_DECIMAL = rf"{_DECIMAL_COMMA}|(?:(?:{_GROUPED})(?!\d)|\d+)(?:\.\d+)?|\.\d+"
NUMERAL = re.compile(
    rf"""(?<![a-z\d_.^/:{{])(?<![a-z]-) -? [{CURRENCY_SIGNS}]?
    (?: \d+(?::\d+)+(?:\s?[ap]\.?m\b)? | (?:\d+\ ?)?\\frac\{{\d+\}}\{{\d+\}} | (?:\d+\ )?\d+/\d+
      | (?:{_DECIMAL}) (?:\ (?:{"|".join(_SCALES)})s?\b)? (?:\ ?%|\ percent\b)? )""",
    re.VERBOSE | re.IGNORECASE,
)
"""A number, ratio or time within a sentence."""

_QUANTITY = re.compile(
    rf"""(?:[a-z]\ ?=\ ?|the\ )? (?P<sign>[-+]|(?:minus|negative)\ )?\ ?
    (?:(?:US)?(?P<money>[{CURRENCY_SIGNS}]|rs|usd|eur|gbp|jpy|inr|chf|cad|aud)\.?\ ?(?P<debt>-)?)?
    (?: (?:(?P<whole>\d+)\ )? (?P<top>\d+)\ ?/\ ?(?P<bottom>\d+)
      | (?P<decimal>{_DECIMAL})
        (?:(?:e|\ ?(?:\\times|\\cdot|\*)\ ?10\^\{{?)(?P<exponent>[-+]?\d{{1,3}})\}}?)? )
    (?:\ (?P<scale>{"|".join(_SCALES)})s?\b | (?P<short>[万億亿]|(?(money)(?:k|[mb]n?)\b|(?!))) )?
    (?: (?P<percent>\ ?%|\ per\ ?cent\b) | (?:st|nd|rd|th)\b )?
    (?P<words>\ \(\ ?[a-z][^()\d]*\) | (?:[^\W\d_]|[ °¢./'·⋅{CURRENCY_SIGNS}-]|\^\{{?-?\d\}}?)* )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NOT_A_UNIT = re.compile(
    r" (?:(?:or|and (?:over|up|above)|squared|cubed|factorial|plus|minus|thirds?|bce?|mil|mille"
    r"|(?:divided|multiplied) by|raised to|to the (?:\w+ )?power|to the \w+th$|times .*root"
    r"|below zero|halves|half|quarters? of|fourths?|fifths?|sin|cos|tan|log|ln|xy|ab|pm|am)\b"
    r"|[ap]\.m|[mb]il+(?:[ij]?o[en]|[ij]ard|hõ)|миллион|миллиард|тысяч|tausend)",
    re.IGNORECASE,
)
"""Words after a number that change its value, such as "squared"."""
_LATEX_FRACTION = re.compile(r"\\frac ?(?:\{(-?\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))")
_WORDY_FRACTION = re.compile(
    rf"""(?:(?P<whole>\d+|{"|".join(_WORDS)})\ and\ )?
    (?: (?(whole)(?P<figures>\d+/\d+)|(?!))
      | (?P<top>an?|\d+|{"|".join(_WORDS)})[\ -](?P<part>{"|".join(_PARTS)})s?\b
        (?!\ of|[\ -]grade) )""",
    re.VERBOSE | re.IGNORECASE,
)
_SEPARATOR = re.compile(r",? (?:and|or) |; ?|, |,(?!\d{3}\b)")
_NOUN = re.compile(r"$| (?:\( ?)?[^\W\d_]{2}|[\u3040-\u9fff]")


@dataclass(frozen=True)
class Number:
    value: Fraction
    figures: str
    """The canonical spelling: no unit, thousands separator or trailing zero."""
    percent: bool = False
    unit: Unit = NO_UNIT

    @property
    def text(self) -> str:
        """The figures with their unit: `-$4`, `5 km`, `40%`."""
        unit = self.unit.text
        if unit and unit[0] in CURRENCY_SIGNS:
            cents = "0" if self.places == 1 else ""
            return _sign(self.value) + unit[0] + self.figures.lstrip("-") + cents + unit[1:]
        return self.figures + (" " if unit and unit[0] not in "°%" else "") + unit

    @property
    def places(self) -> int:
        return 0 if "e" in self.figures else len(self.figures.partition(".")[2])

    @property
    def tolerance(self) -> Fraction:
        """The rounding error allowed. Only a decimal of six or more places counts as rounded."""
        significant = len(self.figures.strip("-0.").replace(".", ""))
        if min(self.places, significant) < 6:
            return Fraction(0)
        return max(Fraction(1, 10**self.places), abs(self.value) / 10**12)

    def matches(self, other: "Number") -> bool:
        """Whether the values are equal and the units agree. `40%` matches both 40 and 0.4."""
        if not self.unit.agrees(other.unit):
            return False
        gaps = [self.value - other.value]
        if self.percent != other.percent:
            share, plain = (self, other) if self.percent else (other, self)
            gaps.append(share.value / 100 - plain.value)
        return any(gap == 0 or abs(gap) < max(self.tolerance, other.tolerance) for gap in gaps)


@lru_cache(maxsize=4096)
def parse_number(text: str) -> Number | None:
    """Parse a tidied text that is one number, with any unit or noun. None for anything else."""
    if text.isascii() and text.isdecimal():  # As typed, since 007 may be a code.
        return Number(Fraction(int(text)), text)
    text = _LATEX_FRACTION.sub(r" \1\2/\3\4", text).replace("  ", " ").strip()
    text = re.sub(r"^(-?)\(([-\d./]+)\)$", r"\1\2", text)
    text = _in_figures(text)
    if spelled := SPELLED.match(text):
        text = f"{_spelled_value(spelled[0])}{text[spelled.end() :]}"
    match = _QUANTITY.fullmatch(text)
    if not match or _NOT_A_UNIT.match(words := match["words"]):
        return None
    unit = NO_UNIT if re.match(r"s(?![a-z/])", words) else unit_at(words)  # "the 1990s"
    symbol = "%" if match["percent"] else match["money"]
    signed = unit_at(symbol + words) if symbol else None
    if not (unit.text or _NOUN.match(words) or (signed and signed.per)):
        return None
    if spelled and words[1:2].isupper():  # "One Direction"
        return None
    if match["decimal"]:
        value = Fraction(f"{_with_point(match['decimal'])}e{match['exponent'] or 0}")
    elif int(match["bottom"]):
        value = int(match["whole"] or 0) + Fraction(int(match["top"]), int(match["bottom"]))
    else:
        return None
    scale = (_SCALES | _SHORT_SCALES).get((match["scale"] or match["short"] or "").lower(), 1)
    value *= scale if match["sign"] in (None, "+") and not match["debt"] else -scale
    figures = _decimal(value) if match["decimal"] else str(value)
    if scale == 1 and (abs(int(match["exponent"] or 0)) > 9 or _is_pair(match["decimal"] or "")):
        exponent = f"e{match['exponent']}" if match["exponent"] else ""
        figures = _sign(value) + match["decimal"] + exponent
    return Number(value, figures, bool(match["percent"]), signed or unit)


def parse_numbers(text: str, *, several: bool = False) -> list[Number]:
    """The values of `36 (years); 12 (years)` or `2 and 3`; empty unless every part is a number.

    `2,5` is two and a half, unless `several` values are expected.
    """
    if (number := parse_number(text)) and not (several and _is_pair(text.lstrip("-"))):
        return [number]
    aside = re.fullmatch(r"(.+) \((?:or )?([\d./%]+)\)", text)
    if aside and len(same := parse_numbers(f"{aside[1]} or {aside[2]}")) == 1:
        return same
    parts = [parse_number(part) for part in _SEPARATOR.split(text)]
    numbers = [number for number in parts if number] if all(parts) else []
    is_restated = " or " in text and all(number.matches(numbers[0]) for number in numbers)
    return numbers[:1] if is_restated else numbers


def is_title(text: str) -> bool:
    """Whether a text is a capitalised name, such as `7 Days in May`, and not a unit, as `7 GB`."""
    unit = number.unit.text if (number := parse_number(text)) else ""
    return is_name(text) and not (unit and (text.endswith(unit) or text.startswith(unit)))


def _is_pair(figures: str) -> bool:
    """Whether figures such as `2,5` could be either a decimal or two numbers."""
    return bool(re.fullmatch(r"\d+,\d\d?", figures))


def _with_point(decimal: str) -> str:
    if re.fullmatch(_DECIMAL_COMMA, decimal) or decimal.count(".") > 1:
        return decimal.replace(".", "").replace(",", ".")
    return re.sub("[,']", "", decimal)


def _in_figures(text: str) -> str:
    """Rewrite a fraction in words as figures: "two and a half", "1 and 1/4", "three fifths"."""
    if not (words := _WORDY_FRACTION.match(text)):
        return text
    if (words["part"] or "").lower() == "quarter" and words["top"].isdecimal():
        return text  # "3 quarters" are more often coins.
    whole, top = (_spelled_value(words[name] or "") or "" for name in ("whole", "top"))
    fraction = words["figures"] or f"{top or 1}/{_PARTS[words['part'].lower()]}"
    return f"{whole} {fraction}".strip() + text[words.end() :]


def _spelled_value(words: str) -> int:
    total = part = 0
    for word in re.split("[ -]", words.lower()):
        if word == "hundred":
            part *= 100
        elif word in _SCALES:
            total, part = total + part * _SCALES[word], 0
        else:
            part += int(word) if word.isdecimal() else _WORDS.get(word, 0)
    return total + part


def _decimal(value: Fraction) -> str:
    places = next(n for n in count() if 10**n % value.denominator == 0)
    whole, rest = divmod(int(abs(value) * 10**places), 10**places)
    return _sign(value) + (f"{whole}.{rest:0{places}}" if places else str(whole))


def _sign(value: Fraction) -> str:
    return "-" if value < 0 else ""
