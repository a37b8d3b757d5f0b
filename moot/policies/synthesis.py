"""One reply, written from all of the agents'."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from moot.policies.rules import in_favour_of, turn_with
from moot.policies.tally import is_text
from moot.policies.transcript import Consult, Rule, Transcript, Verdict
from moot.records import Turn

TEMPLATE, AGGREGATE = "synthesis", "aggregate"
TEMPLATES = (TEMPLATE, AGGREGATE)
"""Those whose reply is the debate's own."""


@dataclass(frozen=True)
class BySynthesis:
    """The judge keeps what only one agent saw, and says where they disagree."""

    voting: Rule
    """Gives the vote, with an escalation's turns if there was one."""
    template: str = TEMPLATE

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        vote = await self.voting(transcript, consult)
        council = [turn for turn in vote.ballots if is_text(turn) and not turn.escalated]
        if any(turn.proposed for turn in vote.supporters) or not council:
            return vote
        dearer = [turn for turn in vote.supporters if turn.escalated][:1]
        views: dict[str, Any] = {
            "replies": [turn.text for turn in council],
            "personas": [transcript.seat(turn.agent).strategy for turn in council],
        }
        if dearer:
            views["expert"] = dearer[0].text
        if not (reply := await consult(self.template, **views)):
            note = "The judge wrote no synthesis, so one reply stands."
            return replace(vote, notes=[*vote.notes, note])
        notes = [*vote.notes, *_gaps([*council, *dearer], transcript)]
        if transcript.form.is_open:
            return replace(vote, answer=reply, reply=reply, tie=False, notes=notes)
        verdict = await _concluding(reply, replace(vote, notes=()), transcript)
        if dearer and verdict.answer != vote.answer:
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
    """The answer is the synthesis's own, since that is what the user reads."""
    answer = transcript.form.read(reply).answer
    if answer is None:
        note = "The synthesis gave no short answer, so `answer` is the agents' vote."
        return replace(vote, notes=[note] if vote.answer else [])
    if like := await turn_with(answer, vote.ballots, transcript):
        return in_favour_of(like, vote)
    note = "The synthesis reached an answer that no agent gave."
    return Verdict(answer, vote.scores, ballots=vote.ballots, notes=[note])
