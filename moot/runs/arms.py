"""Running a comparison's arms, and self-consistency at each one's token budget."""

import asyncio
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from moot.errors import InputError
from moot.files import digest
from moot.graphs import TRAINED_PARTS, find_method
from moot.models import Caller
from moot.records import Problem
from moot.runs.batch import folder_for, writing
from moot.runs.comparison import Arm, Comparison
from moot.runs.evaluation import Evaluator, load_problems
from moot.runs.folder import claim, holds_work, read_run, record
from moot.settings import CompareSettings, EvalSettings, ExecutionSettings, Settings

DEFAULT_METHODS = ("cot", "debate", "cmad")
BASELINE = "self-consistency"
MOST_SAMPLES = 512
SHAPING = ("model", "temperature", "max_tokens", "answer_type", "prompts")
"""What an arm's baseline takes over from it."""
DROPPED = (
    *("adaptive", "budget_calls", "budget_tokens", "budget_seconds"),
    *("agents", "rounds", "output_schema"),
)
"""What a baseline runs without."""

Changes = dict[str, Any]


async def compare(data: Any, settings: CompareSettings) -> Comparison:
    arms = _arms(settings)
    problems = await asyncio.to_thread(load_problems, data, settings)
    folder, scratch = folder_for(settings)
    with writing(folder, settings) as caller:
        await _Comparer(problems, folder, settings, caller).run(arms)
    comparison = Comparison.open(folder)
    for holder in (comparison, *(run for arm in comparison.arms for run in arm.runs)):
        holder._scratch = scratch
    return comparison


def _arms(settings: CompareSettings) -> dict[str, Changes]:
    """Each arm's label, with the settings that it changes."""
    arms = {}
    named = [settings.method] if "method" in settings.model_fields_set else DEFAULT_METHODS
    for label in settings.methods or settings.arms or named:
        if not isinstance(label, str):
            raise InputError('Give a function its label: arms={"mine": {"method": build}}.')
        name = label if label in settings.arms else label.removesuffix("+adaptive")
        changes: Changes = {"method": name}
        if name in settings.arms:
            changes = Settings.parse(settings.arms[name]).given()
        for key in changes.keys() & {"base_url", "models", *ExecutionSettings.model_fields}:
            raise InputError(
                f"The arm {name} cannot set {key}. Set it for the whole comparison; for another "
                "server, give the arm a model that has a [models.NAME] table."
            )
        find_method(changes.get("method", settings.method))
        changes |= {"adaptive": True} if name != label else {}
        with_team = name == "cmad" and name not in settings.arms and settings.team
        arms[f"{label}+team" if with_team else label] = changes
    return arms


class _Comparer:
    def __init__(
        self, problems: Sequence[Problem], folder: Path, settings: CompareSettings, caller: Caller
    ) -> None:
        self.problems, self.folder, self.settings, self.caller = problems, folder, settings, caller
        self.listed: dict[str, dict[str, Any]] = {}
        # The arms guard their own settings, so a later command may add arms or seeds.
        sample = settings.model_dump(include={"split", "limit", "data_seed", "seed"})
        self.manifest = claim(folder, "compare", sample, {}, problems)
        earlier = read_run(folder) if holds_work(folder) else {}
        self.earlier = earlier["arms"] if earlier.get("questions") == len(problems) else []

    async def run(self, arms: dict[str, Changes]) -> None:
        # Every arm is checked before the first is paid for.
        planned = {
            label: self._add(label, self._settings(changes)) for label, changes in arms.items()
        }
        methods = {label: runs[0].settings.method for label, runs in planned.items()}
        unmatched = [label for label in arms if methods[label] not in ("cot", BASELINE)]
        if not unmatched and BASELINE not in methods.values():
            planned[BASELINE] = self._add(BASELINE, self._settings({"method": BASELINE}))
        for evaluator in itertools.chain(*planned.values()):
            evaluator.record()
        for label in unmatched:
            self.listed[label]["unmatched"] = True
        self._record()

        finished = {label: await _run(label, runs) for label, runs in planned.items()}
        for label in unmatched:
            if finished[label].calls or not finished[label].n_errors:
                await self._match(finished[label], arms[label])

    async def _match(self, arm: Arm, changes: Changes) -> None:
        shaping = {key: changes[key] for key in SHAPING if key in changes}

        def sampling(samples: int) -> EvalSettings:
            settings = self._settings({**shaping, "method": BASELINE, "samples": samples})
            return EvalSettings.parse(
                {k: v for k, v in settings.given().items() if k not in DROPPED}
            )

        # One sample from each model prices a sample. Its calls are reused by the baseline itself.
        team = len(sampling(1).model)
        with TemporaryDirectory() as scratch:
            quiet = sampling(team).replace(progress=False)
            probe = Evaluator(self.problems, Path(scratch), quiet, self.caller, BASELINE)
            per_sample = (await _run(BASELINE, [probe])).tokens / team
        samples = min(MOST_SAMPLES, max(1, round(arm.tokens / per_sample))) if per_sample else 1
        label = f"{BASELINE}@{samples}" + (f" ({arm.label})" if shaping else "")
        if label not in self.listed:
            await _run(label, self._add(label, sampling(samples), added=True))
        self.listed[arm.label] |= {"baseline": label, "unmatched": False}
        self._record()

    def _settings(self, changes: Changes) -> EvalSettings:
        values = self.settings.given(EvalSettings)
        method = changes.get("method", self.settings.method)
        for part, methods in TRAINED_PARTS.items():
            if isinstance(method, str) and ".py" not in method and method not in methods:
                values.pop(part, None)
        if "team" not in values | changes:
            values.pop("vote", None)
        return EvalSettings.parse(values | changes)

    def _add(self, label: str, settings: EvalSettings, added: bool = False) -> list[Evaluator]:
        name = label if re.fullmatch(r"[a-z0-9][a-z0-9@+_-]{0,60}", label) else digest(label)[:12]
        seeds = range(settings.seed, settings.seed + self.settings.repeats)
        paths = [f"{name}/seed-{n}" for n in range(1, len(seeds) + 1)]
        self.listed[label] = {"label": label, "runs": paths, "added": added}
        return [
            Evaluator(
                self.problems, self.folder / path, settings.replace(seed=seed), self.caller, label
            )
            for path, seed in zip(paths, seeds, strict=True)
        ]

    def _record(self) -> None:
        """List this command's arms with those of earlier commands, and the baselines in use."""
        arms = ({arm["label"]: arm for arm in self.earlier} | self.listed).values()
        in_use = {arm.get("baseline") for arm in arms}
        listed = [arm for arm in arms if not arm["added"] or arm["label"] in in_use]
        record(self.folder, self.manifest, arms=sorted(listed, key=lambda arm: arm["added"]))


async def _run(label: str, evaluators: Sequence[Evaluator]) -> Arm:
    return Arm(label=label, runs=[await evaluator.run() for evaluator in evaluators])
