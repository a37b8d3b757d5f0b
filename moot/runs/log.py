"""A run's results.jsonl: a row for each question, where a retry is added before the fault goes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from moot.errors import InputError
from moot.files import read_lines, write_lines

LOG = "results.jsonl"
Row = dict[str, Any]
ESSENTIAL = {"id", "index", "question", "gold", "choices", "answer", "correct", "error", "turns"}


def had_fault(row: Row) -> bool:
    """Whether a debate ended in an error, or went on without a call that failed."""
    return bool(row["error"] or row.get("failed_calls"))


def read_rows(folder: Path) -> Iterator[Row]:
    """Each question's row: the sound ones as they finished, and then those with a fault.

    A retry replaces a row, unless the retry ended in an error and the row has an answer to grade.
    """
    sound: set[str] = set()
    faulty: dict[str, Row] = {}
    for number, row in enumerate(read_lines(folder / LOG), 1):
        if not isinstance(row, dict) or not row.keys() >= ESSENTIAL:
            raise InputError(f"Line {number} of {folder / LOG} is damaged. Delete it.")
        if row["id"] in sound:
            continue
        if not had_fault(row):
            sound.add(row["id"])
            faulty.pop(row["id"], None)
            yield row
        elif not row["error"] or faulty.get(row["id"], row)["error"]:
            faulty[row["id"]] = row
    yield from faulty.values()


def compact(folder: Path) -> None:
    """Drop the rows that were replaced, and a last line that a crash tore."""
    write_lines(folder / LOG, read_rows(folder))
