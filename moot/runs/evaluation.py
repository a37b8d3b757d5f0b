"""Evaluating one method on a set of questions."""

import asyncio
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from moot.data import load
from moot.errors import InputError
from moot.graphs import compile_graph, find_method, method_name
from moot.graphs.running import input_of, refuse_review, result_of
from moot.models import Caller
from moot.nodes.intake import read_task
from moot.plugins import load_function
from moot.records import Problem
from moot.runs.batch import Row, Work, folder_for, work_through, writing
from moot.runs.folder import claim, record, recorded
from moot.runs.grading import grade
from moot.runs.results import Evaluation
from moot.runtime.resources import Resources
from moot.settings import EvalSettings, RunSettings


async def evaluate(data: Any, settings: EvalSettings) -> Evaluation:
    problems = await asyncio.to_thread(load_problems, data, settings)
    folder, scratch = folder_for(settings)
    with writing(folder, settings) as caller:
        evaluator = Evaluator(problems, folder, settings, caller, method_name(settings.method))
        evaluation = await evaluator.run()
    evaluation._scratch = scratch
    return evaluation


def load_problems(data: Any, settings: RunSettings) -> list[Problem]:
    """Every question is checked here, before any call is paid for."""
    refuse_review(settings)
    options = settings.model_dump(include={"split", "limit", "data_seed", "data_dir", "columns"})
    problems = load(data, **options)
    for problem in problems:
        try:
            read_task(input_of(problem), settings.answer_type)
        except InputError as error:
            raise InputError(f"Question {problem.id}: {error}") from None
    return problems


class Evaluator:
    """Making one checks its settings against its folder. Running it pays for the calls."""

    def __init__(
        self,
        problems: Sequence[Problem],
        folder: Path,
        settings: EvalSettings,
        caller: Caller,
        label: str,
    ) -> None:
        self.problems, self.folder, self.settings, self.label = problems, folder, settings, label
        self.caller = caller
        find_method(settings.method)  # A mistyped method is reported before a missing key.
        resources = Resources(settings, caller)
        self._work = _examiner(resources, settings)
        prices = {name: model.settings.price for name, model in resources.models.items()}
        cautions = []
        if seen := sum(problem.key in resources.trained_on for problem in problems):
            cautions.append(
                f"{label} was trained on {seen} of these {len(problems)} questions, so its "
                "accuracy here may flatter it. Evaluate on another split."
            )
        if not settings.grader and all(problem.gold is None for problem in problems):
            cautions.append(
                "No question has a gold answer, so none will be graded. If the answers are in a "
                "column other than gold or answer, name it: --columns gold=NAME."
            )
        for caution in cautions:
            warnings.warn(caution, stacklevel=1)
        manifest = claim(
            folder,
            "eval",
            recorded(settings.replace(**resources.settings.given())),
            resources.fingerprints(),
            problems,
        )
        known = {name: price.model_dump() for name, price in prices.items() if price}
        self.record = partial(
            record, folder, manifest, label=label, prices=known, warnings=cautions
        )

    async def run(self) -> Evaluation:
        self.record()
        settings, work = self.settings, self._work

        def rebuilt(caller: Caller) -> Work:
            return _examiner(Resources(settings, caller), settings)

        make_work = rebuilt if settings.ray else lambda _: work
        await work_through(self.problems, make_work, self.caller, self.folder, settings, self.label)
        return Evaluation.open(self.folder)


def _examiner(resources: Resources, settings: EvalSettings) -> Work:
    graph = compile_graph(resources)
    grader = load_function(settings.grader) if settings.grader else None

    async def answer(problem: Problem) -> Row:
        given = input_of(problem)
        result = result_of(await graph.ainvoke(given), given, settings)
        return await grade(problem, result, resources, grader)

    return answer
