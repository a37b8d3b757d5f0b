"""Algorithm 1 of the CMAD paper: debate, select, align and fine-tune, L times.

Departures from the paper, with their reasons in docs/cmad.md: only selected strategies are kept,
near-copies are dropped across questions too, and each iteration fits the base model afresh on all
examples so far. Gold answers are used for the report alone.
"""

from functools import partial
from pathlib import Path
from typing import Any

from moot.errors import InputError, TrainingError
from moot.evaluation.batch import Work, writing
from moot.evaluation.grading import grade
from moot.files import new_folder, write_json, write_lines
from moot.graphs import compile_graph
from moot.graphs.cmad import build_examples
from moot.graphs.running import input_of, result_of
from moot.learned.cmad.generator import MANIFEST, Generator, describe_generator
from moot.models import Caller, Model
from moot.records import Problem
from moot.runtime.resources import Resources
from moot.settings import CmadSettings
from moot.storage.resume import RunFolder
from moot.storage.rows import Row
from moot.trainers.cmad import examples
from moot.trainers.cmad.history import CmadTraining, Iteration, Observed
from moot.trainers.finetuning import Fit, check_adapters, fine_tune
from moot.trainers.session import (
    Session,
    StageOverError,
    for_training,
    split_problems,
    training_session,
)

KIND = "train cmad"
FIT = "fit.json"


def train(data: Any, settings: CmadSettings, caller: Caller | None = None) -> CmadTraining:
    """Train a generator into `settings.out`, or resume it there. This blocks."""
    if settings.fixed_strategies or any(settings.strategy):
        raise InputError(
            "Fixed strategies leave nothing to train. Leave out `fixed_strategies` and `strategy`, "
            "or use them in `moot eval`."
        )
    if settings.team:
        raise InputError("Train the generator without --team. The two can be combined afterwards.")
    settings = for_training(settings).replace(**settings.paper_overrides(pool_tau=0))
    training, validation = split_problems(data, settings)
    if settings.tau_sweep:
        return _sweep(settings, training, validation, caller)
    return _train(settings, training, validation, caller)


def _train(
    settings: CmadSettings,
    training: list[Problem],
    validation: list[Problem],
    caller: Caller | None = None,
) -> CmadTraining:
    history = CmadTraining(folder=settings.out, tau=settings.tau)
    fitted = (settings.out / MANIFEST).exists()
    opened = training_session(KIND, settings, training, validation, fitted, caller)
    with opened as (session, resources):
        try:
            _CmadTrainer(session, resources, settings).run(history)
        except StageOverError as stop:
            history.next_stage = stop.next_stage
        history.warnings = session.warnings
    return history


class _CmadTrainer:
    def __init__(self, session: Session, resources: Resources, settings: CmadSettings) -> None:
        self.session, self.resources, self.settings = session, resources, settings
        self.base = _trainee(resources)
        if settings.learner != "library" and not self.base.weights:
            raise InputError(
                f"The weights of {self.base.name} cannot be trained. Give --generator a local: or "
                "vllm: model, or use --learner library, which also exports the examples."
            )
        check_adapters([self.base] if settings.learner == "lora" else [])

    def run(self, history: CmadTraining) -> None:
        """The loop of Algorithm 1. Work that is already on disk is read back, and not redone."""
        settings = self.settings
        rows = self._held_out(None, 0)
        history.iterations.append(
            Iteration(number=0, held_out=Observed.of(rows, settings.embedder))
        )
        self._save(history)
        # The held-out debates' own examples only measure the loss, before and after each fit.
        held_out = examples.entries_of(self.session.validation, rows, 0, settings)

        pool: list[examples.Entry] = []
        generator: Path | None = None
        # A run that has gone further is not wound back by asking for fewer iterations.
        for number in range(1, max(settings.iterations, self._fitted()) + 1):
            pool, iteration = self._collect(number, generator, pool)  # Lines 3 to 18
            history.iterations.append(iteration)
            self._save(history)
            if not pool:
                raise TrainingError(examples.why_none(iteration.kept, iteration.echoes, settings))
            iteration.unexported = self._export(pool, number)

            generator = settings.out / f"iteration-{number}" / "generator"
            iteration.fit = self._fit_generator(generator, pool, held_out)  # Line 19
            self._save(history)
            iteration.held_out = Observed.of(self._held_out(generator, number), settings.embedder)
            self._save(history)

    def _collect(
        self, number: int, generator: Path | None, pool: list[examples.Entry]
    ) -> tuple[list[examples.Entry], Iteration]:
        """Debate each question with this generator, and add the selected strategies to the pool."""
        settings, problems = self.settings, self.session.training
        folder = settings.out / f"iteration-{number}" / "debates"
        debate = partial(_debater, settings.replace(seed=settings.seed + number - 1), generator)
        rows = self.session.collect(folder, problems, debate, f"Iteration {number}")
        selected = examples.entries_of(problems, rows, number, settings)
        new = examples.without_near_copies(pool, selected, settings)
        pool = pool + new
        if number > self._fitted():  # A finished fit keeps the examples that it had.
            pool = examples.without_echoes(pool, self.resources.prompts, settings)
        return pool, Iteration(
            number=number,
            debates=Observed.of(rows, settings.embedder),
            kept=examples.kept_by_stage(rows, new),
            echoes=sum(row["echoes"] for row in rows),
        )

    def _save(self, history: CmadTraining) -> None:
        """Write the history, unless it is still catching up with an earlier command's."""
        if sum(iteration.fit is not None for iteration in history.iterations) >= self._fitted():
            history.save()

    def _export(self, pool: list[examples.Entry], number: int) -> int:
        """Write the pool, also in the services' formats. Gives how many entries those lack."""
        whole = examples.as_whole_examples(pool, self.resources)
        if number >= self._fitted():  # A later iteration's files are not wound back.
            write_lines(self.settings.out / "examples.jsonl", (entry.row() for entry in pool))
            examples.write_exports(whole, self.settings.out / "export")
        return len(pool) - len(whole)

    def _fitted(self) -> int:
        """How many iterations have a finished generator."""
        return len(list(self.settings.out.glob("iteration-*/generator")))

    def _held_out(self, generator: Path | None, number: int) -> list[Row]:
        folder = self.settings.out / f"iteration-{number}" / "held-out"
        label = f"Held out, after {number}" if number else "Held out, untrained"
        debates = partial(_debater, self.settings.replace(alignment=False), generator)
        return self.session.collect(folder, self.session.validation, debates, label)

    def _fit_generator(
        self, folder: Path, pool: list[examples.Entry], held_out: list[examples.Entry]
    ) -> Fit:
        """Fit the generator into `folder`, unless it is there, and point the run at the latest."""
        settings = self.settings
        seen = {problem.key for problem in self.session.training} | self.resources.trained_on
        facts = (settings.learner, self.base, seen, settings.embedder)
        if not folder.exists():
            self.session.require_stage("fit")
            with new_folder(folder) as draft:
                if settings.learner == "library":
                    fit = examples.write_library(draft, pool, settings.embedder)
                else:
                    full = settings.learner == "full"
                    lessons = examples.as_examples(pool, self.resources)
                    checks = examples.as_examples(held_out, self.resources)
                    fit = fine_tune(self.base, lessons, draft, settings, full=full, held_out=checks)
                write_json(draft / FIT, fit.model_dump())
                describe_generator(draft, draft, *facts)
        if folder.parent.name == f"iteration-{self._fitted()}":
            describe_generator(settings.out, folder, *facts)
        return Fit.model_validate_json((folder / FIT).read_bytes())


def _debater(settings: CmadSettings, trained: Path | None, caller: Caller) -> Work:
    """The function that debates one problem and selects its examples, with this generator."""
    resources = Resources(settings, caller)
    if trained:
        resources.generator = Generator(trained)
        if model := resources.generator.model(settings, _trainee(resources)):
            resources.helpers["generator"] = resources.bind(model)
    graph = compile_graph(resources, build=build_examples)

    async def work(problem: Problem) -> Row:
        given = input_of(problem)
        output = await graph.ainvoke(given)
        row = await grade(problem, result_of(output, given, settings), resources)
        return row | {key: output[key] for key in ("examples", "others", "kept", "echoes")}

    return work


def _trainee(resources: Resources) -> Model:
    return resources.helpers.get("generator") or resources.agents[0]


def _sweep(
    settings: CmadSettings,
    training: list[Problem],
    validation: list[Problem],
    shared: Caller | None,
) -> CmadTraining:
    """Train once for each τ. The runs share one store, and so the first iteration's debates."""
    sweep = CmadTraining(folder=settings.out, tau=settings.tau)
    runs = [
        settings.replace(
            tau=tau,
            tau_sweep=[],
            out=settings.out / f"tau-{tau:g}",
            cache=settings.cache or settings.out,
        )
        for tau in sorted(set(settings.tau_sweep))
    ]
    with writing(settings.out, settings, shared) as caller:
        RunFolder(
            settings.out, KIND, settings, training, recorded_settings={"tau_sweep": True}
        ).record()
        for run in runs:
            sweep.sweep.append(_train(run, training, validation, caller))
            sweep.next_stage = sweep.next_stage or sweep.sweep[-1].next_stage
            sweep.save()
    return sweep
