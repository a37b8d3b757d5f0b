"""The debates of CMAD's training, and comparing the teams that a run could serve."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from moot.evaluation.batch import Work
from moot.evaluation.grading import grade, grading_form, is_restated
from moot.forms.objects import as_object
from moot.graphs import compile_graph, self_consistency
from moot.graphs.running import input_of, result_of
from moot.learned.cmad.generator import Generator
from moot.models import Caller, Model
from moot.records import Problem, Usage
from moot.runtime.resources import Resources
from moot.settings import CmadSettings, Tag, tagged
from moot.storage.rows import Row
from moot.trainers.cmad.credit import with_the_vote

SELECTION_KEYS = ("examples", "others", "kept", "echoes")


class Trial(NamedTuple):
    """One question's trial: the model that answers it, once with each strategy."""

    model: str
    strategies: list[str]


def trainee(resources: Resources) -> Model:
    return resources.helpers.get("generator") or resources.agents[0]


def debater(
    settings: CmadSettings, trained: Path | None, build: Callable[[Resources], Any], caller: Caller
) -> Work:
    """The function that runs the graph of `build` on one problem, with this generator."""
    resources = Resources(settings, caller)
    if trained:
        resources.generator = Generator(trained)
        if model := resources.generator.model(settings, trainee(resources)):
            resources.helpers["generator"] = resources.bind(model)
    graph = compile_graph(resources, build=build)

    async def work(problem: Problem) -> Row:
        given = input_of(problem)
        output = await graph.ainvoke(given)
        row = await grade(problem, result_of(output, given, settings), resources)
        return row | {key: output[key] for key in SELECTION_KEYS if key in output}

    return work


def trier(settings: CmadSettings, trials: Mapping[str, Trial], caller: Caller) -> Work:
    """The function that has a reply written and graded for each strategy in a problem's trial."""
    left_out = {*tagged(Tag.EXTRA), "samples"} - {"output_schema"}  # None may cut a trial short.
    if settings.vote == "fields":
        left_out.remove("vote")
    values = {name: value for name, value in settings.given().items() if name not in left_out}
    resources = Resources(CmadSettings.parse(values | {"rounds": 1}), caller)
    graph = compile_graph(resources, build=self_consistency.build)

    async def vote(problem: Problem, strategies: list[str]) -> Row:
        seats = {"model": [trials[problem.id].model], "strategy": strategies}
        given = input_of(problem)
        output = await graph.ainvoke(given, context=seats | {"agents": len(strategies)})
        return await grade(problem, result_of(output, given, settings), resources)

    async def work(problem: Problem) -> Row:
        strategies = trials[problem.id].strategies
        form = grading_form(problem, resources.settings, resources.schema, resources.reader)
        is_an_object = is_restated(form, resources.settings) and as_object(problem.gold)
        if problem.gold is None or not (form.is_open or is_an_object):
            return await vote(problem, strategies)
        # Only a debate's outcome can be graded here, so each strategy has one of its own.
        return _joined(await asyncio.gather(*(vote(problem, [one]) for one in strategies)))

    return work


def _joined(rows: Sequence[Row]) -> Row:
    """The rows of several lone agents, as one row with a graded turn for each."""
    return rows[0] | {
        "strategies": [row["turns"][0]["strategy"] or "" for row in rows],
        "turns": [
            row["turns"][0] | {"agent": agent, "correct": row["correct"]}
            for agent, row in enumerate(rows, 1)
        ],
        "usage": Usage.total(Usage(**row["usage"]) for row in rows).model_dump(),
        "failed_calls": sum(row["failed_calls"] for row in rows),
    }


async def grades_of(
    teams: Mapping[str, Sequence[Row]], problems: Sequence[Problem], resources: Resources
) -> tuple[dict[str, list[bool]], bool]:
    """Each team's grades on the questions that all answered, and whether they are by golds.

    With no golds, an answer is right if it wins the vote of all the teams' first replies.
    """
    by_index = [{row["index"]: row for row in rows} for rows in teams.values()]
    shared = sorted(set.intersection(*map(set, by_index)))
    questions = {index: [rows[index] for rows in by_index] for index in shared}
    grades = [[row["correct"] for row in rows] for rows in questions.values()]
    grades = [one for one in grades if None not in one]
    by_gold = bool(grades)
    if not by_gold:
        grades = [await _by_vote(rows, problems[n], resources) for n, rows in questions.items()]
    return {name: [one[n] for one in grades] for n, name in enumerate(teams)}, by_gold


async def _by_vote(rows: Sequence[Row], problem: Problem, resources: Resources) -> list[bool]:
    form = grading_form(problem, resources.settings, resources.schema, resources.reader)
    ballots = [turn["answer"] for row in rows for turn in row["turns"] if turn["round"] == 1]
    groups, _ = await form.group([*(row["answer"] for row in rows), *ballots])
    return with_the_vote(groups[: len(rows)], groups[len(rows) :])
