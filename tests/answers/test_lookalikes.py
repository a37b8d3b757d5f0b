"""Answers that a careless comparison would take for another."""

import pytest

from moot.answers.reading import read
from moot.nodes.layout import without_units
from tests.support.answers import equivalent, is_correct


def cases(table):
    return [line.split(" ¦ ") for line in table.strip().splitlines()]


DIFFERENT = r"""
5% ¦ $5
5% ¦ 5 km
2\pi \text{ cm} ¦ 2\pi m
2\pi m^2 ¦ 2\pi cm^2
\sqrt{2} ml ¦ \sqrt{2} oz
5 more hours ¦ 5 minutes
5 full days ¦ 5 weeks
3 business days ¦ 3 weeks
3 business days ¦ 3 calendar days
5 metric tons ¦ 5 kg
3 light years ¦ 3 km
3 light years ¦ 3 years
3 nautical miles ¦ 3 miles
5 fl oz ¦ 5 ml
5 mg/day ¦ 5 mg/week
$5 an hour ¦ $5 a day
5% per year ¦ 5% per month
100 zł ¦ €100
100 US dollars ¦ 100 Canadian dollars
10% increase ¦ 10% decrease
10% more ¦ 10% less
$5 profit ¦ $5 loss
5 km north ¦ 5 km south
2 tablets a day ¦ 2 tablets a week
7 Millionen ¦ 7
A, B, C ¦ C, B, A
f.sort(key) ¦ f.sort(Key)
"""
SAME = r"""
100 US dollars ¦ $100
100 U.S. dollars ¦ $100
100 US Dollars ¦ 100 USD
50 US states ¦ 50
2 ML ¦ 2 ml
2 MM ¦ 2 millimetres
5 more hours ¦ 5 h
3 business days ¦ 3 days
5 fl. oz. ¦ 5 fluid ounces
5 mg/day ¦ 5 mg a day
5 mg/day ¦ 5 mg
10% increase ¦ 10% higher
10% increase ¦ 0.1
2 to the power of 5 ¦ 32
"""


@pytest.mark.parametrize("kind", ["auto", "math"])
@pytest.mark.parametrize(("a", "b"), cases(DIFFERENT) + cases(SAME))
def test_units(a, b, kind):
    is_same = [a, b] in cases(SAME)
    first, second = (read(f"The answer is {answer}.", kind).answer for answer in (a, b))
    assert equivalent(first, second, kind) is is_same
    assert is_correct(first, b, kind) is is_same
    assert is_correct(second, a, kind) is is_same


def test_a_rate_and_a_direction_go_with_the_unit():
    answers = ["$5 per day", "5 more hours", "5% increase", "5%"]
    assert list(map(without_units, answers)) == ["5", "5", "5%", "5%"]
