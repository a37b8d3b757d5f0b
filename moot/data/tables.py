"""Read CSV, TSV and xlsx tables, which may have a title above, blank rows, or no header."""

import csv
import io
import re
import warnings
import zlib
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice, pairwise, zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from moot.data.columns import FIELDS, keys_for, missing_column
from moot.data.exports import ALPACA_COLUMNS
from moot.data.non_question_rows import is_rule
from moot.data.rows import SourceRow, Warn, check_size, column_key, is_blank, is_long
from moot.errors import InputError

Grid = Mapping[int, Sequence[Any]]
"""Records by their row's number."""
Merge = tuple[int, int, int]
"""A merged cell's column, and its first and last rows, from 1."""

_HEADER_WITHIN = 30
_DECIMAL_COMMA = re.compile(r"-?(\d+|\d{1,3}(\.\d{3})+),\d+%?")
_AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}[,.]\d{3}")
_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")


def read_delimited(
    path: Path, text: str, columns: Mapping[str, str], warn: Warn
) -> list[SourceRow]:
    """Read a CSV or TSV file. Its separator is the one that gives the widest header."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    tops = {separator: _top(text, separator) for separator in "\t,;|"}
    headers = {key: top[row] for key, top in tops.items() if (row := _header_row(top, columns))}
    if headers:  # A tab wins ties: in a file of one column, commas are the question's own.
        separator = max(headers, key=lambda separator: len(headers[separator]))
    else:  # With no header, take the least common separator that divides every row.
        dividing = (key for key in "\t;|," if all(len(row) > 1 for row in tops[key].values()))
        separator = "\t" if path.suffix.lower() == ".tsv" else next(dividing, "\t")
    is_table = bool(headers) or _are_positions(columns)
    grid = dict(enumerate(_records(path, text, separator, is_table), start=1))
    rows = _rows_of(str(path), grid, columns, warn, is_delimited=True)
    return [_with_decimal_point(row, columns) for row in rows] if separator == ";" else rows


def read_workbook(path: Path, columns: Mapping[str, str], warn: Warn) -> list[SourceRow]:
    """Read the first visible sheet that has a question column."""
    try:
        with ZipFile(path) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()), " when unpacked")
        sheets = _sheets(path, columns)
    except InputError:
        raise
    except (BadZipFile, LookupError, ValueError, SyntaxError, TypeError, zlib.error) as error:
        raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx.") from error
    titles = [title for title, grid in sheets.items() if _has_questions(grid, columns)]
    for title in titles[1:]:
        warn(f"{path}: only the sheet {titles[0]!r} was read, though {title!r} has questions too.")
    if not (title := next(iter(titles or sheets), "")):
        return []
    return _rows_of(f"{path}, sheet {title!r}", sheets[title], columns, warn)


def _rows_of(
    name: str, grid: Grid, columns: Mapping[str, str], warn: Warn, *, is_delimited: bool = False
) -> list[SourceRow]:
    """The rows under the header. In a delimited file, a row with too many cells is refused."""
    grid = {number: record for number, record in grid.items() if not is_rule(record)}
    if not grid:
        return []
    start = _header_row(grid, columns)
    if start:
        header = ["" if cell is None else str(cell).strip() for cell in grid[start]]
        above = {number: record for number, record in grid.items() if number < start}
        rival = _header_row(above, columns)
        if rival and (_width(above[rival]) > 1 or rival < max(above)):
            warn(f"{name}: row {start} was taken for the header, and not row {rival} above it.")
    elif _are_positions(columns):
        first = next(iter(grid))
        width = len(grid[first]) if is_delimited else max(map(len, grid.values()))
        header = [str(position) for position in range(1, width + 1)]
        if start := _header_row({first: grid[first]}, {}):
            warn(f"{name}, row {start} looks like a header, so it was skipped.")
    else:
        top = islice(grid.values(), _HEADER_WITHIN)
        widest_row = max(([str(cell) for cell in record if cell] for record in top), key=len)
        raise InputError(f"{name}: {missing_column('question', columns, widest_row)}")
    body = {number: record for number, record in grid.items() if number > (start or 0)}
    # Empty cells past the header are padding if every row has them, and otherwise a shifted row.
    padded = max(len(header), min(map(len, body.values()), default=0))
    rows = []
    for number, record in body.items():
        place = f"{name}, row {number}"
        if is_delimited and (any(record[len(header) :]) or len(record) > padded):
            raise InputError(
                f"{place}: it has {len(record)} cells, but the header has {len(header)}. "
                "Put quotes around a cell that holds the separator."
            )
        if not start or record != grid[start]:  # Joined files repeat their header.
            rows.append(SourceRow(place, _cells(header, record)))
    return rows


def _are_positions(columns: Mapping[str, str]) -> bool:
    return "question" in columns and all(name.isdecimal() for name in columns.values())


def _top(text: str, separator: str) -> Grid:
    records = filter(any, csv.reader(io.StringIO(text), delimiter=separator))
    return dict(enumerate(islice(records, _HEADER_WITHIN), start=1))


def _records(path: Path, text: str, separator: str, is_table: bool) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for record in reader:
            yield record
            number += 1
    except csv.Error as error:
        if is_table:
            raise InputError(
                f"{path}, row {number}: a quotation mark is out of place ({error}). "
                'Put the whole cell in quotes, and write each " inside it as "".'
            ) from error


def _header_row(grid: Grid, columns: Mapping[str, str]) -> int | None:
    """The number of the header row: the first with a question column, unless that is a title."""
    top = {n: set(map(column_key, grid[n])) for n in islice(grid, _HEADER_WITHIN)}
    if _are_positions(columns):  # Only pandas heads its columns with numbers, and from 0.
        first = next(iter(top), 0)
        numbered = set(map(str, range(len(top.get(first, set()) - {""}))))
        return first if numbered and top[first] - {""} == numbered else None
    questions = keys_for("question", columns)
    known = {*map(column_key, columns.values()), *(key for keys in FIELDS.values() for key in keys)}
    asking = (n for n, keys in top.items() if keys & questions or keys >= ALPACA_COLUMNS)
    scores = {number: len(top[number] & known) for number in asking}
    header = next(iter(scores), 0)
    for before, number in pairwise(top):
        if header and scores.get(number, 0) > scores[header] and number > header:
            follows_a_title = before == header and not top[number].isdisjoint(FIELDS["gold"])
            if follows_a_title or _width(grid[number]) > _width(grid[header]):
                header = number
    return header or None


def _width(record: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in record)


def _cells(header: Sequence[str], record: Sequence[Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    unnamed = {}
    for position, (name, value) in enumerate(zip_longest(header, record), start=1):
        if name:
            while name in cells:  # Like-named columns are all kept, so that a clash is reported.
                name += " "
            cells[name] = value
        elif is_long(value):
            unnamed[f"column {position}"] = value
    return cells if all(map(is_blank, cells.values())) else cells | unnamed


def _with_decimal_point(row: SourceRow, columns: Mapping[str, str]) -> SourceRow:
    """Rewrite a gold's decimal comma as a point, in a file that is separated by semicolons."""
    golds = keys_for("gold", columns)
    cells = dict(row.cells)
    for name, value in row.cells.items():
        gold = (value or "").strip() if column_key(name) in golds else ""
        if _AMBIGUOUS_NUMBER.fullmatch(gold):
            raise row.error(
                f"the gold {gold} could be {gold.replace(',', '.')} or "
                f"{re.sub('[,.]', '', gold)}. Write whichever is meant, adding a 0 to a decimal."
            )
        if _DECIMAL_COMMA.fullmatch(gold):
            cells[name] = gold.replace(".", "").replace(",", ".")
    return SourceRow(row.place, cells)


def _sheets(path: Path, columns: Mapping[str, str]) -> dict[str, Grid]:
    from openpyxl import load_workbook

    # Streamed, since a sheet that is loaded whole makes a cell for every place up to its last.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(path, read_only=True, data_only=True)) as values,
        closing(load_workbook(path, read_only=True)) as formulas,
    ):
        return {
            sheet.title: _fill_merged(_grid(sheet, formulas[sheet.title]), _merges(sheet), columns)
            for sheet in values.worksheets
            if sheet.sheet_state == "visible"
        }


def _has_questions(grid: Grid, columns: Mapping[str, str]) -> bool:
    return bool(grid) and (_are_positions(columns) or _header_row(grid, columns) is not None)


def _fill_merged(grid: Grid, merges: Iterable[Merge], columns: Mapping[str, str]) -> Grid:
    """Copy each vertically merged cell into every row that it spans, except for a question."""
    start, numbers, filled = _header_row(grid, columns) or 0, list(grid), dict(grid)
    keys = [column_key(cell) for cell in grid[start]] if start else []
    asking = {n for n, key in enumerate(keys, 1) if key in keys_for("question", columns)}
    if not start and _are_positions(columns):
        asking = {int(columns["question"])}
    for column, top, bottom in merges:
        if top <= start or column in asking or len(grid.get(top, ())) < column:
            continue
        for number in numbers[bisect(numbers, top) : bisect(numbers, bottom)]:
            record = [*filled[number], *[None] * (column - len(filled[number]))]
            record[column - 1] = grid[top][column - 1]
            filled[number] = record
    return filled


def _merges(sheet: Any) -> list[Merge]:
    """A sheet's merged cells. They are read from its XML, since a streamed sheet omits them."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:
        found = _MERGE.findall(source.read())
    return [
        (column_index_from_string(name.decode()), int(top), int(end)) for name, top, end in found
    ]


def _grid(values: Any, formulas: Any) -> Grid:
    values.reset_dimensions()  # A sheet's stated size includes cells that are only formatted.
    formulas.reset_dimensions()
    grid = {}
    for number, (shown, typed) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        if typed and (filled := [n for n, cell in enumerate(typed, 1) if cell.value is not None]):
            grid[number] = list(map(_shown, shown[: filled[-1]], typed))
    return grid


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
