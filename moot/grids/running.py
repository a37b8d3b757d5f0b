"""Checking every cell of a grid, and then running each through one caller."""

import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from moot.bridge import run_sync
from moot.errors import BudgetError, InputError, MootError, StoreError, TrainingError, require
from moot.evaluation.arms import arms_of, settings_of
from moot.evaluation.batch import folder_for, open_caller
from moot.evaluation.evaluate import load_problems
from moot.evaluation.matched_baselines import Comparer, compare
from moot.graphs.unused import ignored
from moot.grids.cells import Cell, Training, cells_of
from moot.grids.results import Grid
from moot.grids.scores import GridManifest, PlannedCell
from moot.models import Caller
from moot.models.embedded.chat import unload
from moot.runtime.resources import Resources
from moot.settings import CmadSettings, CompareSettings, GridSettings, Tag, tagged
from moot.storage.manifests import MANIFEST
from moot.storage.resume import with_grid_defaults, with_run_defaults

FATAL = (InputError, StoreError)
"""These stop the grid. After any other error, such as one model's server being down, it goes on."""


def run(axes: Mapping[str, Any], keywords: Mapping[str, Any]) -> Grid:
    settings = GridSettings.parse(keywords)
    settings = settings.replace(grid=settings.grid | dict(axes))
    given = {"method" if key == "methods" else key for key in keywords}
    if clashes := settings.grid.keys() & given:
        raise InputError(f"{min(clashes)} is an axis of the grid, so give its values there.")
    out, scratch = folder_for(settings)
    if (out / MANIFEST).exists():
        raise InputError(f"{out} holds a run that is not a grid. Choose another --out.")
    settings = with_grid_defaults(settings, out).replace(cache=settings.cache or out / "calls")
    cells = cells_of(settings, out, keywords.get("config"))

    with open_caller(settings) as caller:
        plan = GridManifest(
            cells=_plan_cells(cells, out, caller), matched=settings.matched_baselines
        )
        plan.save(out, settings.table)
        try:
            _run_all(cells, plan, settings, out, caller)
        finally:
            found = Grid.of(plan, out, settings.table)
            found.save()
    return found.keep_alive(scratch)


def _plan_cells(cells: list[Cell], out: Path, caller: Caller) -> list[PlannedCell]:
    """Read every data set, and check every run against its folder, before any call is paid for."""
    samples, planned, like = {}, [], _first_begun(cells)
    for cell in cells:
        settings = cell.settings
        loading = {*tagged(Tag.DATA | Tag.SAMPLE), "answer_type"}
        sample = (cell.labels["data"], settings.model_dump_json(include=loading))
        if sample not in samples:
            samples[sample] = load_problems(cell.data, settings, lambda _: None)
        for training in cell.trainings:
            _check_training(training, caller)
        comparer = Comparer(samples[sample], cell.folder, settings, caller, like=like)
        labels = comparer.check(arms_of(settings), later=cell.trained)
        planned.append(
            PlannedCell(
                folder=cell.folder.relative_to(out).as_posix(),
                data=cell.labels["data"],
                labels={k: v for k, v in cell.labels.items() if k not in ("data", "seed")},
                seeds=list(range(settings.seed, settings.seed + settings.repeats)),
                questions=len(samples[sample]),
                rows={label: cell.rows.get(label, label) for label in labels},
                trained=cell.trained,
                unseated=_unseated(settings),
            )
        )
    return planned


def _unseated(settings: CompareSettings) -> dict[str, str]:
    """For each arm that leaves out some of a mixed team's models, why."""
    wholes = {label: settings_of(arm, settings) for label, arm in arms_of(settings).items()}
    return {label: why for label in wholes for why in ignored(wholes[label], ["model"]).values()}


def _check_training(training: Training, caller: Caller) -> None:
    require("train", "torch", "sentence_transformers")
    from moot.trainers.session import split_problems

    settings = training.settings
    split_problems(training.data, settings)
    if isinstance(settings, CmadSettings):
        require("train", "faiss", "trl")
        from moot.trainers.cmad.loop import learner_of

        learner_of(Resources(settings, caller), settings)


def _run_all(
    cells: list[Cell], plan: GridManifest, settings: GridSettings, out: Path, caller: Caller
) -> None:
    model = cells[0].labels.get("model")
    for number, (cell, planned) in enumerate(zip(cells, plan.cells, strict=True), 1):
        if cell.labels.get("model") != model:
            model = cell.labels["model"]
            unload()  # Or every local model so far would stay in memory.
        if settings.progress:
            print(f"Cell {number} of {len(cells)}: {planned.place!r}", file=sys.stderr)
        try:
            for training in cell.trainings:
                _train(_as_begun(training, cells), caller)
            run_sync(
                compare(cell.data, cell.settings.naming(cell.data), caller, _first_begun(cells))
            )
        except BudgetError:
            raise
        except MootError as error:
            planned.error = str(error)
            plan.save(out, settings.table)
            if isinstance(error, FATAL):
                raise
            warnings.warn(f"{planned.place} failed: {error}", stacklevel=1)


def _train(training: Training, caller: Caller) -> None:
    """Run a training to its end. The imports are here, since they load torch."""
    settings = training.settings.naming(training.data)
    if isinstance(settings, CmadSettings):
        from moot.trainers import cmad

        stage = cmad.train(training.data, settings, caller).next_stage
    else:
        from moot.trainers import mlc

        stage = mlc.train(training.data, settings, caller).next_stage
    if stage:
        raise TrainingError(f"The training {settings.out.name} waits for its next stage, {stage}.")


def _as_begun(training: Training, cells: list[Cell]) -> Training:
    """A new training takes the defaults of its namesakes, or a table would average unlike ones."""
    out = training.settings.out
    others = (one.settings.out for cell in cells for one in cell.trainings)
    begun = (one for one in (out, *others) if one.name == out.name and (one / MANIFEST).exists())
    return Training(training.data, with_run_defaults(training.settings, next(begun, out)))


def _first_begun(cells: list[Cell]) -> Path | None:
    return next((cell.folder for cell in cells if (cell.folder / MANIFEST).exists()), None)
