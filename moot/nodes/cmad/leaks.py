"""Whether a strategy gives the answer away, where it should only say how to find it."""

import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from moot.answers.equivalence import compare
from moot.answers.markers import marks
from moot.answers.numbers import NUMERAL, SPELLED, Number, parse_number, parse_numbers
from moot.answers.options import letter_of
from moot.answers.phrases import read_phrase
from moot.answers.text import MAX_ANSWER_CHARS, fold, tidy

_RESULT_CUE = re.compile(
    r"(?:=|→|->|\b(?:answer|result|total|sum|difference|product|quotient|which|that)(?: is| of|:)"
    r"|\b(?:equals?(?: to)?|gives?(?: us)?|giving|gets?|getting|yields?|leaves|leaving|obtain"
    r"|left with|results in|resulting in|(?:will|would|must) be)"
    r"|\b(?:so|therefore|thus|hence)\b[^.\d]*\b(?:is|are|has|have)) ?$",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\b(?:step|strategy|approach|method|agent) $", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^\W{0,4}\d+[.)] ", re.MULTILINE)


def states_answer(text: str, answer: str, question: str, choices: Sequence[str] = ()) -> bool:
    """Whether a text states the answer. What the question itself says counts only as a result."""
    marked = (read_phrase(mark.phrase, "auto").answer for mark in marks(text))
    if any(one and compare(one, answer, "auto", choices) is True for one in marked):
        return True
    text, question = tidy(_LIST_NUMBER.sub("", text)), tidy(question)
    if letter := letter_of(answer, choices) if choices else None:
        if re.search(rf"\b(?i:option|choice|choose|pick|select) \(?{letter}\b|\({letter}\)", text):
            return True
        answer = choices[ascii_uppercase.index(letter)]
    answer = tidy(answer[:MAX_ANSWER_CHARS])
    if values := parse_numbers(answer):
        return all(_states_number(text, value, question) for value in values)
    if re.search(r"[\\^=+]", answer):
        text, question, answer = (part.replace(" ", "") for part in (text, question, answer))
        return answer in text and answer not in question
    words = f" {fold(answer)} "
    if len(words) < 4 or words in (" yes ", " no ", " true ", " false "):  # Too common to tell.
        return False
    found = f" {fold(text)} "
    if words in f" {fold(question)} ":
        return any(
            claim in found for claim in (f" is{words}", f" that{words}is ", f"{words}is the ")
        )
    return words in found


def _states_number(text: str, value: Number, question: str) -> bool:
    is_given = any(True for _ in _mentions(question, value))
    is_everyday = 0 <= value.value <= 3  # As in "one way" and "two parts".
    return any(
        _RESULT_CUE.search(before)
        or not (is_given or (spelled and is_everyday) or _LABEL.search(before))
        for before, spelled in _mentions(text, value)
    )


def _mentions(text: str, value: Number) -> Iterator[tuple[str, bool]]:
    """What leads up to each mention of a value, and whether it is in words ("one way is ...")."""
    for pattern in (NUMERAL, SPELLED):
        for mention in pattern.finditer(text):
            number = parse_number(mention[0][:MAX_ANSWER_CHARS])
            if number and number.matches(value):
                yield text[max(0, mention.start() - 80) : mention.start()], pattern is SPELLED
