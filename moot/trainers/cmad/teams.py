"""Debating with a generator in training, and comparing the teams that a run could serve."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from moot.evaluation.batch import Work
from moot.evaluation.grading import grade, grading_form
from moot.graphs import compile_graph
from moot.graphs.running import input_of, result_of
from moot.learned.cmad.generator import Generator
from moot.models import Caller, Model
from moot.records import Problem
from moot.runtime.resources import Resources
from moot.settings import CmadSettings
from moot.storage.rows import Row
from moot.trainers.cmad.credit import with_the_vote

SELECTION_KEYS = ("examples", "others", "kept", "echoes")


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
