"""From how a vote went to the chance that its answer is right."""

import math
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from pydantic import BaseModel, Field

from moot.policies.transcript import Transcript, Verdict
from moot.records import Turn


class Evidence(NamedTuple):
    support: float
    """The log odds of the answer's votes against all others."""
    lead: float
    """The same against its nearest rival."""
    escalated: float
    probed: float
    """The mean log odds that a probe gave the replies behind the answer."""


def evidence(verdict: Verdict) -> Evidence:
    """Each side is given half a vote, so that two of two is less sure than six of six."""
    total = sum(verdict.scores.values())
    voters = sum(turn.group is not None for turn in verdict.ballots)
    in_votes = voters / total if total else 0.0
    won = verdict.scores.get(verdict.answer or "", 0.0) * in_votes
    if verdict.fields:  # A merged object may be no one's reply, so go by its least agreed field.
        won = verdict.agreement * len(verdict.ballots)
    rivals = [score for answer, score in verdict.scores.items() if answer != verdict.answer]
    rival = max(rivals, default=0.0) * in_votes
    others = max(0.0, len(verdict.ballots) - won)
    return Evidence(
        math.log((won + 0.5) / (others + 0.5)),
        math.log((won + 0.5) / (rival + 0.5)),
        float(verdict.stop_reason == "escalated"),
        mean_log_odds(turn.chance for turn in verdict.supporters),
    )


def mean_log_odds(chances: Iterable[float | None]) -> float:
    """Of the chances that are known, or 0 if none is."""
    return fmean([math.log(chance / (1 - chance)) for chance in chances if chance] or [0.0])


def why_unlike_tuning(transcript: Transcript, verdict: Verdict) -> str | None:
    """What makes this debate unlike those that the confidence was fitted to, if anything does."""
    if transcript.out_of_budget or verdict.is_unsettled:
        return "The policy could not be followed to its end"
    if changed := transcript.task.get("unlike_tuning"):
        return f"The policy was tuned with other {', '.join(changed)}"
    if any(map(was_lost, (*transcript.turns, *verdict.ballots))):
        return "A member's reply failed, or was cut off or withheld"
    return None


def was_lost(turn: Turn) -> bool:
    """Whether a turn has no vote for a reason other than what its author had to say."""
    is_withheld = turn.rejected and not turn.text
    return turn.group is None and bool(turn.error or turn.cut_off or is_withheld)


class Calibration(BaseModel):
    """A logistic curve over the evidence, and the confidence under which a result is deferred."""

    intercept: float
    slopes: tuple[float, float, float]
    probe_slope: float = Field(0.0, exclude_if=lambda slope: not slope)
    threshold: float | None = None

    def confidence(self, verdict: Verdict) -> float:
        return self.given(None if verdict.answer is None else evidence(verdict))

    def given(self, signs: Evidence | None) -> float:
        if signs is None:  # No answer is never right.
            return 0.0
        pairs = zip((*self.slopes, self.probe_slope), signs, strict=True)
        log_odds = self.intercept + sum(slope * sign for slope, sign in pairs)
        return round(0.5 + 0.5 * math.tanh(log_odds / 2), 4)

    def defers(self, confidence: float) -> bool:
        return self.threshold is not None and confidence < self.threshold
