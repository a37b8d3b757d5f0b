"""Grouping and grading from async code."""

import math
from collections.abc import Iterable, Sequence

from moot.answers.equivalence import group, is_correct
from moot.records import AnswerType


async def agroup(
    answers: Sequence[str | None],
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
    *,
    seconds: float = math.inf,
) -> tuple[list[int | None], list[str]]:
    """The numbers that `group` gives, and the answers that were given up on."""
    return group(answers, answer_type, choices), []


async def are_correct(
    answers: Iterable[str | None],
    golds: Sequence[str],
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
) -> dict[str | None, bool]:
    """Whether each answer is right by any one of the golds."""
    return {a: any(is_correct(a, gold, answer_type, choices) for gold in golds) for a in answers}
