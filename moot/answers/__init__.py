"""Find the answer in a reply, and tell whether two answers are one.

Comparing can block for a few seconds on LaTeX, so async code uses `agroup` and `are_correct`.
"""

from moot.answers.equivalence import equivalent, group, is_correct
from moot.answers.leaks import states_answer
from moot.answers.markers import last_boxed
from moot.answers.numbers import without_units
from moot.answers.options import letter_of, letters_of
from moot.answers.phrases import Reading
from moot.answers.reading import read
from moot.answers.waiting import agroup, are_correct

__all__ = [
    "Reading",
    "agroup",
    "are_correct",
    "equivalent",
    "group",
    "is_correct",
    "last_boxed",
    "letter_of",
    "letters_of",
    "read",
    "states_answer",
    "without_units",
]
