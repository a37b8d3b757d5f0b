"""Read rows from a file or folder. CSV, TSV and workbooks are in `tables`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from moot.data.columns import FIELDS
from moot.data.exports import rows_of_splits
from moot.data.non_question_rows import strip_fences
from moot.data.rows import SourceRow, Warn, as_row, check_size, column_key, is_blank, is_long
from moot.data.tables import read_delimited, read_workbook
from moot.errors import InputError

_MIN_ROW_BYTES = 100  # The least memory that a row takes, however well it compresses.


def read_path(
    path: Path, columns: Mapping[str, str], warn: Warn = lambda sentence: None
) -> list[SourceRow]:
    try:
        read = _read_folder if path.is_dir() else _read_file
        rows = read(path, columns, warn)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    if not rows:
        raise InputError(f"{path} holds no questions.")
    return rows


def _read_file(path: Path, columns: Mapping[str, str], warn: Warn) -> list[SourceRow]:
    check_size(path, path.stat().st_size)
    match path.suffix.lower():
        case ".csv" | ".tsv":
            text = strip_fences(path, _read_text(path), warn, is_table=True)
            return read_delimited(path, text, columns, warn)
        case ".xlsx":
            return read_workbook(path, columns, warn)
        case ".json" | ".jsonl" | ".ndjson":
            return _read_json(path, strip_fences(path, _read_text(path), warn), columns, warn)
        case ".parquet":
            return _read_parquet(path)
        case ".xml":
            return _read_xml(path)
    raise InputError(
        f"Cannot tell the format of {path}. Use .csv, .tsv, .json, .jsonl, .parquet or .xlsx."
    )


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the file is not UTF-8. "
            'Save it as UTF-8 (in Excel, as "CSV UTF-8").'
        ) from error


def _read_folder(folder: Path, columns: Mapping[str, str], warn: Warn) -> list[SourceRow]:
    """Read MATH's layout: a JSON file for each problem, whose path is its id."""
    rows = []
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.json"))
    check_size(folder, sum((folder / name).stat().st_size for name in names))
    for name in names:
        found = _read_json(folder / name, _read_text(folder / name), columns, warn)
        if len(found) != 1:
            raise InputError(f"{folder} is a folder. Name a file in it, such as {folder / name}.")
        rows.append(SourceRow(str(folder / name), {"unique_id": name, **found[0].cells}))
    if not rows:
        raise InputError(f"{folder} is a folder with no .json files. Name a file in it.")
    return rows


def _read_json(path: Path, text: str, columns: Mapping[str, str], warn: Warn) -> list[SourceRow]:
    """Read JSON or JSON Lines, whatever the suffix: AQuA's `.json` files are JSON Lines."""
    lines = [(n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    if not lines or (len(lines) > 1 and re.fullmatch(r"\s*\{.*\}\s*", lines[0][1])):
        return [as_row(f"{path}, line {n}", _parse(path, line, n)) for n, line in lines]
    document = _parse(path, text, 1)
    items = document if isinstance(document, list) else [document]
    shared: dict[str, Any] = {}
    if isinstance(document, dict) and (key := _key_of_records(document)):
        items = document.pop(key)
        shared = _shared_cells(path, document, columns, warn)
    elif isinstance(document, dict) and (rows := rows_of_splits(path, document, columns, warn)):
        return rows
    rows = [as_row(f"{path}, row {n}", item) for n, item in enumerate(items, start=1)]
    return [_with_shared(row, shared, warn) for row in rows] if shared else rows


def _key_of_records(document: dict[str, Any]) -> str | None:
    """The key that holds the list of questions, as in `{"data": [...]}`."""
    for key, value in document.items():
        if key.lower() in ("data", "questions", "problems", "rows", "examples", "items"):
            return key if value and isinstance(value, list) else None
    return None


def _shared_cells(
    path: Path, beside: dict[str, Any], columns: Mapping[str, str], warn: Warn
) -> dict[str, Any]:
    """The values beside a list of questions that apply to all of them, such as a passage."""
    for_all = ("documents", "instructions", "choices")
    wanted = {
        key for field in for_all for key in (*FIELDS[field], column_key(columns.get(field, field)))
    }
    for_one = {key for keys in FIELDS.values() for key in keys} - wanted
    shared = {}
    for name, value in beside.items():
        if column_key(name) in wanted or (is_long(value) and column_key(name) not in for_one):
            shared[name] = value
        elif is_long(value):
            warn(f"{path}: {name!r} is outside the list of questions, so it was skipped.")
    return shared


def _with_shared(row: SourceRow, shared: dict[str, Any], warn: Warn) -> SourceRow:
    cells = dict(row.cells)
    if all(map(is_blank, cells.values())):
        return row
    own_names = {column_key(name): name for name in cells}
    for name, value in shared.items():
        own = own_names.get(column_key(name), name)
        if is_blank(cells.get(own)):
            cells[own] = value
        elif cells[own] != value:
            warn(f"A question that has its own {name!r} was not given the one beside the list.")
    return SourceRow(row.place, cells)


def _parse(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{path}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON ({error.msg}).") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}, line {first_line}: cannot read the JSON ({error}).") from error


def _read_parquet(path: Path) -> list[SourceRow]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            about = file.metadata
            stated = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
            check_size(path, max(stated, about.num_rows * _MIN_ROW_BYTES), " when unpacked")
            size, records = 0, []
            for batch in file.iter_batches(batch_size=64):  # Repeated values are stated only once.
                size += batch.nbytes
                check_size(path, size, " when unpacked")
                records += batch.to_pylist()
    except ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    return [SourceRow(f"{path}, row {n}", record) for n, record in enumerate(records, start=1)]


def _read_xml(path: Path) -> list[SourceRow]:
    """Read ASDiv's layout: `Problem` elements, whose attributes and children are the columns."""
    try:
        problems = ElementTree.parse(path).iterfind(".//{*}Problem")
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid XML: {error}.") from error
    return [
        SourceRow(
            f"{path}, problem {n}",
            problem.attrib | {e.tag.rpartition("}")[2]: "".join(e.itertext()) for e in problem},
        )
        for n, problem in enumerate(problems, start=1)
    ]
