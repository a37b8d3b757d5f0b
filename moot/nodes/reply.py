"""The reply that leaves a debate: one that stands alone, as text, a message and a structure."""

import json
import re
import uuid
from collections.abc import Sequence

from langchain_core.messages import AIMessage
from langgraph.types import Overwrite

from moot.records import Turn, Usage
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step

DEBATE_TALK = re.compile(
    r"\b(?:(?:attempt|reply|response|solution|agent|answer)s? (?:#?\d\b(?![.,]?\d)|one\b|two\b)"
    r"|(?:other|previous|earlier|above|first|second|third|last|both|all|all three|these|their)"
    r" (?:attempts?|replies|responses|solutions|agents?|answers)"
    r"|(?:my|your) (?:previous|earlier|original|own|initial)"
    r" (?:attempt|reply|response|answer|solution)"
    r"|the (?:two|three|four|\d) (?:attempts|replies|responses)|(?:replies|responses) above"
    r"|the (?:consensus|attempts|agents|others|debate|draft|checklist|feedback|summary)"
    r"|(?:I|we) (?:dis)?agree|peers?)\b",
    re.IGNORECASE,
)
SENTENCE = re.compile(r"(?<=[.!?] )|(?<=\n)")
STRUCTURE_TRIES = 2


async def standalone_reply(step: Step, winners: Sequence[Turn], history: Sequence[Turn]) -> str:
    """A whole reply that reaches the winning answer.

    First-round replies come first, since they were written with no peers to mention. An open
    answer from a later round is rewritten, since there the reply is all that there is.
    """
    if winners:
        backing = [turn for turn in history if turn.group == winners[0].group]
    else:
        backing = [turn for turn in history if turn.text and turn.group is None]
    subject = " ".join([step.task["question"], step.task["conversation"], *step.task["documents"]])

    def mentions_debate(text: str) -> bool:
        return any(phrase.lower() not in subject.lower() for phrase in DEBATE_TALK.findall(text))

    backing.sort(key=lambda turn: (turn.cut_off, turn.round > 1, mentions_debate(turn.text)))
    if not backing:
        return step.resources.prompts.text("no_answer", **step.task)
    best = backing[0]
    if best.round > 1 and best.answer is None and winners:
        rewritten = await step.consult(best.model, "standalone", {"draft": best.text})
        if rewritten and rewritten.text and not rewritten.cut_off:
            return rewritten.text
    if best.round == 1 or not mentions_debate(best.text):
        return best.text
    kept = "".join(line for line in SENTENCE.split(best.text) if not mentions_debate(line)).strip()
    lost_answer = best.answer is not None and best.answer not in kept
    return (
        f"{kept}\n\n{stated(step, best.answer or '')}".strip() if lost_answer else kept or best.text
    )


def stated(step: Step, answer: str) -> str:
    return step.resources.prompts.text("answer", **step.task, answer=answer)


async def respond(state: DebateState, step: Step) -> Data:
    """Add the one message that a debate leaves in a conversation."""
    structured = await _structure(state, step) if step.resources.schema else None
    added = step.update()
    usage = Usage.total([Usage(**state["usage"]), Usage(**added.get("usage", {}))])
    message = AIMessage(
        state["reply"],
        id=str(uuid.uuid4()),
        usage_metadata={
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.total_tokens,
        },
        response_metadata={
            "answer": state["answer"],
            "agreement": state["agreement"],
            "stop_reason": state["stop_reason"],
            "usage": usage.model_dump(),
            "structured": structured,
            "notes": state["notes"] + added.get("notes", []),
        },
    )
    # A parent graph owns its conversation, and would see it twice if it were handed back.
    nested = "|" in step.config["configurable"].get("checkpoint_ns", "")
    return {"structured": structured, "messages": Overwrite([message]) if nested else [message]}


async def _structure(state: DebateState, step: Step) -> Data | None:
    step.allowance = step.remaining
    schema, fault = json.dumps(step.resources.schema.json), None
    for attempt in range(STRUCTURE_TRIES):
        variables = {"reply": state["reply"], "schema": schema, "fault": fault}
        if not (reply := await step.consult("judge", "structure", variables, [attempt])):
            return None
        try:
            return step.resources.schema.conform(_first_object(reply.text))
        except ValueError as error:
            fault = " ".join(str(error).split())[:400]
    step.note(f"No reply fitted output_schema, so `structured` is None: {fault}")
    return None


def _first_object(text: str) -> object:
    return json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))[0]
