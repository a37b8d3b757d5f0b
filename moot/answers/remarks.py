"""What follows a marker and yet is not its author's answer: a blank, a comment or a copy."""

import re
from collections.abc import Sequence

from moot.answers.markers import Mark, marks
from moot.answers.numbers import parse_number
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
    | (?:as\ follows|the\ following)$ | [\W_]*$""",
    re.VERBOSE,
)
_DENIAL = re.compile(r"not (\(?[-$\dA-Z].*)")
_OPINION = re.compile(
    rf"""(?:(?:thus|therefore|hence|now|again)\ )?
      (?:(?:in)?correct(?:ly)?|(?:re-?)?(?:verified|confirmed|affirmed)|unchanged|the\ same)
      (?:$|[,:;]|\ (?:and|as)\b)
    | (?:based|given|obtained|found|calculated|derived|supported|rounded|expressed|provided
      |consistent|correctly)\ (?:on|by|to|in|as|from|with|using|below|above|\w+ed)\b
    | not\ \w+\ (?:on|by|to|with)\b
    | (?i:{_BLANK}$|(?-x:{PEER.pattern}))""",
    re.VERBOSE,
)
_JUDGEMENT = re.compile(
    r"(?:not )?(?:right|wrong|valid|reasonable|consistent|accurate|clear|plausible|sensible"
    r"|logical|obvious|simple|straightforward|final|complete)"
)
_PROPERTY = re.compile(
    r"(?:an? )?(?:(?:even|odd|positive|negative|prime|whole|integer|number|unique|exact)\b ?)+"
    r"|in [a-z ]+"
)
_ASIDE = re.compile(
    r"\b(?:note|notice|observe|sure)(?: that)? \w+ answer is$|\bthis answer is$", re.I
)
_MANNER = re.compile(r"\b(?:how|the way) \w+ (?:final )?answer is$", re.I)
_PARTICIPLE = re.compile(r"(?:[a-z]{3,}ed|written|given|shown|found|put)\b")
_AIM = re.compile(r"\bensur(?:e|ing)(?: that)? \w+ (?:final )?answer is$", re.I)
_QUOTING = re.compile(
    rf"{PEER.pattern}|\b(?:agents?|peers?|others|repl(?:y|ies)|responses?|wrote|said|says"
    r"|(?:an)?other (?:attempt|solution|answer)s?|let(?: me|'s) (?:look|see|read|review))\b"
    r'|["“][^"”]*(?:answer|boxed)[^"”]*$|(?:^| )> ',
    re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:actually|wait|however|instead|final|reflection|second thoughts?|correction|boxed)\b",
    re.IGNORECASE,
)


def is_no_answer(mark: Mark) -> bool:
    """Whether a mark is empty, the prompt's placeholder, or a denial."""
    return not mark.is_literal and bool(_NO_ANSWER.match(tidy(mark.phrase)) or denied_by(mark))


def denied_by(mark: Mark) -> str | None:
    """The 7 of `The answer is not 7`."""
    denial = _DENIAL.match(short_text(tidy(mark.phrase))) if mark.is_prose else None
    return denial[1] if denial else None


def is_second_thought(mark: Mark) -> bool:
    return bool(_SECOND_THOUGHT.search(" ".join(sentences(mark.lead[-80:])[-2:])))


def is_opinion(mark: Mark) -> bool:
    """Whether a mark reads as talk about an answer: `correct`, `based on the table`."""
    words = short_text(tidy(mark.phrase))
    is_manner = _MANNER.search(mark.lead) and _PARTICIPLE.match(words)
    is_aim = _AIM.search(mark.lead)
    if (is_manner or is_aim) and _is_description(words):
        return True
    return mark.is_heading or bool(_OPINION.match(words))


def is_remark(later: Mark, *, on: Mark) -> bool:
    """Whether a mark describes an earlier answer, as `even` does 6, rather than replacing it."""
    if is_opinion(later):
        return not is_opinion(on)
    if not later.is_prose or is_second_thought(later):
        return False
    words, earlier = (short_text(tidy(mark.phrase)) for mark in (later, on))
    if _JUDGEMENT.fullmatch(words):
        return not earlier.islower() or any(map(str.isdigit, earlier))
    if _ASIDE.search(later.lead) and _is_description(words):
        return True
    return bool(_PROPERTY.fullmatch(words) and re.search(r"\d|^\(?[A-Z]\b", earlier))


def is_copied(mark: Mark, heard: Sequence[str]) -> bool:
    """Whether a peer's answer comes with that peer's words before it, or as a quotation."""
    lead, peers = " ".join(sentences(mark.lead)[-2:]), [plain(peer) for peer in heard]
    if any(_letters(lead + mark.phrase) in _letters(peer) for peer in peers):
        return True
    if not _QUOTING.search(lead) or re.search(r"\bI (?:\w+ )?agree\b", lead):
        return False
    return any(_letters(mark.phrase) == _letters(m.phrase) for peer in peers for m in marks(peer))


def _is_description(words: str) -> bool:
    clause = words.partition(", ")[0]
    return clause.islower() and not parse_number(clause) and not re.search(r"\d", words)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
