"""What follows a marker and yet is not its author's answer: a blank, a comment or a copy."""

import re
from collections.abc import Sequence

from moot.answers.markers import Mark
from moot.answers.phrases import short_text
from moot.answers.text import plain, sentences, tidy

PEER = re.compile(
    r"\b(attempt|agent|reply|response|solution)s? #?\d\b(?![.,/]\d)(?:(?:,| and|, and) \d\b)*",
    re.IGNORECASE,
)
"""A peer's number, which is no result."""

_BLANK = r"(?:(?:insert|your|the|final|short)\W)*(?:answer|number|letter|value|result)(?:\Where)?"
_NO_ANSWER = re.compile(
    r"""[<\[] [^<>\[\]]* \b(?i:answer|number|letter|value|result|label)\b
    | not\ \(?[-$\dA-Z] | (?:as\ follows|the\ following)$ | [\W_]*$""",
    re.VERBOSE,
)
_OPINION = re.compile(
    rf"""(?:(?:in)?correct(?:ly)?|verified|confirmed|unchanged|the\ same)(?:$|[,:;]|\ (?:and|as)\b)
    | (?:based|given|obtained|found|calculated|derived|supported|rounded|expressed|provided
      |consistent|correctly|not\ \w+)\ (?:on|by|to|in|as|from|with|using|below|above|\w+ed)\b
    | (?i:{_BLANK}$|(?-x:{PEER.pattern}))""",
    re.VERBOSE,
)
_JUDGEMENT = re.compile(r"(?:not )?(?:right|wrong|valid|reasonable|consistent|accurate|clear)")
_LOWER_CASE_WORDS = re.compile(r"(?!(?:yes|no|none|true|false)\b)[a-z ]{4,}")
_SECOND_THOUGHT = re.compile(
    r"\b(?:actually|wait|however|instead|final|reflection|second thoughts?|correction|boxed)\b",
    re.IGNORECASE,
)


def is_no_answer(mark: Mark) -> bool:
    """Whether a mark is empty, the prompt's placeholder, or a denial such as `not 7`."""
    return not mark.is_literal and bool(_NO_ANSWER.match(tidy(mark.phrase)))


def is_opinion(mark: Mark) -> bool:
    """Whether a mark reads as talk about an answer: `correct`, `based on the table`."""
    return mark.is_heading or bool(_OPINION.match(short_text(tidy(mark.phrase))))


def is_remark(later: Mark, *, on: Mark) -> bool:
    """Whether a mark describes an earlier answer, as `even` does 6, rather than replacing it."""
    if is_opinion(later):
        return not is_opinion(on)
    if _SECOND_THOUGHT.search(" ".join(sentences(later.lead[-80:])[-2:])):
        return False
    words, earlier = (short_text(tidy(mark.phrase)) for mark in (later, on))
    if _JUDGEMENT.fullmatch(words):
        return not earlier.islower() or any(map(str.isdigit, earlier))
    is_value = re.search(r"\d|^\(?[A-Z]\b", earlier)
    return bool(is_value and _LOWER_CASE_WORDS.fullmatch(words) and " or " not in words)


def is_copied(mark: Mark, heard: Sequence[str]) -> bool:
    """Whether a peer wrote both the marked sentence and the one before it, if there is one."""
    lead = re.split(rf"(?i:{PEER.pattern})[^:\n]{{0,20}}:", mark.lead)[-1]
    passage = _letters(" ".join(sentences(lead)[-2:]) + mark.phrase)
    return any(passage in _letters(plain(peer)) for peer in heard)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
