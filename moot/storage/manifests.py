"""The versioned JSON files that describe stored folders. Each is migrated as it is read."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar

from pydantic import BaseModel, ValidationError

from moot.errors import InputError
from moot.files import read_text, write_json
from moot.records import FORMAT_VERSION
from moot.settings import Price
from moot.storage import migrations

MANIFEST = "run.json"
DEFAULTS = "begun.json"
TABLES = "tables"
"""Where a grid, which has no manifest of its own, lists its cells."""

M = TypeVar("M", bound=BaseModel)


class ArmRecord(BaseModel):
    """One arm of a comparison."""

    label: str
    runs: list[str]
    """The folder of each seed's evaluation, within the comparison's."""
    added: bool = False
    """Whether it is a matched baseline, which the comparison added."""
    baseline: str | None = None
    best_member: str | None = None
    matched_on: Literal["tokens", "cost"] = "tokens"
    unmatched: bool = False
    matching_off: bool = False


class RunManifest(BaseModel):
    """A run's run.json. It holds no address or key."""

    kind: str
    """The command that made it: eval, compare, tune, train cmad or train mlc."""
    settings: dict[str, Any]
    by_preset: list[str] = []
    """The settings that the preset chose."""
    unrecorded: list[str] = []
    """The settings whose values are not known. A resume takes its own."""
    fingerprints: dict[str, Any]
    """Of the data, and of the models, prompts and trained parts."""
    conditions: dict[str, Any] = {}
    """What a model is told of each tool, and the prices if a budget depends on them."""
    functions: dict[str, dict[str, str | None]] = {}
    """For each function of the user's, digests of the values that it holds."""
    aliases: dict[str, str] = {}
    """The model behind each table's name, unless it is a folder. A resume does not compare it."""
    questions: int
    data: str = ""
    """The name of their benchmark or file, if they came from one."""
    loader: int = FORMAT_VERSION
    """The version of the code that read its questions."""
    packages: dict[str, str] = {}

    # An evaluation's own.
    label: str = ""
    prices: dict[str, Price] = {}
    warnings: list[str] = []
    seen: bool = False
    """Whether its generator, team or policy learned from some of its questions."""
    reader: int = 0
    """The version of the code that read its answers."""
    shape: dict[str, int] = {}
    """The agents and rounds, as the method fixed them."""
    tuned: dict[str, Any] | None = None
    """The manifest of the tuned policy that it followed."""
    replayed: list[str] | None = None
    """If a replay made it, the settings that were changed."""

    # A comparison's own.
    arms: list[ArmRecord] = []
    by_cost: bool = True
    """Whether baselines are matched on money where prices are known, or always on tokens."""
    alike: bool = True
    """Whether a baseline gets its arm's tools, and a mixed team meets its best member."""

    # A training's own.
    has_baseline: bool = True
    """Whether the untrained team is validated too."""

    def write(self, folder: Path) -> None:
        write_manifest(folder / MANIFEST, self.model_dump(mode="json"))


class RunDefaults(BaseModel):
    """A run's begun.json: Moot's defaults and prompts when the run began."""

    defaults: dict[str, Any]
    prompts: dict[str, str]
    paper: dict[str, Any]
    """What the paper preset set for every method."""

    @classmethod
    def of(cls, folder: Path) -> "RunDefaults":
        if (folder / DEFAULTS).exists():
            return read_manifest(folder / DEFAULTS, cls)
        return cls(**migrations.upgrade_defaults({}))


def write_manifest(path: Path, content: Mapping[str, Any]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, **content})


def read_manifest(path: Path, kind: type[M], **others: Any) -> M:
    try:
        return kind.model_validate({**read_entries(path), **others})
    except ValidationError:
        raise _damaged(path) from None


def read_entries(path: Path) -> dict[str, Any]:
    """A manifest in today's format, as a dict. A missing key raises an `InputError`."""

    class Entries(dict[str, Any]):
        def __missing__(self, key: str) -> NoReturn:
            raise _damaged(path)

    try:
        return Entries(migrations.upgrade_manifest(path, json.loads(read_text(path))))
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError):
        raise _damaged(path) from None


def read_run(folder: Path) -> RunManifest:
    if (folder / MANIFEST).is_file():
        return read_manifest(folder / MANIFEST, RunManifest)
    if not is_a_grid(folder):
        raise InputError(f"{folder} is not a run's folder: it has no {MANIFEST}.")
    runs = {path.parent for path in folder.rglob(MANIFEST)}
    cells = sorted(str(run) for run in runs if runs.isdisjoint(run.parents))
    listing = f", such as: {', '.join(cells[:4])}" if cells else ", once it has one"
    raise InputError(
        f"{folder} is a grid, whose table `moot grid {folder}` prints and moot.grid(folder) "
        f"opens. Here, give the folder of one of its comparisons or trainings{listing}."
    )


def is_a_grid(folder: Path) -> bool:
    with suppress(InputError):  # A folder of data may have tables of its own.
        return any("cells" in read_entries(path) for path in (folder / TABLES).glob("*.json"))
    return False


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or Moot did not write it.")
