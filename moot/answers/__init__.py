"""Find the answer in a reply, and tell whether two answers are one.

`extract` and `without_thinking` are plain string work. Comparing can block for a few seconds on
LaTeX, so async code uses `agroup` and `are_correct`.
"""

from moot.answers.boxes import last_boxed
from moot.answers.choices import letter_of, letters_of
from moot.answers.equivalence import equivalent, group, is_correct
from moot.answers.extraction import extract
from moot.answers.leaks import states_answer
from moot.answers.numbers import without_units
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
    "letters_of",
    "states_answer",
    "without_thinking",
    "without_units",
]
