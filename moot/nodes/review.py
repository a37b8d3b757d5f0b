"""A person's review of a debate with low agreement."""

import time
from typing import Any

from langgraph.types import interrupt

from moot.answers.options import Options
from moot.nodes.reply import answer_sentence
from moot.runtime.state import Data, DebateState, rounds_of, turns_of
from moot.runtime.step import Step

HOW_TO_RESUME = (
    'Resume with {"action": "accept"}, {"action": "correct", "answer": "..."} '
    'or {"action": "hint", "hint": "..."}.'
)
TEXT_OF = {"accept": "action", "correct": "answer", "hint": "hint"}


async def review(state: DebateState, step: Step) -> Data:
    """Pause for a person if the answer is unsure. They accept it, correct it or give a hint."""
    threshold, confidence = step.settings.review_below, state["confidence"]
    if threshold is None:
        return {}
    is_sure = (support(state, step) if confidence is None else confidence) >= threshold
    if is_sure and not (confidence is None and state["deferred"]):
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
    decision = _read(interrupt(request), step)
    while "error" in decision:
        decision = _read(interrupt(request | decision), step)
    # The time that a person takes is not the debate's.
    update = {"started": time.time() - state["elapsed"]}
    if decision["action"] == "accept":
        return {**update, "review": "accepted"}
    if decision["action"] == "correct":
        answer = str(decision["answer"])
        reply = str(
            decision.get("reply")
            or answer_sentence(answer, step.transcript, step.resources.prompts)
        )
        theirs = {"answer": answer, "reply": reply, "tie": False, "confidence": None}
        theirs |= {"tool_calls": [], "fields": {}, "spread": None}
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


def _read(value: Any, step: Step) -> Data:
    """The reviewer's decision, or an `error` to ask again with."""
    given = {"action": value} if isinstance(value, str) else value
    key = TEXT_OF.get(str(given.get("action")), "") if isinstance(given, dict) else ""
    if not key or given.get(key) in (None, ""):
        return {"error": f"That was not a review. {HOW_TO_RESUME}"}
    decision = {"action": given["action"], key: given[key], "reply": given.get("reply")}
    choices, labels = step.task["choices"], list(step.task.get("labels", ()))
    if key != "answer" or not (choices or labels):
        return decision
    if option := Options(choices, labels).exactly(str(given["answer"])):
        return decision | {"answer": option}
    allowed = f"labels: {', '.join(labels):.600}" if labels else "choices, by letter or text"
    return {"error": f"{given['answer']!r:.80} is not one of the {allowed}."}
