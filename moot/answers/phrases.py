"""Shorten the phrase that holds an answer to the answer. When in doubt, keep it as written."""

import re
from typing import NamedTuple

from moot.answers.formats import as_date
from moot.answers.numbers import NUMERAL, is_title, parse_number, parse_numbers
from moot.answers.text import DENIAL, before_prose, is_code, is_name, tidy
from moot.records import AnswerType

_LEAD_IN = re.compile(
    r"""^(?:(?:therefore|thus|indeed|probably|(?:most\ |almost\ )?(?:likely|certainly)),?\ (?=\S)
      | (?:[Ii]t\ is|that|still|exactly|about|approximately|roughly|equal\ to|\\approx|[=~])
        \ ?(?=[-$\\\d]))+""",
    re.VERBOSE,
)
_EXPLANATION = re.compile(
    r",? (?:because|since)\b|, (?:which|as|so)\b|(?<!\d), the\b|; [a-z]|(?<=\d) \(.*[-+*/=].*\)$"
)
_VERDICT = re.compile(
    r"(yes|no|true|false)(?:[,;:!]| -| \()(?!.*(?-i:\d|[A-Z][a-z]))", re.IGNORECASE
)
"""A yes or no and its explanation, unless a number or name follows: `No, it is Lima`."""
_LETTERS = re.compile(r"\(?[A-J]\)?(?:(?:, ?|,? and | & )\(?[A-J]\)?)*")
_LETTERED = re.compile(r"\(?([A-J])(?:\)|:| (?=\()|\. (?=\d))(?!.*\b[A-J]\)).*")
_BOUND = re.compile(r"\b(?:than|least|most|up to|by|over|under|above|below|but|not)\W*$")
_COMMENT = re.compile(
    r"(?:in)?correct|the same|unchanged|based on|not \W?[\dA-Z]|Attempt \d|.*[:=]$"
)


class Reading(NamedTuple):
    answer: str | None = None
    is_plain: bool = False
    """Whether it is clear. If not, ask the agent; `answer` is then the lone candidate, if any."""
    wording: str | None = None
    """The full phrase, if `answer` dropped words that may matter in a vote: `8 pears`."""
    is_marked: bool = True
    fault: str | None = None
    """Why the reply does not fit the form that was asked for, if it has no answer."""


def read_phrase(written: str, kind: AnswerType) -> Reading:
    if is_code(code := written.strip().removesuffix(".").strip("`")):
        return Reading(code, is_plain=True)
    phrase = short_text(tidy(written))
    is_plain = bool(phrase) and not _COMMENT.match(phrase) and not written.endswith(":")
    if kind == "text":
        return Reading(phrase or None, is_plain)
    if _LETTERS.fullmatch(phrase):
        letters = re.findall("[A-J]", phrase)
        if re.fullmatch(r"\S+ and \S+", phrase):
            letters.sort()
        return Reading(", ".join(letters), is_plain)
    if lettered := _LETTERED.fullmatch(phrase):
        return Reading(lettered[1], is_plain)
    sides = [side.strip() for side in phrase.split("=")]
    if not re.search(r"(?<![\\a-zA-Z])[a-z](?![a-z])", phrase.rpartition("=")[0]):
        phrase = next(filter(parse_number, (sides[-1], sides[0])), phrase)
    is_a_name = kind == "auto" and is_title(phrase) and "=" not in phrase
    if (numbers := parse_numbers(phrase)) and not (is_a_name or DENIAL.search(phrase)):
        if len(set(re.findall(r"\b([a-z]) ?=", phrase))) > 1:  # "x = 2, y = 3" keeps its names.
            return Reading(phrase, is_plain)
        answer = ", ".join(number.text for number in numbers)
        wording = phrase if re.search(r"\d.*[^\W\d]{2}", phrase) and answer != phrase else None
        return Reading(answer, is_plain, wording)
    figures = list(NUMERAL.finditer(phrase))
    is_plain = is_plain and (is_name(phrase) or not re.search(r"(?:\b[a-z]{2,} ){5}", phrase))
    maths = "" if re.search(r"[\u0900-\u1fff]", phrase) else before_prose(phrase)
    if not figures or is_a_name or maths == phrase or re.search(r"[\\^]", maths) or as_date(phrase):
        return Reading(phrase or None, is_plain)
    before = phrase[: figures[0].start()]
    is_statement = len(before.split()) > 1 or kind == "math"
    if figures[1:] or not is_statement or _BOUND.search(before) or DENIAL.search(phrase):
        return Reading(phrase, is_plain and not figures[1:] and len(phrase.split()) < 3)
    number = parse_number(phrase[len(before) :])
    return Reading(number.text, kind == "math", phrase) if number else Reading(phrase)


def short_text(phrase: str) -> str:
    """A tidied phrase without its lead-in, brackets and explanation."""
    phrase = _LEAD_IN.sub("", phrase).lstrip('"')
    if (verdict := _VERDICT.match(phrase)) and not is_name(phrase):
        return verdict[1]
    if (explanation := _EXPLANATION.search(phrase, 1)) and not is_name(phrase):
        head = phrase[: explanation.start()]
        phrase = head if is_name(head) or NUMERAL.search(head) or " " not in head else phrase
    phrase = re.sub(r"^([^(\[]+?)\.?\)$|(?<![\d)])!+$", r"\1", phrase.rstrip(' .,;:"'))
    return re.sub(r"^[\[']([^,\[\]']+)[\]']$", r"\1", phrase)
