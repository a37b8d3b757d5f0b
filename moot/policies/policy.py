"""A policy: its parts put together from the settings, and the loop that runs it with no graph."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from moot.errors import InputError, MootError
from moot.plugins import wrap_user_errors
from moot.policies import plans, rules
from moot.policies.calibration import Calibration, why_unlike_tuning
from moot.policies.fields import AddFieldAgreement, FieldVote, count_fields
from moot.policies.judging import ByRuling, BySynthesis
from moot.policies.plans import FirstOf, Lead, unanimous
from moot.policies.rules import AVERAGES, ByAverage
from moot.policies.tally import Tally
from moot.policies.transcript import Check, Consult, Plan, Rule, Seat, Stop, Transcript, Verdict
from moot.settings import MOST_AGENTS, MOST_ROUNDS, MethodSettings

CONSULTING_RULES = ("judge", "synthesis")
"""The values of `vote` that cost a call."""

Speak = Callable[[list[Seat], Transcript], Awaitable[Transcript]]
"""Adds a wave's turns to the transcript, grouped. It sets `stop_reason` if the debate must end."""


class Move(NamedTuple):
    """What follows a wave: another, in some round, or the end."""

    round: int
    wave: list[Seat]
    stop_reason: str | None = None


@dataclass(frozen=True)
class OwnParts:
    """The parts that a user or a method has written, or that tuning has fitted."""

    plan: Plan | None = None
    stop: Stop | None = None
    rule: Callable[[Transcript, Consult], Any] | None = None
    calibration: Calibration | None = None
    default_rule: Rule | None = None
    """What takes the place of the majority in a built-in method."""

    def over(self, others: "OwnParts") -> "OwnParts":
        given = {part.name: getattr(self, part.name) for part in fields(self)}
        return replace(others, **{name: part for name, part in given.items() if part})


@dataclass(frozen=True)
class Policy:
    """A debate's rules: who speaks next, when it stops, and how its answer is chosen."""

    plan: Plan
    stop: Stop
    rule: Rule
    tally: Tally
    """The count that a stop is shown."""
    consults: bool = False
    """Whether the rule needs a call, for which a budget must leave room."""
    calibration: Calibration | None = None

    def next_move(self, transcript: Transcript) -> Move:
        if transcript.turns and (reason := self.stop(transcript, self.tally(transcript))):
            if not isinstance(reason, str):
                raise InputError(f"A stop returns its reason as text, or None: not {reason!r}.")
            return Move(transcript.round, [], reason)
        wave = self.plan(transcript)
        _check(wave, transcript)
        if not wave:
            return Move(transcript.round, [], "rounds")
        if _continues_the_round(wave, transcript):
            return Move(transcript.round, wave)
        if transcript.round >= MOST_ROUNDS:
            raise InputError(f"The plan went past {MOST_ROUNDS} rounds. It must return [] to end.")
        return Move(transcript.round + 1, wave)

    async def decide(self, transcript: Transcript, consult: Consult) -> Verdict:
        verdict = await self.rule(transcript, consult)
        if self.calibration is None:
            return verdict
        if reason := why_unlike_tuning(transcript, verdict):
            note = f"{reason}, so there is no confidence."
            return replace(
                verdict, deferred=self.calibration.defers(0), notes=[*verdict.notes, note]
            )
        confidence = self.calibration.confidence(verdict)
        return replace(verdict, confidence=confidence, deferred=self.calibration.defers(confidence))


def policy_for(settings: MethodSettings, own: OwnParts, check: Check | None = None) -> Policy:
    """Put a policy together from the settings and any custom parts."""
    weights = settings.weights if settings.vote in ("weighted", "fields") else ()
    counting = count_fields if settings.vote == "fields" else None
    tally = Tally(tuple(weights) or (1.0,), settings.vote == "all-rounds", counting)

    plan: Plan = plans.whole_rounds
    reasons: list[Stop] = [wrap_user_errors("stop")(own.stop)] if own.stop else []
    is_settled = rules.all_agree
    if settings.lead:
        lead = Lead(settings.lead, tally, insists=settings.escalate is not None)
        plan, is_settled = lead.wave, lead.is_held
        reasons += [lead.stop]
    elif settings.stop_if_unanimous:
        reasons += [unanimous]
    plan = plans.Arranged(plan, plans.TOPOLOGIES[settings.topology])
    plan = wrap_user_errors("plan")(own.plan) if own.plan else plan

    by_vote: dict[str, Rule] = {"judge": rules.ByJudge(tally), "fields": FieldVote(tally, check)}
    by_vote |= {name: ByAverage(name, tally) for name in AVERAGES}
    rule = by_vote.get(settings.vote, rules.ByTally(tally))
    consults = settings.vote in CONSULTING_RULES
    if own.default_rule and settings.vote == "majority":
        rule = own.default_rule
        consults = isinstance(own.default_rule, ByRuling | BySynthesis)
    if own.rule and settings.vote in ("majority", "own"):
        rule = rules.OwnRule(own.rule, tally)
    if settings.escalate is not None:
        rule = rules.Escalating(rule, tally, is_settled)
    if settings.vote == "synthesis":
        rule = BySynthesis(rule)
    rule = rules.UnlessChatting(rule, tally)
    if settings.vote == "fields":
        rule = AddFieldAgreement(rule)
    return Policy(plan, FirstOf(tuple(reasons)), rule, tally, consults, own.calibration)


def _continues_the_round(wave: list[Seat], transcript: Transcript) -> bool:
    """Whether a wave belongs to the current round: it does unless an agent would speak twice."""
    waiting, spoken = transcript.waiting, {turn.agent for turn in transcript.current}
    newcomers = {seat.agent for seat in wave if seat.agent > transcript.settings.agents} - spoken
    return not spoken or all(seat.agent in waiting or seat.agent in newcomers for seat in wave)


def _check(wave: Any, transcript: Transcript) -> None:
    if not isinstance(wave, list) or not all(isinstance(seat, Seat) for seat in wave):
        raise InputError(f"A plan returns a list of moot.Seat, not {wave!r:.80}.")
    agents = {seat.agent for seat in wave}
    if len(agents) < len(wave) or not all(1 <= agent <= MOST_AGENTS for agent in agents):
        raise InputError(f"A wave seats each agent once, numbered from 1 to {MOST_AGENTS}.")
    if not wave and not transcript.turns:
        raise InputError("The plan seated nobody, so there is nothing to decide.")


class NotRecordedError(MootError):
    """A policy asked for something that the recording lacks. The message says what."""


async def simulate(policy: Policy, transcript: Transcript, speak: Speak) -> Transcript:
    while not transcript.stop_reason:
        move = policy.next_move(transcript)
        if move.stop_reason:
            return replace(transcript, stop_reason=move.stop_reason)
        if move.round != transcript.round:
            transcript = replace(transcript, round=move.round, roster=None)
        transcript = await speak(move.wave, transcript)
    return transcript
