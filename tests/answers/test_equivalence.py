import subprocess
import sys

import pytest

from moot.answers.equivalence import group
from moot.nodes.cmad.filters import states_answer
from tests.support import ROOT
from tests.support.answers import equivalent, is_correct

PLAIN_SAME = [
    ("1/2", "0.5"),
    (r"\frac12", "2/4"),
    (r"-\dfrac{3}{4}", "-(3/4)"),
    (r"2\frac{1}{4}", "2.25"),
    ("7", "7.00"),
    ("7", "seven"),
    ("7", "007"),
    ("7", "7th"),
    ("7", "x = 7"),
    ("7", "7 (pears)"),
    ("7", r"7 \mbox{ feet}^2"),
    ("7", r"7^\circ"),
    ("7", "7 GB"),
    ("21500", r"\$21,\!500"),
    ("2e3", "2 thousand"),
    ("25%", "25"),
    ("25%", "0.25"),
    ("1/7", "0.14285714285714285"),
    ("0.3", "0.30000000000000004"),
    ("9 (km); 4 (km/hour)", "9, 4"),
    ("4:15 p.m.", "4:15 PM"),
    ("4:15 pm", "16:15"),
    ("4:15", "4:15 p.m."),
    ("4 pm", "4:00 PM"),
    ("2:9", "4 : 18"),
    ("2:9", "2/9"),
    ("31_4", "31_{4}"),
    ("31_4", "31"),
    ("Bogotá", "bogota."),
    ("The Nile", r"\text{Nile}"),
    ("B", r"\text{(B)}"),
]
PLAIN_DIFFERENT = [
    ("7", "-7"),
    ("7", "7 million"),
    ("7", "7 squared"),
    ("7", "7 or 8"),
    ("7", "less than 7"),
    ("1 1/2", "11/2"),
    ("1/3", "0.33"),
    ("0.0000001", "0.0000002"),
    ("0.123456", "0.123457"),
    ("100000000000000001", "100000000000000002"),
    ("2, 2, 5", "2, 5"),
    ("2:00", "10:00"),
    ("2:10", "4:20"),
    ("4:15 a.m.", "4:15 p.m."),
    ("4:15", "4"),
    ("2:9", "9:2"),
    ("1 + 1 = 2", "2 + 2 = 4"),
    ("2024-01-05", "2024-05-01"),
    ("31_4", "31_5"),
    ("12 Angry Men", "12 Monkeys"),
    ("C++", "C#"),
    ("A", "B"),
    ("listen", "silent"),
    ("Lima", r"\sqrt{2}"),
    ("", "0"),
]
LATEX_SAME = [
    (r"\sqrt{8}", r"2\sqrt2"),
    (r"\sqrt{8}", "2*sqrt(2)"),
    (r"\frac{\sqrt{3}}{3}", "1/√3"),
    (r"\sqrt{2}", "1.41421356"),
    (r"3\pi \text{ cm}", "3π"),
    ("2^{10}", "1024"),
    ("5 + 3", "8"),
    (r"3 \times 10^{4}", "30000"),
    ("(x+1)^2", "x^2 + 2x + 1"),
    ("y = 3x - 1", "y = -1 + 3x"),
    (r"2 \pm \sqrt{7}", r"2 - \sqrt{7} and 2 + \sqrt{7}"),
    (r"\left(1, \frac{1}{2}\right)", "(1, 0.5)"),
    (r"x \in [1,4]", "[1, 4]"),
    (r"\sqrt{2}\sqrt{3} - \sqrt{6}", "0"),
    (
        r"\begin{pmatrix} 1/2 \\ 3 \end{pmatrix}",
        r"\begin{pmatrix} \frac{1}{2} \\ 3 \end{pmatrix}",
    ),
]
LATEX_DIFFERENT = [
    (r"\frac{1}{2^{900}}", r"\frac{1}{2^{901}}"),
    (r"\frac{1}{2^{90}}", "0"),
    (r"\frac{1}{2^{90}}", "0.00000001"),
    (r"\frac{x}{2^{90}}", r"\frac{x}{2^{91}}"),
    ("2^{100}", "2^{100} + 1"),
    ("[2,5)", "[2,5]"),
    ("(2,5)", "(5,2)"),
    ("x = 2, y = 3", "x = 3, y = 2"),
    ("2x + y - 4 = 0", "0"),
    (r"\pi", "3.14"),
    (r"\frac{1}{", "1"),
]


@pytest.mark.parametrize(("a", "b"), PLAIN_SAME + LATEX_SAME)
def test_the_same_answer(a, b):
    assert equivalent(a, b)
    assert equivalent(b, a)


@pytest.mark.parametrize(("a", "b"), PLAIN_DIFFERENT + LATEX_DIFFERENT)
def test_different_answers(a, b):
    assert not equivalent(a, b)
    assert not is_correct(b, a)


def test_plain_answers_need_no_sympy_and_no_process():
    script = f"""
import subprocess, sys
from tests.support.answers import equivalent
subprocess.Popen = None
print(sum(equivalent(a, b) for a, b in {PLAIN_SAME + PLAIN_DIFFERENT!a}), "sympy" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT)
    assert output.split() == [str(len(PLAIN_SAME)), "False"]


def test_text_is_compared_as_text():
    assert not is_correct("7", "007", "text")
    assert is_correct("the nile", "Nile", "text")


def test_choices_compare_by_letter_or_text():
    choices = ("oak", "elm", "oak")
    assert is_correct("B", "Elm", choices=choices)
    assert is_correct("A", "C", choices=choices)
    assert not is_correct("A", "B", choices=choices)
    assert is_correct("(b)", "B", "choice")


def test_groups_are_numbered_as_they_appear():
    assert group(["3", None, "1/2", "3.0", "0.5", "Lima", "3"]) == [0, None, 1, 0, 1, 2, 0]


@pytest.mark.parametrize(
    ("answer", "gold", "correct"),
    [
        (None, "3", False),
        ("4, 9", "9 (km); 4 (km/hour)", True),
        ("0.17", "0.16666666666666666", True),
        ("0.16", "0.16666666666666666", False),
        ("0.2", "0.16666666666666666", False),
        ("0.13", "0.125", False),
        ("Ben has more than Ana", "Ana", False),
        ("Lima is not it", "Lima", False),
    ],
)
def test_grading_allows_a_looser_form_of_the_gold(answer, gold, correct):
    assert is_correct(answer, gold) is correct


@pytest.mark.parametrize(
    ("text", "answer", "stated"),
    [
        ("Subtract the eaten plums from the total.", "8", False),
        ("Take 4 from 12 to get 8.", "8", True),
        ("Check that 8.0 plums remain.", "8", True),
        ("That leaves eight.", "8", True),
        ("Compare 18, 0.8 and 80.", "8", False),
        ("8. Work backwards, as in step 8.", "8", False),
        ("Remove one plum at a time.", "1", False),
        ("Start from the 12 plums and the 4 eaten.", "4", False),
        ("Compute 12 / 3 = 4.", "4", True),
        ("So the number left is 4.", "4", True),
        ("The answer is 4.", "4", True),
        (r"Simplify to $2 \sqrt{3}$.", r"2\sqrt{3}", True),
        ("Recall that Lima lies on the coast.", "Lima", True),
        ("Count what Ana has.", "Ana", False),
        ("The one with more is Ana.", "Ana", True),
        ("Make sure no plum is counted twice.", "no", False),
    ],
)
def test_a_strategy_that_states_the_answer(text, answer, stated):
    assert states_answer(text, answer, "Ana has 12 plums and eats 4. What follows?") is stated


@pytest.mark.parametrize(
    ("text", "stated"),
    [("A table would help.", False), ("Pick option A.", True), ("It must be the oak.", True)],
)
def test_a_strategy_that_states_the_choice(text, stated):
    assert states_answer(text, "A", "Which tree bears acorns?", ("oak", "elm")) is stated


@pytest.mark.parametrize(
    ("text", "answer", "question"),
    [
        ("Count on until you reach twelve.", "12", "What is 5 plus 7?"),
        ("Recall that Lima is the bigger city.", "Lima", "Which is bigger, Lima or Quito?"),
    ],
)
def test_an_answer_in_words_or_as_a_claim_is_stated(text, answer, question):
    assert states_answer(text, answer, question)
