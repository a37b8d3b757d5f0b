"""Grouping and grading from async code, which waits for LaTeX without holding a thread."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from moot.answers import symbolic
from moot.answers.equivalence import compare, group, restates
from moot.answers.numbers import parse_numbers
from moot.records import AnswerType

T = TypeVar("T")


async def agroup(
    answers: Sequence[str | None],
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
    seconds: float = math.inf,
) -> tuple[list[int | None], list[str]]:
    """The numbers that `group` gives, and the answers that could not be compared in time."""
    inquiry = _Inquiry(answer_type, choices, seconds)
    numbers = await inquiry.settle(lambda: group(answers, answer_type, choices, inquiry.same))
    return numbers, [a for a in dict.fromkeys(answers) if a is not None and a in inquiry.given_up]


async def are_correct(
    answers: Iterable[str | None],
    golds: Sequence[str],
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
) -> dict[str | None, bool]:
    """Whether each answer is right, by any one of the golds."""
    inquiry, distinct = _Inquiry(answer_type, choices, math.inf), dict.fromkeys(answers)

    def is_right(answer: str | None) -> bool:
        return answer is not None and any(
            restates(answer, gold, answer_type, choices) or inquiry.same(answer, gold)
            for gold in golds
        )

    return await inquiry.settle(lambda: {answer: is_right(answer) for answer in distinct})


class _Inquiry:
    """Compares answers at once, and notes the pairs whose verdict has to be waited for."""

    def __init__(self, answer_type: AnswerType, choices: Sequence[str], seconds: float) -> None:
        self._answer_type, self._choices = answer_type, choices
        self._deadline = time.monotonic() + seconds
        self._open: dict[tuple[str, str], tuple[str, str]] = {}
        self._settled: dict[tuple[str, str], bool] = {}
        self.given_up: set[str] = set()

    def same(self, a: str, b: str) -> bool:
        verdict = compare(a, b, self._answer_type, self._choices)
        if isinstance(verdict, bool):
            return verdict
        pair = min(a, b), max(a, b)
        if pair not in self._settled:
            self._open[pair] = verdict
        return self._settled.get(pair, False)

    async def settle(self, compute: Callable[[], T]) -> T:
        """Compute again with the workers' verdicts, until none is missing."""
        result = compute()
        while self._open:
            for pair, expressions in self._open.items():
                self._settled[pair] = await self._are_equal(pair, expressions)
            self._open.clear()
            result = compute()
        return result

    async def _are_equal(self, answers: tuple[str, str], expressions: tuple[str, str]) -> bool:
        if not self.given_up.isdisjoint(answers):
            return False
        questions = [([answer], [part]) for answer, part in zip(answers, expressions, strict=True)]
        for suspects, asked in [*questions, (list(answers), list(expressions))]:
            verdict = await self._ask(asked)
            if verdict is None:
                unsettled = suspects if time.monotonic() < self._deadline else answers
                # A plain number is never the cause, and can still be compared with others.
                self.given_up.update(answer for answer in unsettled if not parse_numbers(answer))
            if not verdict:
                return False
        return True

    async def _ask(self, expressions: Sequence[str]) -> bool | None:
        verdict = symbolic.ask(*expressions)
        left = min(self._deadline - time.monotonic(), 86_400)
        if not verdict.done() and left > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(verdict), left)
        return verdict.result() if verdict.done() else None
