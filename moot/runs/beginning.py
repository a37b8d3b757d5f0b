"""A run goes on with the defaults and built-in prompts that it began with, whatever has changed."""

import json
import shutil
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from moot.errors import InputError
from moot.files import read_text, write_json
from moot.prompts import Prompts
from moot.settings import UNFINGERPRINTED, GridSettings, Settings
from moot.settings.debate import PAPER

FILE = "begun.json"
FIRST_RELEASE = Path(__file__).with_name("begun-with-0.1.json")
"""Stands in for the file in the folders of Moot 0.1, which wrote none. It also gives what
the runs of any later Moot did for a setting that they had not heard of."""

S = TypeVar("S", bound=Settings)


class Beginning(BaseModel):
    defaults: dict[str, Any]
    prompts: dict[str, str]
    paper: dict[str, Any] = {"history": "fresh"}
    """What the paper preset set for every method."""

    @classmethod
    def of(cls, folder: Path) -> "Beginning":
        first = cls._read(FIRST_RELEASE)
        own = cls._read(folder / FILE) if (folder / FILE).exists() else first
        return own.model_copy(update={"defaults": in_todays_words(first.defaults | own.defaults)})

    @classmethod
    def _read(cls, path: Path) -> "Beginning":
        try:
            return cls.model_validate_json(read_text(path))
        except ValidationError:
            raise InputError(f"{path} is damaged, or Moot did not write it.") from None


def in_todays_words(values: dict[str, Any]) -> dict[str, Any]:
    """Older runs recorded the default history as `whole`, even where a preset summarised it."""
    return values | {"history": "fresh"} if values.get("history") == "whole" else values


def as_begun(settings: S, folder: Path) -> S:
    """The settings with which to run in a folder."""
    if not (folder / "run.json").exists():
        return settings
    return _under(Beginning.of(folder), settings)


def as_grid_began(settings: GridSettings, folder: Path) -> GridSettings:
    """A grid's new cells run as its first did, or its table would average unlike runs."""
    first = min(folder.rglob(FILE), key=lambda path: path.stat().st_mtime, default=None)
    if first is None:
        return settings
    if not (folder / FILE).exists():
        shutil.copy(first, folder / FILE)
    beginning = Beginning.of(folder)
    if not (settings.arms or settings.methods):  # There, a method would replace the usual rows.
        del beginning.defaults["method"]
    return _under(beginning, settings)


def _under(beginning: Beginning, settings: S) -> S:
    then = beginning.defaults | settings.unless_given(**beginning.paper)
    today = defaults_of(type(settings)) | settings.unless_given(**PAPER)
    changed = {
        name: value
        for name, value in then.items()
        if today.get(name, value) != value and name not in settings.model_fields_set
    }
    if type(settings).model_fields["method"].annotation is not Any:  # A trainer has only one.
        changed.pop("method", None)
    if settings.team or (settings.policy and not getattr(settings, "methods", None)):
        changed.pop("model", None)  # These name their own.
    return settings.replace(**changed, pinned_prompts=beginning.prompts)


def keep_beginning(folder: Path, settings: Settings) -> None:
    """Call this before a new run's manifest is written."""
    if not (folder / "run.json").exists():
        prompts = Prompts(pinned=settings.pinned_prompts).built_in
        beginning = Beginning(defaults=defaults_of(type(settings)), prompts=prompts, paper=PAPER)
        write_json(folder / FILE, beginning.model_dump())


def defaults_of(kind: type[Settings]) -> dict[str, Any]:
    fields = kind.model_fields.items()
    unrecorded = UNFINGERPRINTED - {"model"}
    defaults = {n: f.default for n, f in fields if n not in unrecorded and not f.is_required()}
    return dict(json.loads(json.dumps(defaults)))
