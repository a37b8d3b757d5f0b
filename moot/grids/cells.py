"""A cell: one model, data set, seed and value of each other axis. It trains, and then compares."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from moot.errors import InputError
from moot.grids.axes import TRAINERS, Level, axes_of
from moot.runs.labels import arms_of
from moot.settings import (
    CmadSettings,
    CompareSettings,
    EvalSettings,
    GridSettings,
    MlcSettings,
    RunSettings,
)

PARTS = {"cmad": "generator", "mlc": "team"}
"""The setting that takes what each trainer makes."""
FOR_TESTING = {"limit": None, "split": None}
"""These pick the questions to test on, so no training inherits them."""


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
    """A model's cells are together, and within them each seed's, so that a table fills evenly."""
    axes = axes_of(settings)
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
    for key in table.keys() & {"out", "cache"}:
        raise InputError(f"The training {name} cannot set {key}. Set it for the whole grid.")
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
    """A generator or team that begins with a training's name is in that training's folder."""
    found = dict(arm)
    for part in PARTS.values():
        name, _, rest = str(arm.get(part, "")).partition("/")
        if name in folders:
            found[part] = folders[name] / rest
    return found


def _refuse_clash(who: str, own: Mapping[str, Any], values: Mapping[str, Any]) -> None:
    """Its row would stand under a value that it did not run with."""
    for axis in own.keys() & values.keys():
        if own[axis] not in (None, values[axis]):
            raise InputError(f"{who} sets {axis}, which is an axis of the grid. Leave one out.")
