"""Deciding the answer: the policy's rule, with live calls behind it."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from moot.errors import DebateError, NoServerError, RefusedError
from moot.files import digest
from moot.nodes.escalation import Refer
from moot.nodes.grouping import group_escalated
from moot.nodes.reply import CUT_OFF, source_of, standalone_reply, tool_calls_of
from moot.nodes.rounds import FAILED
from moot.policies import Transcript, Verdict, synthesis
from moot.policies.outcome import outcome, remarks, winning_group
from moot.policies.tally import last_ballots
from moot.records import Turn, by_round
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step
from moot.runtime.streaming import ReplyStream

Weigh = Callable[[DebateState, Step, list[Turn]], Awaitable[list[float] | None]]
"""Gives each ballot its weight, or None to leave them as the settings have them."""


async def unweighed(state: DebateState, step: Step, ballots: list[Turn]) -> None:
    return None


class LiveConsult:
    """A rule's calls. Each is recorded, so that a replay can find it."""

    def __init__(
        self, refer: Refer, transcript: Transcript, state: DebateState, step: Step
    ) -> None:
        self._refer, self._transcript, self._state, self._step = refer, transcript, state, step
        self.escalated: list[Turn] = []
        self.stream: ReplyStream | None = None

    async def __call__(self, prompt: str, **variables: Any) -> str | None:
        template, variables = as_template(prompt, variables)
        if template in synthesis.TEMPLATES and self._may_stream():
            self.stream = ReplyStream()
        reply = await self._step.consult("judge", template, variables, on_token=self.stream)
        if reply:
            self._step.aside(template, reply.text, about=subject_of(template, variables))
        if reply and reply.cut_off and template in synthesis.TEMPLATES:
            self._step.note(CUT_OFF, "reply_cut_off")
        return reply.text if reply else None

    def _may_stream(self) -> bool:
        """Not a reply that a person may yet correct, nor thinking that no mark sets apart."""
        step = self._step
        return step.settings.review_below is None and not step.model("judge").thinking.unopened

    async def escalate(self) -> list[Turn]:
        self.escalated = await self._refer(self._state, self._step)
        await group_escalated(self._step, self.escalated, self._transcript.turns)
        return self.escalated


def as_template(prompt: str, variables: Data) -> tuple[str, Data]:
    """A rule consults with a template's name, or with the very words."""
    return (prompt, variables) if len(prompt.split()) == 1 else ("consult", {"prompt": prompt})


def subject_of(template: str, variables: Data) -> str:
    return digest([template, repr(sorted(variables.items()))])[:16]


async def decide(weigh: Weigh, refer: Refer, state: DebateState, step: Step) -> Data:
    transcript = _deciding(state, step)
    ballots = step.policy.tally.ballots(transcript)
    weights = None if transcript.stop_reason == FAILED else await weigh(state, step, ballots)
    for turn, weight in zip(ballots, weights, strict=True) if weights else ():
        turn.weight = float(weight)

    consult = LiveConsult(refer, transcript, state, step)
    verdict = await step.policy.decide(transcript, consult)
    _refuse_failure(transcript, verdict)
    for note in remarks(transcript, verdict):
        step.note(note, verdict.note_code)
    decision = outcome(transcript, verdict, consult.escalated)
    source = source_of(verdict, transcript, consult.escalated)
    decision["tool_calls"] = tool_calls_of(source)
    reply = await standalone_reply(step, source, verdict, transcript)
    if step.form.is_open and verdict.answer is not None and not decision["tool_calls"]:
        decision["answer"] = reply
    if consult.stream:
        consult.stream.finish(reply)
    step.emit("decision", **decision)
    winner = winning_group(transcript, verdict)
    voters = [turn for turn in last_ballots(transcript) if turn.group is not None]
    return {
        **decision,
        "reply": reply,
        "streamed": consult.stream.id if consult.stream else None,
        "turns": [turn.model_dump() for turn in (*ballots, *consult.escalated)],
        "supporters": [turn.agent for turn in voters if turn.group == winner],
        "elapsed": time.time() - state["started"],
    }


def _deciding(state: DebateState, step: Step) -> Transcript:
    """A hint's attempt may find the budget spent, and then the earlier attempt stands."""
    if step.transcript.turns:
        return step.transcript
    rounds = by_round(Turn(**turn) for turn in state["turns"])
    turns = [turn for turns in rounds for turn in turns]
    return replace(step.transcript, turns=turns, round=turns[-1].round)


def _refuse_failure(transcript: Transcript, verdict: Verdict) -> None:
    last = transcript.current
    if verdict.stop_reason or not last or not all(turn.error for turn in last):
        return
    kind = DebateError
    if all(turn.unreachable for turn in last):
        kind = NoServerError
    elif all(turn.refused for turn in last):
        kind = RefusedError
    reasons = " ".join(dict.fromkeys(turn.error or "" for turn in last))
    raise kind(f"Every agent failed in round {transcript.round}. {reasons}")
