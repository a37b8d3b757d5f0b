"""From a path to rows: JSON, JSON Lines, Parquet, XML and folders here, tables next door."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from moot.data.rows import Row, as_row
from moot.data.tables import read_delimited, read_workbook
from moot.errors import InputError


def read_path(path: Path, columns: Mapping[str, str]) -> list[Row]:
    try:
        rows = _read_folder(path) if path.is_dir() else _read_file(path, columns)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    if not rows:
        raise InputError(f"{path} holds no questions.")
    return rows


def _read_file(path: Path, columns: Mapping[str, str]) -> list[Row]:
    path.stat()  # A missing file is reported as missing, whatever its ending.
    match path.suffix.lower():
        case ".csv" | ".tsv":
            return read_delimited(path, _text(path), columns)
        case ".xlsx":
            return read_workbook(path, columns)
        case ".json" | ".jsonl" | ".ndjson":
            return _read_json(path)
        case ".parquet":
            return _read_parquet(path)
        case ".xml":
            return _read_xml(path)
    raise InputError(
        f"Cannot tell the format of {path}. Use .csv, .tsv, .json, .jsonl, .parquet or .xlsx."
    )


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the file is not UTF-8. "
            'Save it as UTF-8 (in Excel, as "CSV UTF-8").'
        ) from error


def _read_folder(folder: Path) -> list[Row]:
    """MATH's layout: a JSON file for each problem, whose path is its id."""
    rows = []
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.json")):
        found = _read_json(folder / name)
        if len(found) != 1:
            raise InputError(f"{folder} is a folder. Name a file in it, such as {folder / name}.")
        rows.append(Row(str(folder / name), {"unique_id": name, **found[0].cells}))
    if not rows:
        raise InputError(f"{folder} is a folder with no .json files. Name a file in it.")
    return rows


def _read_json(path: Path) -> list[Row]:
    """One document or one a line, whatever the ending: AQuA's `.json` files are JSON Lines."""
    text = _text(path)
    lines = [(n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    if not lines or (len(lines) > 1 and re.fullmatch(r"\s*\{.*\}\s*", lines[0][1])):
        return [as_row(f"{path}, line {n}", _parse(path, line, n)) for n, line in lines]
    document = _parse(path, text, 1)
    if isinstance(document, dict):
        document = _wrapped_records(document) or [document]
    items = document if isinstance(document, list) else [document]
    return [as_row(f"{path}, row {n}", item) for n, item in enumerate(items, start=1)]


def _wrapped_records(document: dict[str, Any]) -> list[Any] | None:
    """The list in `{"data": [...]}` and its like."""
    for key, value in document.items():
        if key.lower() in ("data", "questions", "problems", "rows", "examples", "items"):
            return value if isinstance(value, list) else None
    return None


def _parse(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{path}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON ({error.msg}).") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}, line {first_line}: cannot read the JSON ({error}).") from error


def _read_parquet(path: Path) -> list[Row]:
    from pyarrow import ArrowException, parquet

    try:
        records = parquet.read_table(path).to_pylist()
    except ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    return [Row(f"{path}, row {n}", record) for n, record in enumerate(records, start=1)]


def _read_xml(path: Path) -> list[Row]:
    """ASDiv's layout: `Problem` elements, whose attributes and children are the columns."""
    try:
        problems = ElementTree.parse(path).iterfind(".//{*}Problem")
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid XML: {error}.") from error
    return [
        Row(
            f"{path}, problem {n}",
            problem.attrib | {e.tag.rpartition("}")[2]: "".join(e.itertext()) for e in problem},
        )
        for n, problem in enumerate(problems, start=1)
    ]
