"""A grid's axes and cells. A cell is one comparison, with the trainings that its arms need."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from moot.errors import InputError, unknown
from moot.evaluation.arms import arms_of
from moot.files import digest
from moot.grids.tables import AVERAGE
from moot.settings import (
    CmadSettings,
    CompareSettings,
    EvalSettings,
    GridSettings,
    MlcSettings,
    RunSettings,
    Tag,
    tagged,
)

MOST_RUNS = 5000
TRAINERS: dict[str, type[CmadSettings | MlcSettings]] = {"cmad": CmadSettings, "mlc": MlcSettings}
FIELDS = CmadSettings.model_fields | MlcSettings.model_fields | EvalSettings.model_fields
FOR_THE_WHOLE_GRID = set(tagged(Tag.WHOLE_GRID | Tag.INTERNAL))
PLURALS = {"models": "model", "methods": "method", "arms": "method", "repeats": "seed"}

PARTS = {"cmad": "generator", "mlc": "team"}
"""The setting that takes what each trainer makes."""
FOR_TESTING = {"limit": None, "split": None}
"""These pick the questions to test on, so no training inherits them."""


@dataclass(frozen=True)
class Level:
    """One value of an axis."""

    axis: str
    label: str
    value: Any

    @property
    def folder(self) -> str:
        """This value's folder name. It depends on no other, so an axis can grow or be reordered."""
        if self.axis == "data" and re.fullmatch(r"[^/\\.\0][^/\\\0]{0,120}", self.label):
            return self.label
        plain = re.sub(r"[^A-Za-z0-9.]+", "-", self.label)[-40:].strip("-.")
        unique = plain if plain == self.label else f"{plain}-{digest(self.label)[:8]}"
        return f"{self.axis}={unique}"


@dataclass(frozen=True)
class Training:
    data: Any
    settings: CmadSettings | MlcSettings


@dataclass(frozen=True)
class Cell:
    labels: dict[str, str]
    """Its place on each axis."""
    data: Any
    folder: Path
    settings: CompareSettings
    trainings: list[Training]
    rows: dict[str, str]
    """Each arm's name in the table, by its label."""
    trained: list[str]
    """The arms that wait for a training."""


def cells_of(settings: GridSettings, out: Path, config: Path | None) -> list[Cell]:
    """Every cell of the grid, ordered by model and then by seed, so that a table fills evenly."""
    axes = _axes_of(settings)
    for name in (settings.table, *settings.training):
        if not re.fullmatch(r"\w[\w.+-]{0,60}", name):
            raise InputError(f"{name!r} names a folder, so use letters, digits and dashes.")
    if settings.table in settings.training:
        raise InputError(f"The table and a training are both called {settings.table}. Rename one.")
    rows = {level.value: level.label for level in axes.pop("method", ())}
    order = sorted(axes, key=lambda axis: (axis != "model", axis != "seed", axis == "data"))
    places = itertools.product(*(axes[axis] for axis in order))
    cells = [_cell(place, rows, settings, out, config) for place in places]
    for axis in axes.keys() - {"data", *EvalSettings.model_fields}:
        if not any(axis in type(one.settings).model_fields for one in cells[0].trainings):
            raise InputError(f"The axis {axis} is for a training, and no row has one that uses it.")
    return cells


def _axes_of(settings: GridSettings) -> dict[str, list[Level]]:
    if "data" not in settings.grid:
        raise InputError(
            'A grid needs its data sets: put data = ["gsm8k"] in the config\'s [grid] table.'
        )
    axes = {name: _levels(name, values) for name, values in settings.grid.items()}
    if "seed" in axes and settings.repeats > 1:
        raise InputError("Give a grid `repeats` or a `seed` axis, not both.")
    if (runs := math.prod(map(len, axes.values())) * settings.repeats) > MOST_RUNS:
        sizes = " by ".join(f"{len(levels)} of {name}" for name, levels in axes.items())
        raise InputError(
            f"This grid has {runs:,} runs ({sizes}), and the most is {MOST_RUNS:,}. Split it into "
            "grids with the same --out, each with its own --table."
        )
    if any(level.label == AVERAGE for level in axes["data"]):
        raise InputError(f"{AVERAGE} is the table's last column. Give that data set another name.")
    for levels in axes.values():
        _refuse_duplicates(levels)
    return axes


def _levels(axis: str, values: Any) -> list[Level]:
    if axis in FOR_THE_WHOLE_GRID:
        hint = f"Did you mean {PLURALS[axis]!r}?" if axis in PLURALS else "Set it outside [grid]."
        raise InputError(f"{axis} cannot be an axis of a grid. {hint}")
    if axis != "data" and axis not in FIELDS:
        raise unknown("axis", axis, {"data", *FIELDS} - FOR_THE_WHOLE_GRID)
    if isinstance(values, Mapping):
        named = [(str(label), value) for label, value in values.items()]
    elif isinstance(values, list | tuple | range):
        named = [(_label(axis, value), value) for value in values[: MOST_RUNS + 1]]
    else:
        raise InputError(f"Write the axis {axis} as a list of values, or a table of named ones.")
    if not named:
        raise InputError(f"The axis {axis} is empty. Give it a value, or leave it out.")
    return [Level(axis, label, _parsed(axis, value)) for label, value in named]


def _label(axis: str, value: Any) -> str:
    if axis == "data":
        name = Path(value).stem if isinstance(value, str | PathLike) else None
    elif isinstance(value, list | tuple):
        name = " + ".join(_label(axis, part) for part in value) or "none"
    elif isinstance(value, bool | None):
        name = str(value).lower()
    elif isinstance(value, str | int | float | PathLike):
        name = str(value) or "none"
    else:
        name = getattr(value, "__name__", None) or getattr(value, "name", None)
    if not isinstance(name, str):
        raise InputError(f"Name each value of the axis {axis}, as in {axis} = {{ first = ... }}.")
    return name


def _parsed(axis: str, value: Any) -> Any:
    """The value as its setting reads it."""
    if axis == "method" and not isinstance(value, str):
        raise InputError("The axis method takes the names of methods, arms and trainings.")
    if axis in ("data", "method"):
        return value
    if value == "none" and FIELDS[axis].default is None:  # TOML has no null.
        return None
    kind = next(kind for kind in (CompareSettings, *TRAINERS.values()) if axis in kind.model_fields)
    return getattr(kind.parse({"out": ".", axis: value}), axis)


def _refuse_duplicates(levels: list[Level]) -> None:
    folders: dict[str, Level] = {}
    values: list[Any] = []
    for level in levels:
        # A DataFrame has no plain equality.
        if level.axis != "data" or isinstance(level.value, str):
            if level.value in values:
                raise InputError(f"The axis {level.axis} has {level.label} twice.")
            values.append(level.value)
        if folders.setdefault(level.folder.casefold(), level) is not level:
            raise InputError(
                f"Two values of the axis {level.axis} are called {level.label}. Name them, as in "
                f"{level.axis} = {{ first = ..., second = ... }}."
            )


def _cell(
    place: tuple[Level, ...],
    rows: dict[str, str],
    grid: GridSettings,
    out: Path,
    config: Path | None,
) -> Cell:
    values = {level.axis: level.value for level in place}
    data = values.pop("data")
    # The grid's own seed has no folder, so that a grid can be given more seeds later.
    steps = [one for one in place if one.axis != "seed" or one.value != grid.seed]
    steps.sort(key=lambda level: (level.axis == "data", level.axis != "model", level.axis))
    home = out.joinpath(*(level.folder for level in steps))

    folders = {name: home / name for name in grid.training}
    arms = {
        name: {"method": _trainer(name, table), PARTS[table["method"]]: name}
        for name, table in grid.training.items()
    }
    arms = grid.arms | {name: arm for name, arm in arms.items() if name not in grid.arms}
    settings = CompareSettings.parse(
        grid.given(CompareSettings)
        | {axis: value for axis, value in values.items() if axis in EvalSettings.model_fields}
        | {"arms": {name: _with_folders(arm, folders) for name, arm in arms.items()}}
        | {"methods": list(rows) or grid.methods, "out": home / grid.table}
    )
    asked = arms_of(settings)
    for label, changes in asked.items():
        _refuse_clash(f"The arm {label}", changes, values)
    needs = [
        (label, name)
        for label, changes in asked.items()
        for name, folder in folders.items()
        for part in PARTS.values()
        if isinstance(changes.get(part), Path) and changes[part].is_relative_to(folder)
    ]
    shared = grid.given(RunSettings) | values | FOR_TESTING | {"config": config}
    trainings = []
    for name in dict.fromkeys(name for _, name in needs):
        table = {key.replace("-", "_"): value for key, value in grid.training[name].items()}
        own = {key: value for key, value in table.items() if key not in FOR_TESTING}
        _refuse_clash(f"The training {name}", own, values)
        trainings.append(_training(name, table | {"out": folders[name]}, shared, data))
    return Cell(
        labels={level.axis: level.label for level in place},
        data=data,
        folder=home / grid.table,
        settings=settings,
        trainings=trainings,
        rows={label: rows.get(label, label) for label in asked},
        trained=list(dict.fromkeys(label for label, _ in needs)),
    )


def _trainer(name: str, table: Mapping[str, Any]) -> str:
    if table.get("method") not in tuple(TRAINERS):
        raise InputError(f'Give the training {name} a method: "cmad" or "mlc".')
    if fixed := table.keys() & {"out", "cache"}:
        raise InputError(f"The training {name} cannot set {min(fixed)}. Set it for the whole grid.")
    return str(table["method"])


def _training(name: str, table: dict[str, Any], shared: dict[str, Any], data: Any) -> Training:
    kind, data = TRAINERS[table["method"]], table.pop("data", data)
    known = (*kind.model_fields, "config")
    inherited = {key: value for key, value in shared.items() if key in known}
    try:
        return Training(data, kind.parse(inherited | table))
    except InputError as error:
        raise InputError(f"The training {name}: {error}") from None


def _with_folders(arm: Mapping[str, Any], folders: Mapping[str, Path]) -> dict[str, Any]:
    """The arm, with a `generator` or `team` that names a training turned into its path."""
    found = dict(arm)
    for part in PARTS.values():
        name, _, rest = str(arm.get(part, "")).partition("/")
        if name in folders:
            found[part] = folders[name] / rest
    return found


def _refuse_clash(who: str, own: Mapping[str, Any], values: Mapping[str, Any]) -> None:
    """Refuse an arm or training whose own setting contradicts its cell's value on an axis."""
    for axis in own.keys() & values.keys():
        if own[axis] not in (None, values[axis]):
            raise InputError(f"{who} sets {axis}, which is an axis of the grid. Leave one out.")
