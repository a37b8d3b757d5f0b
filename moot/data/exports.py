"""Other tools' layouts: Alpaca's, LangSmith's, promptfoo's, and a JSON file of splits."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from moot.data.columns import FIELDS
from moot.data.rows import SourceRow, Warn, as_row, as_text, column_key, is_blank
from moot.errors import InputError

Cells = dict[Any, Any]

INSTRUCTED = {"instruction", "output"}
"""The columns that mark Alpaca's layout."""
_EXPECTED = re.compile(r"__expected\d*", re.IGNORECASE)
_ASSERTION = re.compile(
    r"([a-z][a-z-]+)(?:\([\d.]+\))?:(.*)|((?:not-)?(?:is|contains)-[a-z-]+)", re.DOTALL
)
"""A kind with its value, as in `contains: iron`, or one that needs none, such as `is-json`."""

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    "test": "test",
}


def in_plain_columns(row: SourceRow, named: Mapping[str, str], warn: Warn) -> SourceRow:
    """The row under Moot's own column names. A column that the user named is left as it is."""
    try:
        cells = _with_expected(_unnested(dict(row.cells), named, warn), named)
        cells = _with_instruction_asked(cells, named, warn)
    except ValueError as error:
        raise row.error(f"{error}.") from error
    return replace(row, cells=cells)


def _holds(cells: Mapping[Any, Any], field: str, named: Mapping[str, str]) -> bool:
    keys = [column_key(named[field])] if field in named else FIELDS[field]
    return any(column_key(name) in keys for name in cells)


def _unnested(cells: Cells, named: Mapping[str, str], warn: Warn) -> Cells:
    """`inputs` and `outputs` objects. No model may see an output, so only a gold leaves those."""
    if not isinstance(cells.get("inputs"), Mapping) or _holds(cells, "question", named):
        return cells
    inputs = dict(cells.pop("inputs"))
    cells |= _lone(inputs, "question", named, warn) or inputs
    if isinstance(outputs := cells.get("outputs"), Mapping) and not _holds(cells, "gold", named):
        del cells["outputs"]
        cells |= _lone(outputs, "gold", named, warn) or {
            name if _holds({name: None}, "gold", named) else f"outputs.{name}": value
            for name, value in outputs.items()
        }
    return cells


def _lone(part: Mapping[Any, Any], field: str, named: Mapping[str, str], warn: Warn) -> Cells:
    """An object's only value is the field, whatever its name."""
    if len(part) != 1 or field in named or _holds(part, field, named):
        return {}
    ((name, value),) = part.items()
    warn(f"The {field} was read from {name!r}, the only key of its object.")
    return {field: value}


def _with_instruction_asked(cells: Cells, named: Mapping[str, str], warn: Warn) -> Cells:
    """An `instruction` and any `input` are the question, and `output` is the gold."""
    names = {column_key(name): name for name in cells}
    others = names.keys() - {"input"}
    if not others >= INSTRUCTED or not others.isdisjoint(FIELDS["question"]):
        return cells
    if named.keys() & {"question", "instructions"} or "input" in map(column_key, named.values()):
        return cells
    parts = [as_text(cells.pop(names[key])) for key in ("instruction", "input") if key in names]
    if "gold" not in named and not _holds(cells, "gold", named):
        warn("The gold answers were read from the column 'output'.")
        cells["gold"] = cells.pop(names["output"])
    return {"question": "\n\n".join(filter(None, parts)), **cells}


def _with_expected(cells: Cells, named: Mapping[str, str]) -> Cells:
    """promptfoo's assertions. Only `equals`, which is also its default, says what a gold says."""
    names = [name for name in cells if _EXPECTED.fullmatch(str(name).strip())]
    gold = named.get("gold", "gold")
    if not names or ("gold" in named and column_key(gold) not in map(column_key, names)):
        return cells
    if "gold" not in named and _holds({k: 0 for k in cells if k not in names}, "gold", named):
        return {f"promptfoo{k}" if k in names else k: cell for k, cell in cells.items()}
    stated = [cells.pop(name) for name in names]
    golds = {_equal_to(as_text(cell)) for cell in stated if not is_blank(cell)}
    if len(golds) > 1:
        raise ValueError("its __expected columns ask for different answers. Keep one")
    return cells | {gold: next(iter(golds), None)}


def _equal_to(assertion: str) -> str:
    if not (found := _ASSERTION.fullmatch(assertion)):
        return assertion
    if (kind := found[1] or found[3]) != "equals":
        raise ValueError(
            f"Moot cannot grade promptfoo's {kind!r} assertion. Give the right answer, "
            "as in 42 or equals:42"
        )
    return found[2].strip()


def rows_of_splits(
    path: Path, document: dict[str, Any], columns: Mapping[str, str], warn: Warn
) -> list[SourceRow]:
    """Empty if the document is not one of splits. A pair is a question and its gold."""
    lists = {key: value for key, value in document.items() if value and isinstance(value, list)}
    splits = {key: _SPLITS[key.lower()] for key in lists if key.lower() in _SPLITS}
    asking = (*FIELDS["question"], column_key(columns.get("question", "question")))
    if not splits or any(column_key(key) in asking for key in document):
        return []
    if skipped := [key for key in document if key not in splits and document[key]]:
        warn(f"{path}: only its splits were read, and not {', '.join(skipped):.200}.")
    rows = []
    for key, split in splits.items():
        for n, item in enumerate(lists[key], start=1):
            is_pair = isinstance(item, list) and len(item) == 2 and not columns
            cells = {"question": item[0], "gold": item[1]} if is_pair else item
            rows.append(replace(as_row(f"{path}, {key}, row {n}", cells), split=split))
    return rows


def of_split(rows: list[SourceRow], split: str | None, usual: str, warn: Warn) -> list[SourceRow]:
    """The rows of one split: by default the `usual` one, or the only one."""
    held = list(dict.fromkeys(row.split for row in rows if row.split))
    if split == "all" or (split is None and len(held) < 2):
        return rows
    if not held:
        raise InputError(
            f"Only a named benchmark, or a JSON file of splits, has a {split} split; other data "
            "is used whole. Leave the split out, or set a limit to take a sample."
        )
    listing = f"The file's splits are {', '.join(held)}."
    if (split or usual) not in held:
        raise InputError(f"{listing} Choose one with --split.")
    if split is None:
        warn(f"{listing} The {usual} split was read. For another, set --split.")
    return [row for row in rows if row.split == (split or usual)]
