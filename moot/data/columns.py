"""Decide which column holds which field. The other columns become metadata."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from moot.answers.reading import last_boxed
from moot.data.rows import SourceRow, as_data, as_text, column_key, is_blank, is_long, stable_hash

FIELDS = {
    "question": ("question", "problem", "squestion", "questiontext", "query", "input", "messages"),
    "gold": (
        *("gold", "answer", "lsolutions", "answers", "goldanswer", "correctanswer", "answerkey"),
        *("correctanswers", "correctoption", "finalanswer", "expectedanswer", "referenceanswer"),
        *("groundtruth", "ideal", "answerindex", "expectedoutput", "expected", "target", "label"),
    ),
    "also_right": ("alsoright", "aliases", "answeraliases"),
    "id": ("id", "uniqueid", "iindex", "recordid"),
    "choices": ("choices", "options"),
    "documents": (
        *("documents", "document", "context", "contexts", "passage", "passages", "paragraph"),
        *("paragraphs", "article", "story"),
    ),
    "instructions": ("instructions", "instruction"),
    "solution": ("solution", "rationale"),
    "images": ("shownimages",),  # Files are read, and sent, only from a column that was named.
}
"""Each field, and the columns that it is read from when none is named, best first."""

_LOOSE_GOLDS = ("expected", "target", "label")  # These often hold something else.
_PICTURES = re.compile(r"(?:image|img|photo|picture|screenshot|scan)s?(?:url|path|file|name)?s?")
_WITH_FALLBACKS = ("gold", "choices", "instructions", "also_right")
"""The fields that are read from their next column where the first is blank."""

_WARNINGS = {
    "guessed gold": "The gold answers were read from the column {0!r}. "
    "If they are in another, name it: --columns gold=NAME.",
    "fallback gold": "Where the column {0!r} is blank, the gold was read from {1!r}. "
    "To read one column alone, name it: --columns gold=NAME.",
    "unused metadata": "The metadata's {0!r} holds text that no model sees. "
    "If they need it, move it to a column named documents.",
    "unused images": "No model sees the images in the column {0!r}. "
    'If they need them, add --columns "images={0}".',
    "unused text": "The column {0!r} holds long text that no model sees. "
    'If they need it, add --columns "documents={0}".',
}


class Columns:
    """Maps each row's cells to fields, and collects warnings about guessed or unused columns."""

    def __init__(self, rows: Sequence[SourceRow], named: Mapping[str, str], data_seed: int) -> None:
        chosen = {field: [column_key(name)] for field, name in named.items()}
        taken = {key for keys in chosen.values() for key in keys}
        self._sources: dict[str, Sequence[str]] = {
            field: chosen.get(field) or [key for key in keys if key not in taken]
            for field, keys in FIELDS.items()
        }
        # A column that the user named for one field is read for no other, except these two.
        self._sources |= {field: chosen.get(field, FIELDS[field]) for field in ("id", "solution")}
        self._named, self._data_seed = named, data_seed
        self._warnings: dict[str, dict[tuple[str, ...], None]] = {kind: {} for kind in _WARNINGS}
        self._rows = rows
        present = {column_key(name): str(name) for row in rows for name in row.cells}
        for field in ("question", *named):
            if present.keys().isdisjoint(self._sources[field]):
                raise rows[0].error(missing_column(field, named, list(present.values())))

    def warnings(self) -> Iterator[str]:
        """What was guessed or left unused in the rows read so far, each said once."""
        for kind, cases in self._warnings.items():
            yield from (_WARNINGS[kind].format(*names) for names in cases)

    @cached_property
    def _filled(self) -> set[str]:
        cells = (cell for row in self._rows for cell in row.cells.items())
        return {column_key(name) for name, value in cells if not is_blank(value)}

    def first_and_question(self, row: SourceRow) -> tuple[Any, Any]:
        """A row's first cell, and its question if it has one."""
        filled = {column_key(name): cell for name, cell in row.cells.items() if not is_blank(cell)}
        questions = (filled[key] for key in self._sources["question"] if key in filled)
        return next(iter(filled.values())), next(questions, None)

    def fields(self, row: SourceRow) -> dict[str, Any]:
        """A row's cells by field. Those that no field takes are its `metadata`."""
        keys = [column_key(name) for name in row.cells]
        cells = dict(zip(keys, row.cells.values(), strict=True))
        unused = dict(cells)
        derived = _published_fields(unused, self._data_seed)
        fields = {field: value for field, value in derived.items() if field not in self._named}
        for field, sources in self._sources.items():
            found = [key for key in sources if key in cells and field not in fields]
            if field in _WITH_FALLBACKS and len(found) > 1 and is_blank(cells[found[0]]):
                unused.pop(found[0], None)
                found = self._fallbacks(field, found, cells)
            if field != "documents":
                found = found[:1]
            for key in found:
                if keys.count(key) > 1:
                    raise ValueError(f"two columns are named {key!r}. Rename one")
                unused.pop(key, None)
                if field == "gold" and key in _LOOSE_GOLDS and field not in self._named:
                    self._warn("guessed gold", key)
            if values := [cells[key] for key in found]:
                fields[field] = values if field == "documents" else values[0]
        others = {str(name): cell for name, cell in row.cells.items() if column_key(name) in unused}
        return fields | {"metadata": self._metadata(others, row.was_loaded)}

    def _fallbacks(self, field: str, found: list[str], cells: Mapping[str, Any]) -> list[str]:
        """The columns to read when the first is blank in this row."""
        # A column such as `label` is used only if the first is blank in every row.
        barred = _LOOSE_GOLDS if found[0] in self._filled else ()
        others = [key for key in found if key not in barred and not is_blank(cells[key])]
        if others and field == "gold":
            self._warn("fallback gold", found[0], others[0])
        return others or found

    def _warn(self, kind: str, *names: str) -> None:
        self._warnings[kind][names] = None

    def _metadata(self, cells: dict[str, Any], was_loaded: bool) -> dict[str, Any]:
        given = cells.pop("metadata", None)
        for name, cell in cells.items():
            if is_long(cell):
                self._warn("unused text", name)
            if _PICTURES.fullmatch(column_key(name)) and not is_blank(cell):
                self._warn("unused images", name)
        if not isinstance(given, Mapping):
            given = {} if is_blank(given) else {"metadata": given}
        if not was_loaded:
            for name, cell in given.items():
                is_document = column_key(name) in FIELDS["documents"] and not is_blank(cell)
                if is_document or is_long(cell):
                    self._warn("unused metadata", str(name))
        return {str(name): as_data(cell) for name, cell in {**given, **cells}.items()}


def keys_for(field: str, named: Mapping[str, str]) -> set[str]:
    """The columns that a field may be read from: the one that the user named, or the usual ones."""
    return {column_key(named[field])} if field in named else set(FIELDS[field])


def missing_column(field: str, columns: Mapping[str, str], present: Sequence[str]) -> str:
    return (
        f"there is no {columns.get(field, field)!r} column, only {', '.join(present):.200}. "
        f"Rename one, or say which holds the {field} in the columns setting, by its name "
        "or, with no header, its position from 1."
    )


def split_worked_answer(answer: str) -> tuple[str, str]:
    """Split GSM8K's `working #### gold` into (gold, working). Any other answer is all gold."""
    working, marker, gold = answer.rpartition("####")
    if not marker:
        return answer, ""
    gold = re.sub(r"(?<=\d),(?=\d{3})", "", gold)
    return gold.strip(), re.sub(r"<<[^<>]*>>", "", working).strip()


def _published_fields(cells: dict[str, Any], data_seed: int) -> dict[str, Any]:
    """Read the fields of a known benchmark's layout, and remove the cells that were used."""
    has_gold = "gold" in cells or "answer" in cells
    if {"body", "question"} <= cells.keys():
        return _body_and_question(cells)
    if {"correctanswer", "incorrectanswer1"} <= cells.keys():
        return _gpqa(cells, data_seed)
    if {"options", "correct"} <= cells.keys() and not has_gold:  # AQuA
        return {"gold": cells.pop("correct")}
    if {"problem", "solution"} <= cells.keys() and not has_gold:  # MATH's training set
        boxed = last_boxed(as_text(cells["solution"]))
        return {"gold": boxed} if boxed else {}
    return {} if "choices" in cells or "options" in cells else _column_per_choice(cells)


def _body_and_question(cells: dict[str, Any]) -> dict[str, Any]:
    """Join SVAMP's or ASDiv's body and question. Many of SVAMP's bodies lack a full stop."""
    body = as_text(cells.pop("body"))
    stop = "." if body[-1:].isalnum() else ""
    return {"question": f"{body}{stop} {as_text(cells.pop('question'))}"}


def _gpqa(cells: dict[str, Any], data_seed: int) -> dict[str, Any]:
    """Read a GPQA row. Its choices are shuffled, since the right one is always published first."""
    question = as_text(cells.get("question"))
    keys = [key for key in cells if re.fullmatch(r"correctanswer|incorrectanswer\d", key)]
    keys.sort(key=lambda key: stable_hash(data_seed, question, key))
    return {
        "choices": [cells.pop(key) for key in keys],
        "gold": ascii_uppercase[keys.index("correctanswer")],
        "solution": cells.pop("explanation", None),
    }


def _column_per_choice(cells: dict[str, Any]) -> dict[str, Any]:
    """Read choices from columns such as `A` to `D`, `Option A` or `Choice 1`."""
    # Bare "a" and "b" could be a sum's operands, so those need a "c" and a "d" as well.
    prefixed = product(("choice", "option"), (ascii_lowercase, "123456789"))
    for prefix, labels in [("", ascii_lowercase), *prefixed]:
        needed = 2 if prefix else 4
        if all(prefix + label in cells for label in labels[:needed]):
            choices = [as_text(cells.pop(prefix + label, None)) for label in labels[:10]]
            while choices and not choices[-1]:
                choices.pop()
            return {"choices": choices}
    return {}
