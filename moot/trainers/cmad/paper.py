"""Algorithm 1 of the CMAD paper: debate, select, align and fine-tune, L times.

Departures from the paper, with their reasons in docs/cmad.md: only selected strategies are kept,
near-copies are dropped across questions too, and each iteration fits the base model afresh on all
examples so far. Gold answers are used for the report alone.
"""

from functools import partial
from pathlib import Path

from moot.bridge import run_sync
from moot.errors import TrainingError
from moot.files import new_folder, write_json
from moot.graphs.cmad import build_examples
from moot.learned.cmad.generator import Kind, describe_generator, serve_from
from moot.runtime.resources import Resources
from moot.settings import CmadSettings
from moot.storage.rows import Row
from moot.trainers.cmad import examples
from moot.trainers.cmad.history import UNTRAINED_TEAM, CmadTraining, Iteration, Observed, Validation
from moot.trainers.cmad.teams import debater, grades_of, trainee
from moot.trainers.finetuning import FIT, Fit, fine_tune
from moot.trainers.session import Session


class PaperTrainer:
    """Learns the strategies of the agents who ended with the vote, and serves the latest fit."""

    def __init__(
        self, session: Session, resources: Resources, settings: CmadSettings, learner: Kind
    ) -> None:
        self.session, self.resources, self.settings = session, resources, settings
        self.learner = learner

    def run(self, history: CmadTraining) -> None:
        """The loop of Algorithm 1. Work that is already on disk is read back, and not redone."""
        settings = self.settings
        untrained = self._held_out(None, 0)
        history.iterations.append(
            Iteration(held_out=Observed.of(untrained, settings.sentence_embedder))
        )
        self._save(history)
        # The held-out debates' own examples only measure the loss, before and after each fit.
        held_out = examples.entries_of(self.session.validation, untrained, 0, settings)

        pool: list[examples.Entry] = []
        generator: Path | None = None
        # A run that has gone further is not wound back by asking for fewer iterations.
        for number in range(1, max(settings.iterations, self._fitted()) + 1):
            pool, iteration = self._collect(number, generator, pool)  # Lines 3 to 18
            history.iterations.append(iteration)
            self._save(history)
            if not pool:
                raise TrainingError(examples.why_none(iteration.kept, iteration.echoes, settings))
            if number >= self._fitted():  # A later iteration's files are not wound back.
                iteration.unexported = examples.export(pool, self.resources, settings.out)

            generator = settings.out / f"iteration-{number}" / "generator"
            iteration.fit = self._fit_generator(generator, pool, held_out)  # Line 19
            self._save(history)
            rows = self._held_out(generator, number)
            iteration.held_out = Observed.of(rows, settings.sentence_embedder)
            history.kept = f"generator {number}"
            teams = {UNTRAINED_TEAM: untrained, history.kept: rows}
            grades = run_sync(grades_of(teams, self.session.validation, self.resources))
            history.validation = Validation.of(*grades, teams)
            self._save(history)

    def _collect(
        self, number: int, generator: Path | None, pool: list[examples.Entry]
    ) -> tuple[list[examples.Entry], Iteration]:
        """Debate each question with this generator, and add the selected strategies to the pool."""
        settings, problems = self.settings, self.session.training
        folder = settings.out / f"iteration-{number}" / "debates"
        seeded = settings.replace(seed=settings.seed + number - 1)
        debate = partial(debater, seeded, generator, build_examples)
        rows = self.session.collect(folder, problems, debate, f"Iteration {number}")
        selected = examples.entries_of(problems, rows, number, settings)
        new = examples.without_near_copies(pool, selected, settings)
        pool = pool + new
        if number > self._fitted():  # A finished fit keeps the examples that it had.
            pool = examples.without_echoes(pool, self.resources)
        return pool, Iteration(
            number=number,
            debates=Observed.of(rows, settings.sentence_embedder),
            kept=examples.kept_by_stage(rows, new),
            echoes=sum(row["echoes"] for row in rows),
        )

    def _save(self, history: CmadTraining) -> None:
        """Write the history, unless it is still catching up with an earlier command's."""
        if sum(iteration.fit is not None for iteration in history.iterations) >= self._fitted():
            history.save()

    def _fitted(self) -> int:
        """How many iterations have a finished generator."""
        return len(list(self.settings.out.glob("iteration-*/generator")))

    def _held_out(self, generator: Path | None, number: int) -> list[Row]:
        folder = self.settings.out / f"iteration-{number}" / "held-out"
        label = f"Held out, after {number}" if number else "Held out, untrained"
        debates = partial(
            debater, self.settings.replace(alignment=False), generator, build_examples
        )
        return self.session.collect(folder, self.session.validation, debates, label)

    def _fit_generator(
        self, folder: Path, pool: list[examples.Entry], held_out: list[examples.Entry]
    ) -> Fit:
        """Fit the generator into `folder`, unless it is there, and point the run at the latest."""
        settings, base = self.settings, trainee(self.resources)
        seen = {problem.key for problem in self.session.training} | self.resources.trained_on
        if not folder.exists():
            self.session.require_stage("fit")
            with new_folder(folder) as draft:
                if self.learner == "library":
                    fit = examples.write_library(draft, pool, settings.sentence_embedder)
                else:
                    full = self.learner == "full"
                    lessons = examples.as_examples(pool, self.resources)
                    checks = examples.as_examples(held_out, self.resources)
                    fit = fine_tune(base, lessons, draft, settings, full=full, held_out=checks)
                write_json(draft / FIT, fit.model_dump())
                describe_generator(draft, self.learner, base, seen, settings.sentence_embedder)
        if folder.parent.name == f"iteration-{self._fitted()}":
            serve_from(folder, settings.out)
        return Fit.model_validate_json((folder / FIT).read_bytes())
