"""Match a text to one of a question's choices or labels, however it is spelt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase

from moot.answers.formats import json_at
from moot.answers.numbers import parse_number
from moot.answers.phrases import Reading, read_phrase, short_text
from moot.answers.text import DENIAL, MAX_ANSWER_CHARS, fold, sentences, tidy

_BARE = re.compile(r"(?:(?:option|choice|letter) )?[(\[{<']?([a-z])[)\]}>']?", re.IGNORECASE)
_LABELLED = re.compile(r"\(?([A-Z])[).:] ?(.+)")
_LETTER = re.compile(
    r"(?<![A-Za-z\d'])(?!I[ '][a-z]|(?:^|(?<=[.\n] ))A (?!or |and )[a-z])[A-Z](?![A-Za-z\d])"
)
"""A lone capital, other than the pronoun "I" or an "A" that opens a sentence."""
_SEPARATORS = re.compile(r"(?<=[^\W\d]) ?[-/] ?(?=.)|(?<!\d) | (?!\d)")


@dataclass(frozen=True)
class Options:
    choices: Sequence[str] = ()
    labels: Sequence[str] = ()

    def exactly(self, text: str) -> str | None:
        return label_of(text, self.labels) if self.labels else letters_of(text, self.choices, True)

    def read(self, line: str, phrase: str) -> Reading:
        """Read a marked option. The whole line is tried first: an option may hold a full stop."""
        forms = [line, phrase, short_text(tidy(phrase))]
        if not self.labels:
            forms.append(read_phrase(phrase, "auto").answer or "")
        exact = next(filter(None, map(self.exactly, forms)), None)
        if exact and (self.exactly(line) or self.exactly(phrase) or len(self.named_in(phrase)) < 2):
            return Reading(exact, is_plain=True)
        return Reading() if self.labels else self._only_named(phrase)

    def read_unmarked(self, text: str) -> Reading:
        keyed = re.fullmatch(r"\W*(?!No)[A-Z][a-z]+\**:\**(.+)", text)  # Sentiment: negative
        exact = self.exactly(text) or (keyed and self.exactly(keyed[1]))
        if exact:
            return Reading(exact, is_plain=True)
        heading, *fields = (line.partition(": ")[2] for line in text.splitlines() or [""])
        # Under `Label: fraud`, the `none` of `Priority: none` is no candidate.
        is_other_field = heading and any(fields) and not self.named_in(heading)
        return Reading() if is_other_field else self._only_named(text)

    def named_in(self, text: str) -> set[str]:
        """The options whose letter or words appear in a text, unless only inside a longer one."""
        text, letters = text[-MAX_ANSWER_CHARS:], ascii_uppercase[: len(self.choices) or None]
        names = self.labels or letters
        texts = dict(zip(map(_words, self.labels or self.choices), names, strict=False))
        found = [words for words in texts if words in _words(text)]
        named = {texts[one] for one in found if not any(one in o for o in found if o != one)}
        return named if self.labels else named | set(_LETTER.findall(text)) & set(letters)

    def _only_named(self, text: str) -> Reading:
        named = self.named_in(text) if len(text) <= MAX_ANSWER_CHARS else set()
        about = [one for one in sentences(text) if named and self.named_in(one)]
        is_denied = any(DENIAL.search(one) or one.endswith("?") for one in about)
        return Reading(named.pop() if len(named) == 1 and not is_denied else None)


def letter_of(answer: str, choices: Sequence[str]) -> str | None:
    """The letter of the one choice that an answer gives: `c`, `(C)` or the choice's text."""
    letters = ascii_uppercase[: len(choices) or None]
    answer = answer.strip()
    plain = tidy(answer[:MAX_ANSWER_CHARS])
    if (bare := _BARE.fullmatch(plain)) and bare[1].upper() in letters:
        return bare[1].upper()
    if answer in choices:
        return letters[choices.index(answer)]
    if not plain:
        return None
    options = dict(zip(letters, (tidy(c[:MAX_ANSWER_CHARS]) for c in choices), strict=False))
    found = [letter for letter, option in options.items() if fold(option) == fold(plain)]
    if not found and (number := parse_number(plain)):
        values = {letter: parse_number(option) for letter, option in options.items()}
        found = [letter for letter, value in values.items() if value and value.matches(number)]
    # "5" picks neither of "5 metres" and "5 feet", but a repeated choice is still one choice.
    return found[0] if len({fold(options[letter]) for letter in found}) == 1 else None


def letters_of(answer: str, choices: Sequence[str], ranked: bool = False) -> str | None:
    """The letters of an answer that only lists choices. They are sorted, unless `ranked`."""
    if letter := _labelled(answer, choices):
        return letter
    listed = re.sub(r"""^(?:both |options )|[\[\]"']""", "", answer[:MAX_ANSWER_CHARS], flags=re.I)
    is_run = choices and re.fullmatch("[A-Z]{2,}", listed) and list(listed) == sorted(set(listed))
    parts = list(listed) if is_run else re.split(r",? and |[,;&] ?", listed)
    letters = list(dict.fromkeys(_labelled(part.strip(), choices) or "" for part in parts))
    letters = letters if ranked and (letters[2:] or " and " not in listed) else sorted(letters)
    return ", ".join(letters) if all(letters) else None


def label_of(text: str, labels: Sequence[str]) -> str | None:
    """The label that a text or a JSON object gives, ignoring case and separators."""
    text, spellings = text[:MAX_ANSWER_CHARS].strip(), _spellings(tuple(labels))
    tried = [text, text.removesuffix("."), tidy(text), _key(text)]
    if isinstance(value := json_at(text)[0], dict):
        tried += [_key(str(value[key])) for key in ("label", "category", "intent") if key in value]
    return next((spellings[spelling] for spelling in tried if spelling in spellings), None)


def _labelled(text: str, choices: Sequence[str]) -> str | None:
    """The letter of a choice that is given exactly, or by both letter and text: `(B) elm`."""
    if letter := letter_of(text, choices):
        return letter
    both = _LABELLED.fullmatch(tidy(text[:MAX_ANSWER_CHARS]))
    return both[1] if both and choices and letter_of(both[2], choices) == both[1] else None


@lru_cache(maxsize=16)
def _spellings(labels: tuple[str, ...]) -> dict[str, str | None]:
    """Map each spelling to its label. Labels such as `US` and `us` must be written exactly."""
    keys: dict[str, str | None] = {}
    for label in dict.fromkeys(labels):
        if key := _key(label):
            keys[key] = None if key in keys else label
    return keys | {label: label for label in labels}


def _key(text: str) -> str:
    words = fold(tidy(text).replace("\\_", " ").replace("_", " ").replace("&", " and "))
    return _SEPARATORS.sub("", words)


@lru_cache(maxsize=4096)
def _words(text: str) -> str:
    words = re.findall(r"(?:\d\.\d|[^\W_]|[+#])+", text.casefold())
    return f" {' '.join(words)} " if words else text
