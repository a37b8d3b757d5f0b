"""A closed set of answers: from a label in any case or spelling to the label as it was given."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from moot.answers.forms import json_at
from moot.answers.phrases import short_text
from moot.answers.text import MAX_ANSWER_CHARS, NEGATION, fold, tidy

_MAX_ASIDES = 5  # The first few may be a label's own commas and brackets.
_SEPARATORS = re.compile(r"(?<=[^\W\d]) ?[-/] ?(?=.)|(?<!\d) | (?!\d)")
_NOUN = re.compile(r"^(?:the )?(?:label|category|class|intent):? | (?:label|category|class)$", re.I)
_ASIDE = re.compile(r"[,;:(]| - |—|\. | (?:because|since)\b")
_ALTERNATIVE = re.compile(r"\b(?:or|and|maybe|perhaps|possibly)\b|[,;/()]")
_INTRODUCED = re.compile(r"\b(?:is|are|was|were|be|as|under|to|belongs? in)\b |: ")
DENIAL = re.compile(
    rf"{NEGATION.pattern}|\b(?:cannot|nor|nothing|hardly|unlike(?:ly)?|un(?:related|connected)"
    r"|irrelevant|dissimilar|opposed|contrary|contrast|compared|doubt\w*|mistaken?|rul\w+ out"
    r"|(?:rather|other) than|instead of|far from|no (?:\w+ )?(?:to|of|that|way))\b",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(r"\W*(?:no|false|unlikely|not (?:really|at all|applicable))\W*", re.I)
_LABEL_KEY = (
    r"(?:(?:final|predicted|chosen)[ _]?)?(?:label|category|class|classification|intent|answer)"
)
_LABEL_LINE = re.compile(rf"^[-#*_ ]{{0,8}}{_LABEL_KEY}[*_]{{0,2}} ?:[*_ ]*(\S.*)", re.I | re.M)
_REMARK_KEY = re.compile(r"reason|why|expla|rational|justif|confiden|score|note|comment", re.I)


def label_in(phrase: str, labels: Sequence[str], *, alone: bool = False) -> str | None:
    """The label that a phrase is. Unless it must be `alone`, an explanation may follow it."""
    phrase = phrase[:MAX_ANSWER_CHARS].strip()
    if (label := _lookup(phrase, labels)) or alone:
        return label
    if phrase.startswith("{") and isinstance(data := json_at(phrase)[0], dict):
        return _label_among(data, labels)
    phrase = tidy(phrase)
    ends = [aside.start() for aside in _ASIDE.finditer(phrase)][:_MAX_ASIDES]
    for end in reversed([*ends, len(phrase)]):
        head, aside = phrase[:end], phrase[end:]
        bare = _NOUN.sub("", short_text(head)) if not _ASIDE.search(head) else head
        if label := _lookup(head, labels) or _lookup(bare, labels):
            others = {_lookup(part, labels) for part in _ALTERNATIVE.split(aside)}
            is_firm = others <= {label, None} and not _is_denied(label, aside)
            return label if is_firm else None
    return None


def label_named_by(sentence: str, labels: Sequence[str]) -> str | None:
    """The label that an unmarked sentence arrives at: `So this ticket is spam`."""
    for start in (0, *(cue.end() for cue in _INTRODUCED.finditer(sentence))):
        if label := label_in(sentence[start:], labels):
            return None if DENIAL.search(sentence[:start]) else label
    return None


def label_line(text: str) -> str | None:
    """What follows the last `Label:` or `Category:` that starts a line."""
    return next(reversed(_LABEL_LINE.findall(text)), None)


def _is_denied(label: str, aside: str) -> bool:
    """As in `Spam: no`."""
    return bool(_DENIED_AFTER.fullmatch(aside)) and not _DENIED_AFTER.fullmatch(label)


def _label_among(data: Mapping[str, Any], labels: Sequence[str]) -> str | None:
    """The value of a key such as `label`. With none, no other text may be an invented label."""
    values = [value for key, value in data.items() if re.fullmatch(_LABEL_KEY, key, re.I)]
    values = values or [
        value
        for key, value in data.items()
        if not (len(data) > 1 and _REMARK_KEY.search(key))
        and (isinstance(value, str) or _lookup(str(value), labels))
    ]
    named = {_lookup(str(value), labels) for value in values}
    return named.pop() if len(named) == 1 else None


def _lookup(text: str, labels: Sequence[str]) -> str | None:
    spellings = _spellings(tuple(labels))
    tried = (text, text.removesuffix("."), tidy(text), _key(text))
    return next((spellings[spelling] for spelling in tried if spelling in spellings), None)


@lru_cache(maxsize=16)
def _spellings(labels: tuple[str, ...]) -> dict[str, str | None]:
    """Labels that share a key, such as `US` and `us`, have to be written exactly."""
    keys: dict[str, str | None] = {}
    for label in dict.fromkeys(labels):
        if key := _key(label):
            keys[key] = None if key in keys else label
    return keys | {label: label for label in labels}


def _key(text: str) -> str:
    words = fold(tidy(text).replace("\\_", " ").replace("_", " ").replace("&", " and "))
    return _SEPARATORS.sub("", words)
