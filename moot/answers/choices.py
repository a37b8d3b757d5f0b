"""Multiple choice: from a letter in any dress, or a choice's own words, to the plain letter."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from moot.answers.numbers import parse_number
from moot.answers.text import MAX_ANSWER_CHARS, fold, tidy

_BARE = re.compile(r"(?:(?:option|choice|letter) )?[(\[{<']?([a-z])[)\]}>']?", re.IGNORECASE)
# "A" and "I" open ordinary sentences, so they need punctuation or a connective after them.
_LEADING = re.compile(
    r"[(\[]?([A-Za-z])[)\]]|([A-Z])(?:[.,:;]| [-(]| (?:because|since|as|is)\b)|([B-HJ-Z]) "
)
_NAMED = re.compile(
    r"\b(?i:option|choice|letter) \(?([A-Z])\b|(?<!\w)\(([A-Z])\)|\b(?:is|be|choose|pick) ([A-Z])$"
)
_HEDGED = re.compile(r"\b[A-Z]\)?(?:,|/|,? or|,? and) ?(?:option )?\(?[A-Z]\)?(?:$|[,.]| or| and)")
_NEGATED = re.compile(r"\b(?:not|neither|incorrect|wrong)\b|n't\b")


def letter_of(answer: str, choices: Sequence[str]) -> str | None:
    """The letter of the choice that an answer is, exactly: `c`, `(C)` or the choice's text."""
    letters = ascii_uppercase[: len(choices) or None]
    answer = answer.strip()
    plain = tidy(answer[:MAX_ANSWER_CHARS])
    if (bare := _BARE.fullmatch(plain)) and bare[1].upper() in letters:
        return bare[1].upper()
    if answer in choices:
        return letters[choices.index(answer)]
    options = dict(zip(letters, (tidy(c[:MAX_ANSWER_CHARS]) for c in choices), strict=False))
    found = [letter for letter, option in options.items() if fold(option) == fold(plain)]
    if not found and (number := parse_number(plain)):
        values = {letter: parse_number(option) for letter, option in options.items()}
        found = [letter for letter, value in values.items() if value and value.matches(number)]
    # "5" picks neither of "5 metres" and "5 feet", but a repeated choice is still one choice.
    return found[0] if len({fold(options[letter]) for letter in found}) == 1 else None


def letter_in(phrase: str, choices: Sequence[str]) -> str | None:
    """The one choice that a tidied phrase settles on; `None` if it names several or rejects one."""
    if letter := letter_of(phrase, choices):
        return letter
    if _HEDGED.match(phrase.lstrip("(")):
        return None
    if leading := _LEADING.match(phrase):
        found = {"".join(leading.groups("")).upper()}
    elif _NEGATED.search(phrase):
        return None
    else:
        found = {"".join(groups) for groups in _NAMED.findall(phrase)} or _quoted(phrase, choices)
    found &= set(ascii_uppercase[: len(choices) or None])
    return found.pop() if len(found) == 1 else None


def _quoted(phrase: str, choices: Sequence[str]) -> set[str]:
    """The choices whose words are in the phrase, but for those inside a longer one."""
    options = {
        f" {fold(tidy(choice[:MAX_ANSWER_CHARS]))} ": letter
        for letter, choice in zip(ascii_uppercase, choices, strict=False)
    }
    words = f" {fold(phrase)} "
    found = [option for option in options if option in words]
    return {options[one] for one in found if not any(one in o for o in found if o != one)}
