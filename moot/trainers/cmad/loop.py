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
from moot.trainers.cmad.examples import write_exports
from moot.trainers.cmad.history import CmadTraining, Iteration, Observed
from moot.trainers.finetuning import Example, Fit, check_adapters, fine_tune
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
    if settings.fixed_strategies:
        raise InputError(
            "Fixed strategies leave nothing to train. Use `moot eval --fixed-strategies`."
        )
    if settings.team:
        raise InputError("Train the generator without --team. The two can be combined afterwards.")
    settings = for_training(settings).replace(**settings.unless_given(pool_tau=0))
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
            _Trainer(session, resources, settings).run(history)
        except StageOverError as stop:
            history.next_stage = stop.next_stage
        history.warnings = session.warnings
    return history


class _Trainer:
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
        settings, prompts, problems = self.settings, self.resources.prompts, self.session.training
        # A run that has gone further is not wound back by asking for fewer iterations.
        last = max(settings.iterations, self._fitted())
        generator: Path | None = None
        pool: list[examples.Entry] = []

        rows = self._held_out(generator, 0)
        held_out = examples.entries_of(self.session.validation, rows, 0, settings)
        history.add(Iteration(number=0, held_out=Observed.of(rows, settings.embedder)))
        for number in range(1, last + 1):
            folder = settings.out / f"iteration-{number}"
            fresh = settings.replace(seed=settings.seed + number - 1)
            debates = partial(_debater, fresh, generator)
            rows = self.session.collect(
                folder / "debates", problems, debates, f"Iteration {number}"
            )
            new = examples.without_near_copies(
                pool, examples.entries_of(problems, rows, number, settings), settings
            )
            pool += new
            if number > self._fitted():
                pool = examples.without_echoes(pool, prompts, settings)
            iteration = Iteration(
                number=number,
                debates=Observed.of(rows, settings.embedder),
                kept=examples.kept_by_stage(rows, new),
                echoes=sum(row["echoes"] for row in rows),
            )
            history.add(iteration)
            if not pool:
                raise TrainingError(examples.why_none(iteration.kept, iteration.echoes, settings))
            lessons = examples.as_examples(pool, self.resources)
            write_lines(settings.out / "examples.jsonl", (entry.row() for entry in pool))
            whole = examples.as_whole_examples(pool, self.resources)
            write_exports(whole, settings.out / "export")
            iteration.unexported = len(pool) - len(whole)

            checks = examples.as_examples(held_out, self.resources)
            generator = folder / "generator"
            iteration.fit = self._fit(generator, pool, lessons, checks)
            history.save()
            iteration.held_out = Observed.of(self._held_out(generator, number), settings.embedder)
            history.save()

    def _fitted(self) -> int:
        return len(list(self.settings.out.glob("iteration-*/generator")))

    def _held_out(self, generator: Path | None, number: int) -> list[Row]:
        folder = self.settings.out / f"iteration-{number}" / "held-out"
        label = f"Held out, after {number}" if number else "Held out, untrained"
        debates = partial(_debater, self.settings.replace(alignment=False), generator)
        return self.session.collect(folder, self.session.validation, debates, label)

    def _fit(
        self,
        folder: Path,
        pool: list[examples.Entry],
        lessons: list[Example],
        checks: list[Example],
    ) -> Fit:
        settings = self.settings
        seen = {problem.key for problem in self.session.training} | self.resources.trained_on
        facts = (settings.learner, self.base, seen, settings.embedder)
        if not folder.exists():
            self.session.begin("fit")
            with new_folder(folder) as draft:
                if settings.learner == "library":
                    fit = examples.write_library(draft, pool, settings.embedder)
                else:
                    full = settings.learner == "full"
                    fit = fine_tune(self.base, lessons, draft, settings, full=full, held_out=checks)
                write_json(draft / FIT, fit.model_dump())
                describe_generator(draft, draft, *facts)
        if folder.parent.name == f"iteration-{self._fitted()}":
            describe_generator(settings.out, folder, *facts)
        return Fit.model_validate_json((folder / FIT).read_bytes())


def _debater(settings: CmadSettings, trained: Path | None, caller: Caller) -> Work:
    """What takes one problem to its examples, with the generator as trained so far."""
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
    """A run for each τ. They share one store of calls, and so the first iteration's debates."""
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
        RunFolder(settings.out, KIND, settings, training, only={"tau_sweep": True}).record()
        for run in runs:
            sweep.sweep.append(_train(run, training, validation, caller))
            sweep.next_stage = sweep.next_stage or sweep.sweep[-1].next_stage
            sweep.save()
    return sweep
