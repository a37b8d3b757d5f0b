"""Multiple choice: from a letter in any dress, or a choice's own words, to the plain letter."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from moot.answers.numbers import parse_number
from moot.answers.phrases import short_answer, short_text
from moot.answers.text import MAX_ANSWER_CHARS, NEGATION, fold, tidy

_BARE = re.compile(r"(?:(?:option|choice|letter) )?[(\[{<']?([a-z])[)\]}>']?", re.IGNORECASE)
# "A" and "I" open ordinary sentences, so they need punctuation or a connective after them.
_LEADING = re.compile(
    r"[(\[]?([A-Za-z])[)\]]|([A-Z])(?:[.,:;\u3040-\ud7af]| [-(]| (?:because|since|as|is)\b)"
    r"|([B-HJ-Z]) "
)
_NAMED = re.compile(
    r"\b(?i:option|choice|letter) \(?([A-Z])\b|(?<!\w)\(([A-Z])\)|\b(?:is|be|choose|pick) ([A-Z])$"
)
_LABELLED = re.compile(r"\(?([A-Z])[).:] ?(.+)")
_AND = re.compile(r",? and |[,;&] ?")
_OR = re.compile(r",? \(?or (?:(?:maybe|perhaps|possibly) )?|/")


def letter_of(answer: str, choices: Sequence[str]) -> str | None:
    """The letter of the choice that an answer is, exactly: `c`, `(C)` or the choice's text."""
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


def letters_of(answer: str, choices: Sequence[str]) -> str | None:
    """The choices that an answer lists and no more, in order: `A, C` for `(C) and (A)`."""
    if letter := _labelled(answer, choices):
        return letter
    listed = re.sub(r"""^(?:both |options )|[\[\]"']""", "", answer, flags=re.IGNORECASE)
    is_run = choices and re.fullmatch("[A-Z]{2,}", listed) and list(listed) == sorted(set(listed))
    parts = list(listed) if is_run else _AND.split(listed)
    letters = [_labelled(part.strip(), choices) or "" for part in parts]
    return ", ".join(sorted(set(letters))) if all(letters) else None


def letter_in(phrase: str, choices: Sequence[str]) -> str | None:
    """The choices that a tidied phrase settles on; `None` if it hedges or rejects one."""
    short = short_text(phrase)
    if letters := letters_of(phrase, choices):
        return letters
    if len({_settled(part, choices) for part in _OR.split(short)} - {None}) > 1:
        return letter_of(short, choices)
    return (
        letters_of(short, choices)
        or _settled(phrase, choices)
        or _settled(short_answer(phrase, keep_words=True), choices)
    )


def closing_option(reply: str, choices: Sequence[str]) -> str | None:
    """The option that a reply's last line sets out, unless that line only ends a list of them."""
    lines = [tidy(line) for line in reply[-MAX_ANSWER_CHARS:].splitlines() if line.strip()]
    *others, last = [_LABELLED.match(line.lstrip("- ")) for line in lines[-2:]]
    return letter_in(last[0], choices) if last and not any(others) else None


def _labelled(text: str, choices: Sequence[str]) -> str | None:
    """The letter of a choice that is given exactly, or by both letter and text: `(B) elm`."""
    if letter := letter_of(text, choices):
        return letter
    both = _LABELLED.fullmatch(text)
    return both[1] if both and choices and letter_of(both[2], choices) == both[1] else None


def _settled(phrase: str, choices: Sequence[str]) -> str | None:
    if letter := letter_of(phrase, choices):
        return letter
    if leading := _LEADING.match(phrase):
        found = {"".join(leading.groups("")).upper()}
    elif NEGATION.search(phrase):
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
