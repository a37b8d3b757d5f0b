"""The fingerprint of a run's questions, and of the same file as Moot 0.1 would have read it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from moot.data.furniture import is_rule, is_total
from moot.files import digest
from moot.records import Problem
from moot.runs.log import LOG, read_rows


def data_fingerprint(problems: Sequence[Problem]) -> str:
    def content(problem: Problem) -> dict[str, Any]:
        """Without what cannot change a grade, so that older fingerprints still hold."""
        fields = asdict(problem)
        del fields["metadata"]
        if not problem.also_right:
            del fields["also_right"]
        return fields

    return digest([digest(content(problem)) for problem in problems])


def first_release_readings(problems: Sequence[Problem], folder: Path) -> Iterator[list[Problem]]:
    """What Moot 0.1 may have made of these: it took totals for questions, and missed some golds.

    Its debates of the real questions hold all the same, since no debate sees a gold.
    """
    asked = {problem.question for problem in problems}
    rows = {row["index"]: row for log in folder.rglob(LOG) for row in read_rows(log.parent)}
    then = [replace(problem, also_right=()) for problem in problems]
    ungraded = [replace(problem, gold=None) for problem in then]
    for index, row in sorted(rows.items()):
        question = row["question"]
        if question not in asked and (is_total(row["id"], question) or is_rule([question])):
            for reading in (then, ungraded):
                reading.insert(index, Problem(id=row["id"], question=question, gold=row["gold"]))
    yield then
    yield ungraded
