"""A grid's axes: each value with its name in the table, and its folder."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from moot.errors import InputError, unknown
from moot.files import digest
from moot.grids.tables import AVERAGE
from moot.settings import (
    CmadSettings,
    CompareSettings,
    EvalSettings,
    GridSettings,
    MlcSettings,
    Tag,
    tagged,
)

MOST_RUNS = 5000
TRAINERS: dict[str, type[CmadSettings | MlcSettings]] = {"cmad": CmadSettings, "mlc": MlcSettings}
FIELDS = CmadSettings.model_fields | MlcSettings.model_fields | EvalSettings.model_fields
FOR_THE_WHOLE_GRID = set(tagged(Tag.WHOLE_GRID | Tag.INTERNAL))
PLURALS = {"models": "model", "methods": "method", "arms": "method", "repeats": "seed"}


@dataclass(frozen=True)
class Level:
    """One value of an axis."""

    axis: str
    label: str
    value: Any

    @property
    def folder(self) -> str:
        """It depends on no other value, so that an axis can grow or be reordered."""
        if self.axis == "data" and re.fullmatch(r"[^/\\.\0][^/\\\0]{0,120}", self.label):
            return self.label
        plain = re.sub(r"[^A-Za-z0-9.]+", "-", self.label)[-40:].strip("-.")
        unique = plain if plain == self.label else f"{plain}-{digest(self.label)[:8]}"
        return f"{self.axis}={unique}"


def axes_of(settings: GridSettings) -> dict[str, list[Level]]:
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
    return [Level(axis, label, _checked(axis, value)) for label, value in named]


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


def _checked(axis: str, value: Any) -> Any:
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
