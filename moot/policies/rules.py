"""The rules that decide: a count, an average, a judge's pick, an escalation or your own."""

import inspect
import random
import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from moot.answers.numbers import Number, parse_number
from moot.errors import InputError
from moot.plugins import wrap_user_errors
from moot.policies.plans import NO_SHORT_ANSWER, unanswered
from moot.policies.tally import Tally, answer_of, commonest_form, count, count_actions, last_ballots
from moot.policies.transcript import Consult, Rule, Transcript, Verdict
from moot.records import Turn

AVERAGES = {"median": statistics.median, "mean": statistics.mean}


@dataclass(frozen=True)
class ByTally:
    tally: Tally

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        return self.tally(transcript)


@dataclass(frozen=True)
class ByJudge:
    """Where the agents differ, a judge reads their replies, unsigned and shuffled, and picks."""

    tally: Tally

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        vote = self.tally(transcript)
        if len(vote.scores) < 2:
            return vote
        shown = [turn for turn in vote.ballots if turn.group is not None]
        random.Random(f"{transcript.settings.seed} {transcript.task['question']}").shuffle(shown)
        replies = [turn.text for turn in shown]
        if transcript.form.is_open:
            picked = _numbered(await consult("judge", replies=replies), shown)
        elif any(turn.proposed for turn in shown):  # A judge has no tools, so it picks by number.
            picked = _numbered(await consult("judge", replies=replies, answer_type="open"), shown)
        else:
            picked = await _answered(await consult("judge", replies=replies), shown, transcript)
        if picked is None:
            note = "The judge picked none of the agents' answers, so their vote stands."
            return replace(vote, notes=[note])
        return in_favour_of(picked, vote)


def _numbered(ruling: str | None, shown: list[Turn]) -> Turn | None:
    numbered = {str(number): turn for number, turn in enumerate(shown, 1)}
    return numbered.get("".join(re.findall(r"\d+", ruling or "")[-1:]))


async def _answered(ruling: str | None, shown: list[Turn], transcript: Transcript) -> Turn | None:
    return await turn_with(transcript.form.read(ruling or "").answer, shown, transcript)


@dataclass(frozen=True)
class UnlessChatting:
    """Skips a rule for small talk, such as a greeting, where the first reply stands."""

    rule: Rule
    tally: Tally

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        if transcript.stop_reason != NO_SHORT_ANSWER:
            return await self.rule(transcript, consult)
        vote = self.tally(transcript)
        if any(turn.proposed for turn in vote.supporters):
            return vote
        note = "Most agents gave no short answer, so the reply is the first of theirs."
        notes = [] if vote.answer is None else [note]
        first = unanswered(transcript.rounds()[0])[:1]
        return Verdict(None, vote.scores, ballots=vote.ballots, sources=first, notes=notes)


@dataclass(frozen=True)
class Escalating:
    """Unless the agents have settled it, the escalation model is asked, and its answer stands."""

    rule: Rule
    tally: Tally
    is_settled: Callable[[Transcript, Verdict], bool]

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        vote = self.tally(transcript)
        if self.is_settled(transcript, vote):
            return await self.rule(transcript, consult)
        turns = [turn for turn in await consult.escalate() if turn.chosen]
        last = [turn for turn in turns if turn.round == turns[-1].round]
        escalation = count_actions(last, [1.0] * len(last), turns)
        if escalation.answer is None:
            verdict = await self.rule(transcript, consult)
            note = "The agents did not settle it, and escalating gave no answer, so theirs stands."
            return replace(verdict, notes=[*verdict.notes, note], is_unsettled=True)
        ballots = [*vote.ballots, *last]
        weights = [*map(self.tally.weight_of, vote.ballots), *[self.tally.average] * len(last)]
        together = count(ballots, weights, ballots)
        return replace(in_favour_of(escalation.supporters[0], together), stop_reason="escalated")


def all_agree(transcript: Transcript, tally: Verdict) -> bool:
    """Whether every agent that should have had a say gave the same answer."""
    ballots = last_ballots(transcript)
    silenced = transcript.out_of_budget and len(ballots) < transcript.settings.agents
    groups = {turn.group for turn in ballots}
    return not silenced and len(groups) == 1 and None not in groups


@dataclass(frozen=True)
class OwnRule:
    """A user's function, sync or async. It may give a verdict, a turn, an answer or None."""

    function: Callable[[Transcript, Consult], Any]
    tally: Tally

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        with wrap_user_errors("rule"):
            given = self.function(transcript, consult)
            given = await given if inspect.isawaitable(given) else given
        if isinstance(given, Turn):
            given = Verdict() if given.group is None else Verdict(answer_of(given), sources=[given])
        elif given is None or isinstance(given, str):
            given = Verdict(given)
        if not isinstance(given, Verdict) or not isinstance(given.answer, str | None):
            raise InputError(
                f"A rule returns a moot.Verdict, a turn, an answer as text, or None: not {given!r}."
            )
        vote = self.tally(transcript)
        ballots = given.ballots or vote.ballots
        sources = given.sources or given.supporters
        like = (
            sources[0] if sources else await turn_with(given.answer, transcript.turns, transcript)
        )
        supporters = given.supporters or [t for t in ballots if like and t.group == like.group]
        scores = sorted((given.scores or vote.scores).items(), key=lambda score: -score[1])
        return replace(
            given, scores=dict(scores), supporters=supporters, ballots=ballots, sources=sources
        )


def in_favour_of(winner: Turn, vote: Verdict) -> Verdict:
    """The vote's ballots and scores, with this turn's answer whether or not it had the most."""
    supporters = [turn for turn in vote.ballots if turn.group == winner.group]
    return Verdict(commonest_form(supporters), vote.scores, supporters, vote.ballots)


async def turn_with(
    answer: str | None, turns: Sequence[Turn], transcript: Transcript
) -> Turn | None:
    """A turn that voted for this answer, in whatever words, from the largest such group."""
    sizes = Counter(turn.group for turn in turns)
    voters = [turn for turn in reversed(turns) if turn.group is not None]
    voters.sort(key=lambda turn: 0 if transcript.form.is_open else -sizes[turn.group])
    same_words = next((turn for turn in voters if answer_of(turn) == answer), None)
    if same_words or answer is None or transcript.form.is_open:
        return same_words
    voters = [turn for turn in voters if not turn.proposed]
    (*groups, wanted), _ = await transcript.form.group([*(turn.answer for turn in voters), answer])
    return voters[groups.index(wanted)] if wanted in groups else None


@dataclass(frozen=True)
class ByAverage:
    """Decides by a median or a mean. The agents nearest to it are its supporters."""

    name: str
    tally: Tally

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        vote = self.tally(transcript)
        voters = [turn for turn in vote.ballots if turn.group is not None]
        numbers = _comparable([parse_number((turn.answer or "")[:100]) for turn in voters])
        if not numbers:
            note = f"No answer is a number, so the majority stands in place of the {self.name}."
            return replace(vote, notes=[note] if voters else [])
        values = {n: number.value for n, number in numbers.items()}
        centre = AVERAGES[self.name](values.values())
        counts = Counter(values.values())
        nearest = min(counts, key=lambda value: (abs(value - centre), -counts[value], value))
        supporters = [voters[n] for n in values if values[n] == nearest]
        notes = [
            f"The {self.name} leaves out agent {turn.agent}, whose answer is no like number."
            for n, turn in enumerate(voters)
            if n not in numbers
        ]
        unit = max(numbers.values(), key=lambda number: len(number.unit.text)).unit
        return Verdict(
            Number(centre, f"{float(centre):.12g}", unit=unit).text,
            vote.scores,
            supporters,
            vote.ballots,
            notes=notes,
            spread=float(max(counts) - min(counts)),
            sources=supporters,
        )


def _comparable(found: list[Number | None]) -> dict[int, Number]:
    """By place, the numbers whose unit agrees with the commonest."""
    numbers = {n: number for n, number in enumerate(found) if number}
    units = Counter(number.unit for number in numbers.values() if number.unit.text)
    if not units:
        return numbers
    usual = min(units, key=lambda unit: (-units[unit], unit.text))
    return {n: number for n, number in numbers.items() if number.unit.agrees(usual)}
