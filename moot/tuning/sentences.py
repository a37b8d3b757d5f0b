"""What tuning found, in plain words."""

import math
from collections.abc import Mapping

import numpy as np

from moot.evaluation import statistics
from moot.evaluation.paired_tests import MARGIN
from moot.learned.regression import FOLDS, Array
from moot.learned.tuned_policy import DebateSpec, Design, Member
from moot.tuning.choice import Choice
from moot.tuning.confidence import RISK


def plan(design: Design) -> str:
    members, calls = design.members, len(design.seats())
    names = _listed([_name(member) for member in members])
    if calls == 1:
        return f"Ask {names} once."
    if design.escalate:
        twice = " twice" if len(members) == 1 else ""
        return f"Ask {names}{twice}, and unless the two agree, {_escalation(design.escalate)}."
    in_turn = " in turn" if len(members) > 1 else ""
    weights = [f"{member.weight:g}" for member in members]
    weighted = f" Their votes weigh {_listed(weights)}." if len(set(weights)) > 1 else ""
    if design.lead is None:
        return f"Ask {names}{in_turn}, {calls} times in all, and vote.{weighted}"
    lead = f"{design.lead} votes ahead" if design.lead > 1 else "1 vote ahead"
    return f"Ask {names}{in_turn} until one answer is {lead}, at most {calls} times.{weighted}"


def advice(design: Design) -> str:
    if len(design.seats()) == 1:
        return f"Use one model, once: {_name(design.members[0])}."
    return "Use this policy."


def on_missed(counts: Mapping[str, int]) -> str:
    listed = [f"`{label:.60}` (0 of {count})" for label, count in counts.items()]
    if len(listed) > 5:
        listed[5:] = [f"{len(listed) - 5} more"]
    return f"This policy finds no {', '.join(listed)}. Do not rely on it where that matters."


def against_the_baseline(choice: Choice, gains: Array, share_of_cost: float) -> str:
    design = choice.chosen.design
    if design == choice.baseline.design:
        return "It is the baseline: nothing else that was affordable promised more."
    low, high = statistics.difference_interval(gains.tolist())
    gap = f"{100 * gains.mean():+.1f} points, 95% interval {100 * low:+.1f} to {100 * high:+.1f}"
    cost = f"{share_of_cost:.0%} of the baseline's cost"
    if low > 0:
        return f"It is more accurate than the baseline ({gap}), for {cost}."
    if high < 0:
        return f"It is less accurate than the baseline ({gap}), for {cost}."
    if low >= -MARGIN and high > MARGIN:
        return f"It is no worse than the baseline, and perhaps better ({gap}), for {cost}."
    if low >= -MARGIN:
        return f"It is level with the baseline ({gap}), for {cost}."
    return (
        f"It takes {cost}, but these are too few questions to tell how its accuracy "
        f"differs ({gap}); about {_questions_needed(gains):,} would."
    )


def against_the_full_vote(agreement: float, share_of_cost: float) -> str:
    return (
        f"This lead gives the full vote's answer {agreement:.0%} of the time, for "
        f"{share_of_cost:.0%} of its cost. With no gold answers, its accuracy is unknown, and its "
        "results have no confidence."
    )


def on_dissent(folds: int) -> str:
    return (
        f"Tuned on fewer questions, it chose another plan {folds} of {FOLDS} times, and the "
        "figures include those."
    )


def on_deferring(
    max_error: float, threshold: float | None, coverage: float, labels_needed: int | None
) -> str:
    promise = f"an error under {100 * max_error:g}%"
    if threshold is not None:
        return (
            f"It defers answers whose confidence is under {threshold:.2f}, and keeps about "
            f"{coverage:.0%}, with {promise} among those ({1 - RISK:.0%} sure)."
        )
    remedy = (
        f"About {_rounded(labels_needed):,} labelled questions might."
        if labels_needed
        else "Its surest answers are wrong more often than that, so more labels are unlikely to "
        "help: raise max_error, or add a stronger model."
    )
    return f"Every result is deferred, since these questions cannot promise {promise}. {remedy}"


def _questions_needed(gains: Array) -> int:
    """How many questions would rule out either no difference, or a loss of the margin."""
    spread, mean = float(np.std([*gains, 1.0, -1.0])), float(gains.mean())
    half_width = max(abs(mean), mean + MARGIN)
    return _rounded(max((statistics.Z * spread / half_width) ** 2, 1.5 * len(gains)))


def _rounded(count: float) -> int:
    """Round up to two significant figures."""
    step = 10 ** max(1, int(math.log10(count)) - 1)
    return int(math.ceil(count / step) * step)


def _escalation(escalation: Member | DebateSpec) -> str:
    if isinstance(escalation, Member):
        return f"take the answer of {_name(escalation)}"
    return f"run the method {escalation.method} on {_listed(list(escalation.models))}"


def _name(member: Member) -> str:
    return f'{member.model} (as "{member.strategy:.60}")' if member.strategy else member.model


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
