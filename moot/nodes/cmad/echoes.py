"""Telling a strategy that was written for a question from one that Moot's prompts supplied."""

import re
from collections.abc import Sequence

from moot.prompts import Prompts
from moot.runtime.state import Data

WORD = re.compile(r"[^\W\d_]+")
SHARED = 0.75
"""An echo shares this much of its words with an example, and of the example's with it."""
FEWEST_WORDS = 6


class Echoes:
    """The stock strategies, and the lines that the generator and the aligner are shown."""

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
        """An example that was reworded in the question's own terms is no mere copy."""
        is_adapted = bool((words - line) & self._question) and bool(line - words)
        return len(words & line) >= SHARED * max(len(words), len(line)) and not is_adapted


def _words(text: str) -> set[str]:
    return set(WORD.findall(text.casefold()))
