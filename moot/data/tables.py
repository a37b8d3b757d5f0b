"""CSV, TSV and xlsx files as people save them: any separator, a title above, gaps between."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from moot.data.problems import FIELDS, missing_column
from moot.data.rows import Row, column_key
from moot.errors import InputError

Grid = Sequence[Sequence[Any]]

_HEADER_WITHIN = 30
_DECIMAL_COMMA = re.compile(r"-?(\d+|\d{1,3}(\.\d{3})+),\d+%?")
_EITHER = re.compile(r"-?[1-9]\d{0,2}[,.]\d{3}")


def read_delimited(path: Path, text: str, columns: Mapping[str, str]) -> list[Row]:
    """The separator is the one under which a header appears, which is surer than sniffing."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def header_width(separator: str) -> int:
        top = list(islice(csv.reader(io.StringIO(text), delimiter=separator), _HEADER_WITHIN))
        index = _header_index(top, columns)
        return 0 if index is None else len(top[index])

    # A tab wins ties: in a file of one column, commas are the question's own.
    separator = max("\t,;|", key=header_width)
    rows = _rows(str(path), list(_records(path, text, separator, header_width(separator))), columns)
    return [_with_decimal_point(row, columns) for row in rows] if separator == ";" else rows


def read_workbook(path: Path, columns: Mapping[str, str]) -> list[Row]:
    """The first visible sheet that has a question column."""
    from openpyxl import load_workbook

    try:
        values, formulas = (load_workbook(path, data_only=flag) for flag in (True, False))
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx.") from error
    sheets = {
        f"{path}, sheet {sheet.title!r}": [
            [_shown(cell, formulas[sheet.title][cell.coordinate]) for cell in row]
            for row in sheet.iter_rows()
        ]
        for sheet in values.worksheets
        if sheet.sheet_state == "visible"
    }
    name = max(sheets, key=lambda name: _header_index(sheets[name], columns) is not None)
    return _rows(name, sheets[name], columns)


def _records(path: Path, text: str, separator: str, width: int) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for record in reader:
            yield record
            number += 1
    except csv.Error as error:
        if width:
            raise InputError(
                f"{path}, row {number}: a quotation mark is out of place ({error}). "
                'Put the whole cell in quotes, and write each " inside it as "".'
            ) from error


def _header_index(grid: Grid, columns: Mapping[str, str]) -> int | None:
    """The row with a question column; of several, the one that names most of our fields."""
    questions = (
        {column_key(columns["question"])} if "question" in columns else {*FIELDS["question"]}
    )
    known = {*map(column_key, columns.values()), *(key for keys in FIELDS.values() for key in keys)}
    scores = {
        index: len(keys & known)
        for index, record in enumerate(grid[:_HEADER_WITHIN])
        if (keys := set(map(column_key, record))) & questions
    }
    return max(scores, key=scores.__getitem__, default=None)


def _rows(name: str, grid: Grid, columns: Mapping[str, str]) -> list[Row]:
    index = _header_index(grid, columns)
    if index is None:
        filled = [[str(cell) for cell in record if cell] for record in grid[:_HEADER_WITHIN]]
        if not any(filled):
            return []
        raise InputError(f"{name}: {missing_column('question', columns, max(filled, key=len))}")
    header = [str(cell or "").strip() for cell in grid[index]]
    # Empty cells past the header are padding if every row has them, and otherwise a shifted row.
    padded = max(len(header), min(map(len, filter(any, grid[index + 1 :])), default=0))
    rows = []
    for number, record in enumerate(grid[index + 1 :], start=index + 2):
        place = f"{name}, row {number}"
        if any(record[len(header) :]) or (any(record) and len(record) > padded):
            raise InputError(
                f"{place}: it has {len(record)} cells, but the header has {len(header)}. "
                "Put quotes around a cell that holds the separator."
            )
        if list(record) != list(grid[index]):  # Joined files repeat their header.
            rows.append(Row(place, _cells(header, record)))
    return rows


def _cells(header: Sequence[str], record: Sequence[Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, value in zip_longest(header, record):
        if name:
            # Both of two like-named columns are kept, so that a clash that matters is reported.
            cells[name + " " * (name in cells)] = value
    return cells


def _with_decimal_point(row: Row, columns: Mapping[str, str]) -> Row:
    """Spreadsheets separate with semicolons where the decimal mark is a comma."""
    golds = [column_key(columns["gold"])] if "gold" in columns else FIELDS["gold"]
    cells = dict(row.cells)
    for name, value in row.cells.items():
        gold = (value or "").strip() if column_key(name) in golds else ""
        if _EITHER.fullmatch(gold):
            raise row.error(
                f"the gold {gold} could be {gold.replace(',', '.')} or "
                f"{re.sub('[,.]', '', gold)}. Write whichever is meant, adding a 0 to a decimal."
            )
        if _DECIMAL_COMMA.fullmatch(gold):
            cells[name] = gold.replace(".", "").replace(",", ".")
    return Row(row.place, cells)


def _shown(cell: Any, formula: Any) -> Any:
    """A cell's value, as the sheet shows it where that changes the meaning: `007`, `40%`."""
    if cell.data_type == "e":
        return ValueError(f"the cell holds the error {cell.value}")
    if cell.value is None and cell.data_type == "n" and formula.data_type == "f":
        return ValueError("its formula has no stored result. Open the workbook and save it again")
    if cell.data_type == "n" and cell.value is not None:
        if cell.number_format.endswith("%"):
            return f"{cell.value * 100:.12g}%"
        if re.fullmatch("00+", cell.number_format) and isinstance(cell.value, int):
            return f"{cell.value:0{len(cell.number_format)}}"
    return cell.value
