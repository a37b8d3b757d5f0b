"""A named benchmark's train, validation and test splits."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Literal

from moot.data.catalogue import CATALOGUE, Benchmark
from moot.data.downloads import GitHubFile, HubFiles
from moot.data.files import read_path
from moot.data.problems import to_problems
from moot.data.rows import stable_hash
from moot.errors import InputError
from moot.records import Problem

Split = Literal["train", "validation", "test", "all"]

BENCHMARKS = tuple(CATALOGUE)
TEST_PERCENT = 30


def load_benchmark(name: str, split: Split, data_seed: int, data_dir: Path | None) -> list[Problem]:
    benchmark = CATALOGUE[name]

    def read(source: GitHubFile | HubFiles) -> list[Problem]:
        paths = [Path(data_dir).expanduser() / source.local] if data_dir else source.fetch()
        if not paths[0].exists():
            raise InputError(
                f"The data folder {data_dir} has no {source.local}, which {name} needs."
            )
        rows = [row for path in paths for row in read_path(path, {})]
        # Where there are two files, each numbers its rows from 1.
        prefix = f"{PurePosixPath(source.local).stem}-" if benchmark.test else ""
        return [
            replace(problem, id=prefix + problem.id) if problem.id.isdigit() else problem
            for problem in to_problems(rows, {}, data_seed)
        ]

    if benchmark.test and split == "test":
        return read(benchmark.test)
    pool = read(benchmark.pool)
    if split == "all":
        return pool + (read(benchmark.test) if benchmark.test else [])
    return [problem for problem in pool if _split_of(problem.question, benchmark) == split]


def _split_of(question: str, benchmark: Benchmark) -> Split:
    """By letters and digits alone, so a repeat falls on one side, even in another benchmark."""
    percentile = stable_hash(re.sub(r"[\W_]+", "", question.casefold())) % 100
    if percentile < benchmark.validation_percent:
        return "validation"
    return "test" if not benchmark.test and percentile >= 100 - TEST_PERCENT else "train"
