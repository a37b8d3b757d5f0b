"""MLC's training loop: debate, fit the controller and the adapters, validate, keep the best.

Each piece of work is skipped if its files are there, which is how a run resumes.
docs/mlc.md lists where this departs from the paper.
"""

import itertools
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from moot.errors import unknown
from moot.files import digest, new_folder, read_text, write_text
from moot.learned.mlc.team import MANIFEST, Team, TeamManifest, TeamMember, bare_name
from moot.models import Caller
from moot.nodes.mlc.roles import STANCES, role_prompts
from moot.prompts import Prompts
from moot.records import Problem
from moot.runtime.resources import Resources
from moot.settings.mlc import MlcSettings
from moot.storage.manifests import write_manifest
from moot.storage.rows import Row
from moot.trainers.finetuning import Fit, check_adapters, fine_tune
from moot.trainers.mlc.adapters import example, score, select
from moot.trainers.mlc.episodes import Episode, player
from moot.trainers.mlc.history import Gain, Iteration, Learning, MlcTraining, Play
from moot.trainers.mlc.learner import fit_controller
from moot.trainers.mlc.rewards import Reward, find_reward, rewardable, uses_golds
from moot.trainers.session import (
    Session,
    StageOverError,
    for_training,
    split_problems,
    training_session,
)

FEWEST_UPDATES = 100
NO_ROLE = {"none": ""}
UNTRAINED = Path("untrained", "validation")


def train(data: Any, settings: MlcSettings, caller: Caller | None = None) -> MlcTraining:
    if settings.team and settings.team != settings.out:
        warnings.warn("Training starts from no team, so `team` is not used.", stacklevel=1)
    # A config file may name the team that this run is to make, and its vote.
    settings = (
        for_training(settings)
        .with_preset()
        .replace(agents=settings.for_method().agents, team=None, vote="majority")
    )
    training, validation, cautions = rewardable(settings, *split_problems(data, settings))
    reward, roles = find_reward(settings), _roles(settings)
    fitted = any(settings.out.glob("iteration-*/agent-*"))
    opened = training_session("train mlc", settings, training, validation, fitted, caller)
    with opened as (session, base):
        for caution in cautions:
            session.warn(caution)
        trainer = Trainer(settings, session, base, roles, reward)
        try:
            trainer.run()
        except StageOverError as over:
            trainer.outcome.next_stage = over.next_stage
        trainer.outcome.warnings = session.warnings
    return trainer.outcome


class Trainer:
    def __init__(
        self,
        settings: MlcSettings,
        session: Session,
        base: Resources,
        roles: dict[str, str],
        reward: Reward,
    ) -> None:
        self.settings, self.session, self.roles, self.reward = settings, session, roles, reward
        self.prompts = base.prompts
        self.models = list(itertools.islice(itertools.cycle(base.agents), settings.agents))
        check_adapters(self.models if settings.adapters else [])
        self.outcome = MlcTraining(folder=settings.out)
        self.fitted_before = len(list(settings.out.glob(f"iteration-*/{MANIFEST}")))
        self.played: list[tuple[Problem, Row]] = []
        self._episodes: list[Episode] = []

    def run(self) -> None:
        settings = self.settings
        training, validation = self.session.training, self.session.validation
        count = min(settings.episodes or len(training), len(training))
        # A run that has gone further is not wound back by asking for fewer iterations.
        last = max(settings.iterations, self.fitted_before)
        baseline = validation if self.session.manifest.has_baseline else []
        self._announce(last * (count + len(validation)) + len(baseline))
        untrained = self._debate(settings.out / UNTRAINED, baseline, None, 0.0, settings.seed)
        self.outcome.untrained = self._summarise(untrained) if untrained else None
        questions, previous = itertools.cycle(training), None
        for number in range(1, last + 1):
            folder = settings.out / f"iteration-{number}"

            problems = list(itertools.islice(questions, count))
            epsilon = settings.epsilon if previous else 1.0
            seed = int(digest([settings.seed, number])[:8], 16)  # Fresh replies and fresh dice.
            rows = self._debate(folder / "episodes", problems, previous, epsilon, seed)
            self.played += ((problems[row["index"]], row) for row in rows)
            iteration = Iteration(number=number, training=self._summarise(rows))
            self.outcome.history.append(iteration)
            self._record()

            if not (folder / MANIFEST).exists():
                self.session.require_stage("fit")
                self._fit(folder, previous, settings.updates or max(FEWEST_UPDATES, count))
            iteration.learning, iteration.adapters = _read_fits(folder)
            self._record()

            if validation:
                rows = self._debate(folder / "validation", validation, folder, 0.0, settings.seed)
                iteration.validation = self._summarise(rows)
                iteration.gain = Gain.of(rows, untrained) if untrained else None
                self._record()
            previous = folder

    def _debate(
        self, folder: Path, problems: list[Problem], team: Path | None, epsilon: float, seed: int
    ) -> list[Row]:
        settings = self.settings.replace(team=team, seed=seed)
        play = partial(player, settings, self.roles, epsilon, self.reward)
        return self.session.collect(folder, problems, play, f"{folder.parent.name} {folder.name}")

    def _fit(self, folder: Path, previous: Path | None, updates: int) -> None:
        """Make `folder` a team: the controller first, since its values select the examples."""
        settings, episodes = self.settings, self._replay()
        controller = fit_controller(folder, previous, episodes, self.roles, updates, settings)
        replies, members = score(controller, episodes), []
        for agent, model in enumerate(self.models, 1):
            adapter = folder / f"agent-{agent}"
            best = select(replies, agent, settings.adapter_examples, uses_golds(settings))
            is_due = settings.adapters and model.weights and not adapter.exists()
            if is_due and not best:
                self.session.warn(
                    f"{folder.name}: agent {agent} gets no adapter, since none of its replies was "
                    "good enough to learn from."
                )
            elif is_due:
                examples = [example(reply, self.roles, self.prompts) for reply in best]
                with new_folder(adapter) as draft:
                    fit = fine_tune(model, examples, draft, settings)
                    write_text(draft / "fit.json", fit.model_dump_json())
            members.append(
                TeamMember(
                    model=bare_name(model), adapter=adapter.name if adapter.exists() else None
                )
            )
        TeamManifest(
            members=members,
            roles=self.roles,
            rounds=settings.rounds,
            candidates=settings.candidates,
            embedder=settings.embedder,
            graded=any(not episode.tensors.right.isnan().all() for episode in episodes),
            # Validation picks the team, so its questions are no fair test of it either.
            trained_on=sorted({p.key for p in self.session.training + self.session.validation}),
        ).write(folder)

    def _replay(self) -> list[Episode]:
        """Every episode so far. Each is embedded once, and only when there is fitting to do."""
        self._episodes += [
            Episode.read(problem, row, list(self.roles), self.settings)
            for problem, row in self.played[len(self._episodes) :]
        ]
        return self._episodes

    def _record(self) -> None:
        """Write the history, and point the run's folder at the best team: of equals, the latest."""
        outcome, out = self.outcome, self.settings.out
        fitted = [iteration for iteration in outcome.history if iteration.learning]
        if len(fitted) < self.fitted_before:
            return  # Still reading back what an earlier command did.
        if fitted:
            best = max(fitted, key=_merit)
            outcome.kept, files = best.number, f"iteration-{best.number}"
            Team(out / files).manifest.model_copy(update={"files": files}).write(out)
        stored = outcome.model_dump(include={"untrained", "history", "kept"})
        write_manifest(out / "history.json", stored)

    def _summarise(self, rows: list[Row]) -> Play:
        return Play.of(rows, self.settings.rounds, self.settings.agents)

    def _announce(self, debates: int) -> None:
        settings = self.settings
        replies = settings.agents * settings.rounds * settings.candidates
        console = Console(stderr=True, quiet=not settings.progress, highlight=False)
        console.print(f"The whole run is {debates:,} debates of {replies} replies each.")


def _merit(iteration: Iteration) -> tuple[float, int]:
    reward = iteration.validation.reward if iteration.validation else float("-inf")
    return reward, iteration.number


def _read_fits(folder: Path) -> tuple[Learning, dict[int, Fit]]:
    adapters = {
        agent: Fit.model_validate_json(read_text(adapter / "fit.json"))
        for agent, adapter in Team(folder).adapters.items()
    }
    return Learning.model_validate_json(read_text(folder / "learner" / "fit.json")), adapters


def _roles(settings: MlcSettings) -> dict[str, str]:
    if not settings.role_prompts:
        return NO_ROLE
    roles = role_prompts(Prompts(settings.prompts, settings.pinned_prompts, extensible=True))
    if strange := set(settings.roles) - set(roles):
        raise unknown("role", min(strange), roles)
    names = settings.roles or list(roles)[: STANCES if settings.preset == "paper" else None]
    return {name: roles[name] for name in names}
