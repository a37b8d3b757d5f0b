"""Rows as they were read from a source, and conversions of their cells."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from typing import Any

from moot.errors import InputError
from moot.records import Problem

MAX_FILE_BYTES = 200_000_000

_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer
_IDEOGRAPHIC = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_IDEOGRAPHIC}]{{1,2}}|[{_UNSPACED}]{{1,4}}|[^\\s{_IDEOGRAPHIC}{_UNSPACED}]+")

Warn = Callable[[str], object]
"""Takes a sentence about something that was skipped or guessed."""


@dataclass(frozen=True, slots=True)
class SourceRow:
    place: str
    """Where a user would look for it: `quiz.csv, row 7`."""
    cells: Mapping[Any, Any]
    was_loaded: bool = False
    """Whether it came from a `Problem`, whose metadata needs no warning."""
    split: str | None = None
    """Its split, in a file that holds several."""

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")


def as_row(place: str, item: object) -> SourceRow:
    if isinstance(item, Problem):
        return SourceRow(place, asdict(item), was_loaded=True)
    if isinstance(item, str):
        return SourceRow(place, {"question": item})
    if isinstance(item, Mapping):
        return SourceRow(place, item)
    if isinstance(item, list | tuple):
        return SourceRow(place, {str(n): cell for n, cell in enumerate(item, start=1)})
    raise InputError(f"{place}: expected a question or an object with one, not {item!r:.60}.")


def check_size(name: object, size: int, state: str = "") -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB{state}. "
            "Save the questions that you need in a smaller file."
        )


@lru_cache(maxsize=1024, typed=True)
def column_key(name: object) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def as_python(value: Any) -> Any:
    """Turn a tuple or an array into a list, and a NumPy number into a Python one."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def as_list(value: Any) -> list[Any]:
    """A cell's items, or the cell alone if it is not a list."""
    value = as_python(value)
    return value if isinstance(value, list) else [value]


def as_text(value: object) -> str:
    """A cell as its author typed it, or empty. Raises `ValueError` if it is not a single value."""
    match value := as_python(value):
        case None | []:
            return ""
        case str():
            value.encode()  # Half of a surrogate pair could be neither sent nor stored.
            return value.replace("\r\n", "\n").strip()
        case bool():
            return str(value).lower()
        case float():
            return "" if math.isnan(value) else repr(value).removesuffix(".0")
        case int() | Decimal():
            return str(value)
        case time():
            return value.isoformat("seconds" if value.second else "minutes")
        case date():
            raise ValueError(
                f"it is a date ({value:%Y-%m-%d}), which is what a spreadsheet makes of 1/2. "
                "Format the column as text and type it again"
            )
        case ValueError():  # A broken cell is stored as its error, raised only if it is used.
            raise value
        case [only]:
            return as_text(only)
    raise ValueError(f"expected text or a number, not {value!r:.60}")


def as_data(value: object) -> Any:
    """A cell as JSON data. Bytes, such as an image's, and broken cells become `None`."""
    match value := as_python(value):
        case Mapping():
            return {as_data(str(key)): as_data(item) for key, item in value.items()}
        case list():
            return [as_data(item) for item in value]
        case float() if not math.isfinite(value):
            return None
        case int() | float():
            return value
        case str():
            return value.encode(errors="replace").decode().replace("\r\n", "\n").strip() or None
        case date() | time():
            return value.isoformat().removesuffix("T00:00:00")
        case None | bytes() | ValueError():
            return None
    return str(value)


def is_blank(value: object) -> bool:
    with suppress(ValueError):
        return not as_text(value)
    return False


def is_long(value: object) -> bool:
    """Whether a cell holds at least 8 words or 80 characters in all."""
    characters = words = 0
    for part in _parts(value):
        characters += len(part) if isinstance(part, str) else 0
        if characters >= 80 or (words := words + len(_WORD.findall(str(part)))) >= 8:
            return True
    return False


def stable_hash(*parts: object) -> int:
    """A hash that is the same on every machine and Python version, unlike `hash`."""
    digest = hashlib.sha256("\0".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[:8])


def _parts(value: object) -> Iterator[str | float]:
    value = as_python(value)
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _parts(item)
    elif isinstance(value, str | int | float):
        yield value
