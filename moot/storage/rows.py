"""A run's results.jsonl: a row for each question, where a retry is added before the fault goes."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from moot.errors import InputError
from moot.files import read_lines, write_lines
from moot.records import Problem
from moot.storage.migrations import upgrade_row

LOG = "results.jsonl"
Row = dict[str, Any]
ESSENTIAL = {"id", "index", "question", "gold", "choices", "answer", "correct", "error", "turns"}


def had_fault(row: Row) -> bool:
    """Whether a debate ended in an error, went on without a call, or would go otherwise today."""
    return bool(row["error"] or row.get("failed_calls") or row.get("outdated"))


def coded_notes(row: Row) -> dict[str, str]:
    """A row's notes, each with its code. A user's own graph may have given none."""
    return {note: row["note_codes"].get(note, "other") for note in row["notes"]}


def read_rows(folder: Path) -> Iterator[Row]:
    """Each question's row: the sound ones as they finished, and then those with a fault.

    A retry replaces a row, unless the retry ended in an error and the row has an answer to grade.
    """
    sound: set[str] = set()
    faulty: dict[str, Row] = {}
    for number, row in enumerate(read_lines(folder / LOG), 1):
        if not isinstance(row, dict) or not row.keys() >= ESSENTIAL:
            raise InputError(f"Line {number} of {folder / LOG} is damaged. Delete it.")
        row = upgrade_row(row)
        if row["id"] in sound:
            continue
        if not had_fault(row):
            sound.add(row["id"])
            faulty.pop(row["id"], None)
            yield row
        elif not row["error"] or faulty.get(row["id"], row)["error"]:
            faulty[row["id"]] = row
    yield from faulty.values()


def compact(folder: Path, problems: Iterable[Problem] = ()) -> None:
    """Drop replaced rows and a line that a crash tore, and bring the other columns up to date."""
    others = {one.id: {"metadata": one.metadata} for one in problems if one.metadata}
    write_lines(folder / LOG, (row | others.get(row["id"], {}) for row in read_rows(folder)))
