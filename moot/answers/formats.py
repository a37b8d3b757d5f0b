"""Parse and compare JSON, dates, times of day, ratios and ranges."""

import json
import re
from fractions import Fraction
from typing import Any

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_DATE_FILLER = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|\b(?:the|of|on|in|[a-z]{3,6}day)\b")
_CLOCK = re.compile(
    r"([012]?\d)(?::([0-5]\d))?(?::([0-5]\d))? ?(?:([ap])\.?m(?:\.? on .*)?)?", re.I
)
_RATIO = re.compile(r"(\d+) ?(?::|/|to) ?([1-9]\d*)")
_RANGE = re.compile(r"(?:from |between )?(\d[\d.,]*) ?(?:-|to|until|through|and) ?(\d.*)", re.I)
_DECODER = json.JSONDecoder(parse_float=lambda n: int(x) if (x := float(n)).is_integer() else x)


def json_at(text: str, start: int = 0) -> tuple[Any, int]:
    """The JSON value that begins at `start` (None if there is none), and where it ends."""
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None, start


def as_json(text: str) -> str | None:
    """A JSON object or list in canonical form, with sorted keys. None for any other text."""
    value, end = json_at(text) if text.startswith(("{", "[")) else (None, 0)
    return json.dumps(value, sort_keys=True) if value is not None and end == len(text) else None


def as_date(text: str) -> tuple[int, ...] | None:
    """Parse a date as (month, day, year), less any part not given. `1/2/2024` is not parsed."""
    if iso := re.fullmatch(r"(\d{4})[-/](\d\d?)[-/](\d\d?)", text):
        return int(iso[2]), int(iso[3]), int(iso[1])
    parts = re.findall(r"[^\W\d]+|\d+", _DATE_FILLER.sub(" ", text.lower()))
    months = [_MONTH_NUMBERS[part] for part in parts if part in _MONTH_NUMBERS]
    numbers = [int(part) for part in parts if part.isdecimal()]
    if len(months) != 1 or len(numbers) != len(parts) - 1 or not 1 <= len(numbers) <= 2:
        return None
    return *months, *(sorted(numbers) if max(numbers) > 31 else numbers)


def same_format(a: str, b: str) -> bool | None:
    """Whether two dates, times, ratios or ranges are equal. None if this cannot tell."""
    if (first := as_date(a)) and (second := as_date(b)):
        return first == second
    x, y = _CLOCK.fullmatch(a), _CLOCK.fullmatch(b)
    if x and y and (x[2] or x[4]) and (y[2] or y[4]):  # A time is never divided out like a ratio.
        parts = [[int(part or 0) for part in clock.groups()[:3]] for clock in (x, y)]
        return bool(_seconds(x) & _seconds(y)) if x[4] or y[4] else parts[0] == parts[1]
    if ":" in a + b and (x := _RATIO.fullmatch(a)) and (y := _RATIO.fullmatch(b)):
        return Fraction(int(x[1]), int(x[2])) == Fraction(int(y[1]), int(y[2]))
    if (x := _RANGE.fullmatch(a)) and (y := _RANGE.fullmatch(b)) and x.groups() == y.groups():
        return True
    return None


def _seconds(clock: re.Match[str]) -> set[int]:
    """The seconds since midnight that a time can mean. `3:30` has two meanings."""
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    half = (clock[4] or "").lower() or ("p" if hour > 12 else "a" if hour == 0 else "")
    offsets = {"a": [0], "p": [12], "": [0, 12]}[half]
    return {(hour % 12 + offset) * 3600 + minute * 60 + second for offset in offsets}
