"""Running a comparison's arms, and self-consistency at what each one spends."""

import asyncio
import itertools
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from moot.errors import InputError
from moot.evaluation.arms import Changes, arms_of, settings_of
from moot.evaluation.batch import folder_for, writing
from moot.evaluation.comparison import Comparison
from moot.evaluation.evaluate import Evaluator, load_problems
from moot.evaluation.paired_tests import Arm
from moot.files import digest
from moot.forms.objects import as_object
from moot.graphs.unused import ignored, most_models, warnings_for
from moot.learned.tuned_policy import Member
from moot.models import Caller
from moot.records import Problem
from moot.runtime.tuned_policy import TunedResources
from moot.settings import MOST_AGENTS, CompareSettings, EvalSettings, MethodSettings, Tag, tagged
from moot.storage.manifests import MANIFEST, ArmRecord, is_a_grid
from moot.storage.resume import RunFolder, with_run_defaults

BASELINE = "self-consistency"


async def compare(
    data: Any, settings: CompareSettings, shared: Caller | None = None, like: Path | None = None
) -> Comparison:
    """Run a comparison. A grid passes its `shared` caller, and a cell for new arms to be `like`."""
    if folders := stored_runs(data):
        if given := settings.given().keys() - {"progress", "data_name"}:
            raise InputError(f"Stored runs are compared as they are, so leave {min(given)} out.")
        return Comparison.open(*folders)
    arms = arms_of(settings)
    cautions = _ignored_settings(arms, settings)
    problems = await asyncio.to_thread(load_problems, data, settings, cautions.append)
    folder, scratch = folder_for(settings)
    with writing(folder, settings, shared) as caller:
        await Comparer(problems, folder, settings, caller, cautions, like).run(arms)
    return Comparison.open(folder).keep_alive(scratch)


class Comparer:
    """Runs a comparison's arms, and then their matched baselines."""

    def __init__(
        self,
        problems: Sequence[Problem],
        folder: Path,
        settings: CompareSettings,
        caller: Caller,
        cautions: Sequence[str] = (),
        like: Path | None = None,
    ) -> None:
        settings = with_run_defaults(settings, folder)
        self.problems, self.folder, self.settings, self.caller = problems, folder, settings, caller
        self.cautions, self._like = cautions, like or folder
        self.listed: dict[str, ArmRecord] = {}
        # The arms guard their own settings, so a later command may add arms or seeds.
        sample = settings.model_dump(include={*tagged(Tag.SAMPLE), "seed"})
        self.run_folder = RunFolder(folder, "compare", settings, problems, recorded_settings=sample)
        earlier = self.run_folder.earlier
        self.earlier = earlier.arms if earlier and earlier.questions == len(problems) else []
        self.alike = self.run_folder.manifest.alike

    def check(self, arms: dict[str, Changes], later: Collection[str]) -> list[str]:
        """Raise what `run` would before its first call, and return the labels that it would run.

        The arms in `later` cannot be built yet.
        """
        wholes = {label: settings_of(arms[label], self.settings) for label in arms}
        planned = {label: self._add(label, wholes[label]) for label in arms if label not in later}
        if not later:
            self._plan_baselines(planned)
        return list(arms | planned)

    async def run(self, arms: dict[str, Changes]) -> None:
        # Every arm is checked before the first is paid for.
        planned = {name: self._add(name, settings_of(arms[name], self.settings)) for name in arms}
        unmatched = self._plan_baselines(planned)
        for evaluator in itertools.chain(*planned.values()):
            evaluator.record()
        for label in unmatched:
            self.listed[label].unmatched = True
        self._record()

        finished = {label: await _run(label, runs) for label, runs in planned.items()}
        for label in unmatched:
            if finished[label].calls or not finished[label].n_errors:
                await self._match(finished[label], planned[label][0], arms[label])

    def _plan_baselines(self, planned: dict[str, list[Evaluator]]) -> list[str]:
        """The arms to match once they have run. If none needs that, a plain vote joins the plan."""
        asked = {label: runs[0] for label, runs in planned.items()}
        if not self.settings.matched_baselines:
            for label in asked:
                self.listed[label].matching_off = True
            return []
        unmatched = [label for label, run in asked.items() if _needs_baseline(run.settings)]
        if not unmatched and all(run.settings.method != BASELINE for run in asked.values()):
            plain = settings_of({"method": BASELINE}, self.settings)
            planned[BASELINE] = self._add(BASELINE, plain)
        mixed = [label for label, run in asked.items() if self.alike and _mixed_team(run)]
        return list(dict.fromkeys(unmatched + mixed))

    async def _match(self, arm: Arm, evaluator: Evaluator, changes: Changes) -> None:
        """Run the arm's baseline and, for a mixed team, a vote of its best member alone."""
        changes = changes | _strongest_member(evaluator)
        shaping = {key: changes[key] for key in tagged(Tag.REPLY | Tag.SHARED) if key in changes}
        if self.alike:
            shaping |= _shared_with_baseline(evaluator, changes)
        entry = self.listed[arm.label]
        if _needs_baseline(evaluator.settings):
            vote = self._vote(shaping, changes)
            note = f" ({arm.label})" if shaping else ""
            probe = await self._probe(vote)
            entry.baseline, entry.matched_on = await self._run_matched(arm, vote, probe, note)
        team = _mixed_team(evaluator) if self.alike else {}
        votes = {name: self._vote(shaping | {"model": [team[name]]}, changes) for name in team}
        probes = {name: await self._probe(vote) for name, vote in votes.items()}
        if probes:
            best = max(probes, key=lambda name: probes[name].runs[0].accuracy or 0)
            note = f" ({best} alone, for {arm.label})" if shaping else f" ({best} alone)"
            entry.best_member, _ = await self._run_matched(arm, votes[best], probes[best], note)
        entry.unmatched = False
        self._record()

    def _vote(self, shaping: Changes, changes: Changes) -> EvalSettings:
        whole = settings_of({**shaping, "method": BASELINE}, self.settings)
        kept = {key: value for key, value in whole.given().items() if key not in tagged(Tag.EXTRA)}
        return EvalSettings.parse(kept | self._for_objects(changes))

    async def _probe(self, vote: EvalSettings) -> Arm:
        """Take one sample from each model, to learn its cost. The vote reuses these calls."""
        with TemporaryDirectory() as scratch:
            quiet = vote.replace(samples=len(vote.model), progress=False)
            one_each = Evaluator(self.problems, Path(scratch), quiet, self.caller, BASELINE)
            return await _run(BASELINE, [one_each])

    async def _run_matched(
        self, arm: Arm, vote: EvalSettings, probe: Arm, note: str
    ) -> tuple[str, Literal["tokens", "cost"]]:
        """Run a vote at what the arm spends. Returns its label, and what it was matched on."""
        unit: Literal["tokens", "cost"]
        if self.run_folder.manifest.by_cost and arm.cost and probe.cost:
            unit, times = "cost", arm.cost / probe.cost
        else:
            unit, times = "tokens", arm.tokens / probe.tokens if probe.tokens else 0
        samples = min(MOST_AGENTS, max(1, round(times * len(vote.model))))
        label = f"{BASELINE}@{samples}{note}"
        if label not in self.listed:
            await _run(label, self._add(label, vote.replace(samples=samples), added=True))
        return label, unit

    def _for_objects(self, changes: Changes) -> Changes:
        """The settings that make a baseline answer with objects, where the golds are objects."""
        schema = changes.get("output_schema", self.settings.output_schema)
        if changes.get("vote", self.settings.vote) == "fields":
            return {"output_schema": schema, "vote": "fields"}
        has_objects = schema and any(as_object(problem.gold) for problem in self.problems)
        return {"output_schema": schema} if has_objects else {}

    def _add(self, label: str, settings: EvalSettings, added: bool = False) -> list[Evaluator]:
        name = label if re.fullmatch(r"[a-z0-9][a-z0-9@+_-]{0,60}", label) else digest(label)[:12]
        seeds = range(settings.seed, settings.seed + self.settings.repeats)
        paths = [f"{name}/seed-{n}" for n in range(1, len(seeds) + 1)]
        self.listed[label] = ArmRecord(label=label, runs=paths, added=added)
        # A new seed runs as the first did, or the arm would average unlike runs.
        is_begun = (self.folder / paths[0] / MANIFEST).exists()
        settings = with_run_defaults(settings, (self.folder if is_begun else self._like) / paths[0])
        shared = (self.caller, label, self.cautions)
        return [
            Evaluator(self.problems, self.folder / path, settings.replace(seed=seed), *shared)
            for path, seed in zip(paths, seeds, strict=True)
        ]

    def _record(self) -> None:
        """List this command's arms with those of earlier commands, and the baselines in use."""
        arms = ({arm.label: arm for arm in self.earlier} | self.listed).values()
        in_use = {label for arm in arms for label in (arm.baseline, arm.best_member)}
        listed = [arm for arm in arms if not arm.added or arm.label in in_use]
        self.run_folder.manifest.arms = sorted(listed, key=lambda arm: arm.added)
        self.run_folder.record()


def stored_runs(data: Any) -> list[Path]:
    """The folders, if `data` names stored runs and not questions."""
    names = data if isinstance(data, list | tuple) else [data]
    are_paths = all(isinstance(name, str | PathLike) for name in names)
    are_runs = are_paths and all(_is_a_run(name) for name in names)
    return [Path(name) for name in names] if are_runs else []


def _is_a_run(name: str | PathLike[str]) -> bool:
    with suppress(OSError):  # A question may be too long for a path.
        return Path(name, MANIFEST).is_file() or is_a_grid(Path(name))
    return False


def _ignored_settings(arms: dict[str, Changes], settings: CompareSettings) -> list[str]:
    """Warnings for each arm's own settings that it ignores, and shared ones that all ignore."""
    cautions, unused = [], []
    for label, changes in arms.items():
        whole = settings_of(changes, settings)
        cautions += [f"{label}: {text}" for text in warnings_for(ignored(whole, changes))]
        unused.append(ignored(whole, settings.given().keys() - changes.keys()))
    by_all = {name: why for name, why in unused[0].items() if all(name in each for each in unused)}
    return cautions + warnings_for(by_all)


def _strongest_member(evaluator: Evaluator) -> Changes:
    """For a tuned policy, the settings of its baseline: a vote of its strongest member."""
    if not isinstance(evaluator.resources, TunedResources):
        return {}
    policy = evaluator.resources.policy
    escalation, members = policy.design.escalate, policy.design.members
    best = (
        escalation if isinstance(escalation, Member) else max(members, key=lambda one: one.weight)
    )
    model = evaluator.resources.models[best.model]
    return evaluator.settings.given(MethodSettings) | {
        "model": [model if model.borrowed else best.model]
    }


def _needs_baseline(settings: EvalSettings) -> bool:
    """Whether this arm needs a cost-matched baseline. `cot` and the plain vote do not."""
    is_planned = settings.plan or settings.stop or settings.lead
    is_plain = settings.vote in ("majority", "fields") and not is_planned
    is_baseline = settings.method == "cot" or (settings.method == BASELINE and is_plain)
    return not is_baseline or settings.escalate is not None


async def _run(label: str, evaluators: Sequence[Evaluator]) -> Arm:
    return Arm(label=label, runs=[await evaluator.run() for evaluator in evaluators])


def _shared_with_baseline(evaluator: Evaluator, changes: Changes) -> Changes:
    """The arm's own tools, and the models that really take its seats."""
    settings, resources = evaluator.settings, evaluator.resources
    found: Changes = {key: changes[key] for key in ("tools", "tool_steps") if key in changes}
    if (most := most_models(settings.method)) and settings.model[most:]:
        found["model"] = settings.model[:most]
    if resources.adapted and not settings.ray:  # A bound model cannot be sent to a worker.
        seated = [resources.agents[n % len(resources.agents)] for n in range(settings.agents)]
        names = [resources.adapted.get(n, model.name) for n, model in enumerate(seated, 1)]
        found["model"] = [resources.models[name] for name in names]
    return found


def _mixed_team(evaluator: Evaluator) -> dict[str, Any]:
    """A mixed team's models by name, each as `model` takes it. Any other arm has none."""
    if isinstance(evaluator.resources, TunedResources):
        return {}
    pairs = zip(evaluator.resources.agents, evaluator.settings.model, strict=True)
    seated = list(pairs)[: most_models(evaluator.settings.method)]
    team = {model.name: model if model.borrowed else spec for model, spec in seated}
    return team if len(team) > 1 else {}
