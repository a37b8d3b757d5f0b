"""A row as it was read, before it is checked, and the text of its cells."""

import hashlib
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import date, time
from decimal import Decimal
from typing import Any

from moot.errors import InputError
from moot.records import Problem


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """Where a user would look for it: `quiz.csv, row 7`."""
    cells: Mapping[Any, Any]

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")


def as_row(place: str, item: object) -> Row:
    if isinstance(item, Problem):
        return Row(place, asdict(item))
    if isinstance(item, str):
        return Row(place, {"question": item})
    if isinstance(item, Mapping):
        return Row(place, item)
    raise InputError(f"{place}: expected a question or an object with one, not {item!r:.60}.")


def column_key(name: object) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def as_text(value: object) -> str:
    """A cell as its author typed it, or empty. Raises `ValueError` if it is not a single value."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    match value:
        case None:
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
        case ValueError():  # A reader's note on a broken cell, which matters only if it is used.
            raise value
        case [only]:
            return as_text(only)
    raise ValueError(f"expected text or a number, not {value!r:.60}")


def stable_hash(*parts: object) -> int:
    """The same on every machine and Python version, which `hash` and `random` do not promise."""
    digest = hashlib.sha256("\0".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[:8])
