"""One reply, written from all of the agents'."""

from contextlib import suppress
from dataclasses import dataclass, replace

from moot.forms import UnfitError
from moot.policies.rules import in_favour_of, turn_with
from moot.policies.tally import Tally, is_text
from moot.policies.transcript import Consult, Transcript, Verdict

TEMPLATE = "synthesis"


@dataclass(frozen=True)
class BySynthesis:
    """The judge keeps what only one agent saw, and says where they disagree."""

    tally: Tally

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        vote = self.tally(transcript)
        shown = [turn for turn in vote.ballots if is_text(turn)]
        if any(turn.proposed for turn in vote.supporters) or not shown:
            return vote
        notes = [
            f"The reply of agent {turn.agent} was cut off, so the synthesis lacks its end."
            for turn in shown
            if turn.cut_off
        ]
        personas = [transcript.seat(turn.agent).strategy for turn in shown]
        replies = [turn.text for turn in shown]
        if not (reply := await consult(TEMPLATE, replies=replies, personas=personas)):
            return replace(vote, notes=["The judge wrote no synthesis, so one reply stands."])
        if transcript.form.is_open:
            return replace(vote, answer=reply, reply=reply, tie=False, notes=notes)
        verdict = await _concluding(reply, vote, transcript)
        return replace(verdict, reply=reply, notes=[*notes, *verdict.notes])


async def _concluding(reply: str, vote: Verdict, transcript: Transcript) -> Verdict:
    """The answer is the synthesis's own, since that is what the user reads."""
    answer = None
    with suppress(UnfitError):
        answer = transcript.form.read(reply)
    if answer is None:
        note = "The synthesis gave no short answer, so `answer` is the agents' vote."
        return replace(vote, notes=[note] if vote.answer else [])
    if like := await turn_with(answer, vote.ballots, transcript):
        return in_favour_of(like, vote)
    note = "The synthesis reached an answer that no agent gave."
    return Verdict(answer, vote.scores, ballots=vote.ballots, notes=[note])
