"""Numbers as people write them, read exactly and without SymPy."""

import re
from dataclasses import dataclass
from fractions import Fraction

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), start=2)}
_PARTS = {"half": 2, "halve": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "tenth": 10}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_NUMBER_WORD = "|".join([*_WORDS, *_SCALES])
SPELLED = re.compile(
    rf"\b(?:{'|'.join(_WORDS)})\b(?:(?:[ -]|(?<=d) and )(?:{_NUMBER_WORD})\b)*", re.IGNORECASE
)

_DECIMAL = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
NUMERAL = re.compile(
    rf"""(?<![\w.^/:{{])(?<![a-zA-Z]-) -?
    (?: \d+(?::\d+)+(?:\s?[ap]\.?m\b)? | (?:\d+\ ?)?\\frac\{{\d+\}}\{{\d+\}} | (?:\d+\ )?\d+/\d+
      | (?:{_DECIMAL}) (?:\ (?:{"|".join(_SCALES)})\b)? (?:\ ?%|\ percent\b)? )""",
    re.VERBOSE | re.IGNORECASE,
)
"""A number, ratio or time within a sentence."""

_QUANTITY = re.compile(
    rf"""(?:[a-z]\ ?=\ ?|the\ |rs\.?\ ?)? (?P<sign>[-+]|(?:minus|negative)\ )?\ ?
    (?: (?:(?P<whole>\d+)\ )? (?P<top>\d+)\ ?/\ ?(?P<bottom>\d+)
      | (?P<decimal>{_DECIMAL}) (?:e(?P<exponent>[-+]?\d{{1,3}}))? )
    (?:\ (?P<scale>{"|".join(_SCALES)})\b)?
    (?: (?P<percent>\ ?%|\ per\ ?cent\b) | \ ?°[CF]? | (?:st|nd|rd|th|[ckm]m|kg|ml|mph|ft|lbs?)\b )?
    (?P<unit>\ \(\ ?[a-z][^()\d]*\)
      | \ (?:[a-z]{{2}}|[mgslh]\b) [a-z ./'-]* (?:\^\{{?[23]\}}?)? )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NOT_A_UNIT = re.compile(
    r" (?:(?:or|squared|cubed|factorial|plus|minus|halves|half|thirds?|quarters? of|fourths?"
    r"|fifths?|sin|cos|tan|log|ln|xy|ab|pm|am|bce?)\b|[ap]\.m)",
    re.IGNORECASE,
)
_LATEX_FRACTION = re.compile(r"\\frac ?(?:\{(-?\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))")
_WORDY_FRACTION = re.compile(
    rf"""(?:(?P<whole>\d+|{"|".join(_WORDS)})\ and\ )?
    (?: (?(whole)(?P<figures>\d+/\d+)|(?!))
      | (?P<top>an?|\d+|{"|".join(_WORDS)})[\ -](?P<part>{"|".join(_PARTS)})s?\b
        (?!\ of|[\ -]grade) )""",
    re.VERBOSE | re.IGNORECASE,
)
_SEPARATOR = re.compile(r",? (?:and|or) |; ?|, |,(?!\d{3}\b)")


@dataclass(frozen=True)
class Number:
    value: Fraction
    text: str
    """The canonical spelling: no unit, thousands separator or trailing zero."""
    percent: bool = False

    @property
    def places(self) -> int:
        return len(self.text.rstrip("%").partition(".")[2])

    @property
    def slack(self) -> Fraction:
        """How far a decimal may be from what it stands for. Only a long one counts as rounded."""
        significant = len(self.text.strip("-0.%").replace(".", ""))
        if min(self.places, significant) < 6:
            return Fraction(0)
        return max(Fraction(1, 10**self.places), abs(self.value) / 10**12)

    def matches(self, other: "Number") -> bool:
        """Equal in value. `40%` is both 40 and 0.4, since a question can ask for either."""
        gaps = [self.value - other.value]
        if self.percent != other.percent:
            share, plain = (self, other) if self.percent else (other, self)
            gaps.append(share.value / 100 - plain.value)
        return any(gap == 0 or abs(gap) < max(self.slack, other.slack) for gap in gaps)


def parse_number(text: str) -> Number | None:
    """The number that a tidied text amounts to, with its unit dropped; `None` for anything else."""
    if text.isascii() and text.isdecimal():  # As typed, since 007 may be a code.
        return Number(Fraction(int(text)), text)
    text = _LATEX_FRACTION.sub(r" \1\2/\3\4", text).replace("  ", " ").strip()
    text = re.sub(r"^(-?)\(([-\d./]+)\)$", r"\1\2", text)
    text = _in_figures(text)
    spelled = SPELLED.match(text)
    if spelled:
        text = f"{_spelled_value(spelled[0])}{text[spelled.end() :]}"
    match = _QUANTITY.fullmatch(text)
    if not match or _NOT_A_UNIT.match(match["unit"] or ""):
        return None
    if spelled and (match["unit"] or "  ")[1].isupper():  # "One Direction"
        return None
    if match["decimal"]:
        value = Fraction(f"{match['decimal'].replace(',', '')}e{match['exponent'] or 0}")
    elif int(match["bottom"]):
        value = int(match["whole"] or 0) + Fraction(int(match["top"]), int(match["bottom"]))
    else:
        return None
    value *= _SCALES.get((match["scale"] or "").lower(), 1)
    value *= 1 if match["sign"] in (None, "+") else -1
    spelling = _decimal(value) if match["decimal"] else str(value)
    return Number(value, spelling + "%" * bool(match["percent"]), bool(match["percent"]))


def parse_numbers(text: str) -> list[Number]:
    """The values of `36 (years); 12 (years)` or `2 and 3`; empty unless every part is a number."""
    if number := parse_number(text):
        return [number]
    numbers = [parse_number(part) for part in _SEPARATOR.split(text)]
    return [number for number in numbers if number] if all(numbers) else []


def _in_figures(text: str) -> str:
    """Rewrite "two and a half", "1 and 1/4" and "three fifths", whose tails are no unit."""
    if not (words := _WORDY_FRACTION.match(text)):
        return text
    whole, top = (_count(words[name] or "") for name in ("whole", "top"))
    fraction = words["figures"] or f"{top or 1}/{_PARTS[words['part'].lower()]}"
    if words["part"] and words["part"].lower() == "quarter" and words["top"].isdecimal():
        return text  # "3 quarters" are more often coins.
    return f"{whole} {fraction}".strip() + text[words.end() :]


def _count(text: str) -> str:
    return text if text.isdecimal() else str(_spelled_value(text) or "")


def _spelled_value(words: str) -> int:
    total = part = 0
    for word in re.split("[ -]", words.lower()):
        if word == "hundred":
            part *= 100
        elif word in _SCALES:
            total, part = total + part * _SCALES[word], 0
        else:
            part += _WORDS.get(word, 0)
    return total + part


def _decimal(value: Fraction) -> str:
    places = 0
    while 10**places % value.denominator:
        places += 1
    whole, rest = divmod(int(abs(value) * 10**places), 10**places)
    return "-" * (value < 0) + (f"{whole}.{rest:0{places}}" if places else str(whole))
