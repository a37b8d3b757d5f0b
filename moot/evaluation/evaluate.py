"""Evaluating one method on a set of questions."""

import asyncio
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from moot.data import load
from moot.errors import InputError
from moot.evaluation import kept_calls
from moot.evaluation.batch import Work, folder_for, work_through, writing
from moot.evaluation.grading import READER_VERSION, check_golds, grade, grader_of
from moot.evaluation.replay.folders import regrade
from moot.evaluation.results import Evaluation
from moot.graphs import Graph, compile_graph, find_method, method_name
from moot.graphs.loop import DebateGraph
from moot.graphs.running import input_of, refuse_review, result_of
from moot.graphs.unused import ignored, unsent_templates, warnings_for
from moot.models import Caller
from moot.nodes.intake import read_task
from moot.records import Problem, Result
from moot.runtime.resources import Resources
from moot.runtime.tuned_policy import TunedResources, resources_of
from moot.settings import (
    EvalSettings,
    ReplaySettings,
    RunSettings,
    Tag,
    TrainingSettings,
    TuneSettings,
    is_own,
    tagged,
)
from moot.storage.resume import Fingerprints, RunFolder, with_run_defaults
from moot.storage.rows import Row


async def evaluate(data: Any, settings: EvalSettings) -> Evaluation:
    folder, scratch = folder_for(settings)
    begun = with_run_defaults(settings, folder)
    cautions = warnings_for(ignored(begun, settings.given()))
    problems = await asyncio.to_thread(load_problems, data, settings, cautions.append)
    with writing(folder, settings) as caller:
        evaluator = Evaluator(problems, folder, settings, caller, label_of(begun), cautions)
        evaluator.resources.refuse_other_models()
        evaluation = await evaluator.run()
    return evaluation.keep_alive(scratch)


class Evaluator:
    """One evaluation. The constructor checks it against its folder, and `run` makes the calls."""

    def __init__(
        self,
        problems: Sequence[Problem],
        folder: Path,
        settings: EvalSettings,
        caller: Caller,
        label: str,
        cautions: Sequence[str] = (),
        *,
        quiet: bool = False,
    ) -> None:
        """With `quiet`, cautions are recorded but not shown, since a larger run shows them."""
        find_method(settings.method)  # A mistyped method is reported before a missing key.
        self.resources = resources = resources_of(with_run_defaults(settings, folder), caller)
        self.settings = settings.replace(**resources.settings.given())
        check_golds(problems, self.settings)
        self.problems, self.folder, self.label, self.caller = problems, folder, label, caller
        graph = compile_graph(resources)
        self._debate = partial(_debate, graph, self.settings)
        self._work = _debate_and_grade(graph, resources, self.settings)
        self._seen = sum(bool({one.key, one.whole_key} & resources.trained_on) for one in problems)
        cautions = [*cautions, *self._cautions(needs_golds=not quiet)]
        if not quiet:
            for caution in cautions:
                warnings.warn(caution, stacklevel=1)
        cautions += resources.cautions
        prints = fingerprinted(resources)
        self._run_folder = RunFolder(folder, "eval", self.settings, problems, prints)
        self.is_begun = self._run_folder.earlier is not None
        self.manifest = manifest = self._run_folder.manifest
        manifest.label, manifest.warnings, manifest.seen = label, cautions, self._seen > 0
        prices = {name: model.settings.price for name, model in resources.models.items()}
        manifest.prices = {name: price for name, price in prices.items() if price}
        if isinstance(graph.builder, DebateGraph):
            in_force = {"rounds": settings.rounds} | graph.builder.in_force()
            manifest.shape = {key: in_force[key] for key in ("agents", "rounds")}
        if isinstance(resources, TunedResources):  # A replay has no other way to know the policy.
            policy = resources.policy.manifest
            manifest.tuned = policy.model_dump(mode="json", exclude={"fingerprints", "probe"})

    def record(self) -> None:
        self._run_folder.record()

    async def run(self) -> Evaluation:
        self.record()
        await self._regrade_if_reader_changed()
        settings = self.settings

        def rebuilt(caller: Caller) -> Work:
            resources = resources_of(settings, caller)
            return _debate_and_grade(compile_graph(resources), resources, settings)

        make_work = rebuilt if settings.ray else lambda _: self._work
        try:
            await work_through(
                self.problems, make_work, self.caller, self.folder, settings, self.label
            )
            if settings.keep_prompts:
                await kept_calls.backfill(self.folder, self.problems, self._debate, self.resources)
                gaps = kept_calls.gaps(self.folder)
                self.manifest.warnings += [f"{self.label}: {gap}" for gap in gaps]
        finally:
            self.record()
        return Evaluation.open(self.folder)

    async def _regrade_if_reader_changed(self) -> None:
        if self.is_begun and self.manifest.reader != READER_VERSION:
            own = {"vote": self.settings.vote} if is_own(self.settings.vote) else {}
            own |= {"reader": self.settings.reader} if self.settings.reader else {}
            as_before = ReplaySettings.parse({"grader": self.settings.grader, **own})
            by_id = {problem.id: problem for problem in self.problems}
            if changed := await regrade(self.folder, as_before, by_id):
                caution = (
                    f"{self.label}: answers are read differently since this run began, so its "
                    f"stored replies were read again. That changed {changed} of its results."
                )
                warnings.warn(caution, stacklevel=1)
                self.manifest.warnings.append(caution)
        self.manifest.reader = READER_VERSION
        self.record()

    def _cautions(self, needs_golds: bool) -> list[str]:
        problems, cautions = self.problems, []
        fitted = "tuned" if self.settings.policy else "trained"
        if seen := self._seen:
            cautions.append(
                f"{self.label} was {fitted} on {seen} of these {len(problems)} questions, so its "
                "accuracy here may flatter it. Evaluate on another split."
            )
        if needs_golds and not self.settings.grader and all(one.gold is None for one in problems):
            cautions.append(
                "No question has a gold answer, so none will be graded. If the answers are in a "
                "column other than gold or answer, name it: --columns gold=NAME."
            )
        return cautions


def label_of(settings: EvalSettings) -> str:
    name = method_name(settings.method)
    return f"{name}+lead" if "lead" in settings.implied() else name


def load_problems(
    data: Any, settings: RunSettings, warn: Callable[[str], object] | None = None
) -> list[Problem]:
    """Load the questions and check each one, before any call is paid for."""
    refuse_review(settings)
    for_fitting = isinstance(settings, TrainingSettings | TuneSettings)
    loading = settings.model_dump(include=set(tagged(Tag.DATA | Tag.SAMPLE)))
    problems = load(data, warn=warn, for_fitting=for_fitting, **loading)
    for problem in problems:
        try:
            read_task(input_of(problem), settings.answer_type)
        except InputError as error:
            raise InputError(f"Question {problem.id}: {error}") from None
    return problems


def fingerprinted(resources: Resources) -> Fingerprints:
    """Fingerprint the models, prompts and tools, which a resumed run must still have."""
    conditions: dict[str, Any] = {}
    for tool in resources.tools:
        conditions[f"the description of {tool.name}"] = tool.description
        conditions[f"the signature of {tool.name}"] = list(tool.args)
    for name, model in resources.models.items():
        if resources.settings.budget_cost and model.settings.price:
            conditions[f"the price of {name}"] = model.settings.price.model_dump()
    unsent = unsent_templates(resources.settings) - resources.prompts.included
    aliases = {
        model.name: model.settings.model
        for model in resources.agents
        if not (model.borrowed or model.name == model.settings.model or _is_path(model.weights))
    }
    return Fingerprints(resources.fingerprints(), conditions, unsent, aliases)


def _is_path(weights: str | None) -> bool:
    """Whether weights are named by a folder, which may exist only on their server."""
    return weights is not None and (weights.startswith(("/", "~", ".")) or Path(weights).exists())


def _debate_and_grade(graph: Graph, resources: Resources, settings: EvalSettings) -> Work:
    grader = grader_of(settings)
    debate = partial(_debate, graph, settings)

    async def work(problem: Problem) -> Row:
        if not settings.keep_prompts:
            return await grade(problem, await debate(problem), resources, grader)
        result, calls = await kept_calls.debate_and_keep(debate, problem, resources)
        return await grade(problem, result, resources, grader) | {kept_calls.KEPT: calls}

    return work


async def _debate(graph: Graph, settings: EvalSettings, problem: Problem) -> Result:
    given = input_of(problem)
    return result_of(await graph.ainvoke(given), given, settings)
