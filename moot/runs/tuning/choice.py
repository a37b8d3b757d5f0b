"""Choosing a design on some of a pool's questions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from moot.artifacts.policy import Design
from moot.runs.tuning.candidates import THE_SAME, Candidate, baseline_of, candidates, standings
from moot.runs.tuning.trials import Array, Record, Trials

AS_GOOD = 0.005
"""Of the designs expected to be within this of the most accurate, the cheapest is taken."""
AS_CHEAP = 1.05
"""To save cost, the most accurate is taken of those that cost at most this times the least."""
LEVEL = 0.02
"""A design is level with the baseline if it is unlikely to lose more than this."""
FAITHFUL = 0.95
"""With no gold answers, a lead must give the full vote's answer this often."""
LEADS = (1, 2, 3, 4, 6)


@dataclass(frozen=True)
class Aim:
    goal: Literal["accuracy", "cost"] = "accuracy"
    max_cost: float | None = None


@dataclass(frozen=True)
class Choice:
    chosen: Candidate
    baseline: Candidate
    tried: dict[str, Candidate]
    is_affordable: bool = True
    """False if nothing kept to the ceiling, and the cheapest was taken."""


@dataclass(frozen=True)
class _Prospect:
    candidate: Candidate
    gain: float
    """Over the baseline, on new questions: between what was believed and what was seen."""
    doubt: float
    cost: float
    is_affordable: bool


async def choose(trials: Trials, questions: Sequence[int], aim: Aim) -> Choice:
    pool = trials.pool
    if not pool.has_golds:
        return await _choose_a_lead(trials, questions, aim)
    ranked = await standings(trials, questions)
    baseline = baseline_of(ranked)
    base = await trials.run(baseline.design, questions)
    ceiling = base.of("cost") if aim.max_cost is None else np.full(len(questions), aim.max_cost)
    seen = [pool.questions[index] for index in questions]
    tried = [baseline, *candidates(pool, seen, ranked, float(ceiling.mean()))]
    prospects = [_prospect(c, await trials.run(c.design, questions), base, ceiling) for c in tried]

    affordable = [one for one in prospects if one.is_affordable]
    level = [one for one in affordable if one.gain - one.doubt >= -LEVEL]
    if aim.goal == "cost" and level:
        least = min(one.cost for one in level)
        affordable = [one for one in level if one.cost <= AS_CHEAP * least]
    most = max((one.gain for one in affordable), default=0.0)
    fit = [one for one in affordable if one.gain >= most - AS_GOOD]
    chosen = min(fit or prospects, key=lambda one: one.cost)
    by_name = {candidate.name: candidate for candidate in tried}
    return Choice(chosen.candidate, baseline, by_name, chosen.cost <= ceiling.mean())


def _prospect(candidate: Candidate, record: Record, base: Record, ceiling: Array) -> _Prospect:
    belief = candidate.belief.after(record.of("is_right") - base.of("is_right"))
    # It must keep to the ceiling on new questions too, so two standard errors are allowed for.
    excess = record.of("cost") - ceiling
    is_affordable = excess.mean() + 2 * excess.std() / math.sqrt(len(excess)) <= 1e-12
    return _Prospect(candidate, belief.gain, belief.spread, record.mean("cost"), is_affordable)


async def _choose_a_lead(trials: Trials, questions: Sequence[int], aim: Aim) -> Choice:
    """The smallest that seldom changes the answer of the vote of everything that was recorded."""
    members = tuple(trials.pool.members)
    baseline = Candidate("the baseline", Design(members=members), THE_SAME)
    seats = len(baseline.design.seats())
    leads = [lead for lead in LEADS if lead < seats] + [seats]
    tried = [Candidate(f"lead of {n}", Design(members=members, lead=n), THE_SAME) for n in leads]
    full = await trials.run(baseline.design, questions)
    chosen, ceiling = tried[0], aim.max_cost or math.inf
    for candidate in tried:
        record = await trials.run(candidate.design, questions)
        if record.mean("cost") > ceiling:
            break
        chosen = candidate
        if matching(record, full).mean() >= FAITHFUL:
            break
    cost = (await trials.run(chosen.design, questions)).mean("cost")
    return Choice(chosen, baseline, {one.name: one for one in (baseline, *tried)}, cost <= ceiling)


def matching(record: Record, other: Record) -> Array:
    """For each question, the share of orders in which two designs gave the same answer."""
    pairs = zip(record.trials, other.trials, strict=True)
    same = [[a.group == b.group for a, b in zip(*orders, strict=True)] for orders in pairs]
    return np.asarray(np.mean(same, axis=1), float)
