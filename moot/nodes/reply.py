"""The reply that leaves a debate: as text, as an object, as a stream and as a message."""

import contextvars
import json
import re
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from string import ascii_uppercase

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.tool import tool_call
from langgraph.config import get_stream_writer
from langgraph.graph.message import push_message
from langgraph.types import Overwrite

from moot.answers.text import DENIAL, is_code
from moot.errors import InputError
from moot.forms import OutputSchema
from moot.forms.objects import Objects, as_object
from moot.forms.values import leaves
from moot.nodes.intake import QUESTION_ID, question_id
from moot.policies import Transcript, Verdict
from moot.policies.outcome import winning_group
from moot.prompts import Prompts
from moot.records import Turn
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step
from moot.thinking import TAGS, without_thinking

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

TRIES = 2
CONTRADICTS = "`structured` contradicts the vote, or leaves it out"
MOST_WORDS = 3
"""A text with more is prose, which may mention an answer without giving it."""
DIGIT = re.compile(r"\d")

OPENINGS = (*TAGS, "<|channel|>", "<|start|>assistant")


async def standalone_reply(
    step: Step, source: Turn | None, verdict: Verdict, transcript: Transcript
) -> str:
    """The debate's reply. An open answer that heard others is rewritten to stand alone."""
    if source and _was_swayed(source) and source.answer is None and verdict.answer is not None:
        rewritten = await step.consult(source.model, "standalone", {"draft": source.text})
        if rewritten and rewritten.text and not rewritten.cut_off:
            return rewritten.text
    if source and source.cut_off:
        step.note(CUT_OFF, "reply_cut_off")
    return reply_text(source, verdict, transcript, step.resources.prompts)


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
    """The winning tool calls, with new ids, since a stored reply would repeat its own."""
    calls = source.proposed if source else []
    return [dict(tool_call(**call, id=f"call_{uuid.uuid4().hex[:24]}")) for call in calls]


def reply_text(
    source: Turn | None, verdict: Verdict, transcript: Transcript, prompts: Prompts
) -> str:
    """A reply that states the answer that won, with any talk of the debate left out."""
    if verdict.reply is not None:
        return verdict.reply
    if source is None:
        if verdict.answer is None:
            return prompts.text("no_answer", **transcript.task)
        return answer_sentence(verdict.answer, transcript, prompts)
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
    return f"{text}\n\n{answer_sentence(source.answer, transcript, prompts)}".strip()


def answer_sentence(answer: str, transcript: Transcript, prompts: Prompts) -> str:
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


async def structure(state: DebateState, step: Step) -> Data | None:
    """The reply in the shape of `output_schema`, if there is one."""
    if step.brief.schema is None or state["tool_calls"]:
        return None
    if not step.brief.needs_structuring:
        if state["answer"] is None:
            return None
        with suppress(ValueError):  # A reviewer's correction may be in words.
            return step.brief.schema.conform(as_object(state["answer"]))
    is_short = step.brief.needs_structuring and not step.form.is_open
    return await _restated(
        state["reply"], state["answer"] if is_short else None, step.brief.schema, step
    )


async def _restated(text: str, answer: str | None, schema: OutputSchema, step: Step) -> Data | None:
    """Have the judge put a reply in the schema. It retries if that is invalid or wrong."""
    fault, structured = None, None
    for attempt in range(TRIES):
        variables = {"reply": text, "schema": json.dumps(schema.json), "fault": fault}
        reply = await step.consult("judge", "structure", variables, [attempt], step.remaining)
        if not reply:
            break
        try:
            structured = _object_in(reply.text, schema)
        except InputError:
            raise
        except ValueError as error:
            fault = " ".join(str(error).split())[:400]
            continue
        if answer is None or await _holds(structured, answer, step):
            return structured
        fault = f"no field is the answer, {answer:.80}."
    if structured is not None:  # The schema may have no place for the answer.
        step.note(f"{CONTRADICTS}: no field is the answer, {answer:.80}.", "helper")
    elif reply:
        step.note(f"No reply fitted output_schema, so `structured` is None: {fault}", "helper")
    return structured


def _object_in(text: str, schema: OutputSchema) -> Data:
    reading = Objects(schema).read(text)
    if reading.answer is None:
        raise ValueError(reading.fault)
    return schema.conform(as_object(reading.answer))


async def _holds(structured: Data, answer: str, step: Step) -> bool:
    """Whether some field is the answer. Prose counts only if no shorter text might be another."""
    words = dict(zip(ascii_uppercase, step.task["choices"], strict=False)).get(answer, answer)
    values = [value for _, value in leaves(structured.get("answer", structured))]
    most = max(MOST_WORDS, len(words.split()) + 1)
    texts = [value for value in values if isinstance(value, str)]
    short = [text for text in texts if 0 < len(text.split()) <= most]
    texts = short or texts
    others = [json.dumps(value) for value in (structured, *values) if not isinstance(value, str)]
    if any((await step.form.grade([*texts, *others], [answer])).values()):
        return True
    if DIGIT.search(answer) and any(type(value) in (int, float) for value in values):
        return False
    mention = re.compile(rf"(?<!\w){re.escape(words)}(?!\w)", re.IGNORECASE)
    mentions = filter(None, map(mention.search, texts))
    return any(not DENIAL.search(found.string[: found.start()]) for found in mentions)


class ReplyStream:
    """Streams the debate's reply as it is written, under the id that its message will have."""

    def __init__(self) -> None:
        self.id = str(uuid.uuid4())
        self._written = self._sent = ""
        self._write = get_stream_writer()
        self._context = contextvars.copy_context()  # Tokens may arrive on another thread.

    def __call__(self, token: str) -> None:
        """Take a token. An empty one says that the model is starting, perhaps after a fault."""
        self._written = self._written + token if token else ""
        start = self._written.lstrip()
        if not any(opening.startswith(start) for opening in OPENINGS):
            self._send_up_to(without_thinking(self._written))

    def finish(self, reply: str) -> None:
        """Send what is left. If other words went out, say so, and send it all as a new message."""
        if not reply.startswith(self._sent):
            self._write({"event": "reply_restart"})
            self.id, self._sent = str(uuid.uuid4()), ""
        self._send_up_to(reply)

    def _send_up_to(self, text: str) -> None:
        if text.startswith(self._sent) and (new := text[len(self._sent) :]):
            self._sent = text
            self._write({"event": "reply_token", "text": new})
            chunk = AIMessageChunk(content=new, id=self.id)
            self._context.run(push_message, chunk, state_key=None)
