"""A JSON file that holds a list for each split, as in `{"train": [...], "test": [...]}`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from moot.data.columns import FIELDS
from moot.data.rows import Row, Warn, as_row, column_key
from moot.errors import InputError

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    "test": "test",
}


def rows_of_splits(
    path: Path, document: dict[str, Any], columns: Mapping[str, str], warn: Warn
) -> list[Row]:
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


def of_split(rows: list[Row], split: str | None, usual: str, warn: Warn) -> list[Row]:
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
