"""Find the answer in a reply, and tell whether two answers are one.

`extract` and `without_thinking` are plain string work. The others can block for a few seconds
on LaTeX, so call them in a thread from async code.
"""

from moot.answers.choices import letter_of
from moot.answers.equivalence import equivalent, group, is_correct
from moot.answers.extraction import extract, last_boxed
from moot.answers.leaks import states_answer
from moot.answers.waiting import agroup, are_correct
from moot.thinking import without_thinking

__all__ = [
    "agroup",
    "are_correct",
    "equivalent",
    "extract",
    "group",
    "is_correct",
    "last_boxed",
    "letter_of",
    "states_answer",
    "without_thinking",
]
