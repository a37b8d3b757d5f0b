"""Reading a turn's answer, and asking its author where the reply does not give it plainly."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence

from moot.answers.numbers import NUMERAL
from moot.answers.phrases import Reading
from moot.answers.text import MAX_ANSWER_CHARS, sentences
from moot.forms.form import ShortAnswers
from moot.records import Turn
from moot.runtime.step import Step

RESTATE = "restate"
WORKING = re.compile(r"\d[^=\n]{0,40}= ?\W?\d")

Restate = Callable[[Reading], Awaitable[str | None]]
"""Asks the author for its final answer alone. None if that could not be done."""


async def read_answer(turn: Turn, heard: Sequence[str], step: Step, restate: Restate) -> None:
    """Set the turn's answer, asking its author again if the reply is not plain."""
    if step.resources.reader:  # It may run a query or a program.
        reading = await asyncio.to_thread(step.form.read_turn, turn, heard)
    else:
        reading = step.form.read_turn(turn, heard)
    if not reading.is_plain and not reading.is_marked and _may_be_chat(step):
        reading = _in_chat(reading, turn.text, step)
    if not reading.is_plain:
        turn.restatement = await restate(reading)
        reading = step.form.read_turn(turn, heard)
    if note := record_reading(reading, turn):
        step.note(note, "unclear_answer")


def ways_to_give_a_label(step: Step) -> list[str]:
    """Each label, bare and in the closing sentence, which a small model writes from habit.

    Held to the bare labels alone, such a model picks one almost at random.
    """
    labels, prompts = list(step.settings.labels), step.resources.prompts
    return labels + [prompts.text("answer", **step.task, answer=label) for label in labels]


def record_reading(reading: Reading, turn: Turn) -> str | None:
    """Put a reading in its turn. Gives the note that the result must have, if any."""
    turn.answer, turn.wording = reading.answer, reading.wording
    if reading.fault or turn.unfit:
        turn.rejected, turn.unfit = reading.fault, bool(reading.fault)
    if reading.is_plain or reading.fault:
        return None
    outcome = "casts no vote" if reading.answer is None else "votes for its only candidate"
    return f"An answer was not plain, so agent {turn.agent} {outcome} in round {turn.round}."


def _may_be_chat(step: Step) -> bool:
    is_free = step.form == ShortAnswers("auto", step.task["choices"]) and not step.task["choices"]
    is_open_to_chat = step.brief.is_conversation or step.resources.settings.conversing
    return is_free and is_open_to_chat


def _in_chat(reading: Reading, text: str, step: Step) -> Reading:
    """Read an unmarked chat reply. It has a short answer only if it is code or a number."""
    if "```" in text:
        return reading._replace(is_plain=True)
    has_working = WORKING.search(text)
    is_brief = len(text) <= MAX_ANSWER_CHARS and text.count("\n") < 2
    if not (NUMERAL.search(sentences(text[-MAX_ANSWER_CHARS:])[-1]) and (has_working or is_brief)):
        return Reading(is_plain=True)
    is_invited_to_chat = step.brief.is_conversation and step.resources.settings.conversing
    is_a_sum = has_working or NUMERAL.search(step.task["question"])
    return reading._replace(is_plain=is_invited_to_chat and not is_a_sum)
