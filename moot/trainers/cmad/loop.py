"""CMAD's training: search for strategies that help, learn them, and keep the best team.

Algorithm 1 as the paper has it is in paper.py. Work that is on disk is read back, and not redone.
"""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from moot.bridge import run_sync
from moot.errors import InputError
from moot.evaluation.batch import writing
from moot.files import new_folder, write_json, write_lines
from moot.graphs import cmad
from moot.learned.cmad.generator import Kind, describe_generator, serve_from
from moot.learned.cmad.library import PLAIN, Strategy
from moot.models import Caller
from moot.records import Problem
from moot.runtime.resources import Resources
from moot.settings import CmadSettings
from moot.storage.resume import RunFolder
from moot.storage.rows import Row
from moot.trainers.cmad import examples
from moot.trainers.cmad.history import (
    HISTORY,
    PLAIN_TEAM,
    UNTRAINED_TEAM,
    CmadTraining,
    Iteration,
    Observed,
    Validation,
    best_of,
)
from moot.trainers.cmad.paper import PaperTrainer
from moot.trainers.cmad.search import SOLVED, Search
from moot.trainers.cmad.teams import debater, grades_of, trainee
from moot.trainers.finetuning import FIT, Fit, check_adapters, fine_tune
from moot.trainers.session import (
    Session,
    StageOverError,
    for_training,
    split_problems,
    training_session,
)

KIND = "train cmad"
MOST_EXAMPLES = 32
"""Every example teaches the same list, so more would only take longer."""


def train(data: Any, settings: CmadSettings, caller: Caller | None = None) -> CmadTraining:
    """Train a generator into `settings.out`, or resume it there. This blocks."""
    if settings.fixed_strategies or any(settings.strategy):
        raise InputError(
            "Fixed strategies leave nothing to train. Leave out `fixed_strategies` and `strategy`, "
            "or use them in `moot eval`."
        )
    if settings.team:
        raise InputError("Train the generator without --team. The two can be combined afterwards.")
    settings = for_training(settings).with_credit()
    settings = settings.replace(**settings.paper_overrides(pool_tau=0))
    training, validation = split_problems(data, settings)
    if settings.tau_sweep:
        return _sweep(settings, training, validation, caller)
    return _train(settings, training, validation, caller)


def learner_of(resources: Resources, settings: CmadSettings) -> Kind:
    """The learner that was asked for, or else the one that suits the generator."""
    base = trainee(resources)
    learner = settings.learner or ("lora" if base.weights else "library")
    if learner != "library" and not base.weights:
        raise InputError(
            f"The weights of {base.name} cannot be trained. Give --generator a local: or vllm: "
            "model, or use --learner library, which also exports the examples."
        )
    return learner


def _train(
    settings: CmadSettings,
    training: list[Problem],
    validation: list[Problem],
    caller: Caller | None = None,
) -> CmadTraining:
    history = CmadTraining(folder=settings.out, tau=settings.tau, credit=settings.credit)
    fitted = any(settings.out.glob("iteration-*/generator"))
    opened = training_session(KIND, settings, training, validation, fitted, caller)
    with opened as (session, resources):
        learner = learner_of(resources, settings)
        check_adapters([trainee(resources)] if learner == "lora" else [])
        trainer = Trainer if settings.credit == "gain" else PaperTrainer
        try:
            trainer(session, resources, settings, learner).run(history)
        except StageOverError as stop:
            history.next_stage = stop.next_stage
        history.warnings = session.warnings
    return history


class Trainer:
    """Learns the strategies that add to the plain prompt, and serves the best team."""

    def __init__(
        self, session: Session, resources: Resources, settings: CmadSettings, learner: Kind
    ) -> None:
        if resources.generator:
            raise InputError(
                "Give a model as the generator to train, not a trained folder. To train a run "
                "further, repeat its command with more --iterations."
            )
        self.session, self.resources, self.settings = session, resources, settings
        self.learner = learner
        self.teams: dict[str, Path] = {}
        """The teams that could be served. A tie goes to the later: cheaper, or more trained."""
        self._held_out: dict[str, list[Row]] = {}

    def run(self, history: CmadTraining) -> None:
        settings, out = self.settings, self.settings.out
        untrained = self._describe(out / "iteration-0" / "untrained", "untrained")
        history.iterations.append(Iteration(held_out=self._validate(UNTRAINED_TEAM, untrained)))
        self._validate(
            PLAIN_TEAM, self._describe(out / "iteration-0" / "plain", "library", [PLAIN])
        )

        search, generator = Search(self.session, self.resources, settings), None
        # A run that has gone further is not wound back by asking for fewer iterations.
        finished = len(CmadTraining.read(out).iterations) - 1 if (out / HISTORY).exists() else 0
        for number in range(1, max(settings.iterations, finished) + 1):
            folder = out / f"iteration-{number}"
            iteration = search.run(number, generator)
            history.iterations.append(iteration)
            entries = examples.entries_for(self.session.training, iteration, settings)

            if entries and self.learner != "library":
                generator = folder / "generator"
                iteration.fit = self._fit(generator, entries[:MOST_EXAMPLES], search.served)
                iteration.held_out = self._validate(f"generator {number}", generator)
            library = folder / ("library" if iteration.fit else "generator")
            self._write_library(library, search.served or [PLAIN], iteration)
            if search.served:
                iteration.held_out = self._validate(f"library {number}", library)

            self._keep_the_best(history)
            if number >= finished:
                iteration.unexported = examples.export(entries, self.resources, out)
                serve_from(self.teams[str(history.kept)], out)
                history.save()

    def _validate(self, team: str, generator: Path) -> Observed | None:
        """Debate the held-out questions as this generator would be served."""
        folder = generator.with_name(f"held-out-{generator.name}")
        trained = None if team == UNTRAINED_TEAM else generator
        work = partial(debater, self.settings, trained, cmad.build)
        rows = self.session.collect(folder, self.session.validation, work, f"Held out, {team}")
        self.teams[team], self._held_out[team] = generator, rows
        return Observed.of(rows, self.settings.sentence_embedder)

    def _keep_the_best(self, history: CmadTraining) -> None:
        problems = self.session.validation
        grades, by_gold = run_sync(grades_of(self._held_out, problems, self.resources))
        # A folder cannot name a service, unless that is the agents' own.
        base = trainee(self.resources)
        can_name_it = base.weights or base is self.resources.agents[0]
        servable = [team for team in self.teams if can_name_it or team != UNTRAINED_TEAM]
        history.kept = best_of(servable, grades)
        history.validation = Validation.of(grades, by_gold, self._held_out)

    def _fit(
        self, folder: Path, entries: Sequence[examples.Entry], served: Sequence[Strategy]
    ) -> Fit:
        """Fine-tune the generator to write the strategies that are served."""
        if not folder.exists():
            self.session.require_stage("fit")
            lessons = examples.as_lessons(entries, self.resources)
            base, full = trainee(self.resources), self.learner == "full"
            with new_folder(folder) as draft:
                fit = fine_tune(base, lessons, draft, self.settings, full=full)
                write_json(draft / FIT, fit.model_dump())
                self._describe(draft, self.learner, served)
        return Fit.model_validate_json((folder / FIT).read_bytes())

    def _write_library(self, folder: Path, served: Sequence[Strategy], found: Iteration) -> None:
        if folder.exists():
            return
        with new_folder(folder) as draft:
            if any(strategy.neighbours for strategy in served):
                shutil.copytree(self.settings.out / SOLVED, draft, dirs_exist_ok=True)
            write_lines(draft / "records.jsonl", (one.model_dump() for one in found.records))
            self._describe(draft, "library", served)

    def _describe(self, folder: Path, kind: Kind, served: Sequence[Strategy] = ()) -> Path:
        # Validation picks the team, so its questions are no fair test of it either.
        seen = {problem.key for problem in self.session.training + self.session.validation}
        folder.mkdir(parents=True, exist_ok=True)
        base = trainee(self.resources)
        describe_generator(folder, kind, base, seen, self.settings.sentence_embedder, served)
        return folder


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
