"""Which column holds which field, and what becomes of the others."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from moot.answers.reading import last_boxed
from moot.data.non_question_rows import is_total, may_be_total
from moot.data.rows import SourceRow, as_data, as_text, column_key, is_blank, is_long, stable_hash

Cells = dict[str, Any]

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
_SPARE = ("gold", "choices", "instructions", "also_right")  # Read on, past a column that is blank.


def published_fields(cells: Cells, data_seed: int) -> dict[str, Any]:
    """Our fields for a row whose columns show a known layout, whose cells are then removed."""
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


def split_worked_answer(answer: str) -> tuple[str, str]:
    """GSM8K's `working #### gold` as the gold and the working. Any other answer is all gold."""
    working, marker, gold = answer.rpartition("####")
    if not marker:
        return answer, ""
    gold = re.sub(r"(?<=\d),(?=\d{3})", "", gold)
    return gold.strip(), re.sub(r"<<[^<>]*>>", "", working).strip()


def _body_and_question(cells: Cells) -> dict[str, Any]:
    """SVAMP and ASDiv. A third of SVAMP's bodies end without a full stop."""
    body = as_text(cells.pop("body"))
    stop = "." if body[-1:].isalnum() else ""
    return {"question": f"{body}{stop} {as_text(cells.pop('question'))}"}


def _gpqa(cells: Cells, data_seed: int) -> dict[str, Any]:
    """The right answer is always published first, so the choices are shuffled."""
    question = as_text(cells.get("question"))
    keys = [key for key in cells if re.fullmatch(r"correctanswer|incorrectanswer\d", key)]
    keys.sort(key=lambda key: stable_hash(data_seed, question, key))
    return {
        "choices": [cells.pop(key) for key in keys],
        "gold": ascii_uppercase[keys.index("correctanswer")],
        "solution": cells.pop("explanation", None),
    }


def _column_per_choice(cells: Cells) -> dict[str, Any]:
    """Columns `A` to `D`, `Option A`, `Choice 1` and so on, as MMLU and many quizzes have."""
    # Bare "a" and "b" could be a sum's operands, so those need a "c" and a "d" as well.
    for prefix, needed in (("", 4), ("choice", 2), ("option", 2)):
        for labels in (ascii_lowercase, "123456789") if prefix else (ascii_lowercase,):
            if all(prefix + label in cells for label in labels[:needed]):
                choices = [as_text(cells.pop(prefix + label, None)) for label in labels[:10]]
                while choices and not choices[-1]:
                    choices.pop()
                return {"choices": choices}
    return {}


def missing_column(field: str, columns: Mapping[str, str], present: Sequence[str]) -> str:
    return (
        f"there is no {columns.get(field, field)!r} column, only {', '.join(present):.200}. "
        f"Rename one, or say which holds the {field} in the columns setting, by its name "
        "or, with no header, its position from 1."
    )


class Columns:
    """Sorts the cells of one data set's rows into fields, and remembers what it should mention."""

    def __init__(self, rows: Sequence[SourceRow], named: Mapping[str, str], data_seed: int) -> None:
        chosen = {field: [column_key(name)] for field, name in named.items()}
        taken = {key for keys in chosen.values() for key in keys}
        self._sources: dict[str, Sequence[str]] = {
            field: chosen.get(field) or [key for key in keys if key not in taken]
            for field, keys in FIELDS.items()
        }
        # A column that was named for one field is no other's, though it may double as these.
        self._sources |= {field: chosen.get(field, FIELDS[field]) for field in ("id", "solution")}
        self._named, self._data_seed = named, data_seed
        self._unused_text: dict[str, None] = {}
        self._unused_images: dict[str, None] = {}
        self._guessed_golds: dict[str, None] = {}
        self._spare_golds: dict[tuple[str, str], None] = {}
        self._unused_metadata: dict[str, None] = {}
        self._rows = rows
        present = {column_key(name): str(name) for row in rows for name in row.cells}
        for field in ("question", *named):
            if present.keys().isdisjoint(self._sources[field]):
                raise rows[0].error(missing_column(field, named, list(present.values())))

    @cached_property
    def _filled(self) -> set[str]:
        cells = (cell for row in self._rows for cell in row.cells.items())
        return {column_key(name) for name, value in cells if not is_blank(value)}

    def is_total(self, row: SourceRow) -> bool:
        return is_total(*self._headings(row))

    def may_be_total(self, row: SourceRow) -> bool:
        return any(map(may_be_total, self._headings(row)))

    def _headings(self, row: SourceRow) -> tuple[Any, Any]:
        """A row's first cell, and its question if it has one."""
        filled = {column_key(name): cell for name, cell in row.cells.items() if not is_blank(cell)}
        questions = (filled[key] for key in self._sources["question"] if key in filled)
        return next(iter(filled.values())), next(questions, None)

    def fields(self, row: SourceRow) -> dict[str, Any]:
        """A row's cells by field. Those that no field takes are its `metadata`."""
        keys = [column_key(name) for name in row.cells]
        cells = dict(zip(keys, row.cells.values(), strict=True))
        unused = dict(cells)
        derived = published_fields(unused, self._data_seed)
        fields = {field: value for field, value in derived.items() if field not in self._named}
        for field, sources in self._sources.items():
            found = [key for key in sources if key in cells and field not in fields]
            if field in _SPARE and len(found) > 1 and is_blank(cells[found[0]]):
                unused.pop(found[0], None)
                found = self._stand_ins(field, found, cells)
            for key in found if field == "documents" else found[:1]:
                if keys.count(key) > 1:
                    raise ValueError(f"two columns are named {key!r}. Rename one")
                unused.pop(key, None)
                if field == "gold" and key in _LOOSE_GOLDS and field not in self._named:
                    self._guessed_golds[key] = None
            if found:
                fields[field] = (
                    [cells[key] for key in found] if field == "documents" else cells[found[0]]
                )
        others = {str(name): cell for name, cell in row.cells.items() if column_key(name) in unused}
        return fields | {"metadata": self._metadata(others, row.was_loaded)}

    def _stand_ins(self, field: str, found: list[str], cells: Mapping[str, Any]) -> list[str]:
        """The columns to read when the best is blank. A loose one needs it blank in every row."""
        barred = _LOOSE_GOLDS if found[0] in self._filled else ()
        others = [key for key in found if key not in barred and not is_blank(cells[key])]
        if others and field == "gold":
            self._spare_golds[found[0], others[0]] = None
        return others or found

    def notes(self) -> Iterator[str]:
        for name in self._guessed_golds:
            yield (
                f"The gold answers were read from the column {name!r}. "
                "If they are in another, name it: --columns gold=NAME."
            )
        for blank, name in self._spare_golds:
            yield (
                f"Where the column {blank!r} is blank, the gold was read from {name!r}. "
                "To read one column alone, name it: --columns gold=NAME."
            )
        for name in self._unused_metadata:
            yield (
                f"The metadata's {name!r} holds text that no model sees. "
                "If they need it, move it to a column named documents."
            )
        for name in self._unused_images:
            yield (
                f"No model sees the images in the column {name!r}. "
                f'If they need them, add --columns "images={name}".'
            )
        for name in self._unused_text:
            yield (
                f"The column {name!r} holds long text that no model sees. "
                f'If they need it, add --columns "documents={name}".'
            )

    def _metadata(self, cells: dict[str, Any], was_loaded: bool) -> dict[str, Any]:
        given = cells.pop("metadata", None)
        self._unused_text |= dict.fromkeys(name for name, cell in cells.items() if is_long(cell))
        pictures = (name for name in cells if _PICTURES.fullmatch(column_key(name)))
        self._unused_images |= dict.fromkeys(name for name in pictures if not is_blank(cells[name]))
        if not isinstance(given, Mapping):
            given = {} if is_blank(given) else {"metadata": given}
        for name, cell in () if was_loaded else given.items():
            if is_long(cell) or (column_key(name) in FIELDS["documents"] and not is_blank(cell)):
                self._unused_metadata[str(name)] = None
        return {str(name): as_data(cell) for name, cell in {**given, **cells}.items()}
