"""Letting a debate meet a message that has no short answer, such as a greeting.

No call is spent on telling the two kinds apart. Agents are asked to end with an answer only where
there is one, and if most of them give none, there is nothing to debate.
"""

from collections.abc import Sequence

from moot.graphs import METHODS
from moot.policies import Transcript, Verdict
from moot.policies.stops import NO_SHORT_ANSWER
from moot.prompts import Prompts
from moot.records import Result, Turn
from moot.settings import Settings, is_own

SOLVE = '{% if answer_form is defined %}PLAIN{% else %}{% include "chat" %}{% endif %}'
"""A request for an object's fields is no conversation."""


def adapted(settings: Settings) -> Settings:
    """What was tuned or trained, or says what an answer is, keeps the prompts that it has."""
    is_built_in = settings.method in METHODS and not settings.team
    if not is_built_in or settings.answer_type != "auto" or settings.labels:
        return settings
    prompts = {"ending": '{% include "chat_ending" %}'}
    if not settings.strategy:  # A persona applies to any message, as `solve` has it.
        prompts["solve"] = SOLVE.replace("PLAIN", Prompts().built_in["solve"])
    reads_whole_replies = settings.vote == "synthesis" or is_own(settings.vote)
    if settings.stop or settings.plan or reads_whole_replies:
        return settings.replace(pinned_prompts=prompts)
    return settings.replace(pinned_prompts=prompts, stop=nothing_to_vote_on)


def nothing_to_vote_on(transcript: Transcript, tally: Verdict) -> str | None:
    opening = transcript.rounds()[0]
    is_most = transcript.round == 1 and 2 * len(_unanswered(opening)) > len(opening)
    return NO_SHORT_ANSWER if is_most else None


def with_the_majority(result: Result) -> Result:
    """If most agents found nothing to answer, one who wrote "The answer is hello" does not win."""
    is_short_answer = result.answer is not None and not (result.tool_calls or result.structured)
    if result.stop_reason != NO_SHORT_ANSWER or not is_short_answer:
        return result
    reply = _unanswered(result.rounds()[0])[0].text
    unvoted = {"answer": None, "agreement": 0.0, "backing": 0.0, "tie": False}
    note = "Most agents gave no short answer, so the reply is the first of theirs."
    return result.model_copy(update={**unvoted, "reply": reply, "notes": [*result.notes, note]})


def _unanswered(turns: Sequence[Turn]) -> list[Turn]:
    """A reply that was cut off or rejected may have been on its way to an answer."""
    finished = (turn for turn in turns if turn.text and not (turn.cut_off or turn.rejected))
    return [turn for turn in finished if turn.group is None]
