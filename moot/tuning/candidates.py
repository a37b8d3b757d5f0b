"""The designs that tuning tries, each with a prior belief about its gain over the baseline.

The search is small on purpose: the best of many looks better on the questions that chose it than
it will on new ones.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

import numpy as np

from moot.learned.regression import Array
from moot.learned.tuned_policy import Design, Member
from moot.tuning.pool import Pool, Question, key_of
from moot.tuning.trials import Trials

SURPRISE = 0.05
"""The chance that a user's task is nothing like those that a belief comes from."""
WIDE = 0.15
"""The spread of gains on such tasks."""


@dataclass(frozen=True)
class Belief:
    """A gain in accuracy over the baseline, give or take its spread."""

    gain: float
    spread: float

    def after(self, gains: Array) -> "Belief":
        """Update the belief by Bayes's rule, given each question's gain."""
        # Half a win and half a loss are added, so that a few questions with neither prove nothing.
        seen, noise = float(gains.mean()), float(np.var([*gains, 0.5, -0.5])) / len(gains)
        spreads = np.array([self.spread, WIDE if self.spread else 0.0])
        fits = [NormalDist(self.gain, math.sqrt(s**2 + noise)).pdf(seen) for s in spreads]
        chances = np.array([1 - SURPRISE, SURPRISE]) * fits + [0, 1e-300]
        chances /= chances.sum()
        trust = spreads**2 / (spreads**2 + noise)
        means = self.gain + trust * (seen - self.gain)
        gain = float(chances @ means)
        return Belief(gain, math.sqrt(chances @ (trust * noise + (means - gain) ** 2)))


MOST_MEMBERS = 4
WITHIN = 0.08
"""A team takes the members whose accuracy is this near the best one's."""
CHEAPER = 0.5
"""A cascade starts with members that cost at most this share of the best one."""


TEAMS = {
    "a short team, lead of 2": (1, 2, Belief(0.015, 0.02)),
    "a team, lead of 2": (1.5, 2, Belief(0.02, 0.02)),
    "a long team, lead of 2": (2, 2, Belief(0.0225, 0.02)),
    "a long team, lead of 3": (2, 3, Belief(0.025, 0.02)),
}
"""For each: its most calls, as a multiple of the samples; its lead; and its believed gain."""
CHEAP_TEAMS = {
    "a short team of cheaper members": (1, 2, Belief(-0.02, 0.04)),
    "a long team of cheaper members": (2, 2, Belief(-0.01, 0.04)),
}
THE_SAME = Belief(0.0, 0.0)
A_LEAD = Belief(-0.002, 0.003)
A_CASCADE = Belief(-0.01, 0.02)
A_DEBATE = Belief(0.0, 0.03)
LESS = Belief(-0.03, 0.04)
"""For one call in place of a vote, or a weaker member in place of the best."""


@dataclass(frozen=True)
class Candidate:
    name: str
    design: Design
    belief: Belief


@dataclass(frozen=True, eq=False)
class Standing:
    """How a member did by itself."""

    member: Member
    scores: Array
    """For each question, the share of its samples that were right."""
    vote_accuracy: float
    cost: float
    """Of one call."""
    varies: bool

    @property
    def accuracy(self) -> float:
        return float(self.scores.mean())

    @property
    def merit(self) -> tuple[float, float]:
        return round(self.accuracy + self.vote_accuracy, 9), -self.cost

    def with_calls(self, calls: int, weight: float = 1.0) -> Member:
        """The member, asked up to `calls` times, or once if its answer never varies."""
        most = min(calls, self.member.calls if self.varies else 1)
        return self.member.model_copy(update={"calls": most, "weight": weight})


def candidates(
    pool: Pool, questions: Sequence[Question], ranked: Sequence[Standing], ceiling: float
) -> Iterator[Candidate]:
    best, samples = ranked[0], max(member.calls for member in pool.members)
    is_one_call = best.member.calls == 1 or not best.varies
    yield from _alone("the best member", best, THE_SAME if is_one_call else LESS, A_LEAD)

    # Where money is short, or the aim is to save it, a cheaper member may have to do.
    cheap = [one for one in ranked if one.cost <= CHEAPER * best.cost]
    affordable = [one for one in ranked if one.cost <= ceiling]
    cheapest = min(ranked, key=lambda one: one.cost)
    others = {"a cheaper member": cheap, "the best affordable member": affordable}
    for name, members in {**others, "the cheapest member": [cheapest]}.items():
        if members and members[0] is not best:
            yield from _alone(name, members[0], LESS, LESS)

    team = _near_the_best(ranked)
    yield from _teams(TEAMS, team, questions, samples)
    half_price = [one for one in ranked if 2 * one.cost <= ceiling]
    cheap_team = _near_the_best(cheap if best in half_price else half_price)
    yield from _teams(CHEAP_TEAMS, cheap_team, questions, samples)

    if pair := _pair(cheap):
        cascade = Design(members=pair, lead=2, escalate=best.with_calls(1))
        yield Candidate("a cascade to the best member", cascade, A_CASCADE)
    if pair := _pair(team):
        for debate in pool.debates:
            cascade = Design(members=pair, lead=2, escalate=debate)
            yield Candidate(f"a cascade to {debate.method}", cascade, A_DEBATE)


async def standings(trials: Trials, questions: Sequence[int]) -> list[Standing]:
    """Score each member alone on these questions, and rank them, the best first."""
    found = []
    for member in trials.pool.members:
        recorded = [trials.pool.questions[index].samples[key_of(member)] for index in questions]
        samples = [sample for replies in recorded for sample in replies]
        vote = await trials.run(Design(members=(member,)), questions)
        found.append(
            Standing(
                member,
                scores=np.array([fmean(one.is_right for one in replies) for replies in recorded]),
                vote_accuracy=vote.mean("is_right"),
                cost=fmean(sample.cost for sample in samples),
                varies=any(len({one.group for one in replies}) > 1 for replies in recorded),
            )
        )
    return sorted(found, key=lambda standing: standing.merit, reverse=True)


def _alone(name: str, one: Standing, once: Belief, with_lead: Belief) -> Iterator[Candidate]:
    yield Candidate(f"{name}, once", Design(members=(one.with_calls(1),)), once)
    if (member := one.with_calls(one.member.calls)).calls > 2:
        lead = 2 if member.calls <= 8 else 3
        yield Candidate(f"{name}, with a lead", Design(members=(member,), lead=lead), with_lead)


def _teams(
    kinds: Mapping[str, tuple[float, int, Belief]],
    team: Sequence[Standing],
    questions: Sequence[Question],
    samples: int,
) -> Iterator[Candidate]:
    if len(team) < 2:
        return
    weights = _weights(team, questions)
    for name, (times, lead, belief) in kinds.items():
        calls = max(round(times * samples), 3 if times == 1 else MOST_MEMBERS)
        yield Candidate(name, _team(team[:calls], weights[:calls], calls, lead), belief)


def _near_the_best(ranked: Sequence[Standing]) -> list[Standing]:
    return [one for one in ranked if _may_be_near(one, ranked[0])][:MOST_MEMBERS]


def _may_be_near(one: Standing, best: Standing) -> bool:
    """Whether a member is near the best, allowing a standard error for the best one's luck."""
    gaps = best.scores - one.scores
    return bool(gaps.mean() - gaps.std() / math.sqrt(len(gaps)) <= WITHIN)


def _pair(ranked: Sequence[Standing]) -> tuple[Member, ...]:
    """Two replies that must agree: from the best two, or twice from the only one."""
    if len(ranked) > 1 and _may_be_near(ranked[1], ranked[0]):
        return ranked[0].with_calls(1), ranked[1].with_calls(1)
    if ranked and ranked[0].with_calls(2).calls == 2:
        return (ranked[0].with_calls(2),)
    return tuple(one.with_calls(1) for one in ranked[:2]) if len(ranked) > 1 else ()


def _team(team: Sequence[Standing], weights: Sequence[float], calls: int, lead: int) -> Design:
    """A design that asks the team's members in turn, the cheapest first."""
    in_order = sorted(zip(team, weights, strict=True), key=lambda pair: pair[0].cost)
    shares = Counter(turn % len(team) for turn in range(calls))
    members = tuple(one.with_calls(shares[n], weight) for n, (one, weight) in enumerate(in_order))
    return Design(members=members, lead=lead)


def _weights(team: Sequence[Standing], questions: Sequence[Question]) -> list[float]:
    """Vote weights, log(K p / (1 - p)): p is an accuracy, and 1/K how often wrong answers agree."""
    pairs, coinciding = 2.0, 1.0
    for question in questions:
        samples = (sample for one in team for sample in question.samples[key_of(one.member)])
        wrong = Counter(s.group for s in samples if s.group is not None and not s.is_right)
        pairs += math.comb(wrong.total(), 2)
        coinciding += sum(math.comb(count, 2) for count in wrong.values())
    count = len(questions)
    chances = [(one.accuracy * count + 1) / (count + 2) for one in team]
    weights = [max(0.1, math.log(pairs / coinciding * p / (1 - p))) for p in chances]
    return [max(0.05, round(weight / fmean(weights), 2)) for weight in weights]
