"""From rows to checked problems."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from moot.answers import letter_of
from moot.data.published import published_fields, split_worked_answer
from moot.data.rows import Row, as_text, column_key
from moot.errors import InputError
from moot.records import MAX_QUESTION_CHARS, Problem

FIELDS = {
    "question": ("question", "problem", "squestion"),
    "gold": ("gold", "answer", "lsolutions"),
    "id": ("id", "uniqueid", "iindex", "recordid"),
    "choices": ("choices", "options"),
    "documents": ("documents",),
    "instructions": ("instructions",),
    "solution": ("solution", "rationale"),
}
"""Each field, and the columns that it is read from when none is named, best first."""


def to_problems(rows: Sequence[Row], columns: Mapping[str, str], data_seed: int) -> list[Problem]:
    """Rows without an id are numbered from 1. Blank rows are skipped, and take no number."""
    rows = [row for row in rows if not all(map(_is_blank, row.cells.values()))]
    if not rows:
        raise InputError("The data holds no questions.")
    sources = _find_columns(rows, columns)
    problems: list[Problem] = []
    places: dict[str, str] = {}
    for number, row in enumerate(rows, start=1):
        try:
            problem = _problem(_fields(row, sources, columns, data_seed), default_id=str(number))
        except ValueError as error:
            raise row.error(f"{error}.") from error
        if problem.id in places:
            raise row.error(f"the id {problem.id!r} is already that of {places[problem.id]}.")
        places[problem.id] = row.place
        problems.append(problem)
    return problems


def _find_columns(rows: Sequence[Row], columns: Mapping[str, str]) -> dict[str, Sequence[str]]:
    """The keys to try for each field."""
    present = {column_key(name): str(name) for row in rows for name in row.cells}
    sources: dict[str, Sequence[str]] = {**FIELDS}
    sources |= {field: [column_key(name)] for field, name in columns.items()}
    for field in ("question", *columns):
        if present.keys().isdisjoint(sources[field]):
            raise rows[0].error(missing_column(field, columns, list(present.values())))
    return sources


def missing_column(field: str, columns: Mapping[str, str], present: Sequence[str]) -> str:
    return (
        f"there is no {columns.get(field, field)!r} column, only {', '.join(present):.200}. "
        f"Rename one, or say which holds the {field} in the columns setting."
    )


def _fields(
    row: Row, sources: Mapping[str, Sequence[str]], columns: Mapping[str, str], data_seed: int
) -> dict[str, Any]:
    keys = [column_key(name) for name in row.cells]
    cells = dict(zip(keys, row.cells.values(), strict=True))
    fields = {}
    for field, names in sources.items():
        if name := next((name for name in names if name in cells), None):
            if keys.count(name) > 1:
                raise ValueError(f"two columns are named {name!r}. Rename one")
            fields[field] = cells[name]
    derived = published_fields(cells, data_seed)
    return fields | {field: value for field, value in derived.items() if field not in columns}


def _problem(fields: Mapping[str, Any], default_id: str) -> Problem:
    def text(field: str, value: object) -> str:
        try:
            return as_text(value)
        except ValueError as error:
            raise ValueError(f"cannot read the {field}: {error}") from error

    question, gold, identifier, instructions, solution = (
        text(field, fields.get(field))
        for field in ("question", "gold", "id", "instructions", "solution")
    )
    choices = [text("choices", item) for item in _items(fields.get("choices"), r"[|\n]")]
    documents = [text("documents", item) for item in _items(fields.get("documents"))]
    if not question:
        raise ValueError("the question is empty")
    size = sum(map(len, [question, instructions, *choices, *documents]))
    if size > MAX_QUESTION_CHARS:
        raise ValueError(
            f"the question has {size:,} characters with its choices, documents and instructions; "
            f"the limit is {MAX_QUESTION_CHARS:,}"
        )
    gold, working = split_worked_answer(gold)
    if choices:
        choices = _without_letters(choices)
        gold = _gold_letter(gold, choices)
    return Problem(
        id=identifier or default_id,
        question=question,
        gold=gold or None,
        choices=tuple(choices),
        documents=tuple(filter(None, documents)),
        instructions=instructions,
        solution=solution or working or None,
    )


def _is_blank(value: object) -> bool:
    with suppress(ValueError):
        return not as_text(value)
    return False


def _items(value: Any, separator: str | None = None) -> list[Any]:
    """A list, or a cell that spells one out as JSON, as pandas writes it, or with separators."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(value)
    if _is_blank(value):
        return []
    if isinstance(value, str) and value.lstrip().startswith("["):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                if isinstance(items := parse(value.strip()), list):
                    return items
    return re.split(separator, value.strip()) if separator and isinstance(value, str) else [value]


def _without_letters(choices: list[str]) -> list[str]:
    """Drop `A)`, `B)` and so on where the choices bring their own, as AQuA's do."""
    if not 2 <= len(choices) <= len(ascii_uppercase) or not all(choices):
        raise ValueError(
            f"expected 2 to 26 choices, none empty, but found {choices!r:.100}. "
            'Write them as ["red", "blue"] or as red | blue'
        )
    bare = [
        re.sub(rf"^(?:\(?{letter}(?:\)|[.:] )\s*)+(?=\S)", "", choice)
        for letter, choice in zip(ascii_uppercase, choices, strict=False)
    ]
    return bare if all(map(str.__ne__, bare, choices)) else choices


def _gold_letter(gold: str, choices: list[str]) -> str:
    if not gold:
        return ""
    labelled = re.sub(r"^\(?[A-Z][).:] ?", "", gold)
    if letter := letter_of(gold, choices) or letter_of(labelled, choices):
        return letter
    last = ascii_uppercase[len(choices) - 1]
    raise ValueError(f"the gold {gold!r:.60} is neither a letter from A to {last} nor a choice")
