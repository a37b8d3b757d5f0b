"""Trying a design on recorded replies, with the policy code that the live graph runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from moot.learned.regression import Array
from moot.learned.tuned_policy import DebateSpec, Design
from moot.policies import OwnParts, Seat, Transcript, Verdict, policy_for
from moot.policies.calibration import Evidence, evidence, mean_log_odds
from moot.policies.policy import simulate
from moot.records import Turn
from moot.tuning.pool import Pool, Question, Sample, key_of

ENOUGH_TRIALS = 1200
"""Samples are taken in several orders, to steady the figures, up to about so many trials."""


class Trial(NamedTuple):
    """One design on one question, with the samples in one order."""

    is_right: bool
    cost: float
    calls: int
    group: int | str | None
    """The same for trials of one question that gave the same answer."""
    agreement: float
    evidence: Evidence | None
    """None if there was no answer, or a reply was lost."""


@dataclass(frozen=True)
class TrialSet:
    """A design's trials: for each question, one in each order."""

    trials: Sequence[Sequence[Trial]]

    def each(self, figure: str) -> Array:
        """A figure of every trial, with a row for each question."""
        return np.array([[getattr(one, figure) for one in orders] for orders in self.trials], float)

    def of(self, figure: str) -> Array:
        """Each question's mean."""
        return np.asarray(self.each(figure).mean(axis=1))

    def mean(self, figure: str) -> float:
        return float(self.of(figure).mean())


class Trials:
    """Runs designs on a pool's questions, and remembers what it has run."""

    def __init__(self, pool: Pool, orders: int | None = None) -> None:
        self.pool = pool
        most = max(member.calls for member in pool.members)
        count = min(most, orders or max(1, ENOUGH_TRIALS // len(pool.questions)))
        self._shifts = [most * order // count for order in range(count)]
        self._simulators: dict[str, _Simulator] = {}

    async def run(self, design: Design, questions: Sequence[int]) -> TrialSet:
        name = design.model_dump_json()
        if name not in self._simulators:
            self._simulators[name] = _Simulator(design, self.pool)
        simulator = self._simulators[name]
        for index in questions:
            if index not in simulator.trials:
                question = self.pool.questions[index]
                simulator.trials[index] = [await simulator.trial(question, n) for n in self._shifts]
        return TrialSet([simulator.trials[index] for index in questions])


class _Outcome(NamedTuple):
    asked: int
    was_escalated: bool
    winner: int | None
    """The place of a sample that gave the answer, where the escalation's come first."""
    verdict: Verdict


class _Simulator:
    """Runs one design's policy on recorded samples."""

    def __init__(self, design: Design, pool: Pool) -> None:
        self.trials: dict[int, list[Trial]] = {}
        self._design = design
        plan = design.settings()
        self._models = plan.pop("model")
        self._merges = pool.settings.vote == "fields"
        vote = "fields" if self._merges else "weighted"
        self._settings = pool.settings.model_copy(update={"vote": vote, **plan})
        self._task = {"question": "", "choices": [], "output_schema": pool.schema}
        self._policy = policy_for(self._settings, OwnParts(), pool.check)
        seats = [key_of(seat) for seat in design.seats()]
        self._sample_indices = [(key, seats[:place].count(key)) for place, key in enumerate(seats)]
        self._outcomes: dict[tuple[Any, ...], _Outcome] = {}
        self._lengths: set[int] = set()

    async def trial(self, question: Question, shift: int) -> Trial:
        samples = question.samples
        seated = [samples[key][(n + shift) % len(samples[key])] for key, n in self._sample_indices]
        escalation, escalation_calls = self._escalation(question, shift)
        outcome_of = self._simulate if self._merges else self._cached_outcome
        outcome = await outcome_of(seated, escalation)
        paid, calls = seated[: outcome.asked], outcome.asked
        if outcome.was_escalated:
            paid += escalation
            calls += escalation_calls
        verdict = outcome.verdict
        group: int | str | None = verdict.answer
        if outcome.winner is not None:
            winner = [*escalation, *seated][outcome.winner]
            group, is_right = winner.group, winner.is_right
        else:
            grade = question.grade
            is_right = bool(verdict.answer and grade and await grade(verdict.answer))
        has_confidence = verdict.answer is not None and not any(one.was_lost for one in paid)
        # The verdict may be another question's, whose replies agreed in the same pattern.
        behind = ([*seated, *escalation][turn.agent - 1] for turn in verdict.supporters)
        probed = mean_log_odds(sample.chance for sample in behind)
        return Trial(
            is_right=is_right,
            cost=sum(sample.cost for sample in paid),
            calls=calls,
            group=group,
            agreement=verdict.agreement,
            evidence=evidence(verdict)._replace(probed=probed) if has_confidence else None,
        )

    def _escalation(self, question: Question, shift: int) -> tuple[Sequence[Sample], int]:
        target = self._design.escalate
        if target is None:
            return (), 0
        if isinstance(target, DebateSpec):
            return question.debates[target.method], question.debate_calls[target.method]
        samples = question.samples[key_of(target)]
        return [samples[shift % len(samples)]], 1

    async def _cached_outcome(
        self, seated: Sequence[Sample], escalation: Sequence[Sample]
    ) -> _Outcome:
        """Simulate each pattern of agreement once: it alone decides a vote on whole answers."""
        numbers: dict[int | None, int | None] = {None: None}
        pattern = [numbers.setdefault(one.group, len(numbers)) for one in (*escalation, *seated)]
        rounds = tuple(sample.round for sample in escalation)

        def key(asked: int) -> tuple[Any, ...]:
            return rounds, *pattern[: len(escalation) + asked]

        for asked in self._lengths:
            if known := self._outcomes.get(key(asked)):
                return known
        outcome = await self._simulate(seated, escalation)
        self._outcomes[key(outcome.asked)] = outcome
        self._lengths.add(outcome.asked)
        return outcome

    async def _simulate(self, seated: Sequence[Sample], escalation: Sequence[Sample]) -> _Outcome:
        async def speak(wave: list[Seat], transcript: Transcript) -> Transcript:
            turns = (_turn(seated[seat.agent - 1], seat.agent) for seat in wave)
            return replace(transcript, turns=[*transcript.turns, *turns])

        opening = Transcript(self._task, self._settings, self._models)
        transcript = await simulate(self._policy, opening, speak)
        consult = _Escalation([_turn(one, len(seated) + n) for n, one in enumerate(escalation, 1)])
        verdict = await self._policy.decide(transcript, consult)
        groups = [sample.group for sample in (*escalation, *seated)]
        winner = groups.index(verdict.supporters[0].group) if verdict.supporters else None
        return _Outcome(len(transcript.turns), consult.was_asked, winner, verdict)


@dataclass
class _Escalation:
    turns: list[Turn]
    was_asked: bool = False

    async def __call__(self, prompt: str, **variables: Any) -> None:
        return None

    async def escalate(self) -> list[Turn]:
        self.was_asked = True
        return self.turns


def _turn(sample: Sample, agent: int) -> Turn:
    return Turn(round=sample.round, agent=agent, answer=sample.answer, group=sample.group)
