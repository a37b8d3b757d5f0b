"""Trying a design on recorded replies, with the policy code that the live graph runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from moot.learned.tuned_policy import DebateSpec, Design
from moot.policies import OwnParts, Seat, Transcript, Verdict, policy_for
from moot.policies.calibration import evidence
from moot.policies.policy import simulate
from moot.records import Turn
from moot.tuning.pool import Pool, Question, Sample, key_of

Array = NDArray[np.float64]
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
    evidence: tuple[float, float, float] | None
    """None if there was no answer, or a reply was lost."""


@dataclass(frozen=True)
class TrialSet:
    """A design's trials: for each question, one in each order."""

    trials: Sequence[Sequence[Trial]]

    def of(self, figure: str) -> Array:
        """Each question's mean."""
        values = [[getattr(trial, figure) for trial in orders] for orders in self.trials]
        return np.asarray(np.mean(values, axis=1), float)

    def mean(self, figure: str) -> float:
        return float(self.of(figure).mean())


class Trials:
    """Runs designs on a pool's questions, and remembers what it has run."""

    def __init__(self, pool: Pool, orders: int | None = None) -> None:
        self.pool = pool
        most = max(member.calls for member in pool.members)
        count = min(most, orders or max(1, ENOUGH_TRIALS // len(pool.questions)))
        self._shifts = [most * order // count for order in range(count)]
        self._players: dict[str, _Player] = {}

    async def run(self, design: Design, questions: Sequence[int]) -> TrialSet:
        name = design.model_dump_json()
        player = self._players.get(name) or self._players.setdefault(
            name, _Player(design, self.pool)
        )
        for index in questions:
            if index not in player.played:
                question = self.pool.questions[index]
                player.played[index] = [await player.play(question, by) for by in self._shifts]
        return TrialSet([player.played[index] for index in questions])


class _Ending(NamedTuple):
    asked: int
    was_escalated: bool
    winner: int | None
    """The place of a sample that gave the answer, where the escalation's come first."""
    verdict: Verdict


class _Player:
    """Who agrees with whom decides a vote on whole answers, so each pattern is rehearsed once."""

    def __init__(self, design: Design, pool: Pool) -> None:
        self.played: dict[int, list[Trial]] = {}
        self._design = design
        plan = design.settings()
        self._models = plan.pop("model")
        self._merges = pool.settings.vote == "fields"
        vote = "fields" if self._merges else "weighted"
        self._settings = pool.settings.model_copy(update={"vote": vote, **plan})
        self._task = {"question": "", "choices": [], "output_schema": pool.schema}
        self._policy = policy_for(self._settings, OwnParts(), pool.check)
        seats = [key_of(seat) for seat in design.seats()]
        self._draws = [(key, seats[:place].count(key)) for place, key in enumerate(seats)]
        self._endings: dict[tuple[Any, ...], _Ending] = {}
        self._lengths: set[int] = set()

    async def play(self, question: Question, shift: int) -> Trial:
        recorded = question.samples
        seated = [recorded[key][(draw + shift) % len(recorded[key])] for key, draw in self._draws]
        escalation, escalation_calls = self._escalation(question, shift)
        ending = await (self._rehearse if self._merges else self._ending)(seated, escalation)
        paid = [*seated[: ending.asked], *(escalation if ending.was_escalated else ())]
        verdict = ending.verdict
        group: int | str | None = verdict.answer
        if ending.winner is not None:
            winner = [*escalation, *seated][ending.winner]
            group, is_right = winner.group, winner.is_right
        else:
            is_right = bool(
                verdict.answer and question.grade and await question.grade(verdict.answer)
            )
        has_confidence = verdict.answer is not None and not any(one.was_lost for one in paid)
        return Trial(
            is_right=is_right,
            cost=sum(sample.cost for sample in paid),
            calls=ending.asked + escalation_calls * ending.was_escalated,
            group=group,
            agreement=verdict.agreement,
            evidence=evidence(verdict) if has_confidence else None,
        )

    def _escalation(self, question: Question, shift: int) -> tuple[Sequence[Sample], int]:
        target = self._design.escalate
        if target is None:
            return (), 0
        if isinstance(target, DebateSpec):
            return question.debates[target.method], question.debate_calls[target.method]
        samples = question.samples[key_of(target)]
        return [samples[shift % len(samples)]], 1

    async def _ending(self, seated: Sequence[Sample], escalation: Sequence[Sample]) -> _Ending:
        numbers: dict[int | None, int | None] = {None: None}
        pattern = [numbers.setdefault(one.group, len(numbers)) for one in (*escalation, *seated)]
        rounds = tuple(sample.round for sample in escalation)

        def key(asked: int) -> tuple[Any, ...]:
            return rounds, *pattern[: len(escalation) + asked]

        for asked in self._lengths:
            if known := self._endings.get(key(asked)):
                return known
        ending = await self._rehearse(seated, escalation)
        self._endings[key(ending.asked)] = ending
        self._lengths.add(ending.asked)
        return ending

    async def _rehearse(self, seated: Sequence[Sample], escalation: Sequence[Sample]) -> _Ending:
        async def speak(wave: list[Seat], transcript: Transcript) -> Transcript:
            turns = (_turn(seated[seat.agent - 1], seat.agent) for seat in wave)
            return replace(transcript, turns=[*transcript.turns, *turns])

        opening = Transcript(self._task, self._settings, self._models)
        transcript = await simulate(self._policy, opening, speak)
        consult = _Escalation([_turn(one, len(seated) + n) for n, one in enumerate(escalation, 1)])
        verdict = await self._policy.decide(transcript, consult)
        groups = [sample.group for sample in (*escalation, *seated)]
        winner = groups.index(verdict.supporters[0].group) if verdict.supporters else None
        return _Ending(len(transcript.turns), consult.was_asked, winner, verdict)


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
