"""Deciding the answer: the policy's rule, with the live calls of a judge or an escalation."""

import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from langchain_core.messages import HumanMessage

from moot.errors import BudgetError, DebateError, NoServerError, RefusedError
from moot.files import digest
from moot.nodes.grouping import group_escalated
from moot.nodes.reply import CUT_OFF, ReplyStream, source_of, standalone_reply, tool_calls_of
from moot.nodes.rounds import FAILED
from moot.nodes.turns import open_turn, take_turn
from moot.policies import Seat, Transcript, Verdict
from moot.policies.judging import SYNTHESES
from moot.policies.outcome import outcome, verdict_notes, winning_group
from moot.policies.tally import last_ballots
from moot.policies.transcript import times_seated
from moot.records import Turn, Usage, by_round
from moot.runtime.budget import OverBudgetError
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step

WHOLE_NUMBERS = {"budget_calls", "budget_tokens"}

Escalate = Callable[[DebateState, Step], Awaitable[list[Turn]]]
"""Gives the turns of whatever a debate is escalated to. They take the seats after the agents'."""

Weigh = Callable[[DebateState, Step, list[Turn]], Awaitable[list[float] | None]]
"""Gives each ballot its weight, or None to leave them as the settings have them."""


async def escalate_to_model(
    state: DebateState, step: Step, strategy: str | None = None
) -> list[Turn]:
    """Ask the escalation model. It hears nobody, so its call may already be in the store."""
    turns = step.transcript.turns
    agent = 1 + max([step.settings.agents, *(turn.agent for turn in turns)])
    seat = Seat(agent, str(step.settings.escalate), strategy)
    afresh = replace(step.transcript, turns=(), round=1)
    turn = open_turn(seat, afresh, step.attempt)
    turn.escalated, turn.wave = True, 1 + max((turn.wave for turn in turns), default=0)
    try:
        draw = 1 + times_seated(seat, step.transcript)
        await take_turn(turn, seat, afresh, state, step, draw=draw, allowance=step.allowance)
    except OverBudgetError as error:
        step.note(f"{seat.model} was not asked, since {error}.")
        return []
    return [turn]


async def escalate_to_debate(graph: Any, state: DebateState, step: Step) -> list[Turn]:
    """Run another method's graph on the same input, with what is left of the budget."""
    task, left = step.task, step.allowance
    limits = {
        "calls": left.calls,
        "tokens": left.tokens,
        "cost": left.cost,
        "seconds": left.seconds,
    }
    budgets = {f"budget_{unit}": most for unit, most in limits.items() if most < math.inf}
    for name, most in budgets.items():
        if most <= 0:
            step.note(f"There was no debate, since {name} ran out.")
            return []
    budgets |= {name: math.ceil(budgets[name]) for name in budgets.keys() & WHOLE_NUMBERS}
    given = {key: task[key] for key in ("question", "choices", "documents", "instructions")}
    if task["hint"]:
        given["instructions"] = f"{task['instructions']}\n\nHint: {task['hint']}".strip()
    given |= {key: task[key] for key in ("actions", "tool_choice") if key in task}
    given["output_schema"] = step.form.schema and step.form.schema.json
    said = step.brief.messages
    holds_the_question = task["progress"] or len(said) > state["recalled"]
    given["messages"] = said if holds_the_question else [*said, HumanMessage(task["question"])]
    context = {"seed": step.settings.seed, "labels": step.settings.labels, **budgets}
    try:
        output = await graph.ainvoke(given, step.config, context=context)
    except (BudgetError, DebateError) as error:
        step.note(f"The debate failed. {error}")
        step.absorb(Usage(), failed_calls=isinstance(error, DebateError))
        return []
    step.absorb(Usage(**output["usage"]), output["failed_calls"])
    for note in output["notes"]:
        step.note(note, output["note_codes"].get(note, "other"))
    if output["stop_reason"].startswith("budget"):
        step.note(f"The debate was not used, since {output['stop_reason']} cut it short.")
        return []
    turns = [Turn(**turn) for turn in output["turns"]]
    waves = max((turn.wave for turn in step.transcript.turns), default=0)
    for turn in turns:
        turn.escalated, turn.attempt, turn.wave = True, step.attempt, turn.wave + waves
        turn.agent += step.settings.agents
        turn.heard = [agent + step.settings.agents for agent in turn.heard]
    return turns


async def no_weights(state: DebateState, step: Step, ballots: list[Turn]) -> None:
    return None


class LiveConsult:
    """Makes a rule's model calls, and records each so that a replay can find it."""

    def __init__(
        self, refer: Escalate, transcript: Transcript, state: DebateState, step: Step
    ) -> None:
        self._refer, self._transcript, self._state, self._step = refer, transcript, state, step
        self.escalated: list[Turn] = []
        self.stream: ReplyStream | None = None

    async def __call__(self, prompt: str, **variables: Any) -> str | None:
        template, variables = as_template(prompt, variables)
        if template in SYNTHESES and self._may_stream():
            self.stream = ReplyStream()
        reply = await self._step.consult("judge", template, variables, on_token=self.stream)
        if reply:
            self._step.aside(template, reply.text, about=subject_of(template, variables))
        if reply and reply.cut_off and template in SYNTHESES:
            self._step.note(CUT_OFF, "reply_cut_off")
        return reply.text if reply else None

    def _may_stream(self) -> bool:
        """Whether the judge's reply may stream: not before a review, nor with unmarked thinking."""
        step = self._step
        return step.settings.review_below is None and not step.model("judge").thinking.unopened

    async def escalate(self) -> list[Turn]:
        self.escalated = await self._refer(self._state, self._step)
        await group_escalated(self._step, self.escalated, self._transcript.turns)
        return self.escalated


def as_template(prompt: str, variables: Data) -> tuple[str, Data]:
    """The template and variables for a rule's prompt, which is a template's name or text."""
    return (prompt, variables) if len(prompt.split()) == 1 else ("consult", {"prompt": prompt})


def subject_of(template: str, variables: Data) -> str:
    return digest([template, repr(sorted(variables.items()))])[:16]


async def decide(weigh: Weigh, refer: Escalate, state: DebateState, step: Step) -> Data:
    """Apply the policy's rule to the finished debate, and choose the reply."""
    transcript = _deciding(state, step)
    ballots = step.policy.tally.ballots(transcript)
    weights = None if transcript.stop_reason == FAILED else await weigh(state, step, ballots)
    if weights:
        for turn, weight in zip(ballots, weights, strict=True):
            turn.weight = float(weight)

    consult = LiveConsult(refer, transcript, state, step)
    verdict = await step.policy.decide(transcript, consult)
    _refuse_failure(transcript, verdict)
    for note in verdict_notes(transcript, verdict):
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
    """The transcript to decide on: the earlier attempt's, if a hint found the budget spent."""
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
