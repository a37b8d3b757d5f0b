"""Let a debate handle a message that has no short answer, such as a greeting.

No call is spent on telling the two kinds apart. Agents are asked to end with an answer only where
there is one, and if most of them give none, there is nothing to debate.
"""

from moot.graphs import METHODS
from moot.policies.plans import nothing_to_vote_on
from moot.prompts import Prompts
from moot.settings import Settings, is_own

IN_CHAT = '{% if answer_form is defined or choices %}PLAIN{% else %}{% include "CHAT" %}{% endif %}'
"""Uses the chat template, unless the request asks for an object's fields or for a choice."""


def allow_small_talk(settings: Settings) -> Settings:
    """Switch to chat prompts, unless the method is custom or the answer has a set form."""
    is_built_in = settings.method in METHODS and not settings.team
    has_a_form = settings.labels or settings.reader or settings.vote in ("median", "mean")
    if not is_built_in or settings.answer_type != "auto" or has_a_form:
        return settings
    prompts = {"ending": _in_chat("ending", "chat_ending")}
    if not settings.strategy:  # A persona applies to any message, as `solve` has it.
        prompts["solve"] = _in_chat("solve", "chat")
    settings = settings.replace(pinned_prompts=prompts, conversing=True)
    reads_whole_replies = settings.vote == "synthesis" or is_own(settings.vote)
    if settings.stop or settings.plan or reads_whole_replies:
        return settings
    return settings.replace(stop=nothing_to_vote_on)


def _in_chat(template: str, replacement: str) -> str:
    return IN_CHAT.replace("CHAT", replacement).replace("PLAIN", Prompts().built_in[template])
