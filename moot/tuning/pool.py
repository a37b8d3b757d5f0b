"""The recorded replies that tuning replays, with all members' answers grouped together."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from moot.evaluation.grading import Grader, by_function
from moot.evaluation.results import Evaluation
from moot.forms import Form, Reader, form_for
from moot.learned.probe import Graded, Probe, Vectors, fit_probe
from moot.learned.tuned_policy import DebateSpec, Member
from moot.policies.calibration import was_lost
from moot.policies.transcript import Check
from moot.records import Problem, Result, Tokens, Turn, Usage
from moot.runtime.budget import cost_of
from moot.settings import MethodSettings, Price
from moot.storage.rows import Row

Key = tuple[str, str | None]
"""A member's model and strategy."""


class Sample(NamedTuple):
    answer: str | None
    group: int | None
    """Equivalent answers to one question share a group, whoever gave them."""
    is_right: bool
    cost: float
    round: int = 1
    wording: str | None = None
    was_lost: bool = False
    """Whether it failed, or was cut off or withheld. A debate that meets one has no confidence."""
    vectors: Vectors = MappingProxyType({})
    chance: float | None = None
    """By a probe that was fitted without this question."""


@dataclass(frozen=True, slots=True)
class Question:
    key: str
    samples: Mapping[Key, Sequence[Sample]]
    debates: Mapping[str, Sequence[Sample]] = field(default_factory=dict)
    """Each method's turns. The first bears the whole debate's cost."""
    debate_calls: Mapping[str, int] = field(default_factory=dict)
    grade: Callable[[str], Awaitable[bool]] | None = None
    """Grades an answer that no sample gave, as a vote on each field may make."""
    gold: str | None = None


@dataclass(frozen=True)
class Pool:
    questions: Sequence[Question]
    members: Sequence[Member]
    """Each with the number of its samples as `calls`."""
    debates: Sequence[DebateSpec] = ()
    has_golds: bool = True
    settings: MethodSettings = field(default_factory=MethodSettings)
    """The settings that every candidate shares."""
    schema: Any = None
    check: Check | None = None
    """The user's check, for objects that a vote merges. The samples have already passed it."""


def key_of(member: Member) -> Key:
    return member.model, member.strategy


def with_probe(pool: Pool, reads_all: bool) -> tuple[Pool, Probe | None]:
    """Fit a probe to the members' hidden states, if there are any, and give each its chance."""

    def is_probed(sample: Sample) -> bool:
        return bool(sample.vectors) and sample.answer is not None

    graded = [
        Graded(question.key, sample.vectors, sample.is_right)
        for question in pool.questions
        for samples in question.samples.values()
        for sample in filter(is_probed, samples)
    ]
    if not (graded and pool.has_golds):
        return pool, None
    probe, found = fit_probe(graded, reads_all)
    chances = iter(found)

    def scored(samples: Sequence[Sample]) -> list[Sample]:
        return [one._replace(chance=next(chances)) if is_probed(one) else one for one in samples]

    questions = [
        replace(question, samples={key: scored(own) for key, own in question.samples.items()})
        for question in pool.questions
    ]
    return replace(pool, questions=questions), probe


class _Recorded(NamedTuple):
    """All that is kept of a row, since every member's are in memory at once."""

    samples: list[Sample]
    calls: int


@dataclass(frozen=True)
class PoolBuilder:
    """Reads the recorded evaluations into a `Pool`: grades, prices and groups each reply."""

    settings: MethodSettings
    schema: Any
    prices: Mapping[str, Price] | None
    """None to count tokens."""
    grader: Grader | None
    check: Check | None
    warn: Callable[[str], None]
    reader: Reader | None = None
    _ungraded: set[str] = field(default_factory=set)

    @property
    def unit(self) -> Literal["tokens", "cost"]:
        return "tokens" if self.prices is None else "cost"

    async def build(
        self,
        problems: Sequence[Problem],
        recordings: Sequence[tuple[Member | DebateSpec, Evaluation]],
    ) -> Pool:
        by_id = {problem.id: problem for problem in problems}
        sources = [source for source, _ in recordings]
        tables = []
        for source, found in recordings:
            rows = (row for row in found.rows() if not row["error"])
            tables.append({r["id"]: await self._read(r, by_id[r["id"]], source) for r in rows})
        whole = [problem for problem in problems if all(problem.id in table for table in tables)]
        if left_out := len(problems) - len(whole):
            self.warn(
                f"{left_out} of {len(problems)} questions are left out, since a member or a debate "
                "failed on them. The same command retries them."
            )
        if self._ungraded:
            self.warn(f"{len(self._ungraded)} questions are left out, since the grader gave None.")
            whole = [problem for problem in whole if problem.id not in self._ungraded]
        questions = [
            await self._question(problem, sources, [table[problem.id] for table in tables])
            for problem in whole
        ]
        return Pool(
            questions,
            members=[source for source in sources if isinstance(source, Member)],
            debates=[source for source in sources if isinstance(source, DebateSpec)],
            has_golds=bool(self.grader) or problems[0].gold is not None,
            settings=self.settings,
            schema=self.schema,
            check=self.check,
        )

    async def _read(self, row: Row, problem: Problem, source: Member | DebateSpec) -> _Recorded:
        turns = [turn for turn in row["turns"] if turn["chosen"]]
        if isinstance(source, Member):
            costs = [self._cost(Usage.of(t["model"], Tokens.model_validate(t))) for t in turns]
        else:
            costs = [self._cost(Usage(**row["usage"]))] + [0.0] * (len(turns) - 1)
        samples = []
        for turn, cost in zip(turns, costs, strict=True):
            answer = None if turn["group"] is None else turn["answer"]
            is_right = answer is not None and await self._is_right(turn, problem)
            wording, is_lost = turn.get("wording"), was_lost(Turn(**turn))
            sample = Sample(answer, None, is_right, cost, turn["round"], wording, is_lost)
            samples.append(sample._replace(vectors=turn.get("vectors", {})))
        return _Recorded(samples, row["usage"]["calls"])

    async def _is_right(self, turn: Row, problem: Problem) -> bool:
        if self.grader is None:
            return bool(turn.get("correct"))
        return await self._grade(problem, turn["answer"], turn["text"])

    async def _grade(self, problem: Problem, answer: str, reply: str | None = None) -> bool:
        if self.grader:
            result = Result(question=problem.question, answer=answer, reply=reply or answer)
            verdict = await by_function(self.grader, problem, result)
            if verdict is None:
                self._ungraded.add(problem.id)
            return bool(verdict)
        if problem.gold is None:
            return False
        grades = await self._form(problem).grade([answer], [problem.gold, *problem.also_right])
        return grades[answer]

    def _form(self, problem: Problem) -> Form:
        return form_for(self.settings, problem.choices, self.schema, self.reader)

    async def _question(
        self,
        problem: Problem,
        sources: Sequence[Member | DebateSpec],
        recorded: Sequence[_Recorded],
    ) -> Question:
        turns = [
            Turn(round=1, agent=1, answer=sample.answer, wording=sample.wording)
            for one in recorded
            for sample in one.samples
        ]
        await self._form(problem).group_turns(turns)
        groups = (turn.group for turn in turns)
        samples: dict[Key, Sequence[Sample]] = {}
        debates: dict[str, Sequence[Sample]] = {}
        calls: dict[str, int] = {}
        for source, one in zip(sources, recorded, strict=True):
            grouped = [sample._replace(group=next(groups)) for sample in one.samples]
            if isinstance(source, Member):
                samples[key_of(source)] = grouped
            else:
                debates[source.method], calls[source.method] = grouped, one.calls
        grade = partial(self._grade, problem)
        return Question(problem.whole_key, samples, debates, calls, grade, problem.gold)

    def _cost(self, usage: Usage) -> float:
        return usage.total_tokens if self.prices is None else cost_of(usage, self.prices) or 0.0
