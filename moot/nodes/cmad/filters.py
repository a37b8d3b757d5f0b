"""Strategies that must not be learned: copies of a prompt, and those tied to one question."""

import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from moot.answers.equivalence import compare
from moot.answers.numbers import NUMERAL, SPELLED, Number, parse_number, parse_numbers
from moot.answers.options import letter_of
from moot.answers.phrases import read_phrase
from moot.answers.reading import marks
from moot.answers.text import MAX_ANSWER_CHARS, fold, tidy
from moot.prompts import Prompts
from moot.runtime.state import Data

WORD = re.compile(r"[^\W\d_]+")
SHARED = 0.75
"""An echo shares this much of its words with an example, and of the example's with it."""
FEWEST_WORDS = 6

_RESULT_CUE = re.compile(
    r"(?:=|→|->|\b(?:answer|result|total|sum|difference|product|quotient|which|that)(?: is| of|:)"
    r"|\b(?:equals?(?: to)?|gives?(?: us)?|giving|gets?|getting|yields?|leaves|leaving|obtain"
    r"|left with|results in|resulting in|(?:will|would|must) be)"
    r"|\b(?:so|therefore|thus|hence)\b[^.\d]*\b(?:is|are|has|have)) ?$",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\b(?:step|strategy|approach|method|agent) $", re.IGNORECASE)
_FIGURE_OR_NAME = re.compile(r"\d+|(?<=[a-z,] )[A-Z][a-z]+")
_LIST_NUMBER = re.compile(r"^\W{0,4}\d+[.)] ", re.MULTILINE)


class Echoes:
    """Detects echoes: stock strategies, and copies of the examples in the prompts."""

    def __init__(self, prompts: Prompts, task: Data, similar: Sequence[Data] = ()) -> None:
        blank = {**task, "question": "", "choices": [], "documents": [], "instructions": ""}
        shown = prompts.messages("strategies", **blank, count=1, similar=similar)
        shown += prompts.messages("align", **blank, strategy="", solution="")
        lines = [line for message in shown for line in message.text.splitlines()]
        lines += prompts.lines("stock_strategies")
        self._lines = [words for line in lines if (words := _words(line))]
        # An echo may drop or change the "Solve it with a table:" that opens an example.
        bodies = [_words(line.partition(":")[2]) for line in lines]
        self._bodies = [words for words in bodies if len(words) >= FEWEST_WORDS]
        self._question = _words(task["question"])

    def __contains__(self, strategy: str) -> bool:
        words = _words(strategy)
        quotes_one = any(body <= words for body in self._bodies)
        return quotes_one or any(self._is_copy(words, line) for line in self._lines)

    def _is_copy(self, words: set[str], line: set[str]) -> bool:
        """Whether the words copy a line. One reworded in the question's own terms does not."""
        is_adapted = bool((words - line) & self._question) and bool(line - words)
        return len(words & line) >= SHARED * max(len(words), len(line)) and not is_adapted


def _words(text: str) -> set[str]:
    return set(WORD.findall(text.casefold()))


def borrows_from(text: str, question: str) -> bool:
    """Whether a text has one of the question's own figures or names."""
    return not set(_FIGURE_OR_NAME.findall(text)).isdisjoint(re.findall(r"\d+|[^\W\d]+", question))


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
