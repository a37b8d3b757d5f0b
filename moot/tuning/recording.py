"""Recording each member's and each debate's replies, as one evaluation for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from moot.errors import DebateError, InputError, unknown
from moot.evaluation.evaluate import Evaluator
from moot.evaluation.results import Evaluation
from moot.files import digest
from moot.graphs import METHODS
from moot.learned.tuned_policy import DebateSpec, Member
from moot.models import Model
from moot.models.model import innermost
from moot.records import Problem
from moot.runtime.resources import Resources
from moot.settings import EvalSettings, MethodSettings, Tag, TuneSettings, tagged

FIRST_QUESTIONS = 3
"""Everyone is tried on these first, so that one that always fails is found before much is paid."""


@dataclass(frozen=True)
class Source:
    """A member or a debate, with the evaluation that records it."""

    of: Member | DebateSpec
    evaluator: Evaluator

    @property
    def calls(self) -> int:
        """The calls for one question. For a debate, this is an estimate."""
        shape = self.evaluator.manifest.shape
        return int(shape["agents"] * shape["rounds"])


class Recorder:
    def __init__(
        self,
        problems: Sequence[Problem],
        folder: Path,
        settings: TuneSettings,
        resources: Resources,
        learned: Sequence[str] = (),
    ) -> None:
        """`learned` are strategies that each model follows as a further member."""
        self._problems, self._folder, self._settings = problems, folder, settings
        self._resources = resources
        members = self._members(learned)
        self._specs = {
            model.name: spec if isinstance(spec, str) else model  # Ray's workers need the string.
            for spec, model in zip(settings.model, resources.agents, strict=True)
        }
        self.sources = [*map(self._of_member, members), *map(self._of_debate, settings.methods)]

    async def record(self) -> list[Evaluation]:
        for source in self.sources:
            await self._try_out(source)
        return [await source.evaluator.run() for source in self.sources]

    def _members(self, learned: Sequence[str]) -> list[Member]:
        models, strategies = self._resources.agents, self._settings.strategy or [""]
        pairs = [
            (models[n % len(models)], strategies[n % len(strategies)] or None)
            for n in range(max(len(models), len(strategies)))
        ]
        pairs += [(model, strategy) for strategy in learned for model in models]
        members = (
            Member(model=model.name, strategy=strategy, calls=self._samples(model))
            for model, strategy in pairs
        )
        return list(dict.fromkeys(members))

    def _samples(self, model: Model) -> int:
        temperature = model.settings.temperature
        if temperature is None and "temperature" in self._settings.model_fields_set:
            temperature = self._settings.temperature
        if temperature is None and model.borrowed:
            temperature = getattr(innermost(model.chat), "temperature", None)
        return 1 if temperature == 0 else self._settings.samples

    def _of_member(self, member: Member) -> Source:
        plan = {"method": "self-consistency", "samples": member.calls}
        plan |= {"model": [self._specs[member.model]], "strategy": [member.strategy or ""]}
        label = member.model + (f" ({member.strategy:.30})" if member.strategy else "")
        name = f"members/{digest(member.model_dump())[:12]}"
        if embedder := self._resources.sight.embedder_for(self._resources.models[member.model]):
            # Rows that lack the hidden states are made again, from the stored calls.
            own = self._settings.embedder if self._settings.embedder_is_a_model else None
            name += f"-{digest([embedder.space, own])[:8]}"
            plan |= {"keep_vectors": True, "embedder": own}
        return Source(member, self._evaluator(name, label, plan))

    def _of_debate(self, method: str) -> Source:
        if method not in METHODS:
            raise unknown("method", method, METHODS)
        if METHODS[method].rule:
            raise InputError(f"A policy takes its debate's majority, so it cannot use {method}.")
        given = self._settings.given()
        shape = {name: given[name] for name in tagged(Tag.LAYOUT) if name in given}
        parts = {part: given.get(part) for part in METHODS[method].trained_parts}
        plan = {"method": method, "model": list(self._specs.values()), **shape, **parts}
        if parts.get("team") and self._settings.embedder_is_a_model:
            plan["embedder"] = self._settings.embedder
        models = tuple(self._specs)
        evaluator = self._evaluator(f"debates/{method}-{digest(models)[:8]}", method, plan)
        trained, in_force = evaluator.resources.learned, evaluator.settings
        # A recording that is resumed keeps the layout that it began with.
        shape = {
            name: getattr(in_force, name)
            for name in tagged(Tag.LAYOUT)
            if name in shape or getattr(in_force, name) != getattr(self._settings, name)
        }
        if parts.get("generator") and "generator" not in trained:
            raise InputError("A policy's debate takes a trained folder as `generator`, or none.")
        spec = DebateSpec(method=method, models=models, settings=shape, trained=trained)
        return Source(spec, evaluator)

    def _evaluator(self, name: str, label: str, plan: dict[str, Any]) -> Evaluator:
        shared = self._settings.given(EvalSettings)
        for key in (*tagged(Tag.TUNED | Tag.NOT_TUNED | Tag.TRAINED), "grader", "embedder"):
            shared.pop(key, None)
        if shared.get("vote") != "fields":
            shared.pop("vote", None)
            shared.pop("output_schema", None)  # Restating a reply has no part in the vote.
        settings = EvalSettings.parse(shared | plan | {"seed_by_seat": False})
        caller = self._resources.caller
        return Evaluator(self._problems, self._folder / name, settings, caller, label, quiet=True)

    async def _try_out(self, source: Source) -> None:
        """Run a new source on the first questions, and stop if all fail. The calls are reused."""
        whole = source.evaluator
        if whole.is_begun or whole.settings.ray:
            return
        with TemporaryDirectory() as scratch:
            first, quiet = self._problems[:FIRST_QUESTIONS], whole.settings.replace(progress=False)
            trial = Evaluator(first, Path(scratch), quiet, whole.caller, whole.label, quiet=True)
            refuse_if_always_failing(await trial.run())


def refuse_if_always_failing(found: Evaluation) -> None:
    if found.n_errors == found.n:
        error = next(found.rows())["error"]
        raise DebateError(
            f"{found.label} failed on all of its {found.n} questions, so tuning has stopped. "
            f"Mend it or leave it out, and the same command resumes. {error}"
        )


def shaping(settings: TuneSettings) -> dict[str, Any]:
    """The method's settings that shape a member's replies, and so belong to the policy."""
    elsewhere = {*tagged(Tag.TUNED | Tag.NOT_TUNED), "seed", "stream_tokens", "review_below"}
    if settings.vote != "fields":
        elsewhere.add("vote")
    names = settings.given(MethodSettings).keys() - elsewhere
    return settings.model_dump(mode="json", include=names)
