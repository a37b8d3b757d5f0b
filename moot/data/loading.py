"""Load a sample of problems from a benchmark's name, a path or a table in memory."""

import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from moot.data.benchmarks import BENCHMARKS, Split, load_benchmark
from moot.data.cells import read_images
from moot.data.columns import FIELDS
from moot.data.exports import select_split
from moot.data.files import read_path
from moot.data.golds import GoldFormat
from moot.data.problems import to_problems
from moot.data.rows import SourceRow, Warn, as_row, stable_hash
from moot.errors import InputError, unknown
from moot.records import Problem

Source = str | PathLike[str] | Iterable[Any]

EXAMPLE = Path(__file__).with_name("example.jsonl")


def load(
    source: Source,
    *,
    split: Split | None = None,
    limit: int | None = None,
    data_seed: int = 0,
    data_dir: Path | None = None,
    columns: Mapping[str, str | int] | None = None,
    gold_format: GoldFormat | None = None,
    warn: Warn | None = None,
    for_fitting: bool = False,
) -> list[Problem]:
    """Read and check a set of questions.

    Args:
        source: A name in `BENCHMARKS`, `"example"`, a path, a list (of strings, dicts or
            problems), a DataFrame or a Hugging Face data set.
        split: The split of a benchmark, or of a JSON file that has splits; `"test"` by default.
        limit: Sample this many. A larger sample starts with the smaller one.
        data_seed: Picks the sample, and the order of GPQA's choices.
        data_dir: A folder of benchmark files, read in place of downloading them.
        columns: The source's own names for our fields, such as `{"question": "Prompt"}`.
            With no header, their positions, from 1.
        gold_format: How a gold names a choice: by its text, or by counting from 0 or from 1.
        warn: Takes a sentence for each thing that was skipped or guessed. By default, each is a
            Python warning.
        for_fitting: With no `split`, read a file's `train` split, and not its `test`.
    """
    named = {field: str(name) for field, name in (columns or {}).items()}
    notes: list[str] = []
    if gold_format not in (None, *get_args(GoldFormat)):
        raise unknown("gold format", str(gold_format), get_args(GoldFormat))
    if strays := named.keys() - FIELDS.keys():
        raise unknown("field", min(strays), FIELDS)
    if split not in (None, *get_args(Split)):
        raise unknown("split", str(split), get_args(Split))
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}.")

    if isinstance(source, str) and source.lower() in BENCHMARKS:
        if columns:
            raise InputError(f"Column names are for your own data. Leave them out for {source}.")
        problems = load_benchmark(source.lower(), split or "test", data_seed, data_dir)
    else:
        default_split = "train" if for_fitting else "test"
        rows = select_split(_rows(source, named, notes.append), split, default_split, notes.append)
        problems = to_problems(rows, named, data_seed, gold_format, notes.append)
    for note in dict.fromkeys(notes):
        (warn or warnings.warn)(note)
    if limit is not None:
        problems = sorted(problems, key=lambda problem: stable_hash(data_seed, problem.id))[:limit]
    folder = Path(source).expanduser().parent if isinstance(source, str | PathLike) else Path()
    return [read_images(problem, folder) for problem in problems]


def _rows(source: Source, columns: Mapping[str, str], warn: Warn) -> list[SourceRow]:
    if not isinstance(source, str | PathLike):
        return [as_row(f"Row {n}", item) for n, item in enumerate(_records(source), start=1)]
    path = EXAMPLE if source == "example" else Path(source).expanduser()
    if isinstance(source, str) and (not source or (source.isalnum() and not path.exists())):
        raise unknown("benchmark or file", source, [*BENCHMARKS, "example"])
    return read_path(path, columns, warn)


def _records(table: Any) -> list[Any]:
    """The records of a list, DataFrame or data set, without importing pandas or datasets."""
    if hasattr(table, "iterrows"):
        named_index = table.index.name and table.index.name not in table.columns
        frame = table.reset_index(drop=not named_index)
        return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))
    if isinstance(table, Mapping) or not isinstance(table, Iterable):
        raise InputError(
            f"Cannot read questions from a {type(table).__name__}. Pass a name, a path, a list, "
            'a DataFrame or one split of a data set, such as data["test"].'
        )
    records = list(table)
    for column, feature in (getattr(table, "features", None) or {}).items():
        if hasattr(feature, "int2str"):  # A Hugging Face class label is an index into its names.
            names = dict(enumerate(feature.names))
            records = [record | {column: names.get(record[column])} for record in records]
    return records
