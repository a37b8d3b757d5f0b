"""The reply that leaves a debate: one that stands alone, as text, a message and a structure."""

import re
import uuid
from collections import Counter
from collections.abc import Sequence

from langchain_core.messages import AIMessage
from langchain_core.messages.tool import tool_call
from langgraph.types import Overwrite

from moot.answers.text import is_code
from moot.nodes.intake import QUESTION_ID, question_id
from moot.nodes.structure import structure
from moot.policies import Transcript, Verdict
from moot.policies.outcome import winning_group
from moot.prompts import Prompts
from moot.records import Turn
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
    r"|(?:affirmative|negative|with the other) side|other side.s"
    r"|(?:I|we) (?:dis)?agree|peers?)\b",
    re.IGNORECASE,
)
SENTENCE = re.compile(r"(?<=[.!?] )|(?<=\n)")
IN_MESSAGE = ("answer", "agreement", "backing", "stop_reason", "usage", "structured", "notes")
IF_KNOWN = ("confidence", "cost", "spread")
"""The keys of the result that its message carries. A thread stores them at every later turn."""
CUT_OFF = "The reply was cut off. Raise max_tokens."


async def standalone_reply(
    step: Step, source: Turn | None, verdict: Verdict, transcript: Transcript
) -> str:
    """An open answer that heard others is rewritten, since there the reply is all that there is."""
    if source and _was_swayed(source) and source.answer is None and verdict.answer is not None:
        rewritten = await step.consult(source.model, "standalone", {"draft": source.text})
        if rewritten and rewritten.text and not rewritten.cut_off:
            return rewritten.text
    if source and source.cut_off:
        step.note(CUT_OFF, "reply_cut_off")
    return worded(source, verdict, transcript, step.resources.prompts)


def source_of(verdict: Verdict, transcript: Transcript, escalated: Sequence[Turn]) -> Turn | None:
    """The turn to reply with. One that heard nobody comes first: it has no peers to mention."""
    winner = winning_group(transcript, verdict)
    if verdict.reply is not None or (winner is None and verdict.answer is not None):
        return None
    turns = escalated if verdict.stop_reason == "escalated" else transcript.turns
    fit = verdict.sources or [t for t in turns if t.group == winner and t.text and not t.rejected]
    wordings = Counter(turn.wording for turn in fit)

    def flaws(turn: Turn) -> tuple[int, ...]:
        is_other_form = turn.answer is not None and turn.answer != verdict.answer
        was_unclear = turn.restatement is not None
        return turn.cut_off, _was_swayed(turn), is_other_form, was_unclear, -wordings[turn.wording]

    fewest = min(map(flaws, fit), default=())
    best = [turn for turn in fit if flaws(turn) == fewest]
    if len({turn.text for turn in best}) == 1:
        return best[0]
    quiet = (turn for turn in best if not _mentions_debate(turn.text, transcript))
    return next(quiet, best[0] if best else None)


def tool_calls_of(source: Turn | None) -> list[Data]:
    """With ids of their own, since a stored reply would give the same ones again."""
    calls = source.proposed if source else []
    return [dict(tool_call(**call, id=f"call_{uuid.uuid4().hex[:24]}")) for call in calls]


def worded(source: Turn | None, verdict: Verdict, transcript: Transcript, prompts: Prompts) -> str:
    """A reply that states the answer that won, with any talk of the debate left out."""
    if verdict.reply is not None:
        return verdict.reply
    if source is None:
        if verdict.answer is None:
            return prompts.text("no_answer", **transcript.task)
        return stated(verdict.answer, transcript, prompts)
    if source.proposed:
        return ""
    text = source.text
    if (
        _was_swayed(source)
        and _mentions_debate(text, transcript)
        and not transcript.task.get("reader")
    ):
        text = "".join(
            s for s in SENTENCE.split(text) if not _mentions_debate(s, transcript)
        ).strip()
    is_as_read = text == source.text and source.restatement is None
    if source.answer is None or is_as_read or transcript.form.read(text).answer == source.answer:
        return text or source.text
    return f"{text}\n\n{stated(source.answer, transcript, prompts)}".strip()


def stated(answer: str, transcript: Transcript, prompts: Prompts) -> str:
    if transcript.form.is_open or transcript.form.schema:
        return answer
    if is_code(answer):
        return f"```\n{answer}\n```"
    return prompts.text("answer", **transcript.task, answer=answer)


def _was_swayed(turn: Turn) -> bool:
    return turn.round > 1 or bool(turn.heard)


def _mentions_debate(text: str, transcript: Transcript) -> bool:
    if not (phrases := DEBATE_TALK.findall(text)):
        return False
    task = transcript.task
    subject = " ".join([task["question"], task["conversation"], *task["documents"]]).lower()
    return any(phrase.lower() not in subject for phrase in phrases)


async def respond(state: DebateState, step: Step) -> Data:
    """Add the one message that a debate leaves in a conversation."""
    closing: Data = {"structured": await structure(state, step)}
    usage = step.usage
    closing["cost"] = step.resources.cost_of(usage)
    notes = list(dict.fromkeys(state["notes"] + step.update().get("notes", [])))
    result = {**state, **closing, "usage": usage.model_dump(), "notes": notes}
    known = [key for key in IF_KNOWN if result[key] is not None]
    if result["fields"]:
        known.append("fields")
    if "confidence" in known:
        known.append("deferred")
    is_cut_off = "reply_cut_off" in state["note_codes"].values()
    metadata = {key: result[key] for key in (*IN_MESSAGE, *known)}
    metadata["finish_reason"] = "length" if is_cut_off else "stop"
    metadata[QUESTION_ID] = question_id(state["task"]["question"])
    message = AIMessage(
        state["reply"],
        id=state["streamed"] or str(uuid.uuid4()),
        tool_calls=state["tool_calls"],
        usage_metadata={
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.total_tokens,
        },
        response_metadata=metadata,
    )
    # A parent graph owns its conversation, and would see it twice if it were handed back.
    nested = "|" in step.config["configurable"].get("checkpoint_ns", "")
    return {**closing, "messages": Overwrite([message]) if nested else [message]}
