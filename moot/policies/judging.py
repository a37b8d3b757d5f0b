"""The rules in which the judge writes the answer: a ruling between two sides, and a synthesis."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from moot.policies.rules import ByJudge, in_favour_of, turn_with
from moot.policies.tally import Tally, commonest_form, is_text
from moot.policies.transcript import Consult, Rule, Transcript, Verdict
from moot.records import Turn

RULING = "ruling"
JUDGED = "judged"
"""The stop reason when the judge gives its answer before the last round."""
UNDECIDED = re.compile(r"^\W*undecided\W*$|\bundecided\W*\Z", re.IGNORECASE | re.MULTILINE)

SYNTHESIS, AGGREGATE = "synthesis", "aggregate"
SYNTHESES = (SYNTHESIS, AGGREGATE)
"""Those whose reply is the debate's own."""


@dataclass(frozen=True)
class ByRuling:
    """Decides by the judge's ruling between two sides, or by their vote if it gives none."""

    tally: Tally

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        vote = self.tally(transcript)
        if any(turn.proposed for turn in vote.ballots):  # A judge has no tools to call.
            return await ByJudge(self.tally)(transcript, consult)
        if transcript.stop_reason == JUDGED:
            ruling = transcript.asides[-1].text
        elif any(map(is_text, transcript.turns)):
            ruling = await consult(RULING, **case_for_judge(transcript, must_decide=True)) or ""
        else:
            return vote
        answer = ruled_answer(ruling, transcript)
        if answer is None:
            return replace(vote, notes=["The judge gave no answer, so the sides' vote stands."])
        if transcript.form.is_open:
            return replace(vote, answer=answer, reply=answer, tie=False)
        if like := await turn_with(answer, transcript.turns, transcript):
            supporters = [turn for turn in vote.ballots if turn.group == like.group]
            return Verdict(
                commonest_form(supporters or [like]), vote.scores, supporters, vote.ballots
            )
        note = "The judge gave an answer that neither side gave."
        return Verdict(answer, vote.scores, ballots=vote.ballots, notes=[note])


def case_for_judge(transcript: Transcript, must_decide: bool) -> dict[str, Any]:
    """What the judge is shown: the whole debate, in order."""
    speeches = [(turn.role, turn.text) for turn in transcript.turns if is_text(turn)]
    return {"speeches": speeches, "must_decide": must_decide}


def ruled_answer(ruling: str, transcript: Transcript) -> str | None:
    if not ruling or UNDECIDED.search(ruling):
        return None
    return ruling if transcript.form.is_open else transcript.form.read(ruling).answer


def was_ended_by_judge(transcript: Transcript) -> bool:
    """Whether a ruling ended a stored debate. An escalation may have replaced its reason."""
    last = transcript.asides[-1] if transcript.asides else None
    if last is None or last.kind != RULING or transcript.current:
        return False
    return ruled_answer(last.text, transcript) is not None


@dataclass(frozen=True)
class BySynthesis:
    """Has the judge write one reply from all of the agents', saying where they disagree."""

    voting: Rule
    """Gives the vote, with an escalation's turns if there was one."""
    template: str = SYNTHESIS

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        vote = await self.voting(transcript, consult)
        council = [turn for turn in vote.ballots if is_text(turn) and not turn.escalated]
        if any(turn.proposed for turn in vote.supporters) or not council:
            return vote
        escalation = [turn for turn in vote.supporters if turn.escalated][:1]
        views: dict[str, Any] = {
            "replies": [turn.text for turn in council],
            "personas": [transcript.seat(turn.agent).strategy for turn in council],
        }
        if escalation:
            views["expert"] = escalation[0].text
        if not (reply := await consult(self.template, **views)):
            note = "The judge wrote no synthesis, so one reply stands."
            return replace(vote, notes=[*vote.notes, note])
        notes = [*vote.notes, *_gaps([*council, *escalation], transcript)]
        if transcript.form.is_open:
            return replace(vote, answer=reply, reply=reply, tie=False, notes=notes)
        verdict = await _concluding(reply, replace(vote, notes=()), transcript)
        if escalation and verdict.answer != vote.answer:
            notes.append(f"The synthesis departs from the escalation's answer, {vote.answer:.80}.")
        notes += verdict.notes
        verdict = replace(verdict, stop_reason=vote.stop_reason, is_unsettled=vote.is_unsettled)
        return replace(verdict, reply=reply, notes=notes)


def _gaps(shown: list[Turn], transcript: Transcript) -> Iterator[str]:
    for turn in shown:
        if turn.cut_off:
            yield f"The reply of agent {turn.agent} was cut off, so the synthesis lacks its end."
    asked = {transcript.seat(turn.agent).strategy for turn in transcript.turns}
    personas = dict.fromkeys(filter(None, transcript.settings.strategy))
    if unasked := [f"{persona:.80}" for persona in personas if persona not in asked]:
        yield f"The synthesis lacks the views of those who were not asked: {'; '.join(unasked)}."


async def _concluding(reply: str, vote: Verdict, transcript: Transcript) -> Verdict:
    """The verdict for the answer that the synthesis gives, since that is what users read."""
    answer = transcript.form.read(reply).answer
    if answer is None:
        note = "The synthesis gave no short answer, so `answer` is the agents' vote."
        return replace(vote, notes=[note] if vote.answer else [])
    if like := await turn_with(answer, vote.ballots, transcript):
        return in_favour_of(like, vote)
    note = "The synthesis reached an answer that no agent gave."
    return Verdict(answer, vote.scores, ballots=vote.ballots, notes=[note])
