"""What a grid's folder records of its cells. Their results stay in their own folders."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from filelock import FileLock
from pydantic import BaseModel, Field

from moot.errors import InputError, unknown
from moot.files import write_text
from moot.records import FORMAT_VERSION
from moot.storage.manifests import TABLES, read_manifest


class PlannedCell(BaseModel):
    folder: str
    """Its comparison, within the grid's folder."""
    data: str
    labels: dict[str, str]
    """Its place on the axes other than the data and the seed."""
    seeds: list[int] = Field(min_length=1)
    questions: int
    rows: dict[str, str] = Field(min_length=1)
    """Each arm's name in the table, by its label."""
    trained: list[str]
    unseated: dict[str, str] = {}
    """For each arm that leaves out some of a mixed team's models, why."""
    error: str | None = None

    @property
    def place(self) -> str:
        return place_of(self.data, self.labels, self.seeds[0])


class Plan(BaseModel):
    format_version: int = FORMAT_VERSION
    cells: list[PlannedCell] = Field(min_length=1)
    matched: bool
    """Whether matched baselines were asked for."""

    @classmethod
    def open(cls, folder: Path, table: str) -> Self:
        return read_manifest(folder / TABLES / f"{table}.json", cls)

    def save(self, folder: Path, table: str) -> None:
        save_file(folder, f"{table}.json", self.model_dump_json(indent=2) + "\n")


def place_of(data: str, labels: Mapping[str, str], seed: int) -> str:
    return ", ".join([data, *(f"{axis} {label}" for axis, label in labels.items()), f"seed {seed}"])


def find_table(folder: Path, name: str | None) -> str:
    names = sorted(path.stem for path in (folder / TABLES).glob("*.json"))
    if not names:
        raise InputError(f"{folder} is not a grid's folder. To run a config, give it as --config.")
    if name is None and names[1:]:
        raise InputError(f"{folder} has several tables. Give --table one of: {', '.join(names)}.")
    if name is not None and name not in names:
        raise unknown("table", name, names)
    return name or names[0]


def save_file(folder: Path, name: str, text: str) -> None:
    """Only cells are locked while they run, so several processes may work in one folder."""
    (folder / TABLES).mkdir(parents=True, exist_ok=True)
    with FileLock(folder / TABLES / ".lock"):
        write_text(folder / TABLES / name, text)
