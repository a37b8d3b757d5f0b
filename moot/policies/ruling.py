"""A judge who follows a debate between two sides, and whose answer stands."""

import re
from dataclasses import dataclass, replace
from typing import Any

from moot.policies.rules import ByJudge, turn_with
from moot.policies.tally import Tally, commonest_form, is_text
from moot.policies.transcript import Consult, Transcript, Verdict

TEMPLATE = "ruling"
JUDGED = "judged"
"""The stop reason when the judge gives its answer before the last round."""
UNDECIDED = re.compile(r"^\W*undecided\W*$|\bundecided\W*\Z", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class ByRuling:
    tally: Tally

    async def __call__(self, transcript: Transcript, consult: Consult) -> Verdict:
        vote = self.tally(transcript)
        if any(turn.proposed for turn in vote.ballots):  # A judge has no tools to call.
            return await ByJudge(self.tally)(transcript, consult)
        if transcript.stop_reason == JUDGED:
            ruling = transcript.asides[-1].text
        elif any(map(is_text, transcript.turns)):
            ruling = await consult(TEMPLATE, **case(transcript, must_decide=True)) or ""
        else:
            return vote
        answer = answer_in(ruling, transcript)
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


def case(transcript: Transcript, must_decide: bool) -> dict[str, Any]:
    """What the judge is shown: the whole debate, in order."""
    speeches = [(turn.role, turn.text) for turn in transcript.turns if is_text(turn)]
    return {"speeches": speeches, "must_decide": must_decide}


def answer_in(ruling: str, transcript: Transcript) -> str | None:
    if not ruling or UNDECIDED.search(ruling):
        return None
    return ruling if transcript.form.is_open else transcript.form.read(ruling).answer


def was_ended_by_judge(transcript: Transcript) -> bool:
    """For a stored debate, whose own stop reason an escalation may have replaced."""
    last = transcript.asides[-1] if transcript.asides else None
    if last is None or last.kind != TEMPLATE or transcript.current:
        return False
    return answer_in(last.text, transcript) is not None
