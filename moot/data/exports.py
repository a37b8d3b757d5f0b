"""Read other tools' layouts: Alpaca's, LangSmith's, promptfoo's, and a JSON file of splits."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from moot.data.columns import FIELDS, keys_for
from moot.data.rows import SourceRow, Warn, as_row, as_text, column_key, is_blank
from moot.errors import InputError

Cells = dict[Any, Any]

ALPACA_COLUMNS = {"instruction", "output"}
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


def standardise_columns(row: SourceRow, named: Mapping[str, str], warn: Warn) -> SourceRow:
    """Rename another tool's columns to Moot's. A column that the user named is left as it is."""
    try:
        cells = _from_promptfoo(_from_langsmith(dict(row.cells), named, warn), named)
        cells = _from_alpaca(cells, named, warn)
    except ValueError as error:
        raise row.error(f"{error}.") from error
    return replace(row, cells=cells)


def rows_of_splits(
    path: Path, document: dict[str, Any], columns: Mapping[str, str], warn: Warn
) -> list[SourceRow]:
    """The rows of `{"train": [...], "test": [...]}`; empty for any other document."""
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


def select_split(
    rows: list[SourceRow], split: str | None, default: str, warn: Warn
) -> list[SourceRow]:
    """The rows of `split`. Without one: the file's only split, or else `default`."""
    held = list(dict.fromkeys(row.split for row in rows if row.split))
    if split == "all" or (split is None and len(held) < 2):
        return rows
    if not held:
        raise InputError(
            f"Only a named benchmark, or a JSON file of splits, has a {split} split; other data "
            "is used whole. Leave the split out, or set a limit to take a sample."
        )
    listing = f"The file's splits are {', '.join(held)}."
    if (split or default) not in held:
        raise InputError(f"{listing} Choose one with --split.")
    if split is None:
        warn(f"{listing} The {default} split was read. For another, set --split.")
    return [row for row in rows if row.split == (split or default)]


def _has_column(names: Iterable[Any], field: str, named: Mapping[str, str]) -> bool:
    return not keys_for(field, named).isdisjoint(map(column_key, names))


def _from_langsmith(cells: Cells, named: Mapping[str, str], warn: Warn) -> Cells:
    """Flatten `inputs` and `outputs`. Outputs other than the gold become unseen metadata."""
    if not isinstance(cells.get("inputs"), Mapping) or _has_column(cells, "question", named):
        return cells
    inputs = dict(cells.pop("inputs"))
    cells |= _only_value(inputs, "question", named, warn) or inputs
    if isinstance(outputs := cells.get("outputs"), Mapping) and not _has_column(
        cells, "gold", named
    ):
        del cells["outputs"]
        cells |= _only_value(outputs, "gold", named, warn) or {
            name if _has_column([name], "gold", named) else f"outputs.{name}": value
            for name, value in outputs.items()
        }
    return cells


def _only_value(part: Mapping[Any, Any], field: str, named: Mapping[str, str], warn: Warn) -> Cells:
    """Take an object's only value as the field, whatever its key. Empty if that does not apply."""
    if len(part) != 1 or field in named or _has_column(part, field, named):
        return {}
    ((name, value),) = part.items()
    warn(f"The {field} was read from {name!r}, the only key of its object.")
    return {field: value}


def _from_alpaca(cells: Cells, named: Mapping[str, str], warn: Warn) -> Cells:
    """Join `instruction` and any `input` as the question, and take `output` as the gold."""
    names = {column_key(name): name for name in cells}
    others = names.keys() - {"input"}
    if not others >= ALPACA_COLUMNS or not others.isdisjoint(FIELDS["question"]):
        return cells
    if named.keys() & {"question", "instructions"} or "input" in map(column_key, named.values()):
        return cells
    parts = [as_text(cells.pop(names[key])) for key in ("instruction", "input") if key in names]
    if "gold" not in named and not _has_column(cells, "gold", named):
        warn("The gold answers were read from the column 'output'.")
        cells["gold"] = cells.pop(names["output"])
    return {"question": "\n\n".join(filter(None, parts)), **cells}


def _from_promptfoo(cells: Cells, named: Mapping[str, str]) -> Cells:
    """Take the gold from `__expected` columns. Only a plain value or `equals` is supported."""
    names = [name for name in cells if _EXPECTED.fullmatch(str(name).strip())]
    gold = named.get("gold", "gold")
    if not names or ("gold" in named and column_key(gold) not in map(column_key, names)):
        return cells
    if "gold" not in named and _has_column(cells.keys() - names, "gold", named):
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
