"""A person's review of a debate with low agreement."""

import time
from typing import Any

from langgraph.types import interrupt

from moot.nodes.reply import stated
from moot.runtime.state import Data, DebateState, rounds_of, turns_of
from moot.runtime.step import Step

HOW_TO_RESUME = (
    'Resume with {"action": "accept"}, {"action": "correct", "answer": "..."} '
    'or {"action": "hint", "hint": "..."}.'
)
TEXT_OF = {"accept": "action", "correct": "answer", "hint": "hint"}


async def review(state: DebateState, step: Step) -> Data:
    threshold = step.settings.review_below
    confidence = state.get("confidence")
    if (
        threshold is None
        or (support(state, step) if confidence is None else confidence) >= threshold
    ):
        return {}
    if not rounds_of(state):
        step.note("The budget was spent, so the hint was not used and the earlier answer stands.")
        return {}
    escalated = [turn for turn in turns_of(state) if turn.escalated]
    request = {
        "question": step.task["question"],
        "answer": state["answer"],
        "reply": state["reply"],
        "agreement": state["agreement"],
        "confidence": confidence,
        "turns": [turn.model_dump() for turn in (*rounds_of(state)[-1], *escalated)],
        "instructions": HOW_TO_RESUME,
    }
    decision = _read(interrupt(request))
    while decision is None:
        decision = _read(interrupt({**request, "error": f"That was not a review. {HOW_TO_RESUME}"}))
    # The time that a person takes is not the debate's.
    update = {"started": time.time() - state["elapsed"]}
    if decision["action"] == "accept":
        return {**update, "review": "accepted"}
    if decision["action"] == "correct":
        answer = str(decision["answer"])
        reply = str(
            decision.get("reply") or stated(answer, step.transcript, step.resources.prompts)
        )
        theirs = {"answer": answer, "reply": reply, "tie": False, "confidence": None}
        theirs |= {"tool_calls": [], "fields": {}}
        return {**update, **theirs, "review": "corrected", "deferred": False}
    return {
        **update,
        "review": "hinted",
        "task": {**state["task"], "hint": str(decision["hint"])},
        "attempt": step.attempt + 1,
        "round": 1,
        "roster": None,
        "stop_reason": None,
    }


def support(state: DebateState, step: Step) -> float:
    """The agreement, but with the agents whom a budget silenced counted against the answer."""
    if step.transcript.out_of_budget:
        return len(state["supporters"]) / step.settings.agents
    return float(state["agreement"])


def _read(value: Any) -> Data | None:
    decision = {"action": value} if isinstance(value, str) else value
    if not isinstance(decision, dict):
        return None
    text = decision.get(TEXT_OF.get(str(decision.get("action")), ""))
    return None if text in (None, "") else decision
