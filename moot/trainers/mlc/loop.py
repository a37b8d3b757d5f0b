"""MLC's training loop: debate, fit the controller and the adapters, validate, keep the best.

Each piece of work is skipped if its files are there, which is how a run resumes.
docs/mlc.md lists where this departs from the paper.
"""

import itertools
import shutil
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from moot.errors import InputError, unknown
from moot.files import digest, new_folder, read_text, write_text
from moot.learned.mlc.team import (
    CONTROLLER,
    MANIFEST,
    UNTRAINED,
    Team,
    TeamManifest,
    TeamMember,
    bare_name,
)
from moot.learned.probe import Probe
from moot.models import Caller
from moot.nodes.mlc.roles import STANCES, role_prompts
from moot.prompts import Prompts
from moot.records import Problem
from moot.runtime.resources import Resources
from moot.runtime.sight import named_embedder
from moot.settings.mlc import MlcSettings
from moot.storage.manifests import write_manifest
from moot.storage.rows import Row
from moot.trainers.finetuning import FIT, Fit, check_adapters, fine_tune
from moot.trainers.mlc.adapters import Scored, example, score, select, select_from_team
from moot.trainers.mlc.episodes import Episode, player, probe_episodes
from moot.trainers.mlc.history import Gain, Iteration, Learning, MlcTraining, Play, merit
from moot.trainers.mlc.learner import fit_controller
from moot.trainers.mlc.rewards import Reward, find_reward, reward_name, rewardable, uses_golds
from moot.trainers.session import (
    Session,
    StageOverError,
    for_training,
    split_problems,
    training_session,
)

FEWEST_UPDATES = 100
NO_ROLE = {"none": ""}
TEAMMATES = "teammates"
"""An iteration's second team, whose adapters learned from everyone's replies."""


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
    named_embedder(settings)  # A bad one is refused before any call.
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
        self.outcome = MlcTraining(folder=settings.out, reward=reward_name(settings.reward))
        self.fitted_before = len(list(settings.out.glob(f"iteration-*/{MANIFEST}")))
        self.played: list[tuple[Problem, Row]] = []
        self._episodes: list[Episode] = []
        self.sources = self._sources()

    def run(self) -> None:
        settings = self.settings
        training, validation = self.session.training, self.session.validation
        count = min(settings.episodes or len(training), len(training))
        # A run that has gone further is not wound back by asking for fewer iterations.
        last = max(settings.iterations, self.fitted_before)
        baseline = validation if self.session.manifest.has_baseline else []
        self._announce(last * (count + len(self.sources) * len(validation)) + len(baseline))
        untrained = self._validate(settings.out / UNTRAINED, baseline, None)
        self.outcome.untrained = self._summarise(untrained) if untrained else None
        questions, previous, team = itertools.cycle(training), None, None
        for number in range(1, last + 1):
            folder = settings.out / f"iteration-{number}"

            problems = list(itertools.islice(questions, count))
            epsilon = settings.epsilon if previous else 1.0
            seed = int(digest([settings.seed, number])[:8], 16)  # Fresh replies and fresh dice.
            is_probed = settings.wants_hidden_states and settings.reward != "consensus"
            playing = settings.replace(team=team, seed=seed, keep_vectors=is_probed)
            rows = self._debate(folder / "episodes", problems, playing, epsilon)
            self.played += ((problems[row["index"]], row) for row in rows)
            iteration = Iteration(number=number, training=self._summarise(rows))
            self.outcome.history.append(iteration)
            self._record()

            if not (folder / MANIFEST).exists():
                self.session.require_stage("fit")
                self._fit(folder, previous, settings.updates or max(FEWEST_UPDATES, count))
            team = folder
            iteration.learning, iteration.adapters = _learning(folder), _adapters(folder)
            iteration.learned_from = self.sources[0]
            self._record()

            if validation:
                team = self._choose(iteration, folder, untrained)
                self._record()
            previous = folder

    def _sources(self) -> list[str]:
        """Whose replies the adapters learn. A second source is a second team to validate."""
        settings = self.settings
        has_adapters = settings.adapters and any(model.weights for model in self.models)
        if settings.learn_from == "team" and not uses_golds(settings):
            raise InputError('learn_from="team" needs the reward `correct` or `cosine`.')
        if settings.learn_from != "best":
            return [settings.learn_from]
        can_compare = has_adapters and uses_golds(settings) and self.session.validation
        return ["own", "team"] if can_compare else ["own"]

    def _choose(self, iteration: Iteration, folder: Path, untrained: list[Row]) -> Path:
        """Validate the iteration's teams, and give it the better one's figures."""
        teams = dict(zip(self.sources, (folder, folder / TEAMMATES), strict=False))
        rows = {
            source: self._validate(team, self.session.validation, team)
            for source, team in teams.items()
        }
        plays = {source: self._summarise(rows[source]) for source in teams}
        best = max(plays, key=lambda source: merit(plays[source]))
        iteration.learned_from, iteration.adapters = best, _adapters(teams[best])
        iteration.validation, iteration.tried = plays[best], plays if len(plays) > 1 else {}
        iteration.gain = Gain.of(rows[best], untrained) if untrained else None
        return teams[best]

    def _validate(self, folder: Path, problems: list[Problem], team: Path | None) -> list[Row]:
        return self._debate(folder / "validation", problems, self.settings.replace(team=team), 0.0)

    def _debate(
        self, folder: Path, problems: list[Problem], settings: MlcSettings, epsilon: float
    ) -> list[Row]:
        play = partial(player, settings, self.roles, epsilon, self.reward)
        label = " ".join(folder.relative_to(settings.out).parts)
        return self.session.collect(folder, problems, play, label)

    def _fit(self, folder: Path, previous: Path | None, updates: int) -> None:
        """Make `folder` a team: the controller first, since its values select the examples."""
        episodes, probe = self._replay()
        controller = fit_controller(folder, previous, episodes, self.roles, updates, self.settings)
        replies = score(controller, episodes)
        graded = any(not episode.tensors.right.isnan().all() for episode in episodes)
        first, *second = self.sources
        adapters = self._fit_adapters(folder, replies, first)
        if second:
            others = self._fit_adapters(folder / TEAMMATES, replies, *second)
            self._manifest(others, graded, probe).write(folder / TEAMMATES)
            shutil.copy(folder / CONTROLLER, folder / TEAMMATES)
        self._manifest(adapters, graded, probe).write(folder)  # Last, since it marks the fit done.

    def _fit_adapters(self, folder: Path, replies: list[Scored], source: str) -> dict[int, str]:
        """Fit each agent's adapter, unless it is there. Gives their folders' names, by agent."""
        settings, names = self.settings, {}
        for agent, model in enumerate(self.models, 1):
            if not (settings.adapters and model.weights):
                continue
            if source == "team":  # Agents of one model would learn the same, so they share it.
                owner = 1 + [one.weights for one in self.models].index(model.weights)
                best = select_from_team(replies, settings.adapter_examples)
            else:
                owner = agent
                best = select(replies, agent, settings.adapter_examples, uses_golds(settings))
            adapter = folder / f"agent-{owner}"
            if best and not adapter.exists():
                examples = [
                    example(one, self.roles, self.prompts, source == "team") for one in best
                ]
                with new_folder(adapter) as draft:
                    fit = fine_tune(model, examples, draft, settings)
                    write_text(draft / FIT, fit.model_dump_json())
            if adapter.exists():
                names[agent] = adapter.name
            else:
                self.session.warn(
                    f"{folder.name}: agent {agent} gets no adapter, since none of "
                    f"{'its' if source == 'own' else 'the'} replies was good enough to learn from."
                )
        return names

    def _manifest(
        self, adapters: dict[int, str], graded: bool, probe: Probe | None = None
    ) -> TeamManifest:
        settings = self.settings
        return TeamManifest(
            members=[
                TeamMember(model=bare_name(model), adapter=adapters.get(agent))
                for agent, model in enumerate(self.models, 1)
            ],
            roles=self.roles,
            rounds=settings.rounds,
            candidates=settings.candidates,
            embedder=settings.sentence_embedder,
            graded=graded,
            # Validation picks the team, so its questions are no fair test of it either.
            trained_on=sorted({p.key for p in self.session.training + self.session.validation}),
            probe=probe,
        )

    def _replay(self) -> tuple[list[Episode], Probe | None]:
        """Every episode so far, and the probe of their replies if those have hidden states."""
        settings = self.settings
        probe = probe_episodes(self.played, settings.embedder_is_a_model)
        if probe:  # Every chance has changed. Otherwise each episode is embedded only once.
            self._episodes.clear()
        elif settings.embedder_is_a_model:
            self.session.warn("`embedder` is not used: it needs a reward by short gold answers.")
        self._episodes += [
            Episode.read(problem, row, list(self.roles), settings, bool(probe))
            for problem, row in self.played[len(self._episodes) :]
        ]
        return self._episodes, probe

    def _record(self) -> None:
        """Write the history, and point the run's folder at the best team: of equals, the latest."""
        outcome, out = self.outcome, self.settings.out
        fitted = [iteration for iteration in outcome.history if iteration.learning]
        if len(fitted) < self.fitted_before:
            return  # Still reading back what an earlier command did.
        if fitted:
            best = max(reversed(fitted), key=lambda iteration: merit(iteration.validation))
            outcome.kept, files = best.number, f"iteration-{best.number}"
            if best.learned_from != self.sources[0]:
                files += f"/{TEAMMATES}"
            manifest = Team(out / files).manifest
            if best.validation and merit(best.validation) < merit(outcome.untrained):
                outcome.kept, files, manifest = 0, UNTRAINED, self._manifest({}, manifest.graded)
            manifest.model_copy(update={"files": files}).write(out)
        stored = outcome.model_dump(include={"untrained", "history", "kept"})
        write_manifest(out / "history.json", stored)

    def _summarise(self, rows: list[Row]) -> Play:
        return Play.of(rows, self.settings.rounds, self.settings.agents)

    def _announce(self, debates: int) -> None:
        settings = self.settings
        replies = settings.agents * settings.rounds * settings.candidates
        console = Console(stderr=True, quiet=not settings.progress, highlight=False)
        console.print(f"The whole run is {debates:,} debates of {replies} replies each.")


def _learning(folder: Path) -> Learning:
    return Learning.model_validate_json(read_text(folder / "learner" / FIT))


def _adapters(folder: Path) -> dict[int, Fit]:
    """Each adapter's fit, by the first agent that has it."""
    owners = {adapter: agent for agent, adapter in reversed(Team(folder).adapters.items())}
    return {
        agent: Fit.model_validate_json(read_text(adapter / FIT))
        for adapter, agent in sorted(owners.items(), key=lambda pair: pair[1])
    }


def _roles(settings: MlcSettings) -> dict[str, str]:
    if not settings.role_prompts:
        return NO_ROLE
    roles = role_prompts(Prompts(settings.prompts, settings.pinned_prompts, extensible=True))
    if strange := set(settings.roles) - set(roles):
        raise unknown("role", min(strange), roles)
    names = settings.roles or list(roles)[: STANCES if settings.preset == "paper" else None]
    return {name: roles[name] for name in names}
