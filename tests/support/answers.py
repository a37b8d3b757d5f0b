"""Reading, comparing and grading one answer at a time."""

from moot.answers.equivalence import group, matches_gold
from moot.answers.reading import read


def extract(*arguments, **options):
    return read(*arguments, **options).answer


def equivalent(a, b, answer_type="auto", choices=()):
    return group([a, b], answer_type, choices) == [0, 0]


def is_correct(answer, gold, answer_type="auto", choices=()):
    pair = (answer, gold, answer_type, choices)
    return answer is not None and (matches_gold(*pair) or equivalent(*pair))
