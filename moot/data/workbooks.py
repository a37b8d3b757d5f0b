"""An xlsx file's cells, as its sheets show them."""

import re
import warnings
import zlib
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from moot.data.rows import Row, Warn, check_size
from moot.data.tables import Grid, Merge, has_questions, rows_of, with_merged
from moot.errors import InputError

_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")


def read_workbook(path: Path, columns: Mapping[str, str], warn: Warn) -> list[Row]:
    """The first visible sheet that has a question column."""
    try:
        with ZipFile(path) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()), " when unpacked")
        sheets = _sheets(path, columns)
    except InputError:
        raise
    except (BadZipFile, LookupError, ValueError, SyntaxError, TypeError, zlib.error) as error:
        raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx.") from error
    titles = [title for title, grid in sheets.items() if has_questions(grid, columns)]
    for title in titles[1:]:
        warn(f"{path}: only the sheet {titles[0]!r} was read, though {title!r} has questions too.")
    if not (title := next(iter(titles or sheets), "")):
        return []
    return rows_of(f"{path}, sheet {title!r}", sheets[title], columns, warn)


def _sheets(path: Path, columns: Mapping[str, str]) -> dict[str, Grid]:
    from openpyxl import load_workbook

    # Streamed, since a sheet that is loaded whole makes a cell for every place up to its last.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(path, read_only=True, data_only=True)) as values,
        closing(load_workbook(path, read_only=True)) as formulas,
    ):
        return {
            sheet.title: with_merged(_grid(sheet, formulas[sheet.title]), _merges(sheet), columns)
            for sheet in values.worksheets
            if sheet.sheet_state == "visible"
        }


def _merges(sheet: Any) -> list[Merge]:
    """A streamed sheet does not tell of its merged cells, so they are read from its XML."""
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
