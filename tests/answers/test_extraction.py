import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moot.answers import equivalent, extract, group, last_boxed, without_thinking

METALS = ("tin", "white gold", "gold", "lead")

MARKED = [
    ("The answer is: 12 apples.", "12"),
    ("So the answer is 5 + 3 = 8.", "8"),
    ("The answer is 5 pens + 3 pens = 8 pens.", "8"),
    ("The answer is 6 x 4 = 24", "24"),
    ("The answer is 8 = 5 + 3.", "8"),
    ("The answer is 8 (5 + 3 = 8).", "8"),
    ("The answer is 8, because 2 were lost.", "8"),
    ("The answer is 8 eggs in 2 boxes.", "8"),
    ("The answer is that Ana has 8 eggs in 2 boxes.", "8"),
    ("The answer to the question is approximately 3.50.", "3.5"),
    ("The answer is $1,250.00.", "$1250"),
    ("The answer is -$4.", "-$4"),
    ("The answer is −7 degrees", "-7 degrees"),
    ("The answer is 1.5 million.", "1500000"),
    ("The answer is twenty-one.", "21"),
    ("The answer is 2 1/2 cups.", "5/2 cups"),
    ("The answer is .75", "0.75"),
    ("Two buses are full. (The answer is 4.)", "4"),
    ("The answer is 007.", "007"),
    ("ANSWER: 35 percent", "35%"),
    ("The answer is x = 4.", "4"),
    ("The answer is 30 and 10.", "30, 10"),
    ("The answer is 30 (years) and 10 (years).", "30 years, 10 years"),
    ("The answer is 64 000.", "64000"),
    ("The answer is 8!", "8"),
    ("The answer is $8!$", "8!"),
    ("The answer is 41 (40 + 1).", "41"),
    ("The answer is Vasco da Gama, in 1498.", "Vasco da Gama"),
    (r"\boxed{(0, 1) \cup (4, \infty)}", r"(0, 1) \cup (4, \infty)"),
    ("The answer is x = 2 or x = 3.", "2, 3"),
    ("The answer is 4:15 p.m.", "4:15 p.m"),
    ("The answer is 4:15 PM.", "4:15 PM"),
    ("The answer is 2 to 9.", "2 to 9"),
    ("The answer is 5 or more.", "5 or more"),
    ("**Final answer:** **63**", "63"),
    ("The answer is **63**. Check: 60 + 3.", "63"),
    ("The **answer** is `63`", "63"),
    ("### Final Answer\n\n63 miles", "63 miles"),
    ("The answer is:\n\\[\n\\frac{3}{4}\n\\]", "3/4"),
    ("The answer is [63].", "63"),
    ("The answer is ... 63", "63"),
    ("<answer>63</answer>", "63"),
    ('{"answer": "63"}', "63"),
    ("#### 1. Add them\n2 + 2 = 4\n#### 4", "4"),
    ("#### 1,200", "1200"),
    (r"\boxed{\dfrac{\sqrt{3}}{2}}", r"\frac{\sqrt{3}}{2}"),
    (r"The answer is $2\sqrt{5}$ metres.", r"2\sqrt{5} metres"),
    (r"The answer is \(\boxed{12 \text{ cm}^2}\).", "12 cm^2"),
    (r"\boxed{y = 3x - 1}", "y = 3x - 1"),
    (r"\boxed{2x + y - 4 = 0}", "2x + y - 4 = 0"),
    (r"\boxed{\left( 2, 5 \right]}", "( 2, 5 ]"),
    (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
    (r"The roots are $\boxed{2}$ and $\boxed{-3}$.", "2, -3"),
    (r"\boxed{9} or \boxed{9}", "9"),
    (r"\boxed{\text{north}}", "north"),
    ("The answer is Lima, the capital of Peru.", "Lima"),
    ("The answer is Mrs. Okoro. She has 3 more.", "Mrs. Okoro"),
    ("The answer is Apollo 11.", "Apollo 11"),
    ("The answer is yes, 9 is more than 4.", "yes"),
    ("The answer is photosynthesis.", "photosynthesis"),
    ("The answer is (B) 14.", "B"),
]
WHICH_MARKER = [
    ("The answer is 5. No, I slipped. The answer is 6.", "6"),
    ("\\boxed{5} was a slip. The answer is 6.", "6"),
    ("The answer is 6. So the answer is correct.", "6"),
    ("The answer is 6. The answer is based on 2 facts.", "6"),
    ("The answer is 6. Note that the answer is even.", "6"),
    ("The answer is 6. We check our answer: 6 * 2 = 12.", "6"),
    ("The answer is 6. Agent 2's answer is 7.", "6"),
    ("The answer is 6. If the answer is 7, one is spare.", "6"),
    ("The answer is 6.\nThe answer is <your answer>.", "6"),
    ('The answer is 6. I was to end with "The answer is ...".', "6"),
    ("The answer is 6.\n\nQuestion: What is 1 + 1?\nThe answer is 2.", "6"),
    ("The answer is 6.\n\n**Problem 2:** What is 1 + 1?\nThe answer is 2.", "6"),
    ("So she has 6.\n\nQ: What is 1 + 1?\nThe answer is 2.", "6"),
    ("Question: What is 2 * 3?\nThe answer is 6.", "6"),
    ("Question 1: How many?\nAnswer: 3\nQuestion 2: And doubled?\nAnswer: 6", "6"),
    ("Answer: First we take the 3 bags she has. Doubling gives 6.", "6"),
    ("Answer:\n1. Take 3.\n2. Doubling gives 6.", "6"),
    ("<think>The answer is 5.</think>The answer is 6.", "6"),
]
UNMARKED = [
    ("Therefore, Tom has 8 apples left.", "8"),
    ("So the fare comes to $17.50.", "$17.50"),
    ("So she has 8 left after giving away 3.", "8"),
    ("After selling 3, she has 8.", "8"),
    ("The cost of 5 pens is $10.", "$10"),
    ("He read 20 pages in 4 days.", "20"),
    ("They need 3 buses to carry 120 pupils.", "3"),
    ("That makes 12 - 4 = 8 pears for 2 people.", "8"),
    ("So 12 - 4 = 8 of the 12 pears are ripe.", "8"),
    ("There are 8 left. I hope this helps!", "8"),
    ("There are 8 left. The answer is correct.", "8"),
    (r"So the side is $3\sqrt{2}$.", r"3\sqrt{2}"),
    ("42", "42"),
    ("Lima.", "Lima"),
]
UNANSWERED = [
    "",
    "I cannot decide.",
    "I cannot tell from these 2 facts.",
    "No idea.",
    "Hmm.",
    "Could it be 7?",
    "The answer is",
    "The answer is ...",
    "The answer is [number].",
    "The answer is not 7.",
    "Their answer is 7.",
    r"\boxed{}",
    "<think>The answer is 5.",
    "There are 3 cases. Each deserves thought.",
]


@pytest.mark.parametrize(("reply", "answer"), MARKED + WHICH_MARKER + UNMARKED)
def test_finds_the_answer(reply, answer):
    assert extract(reply) == answer


@pytest.mark.parametrize("reply", UNANSWERED)
def test_finds_none_where_there_is_none(reply):
    assert extract(reply) is None


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("The answer is C.", "C"),
        ("The answer is c", "C"),
        ("Answer: $D$", "D"),
        ("The answer is **(B)** white gold.", "B"),
        (r"\boxed{\textbf{(D)}}", "D"),
        ("The correct option is A because it is soft.", "A"),
        ("The answer is A. Lead is heavier.", "A"),
        ("The answer is option D, lead.", "D"),
        ("The answer is Gold.", "C"),
        ("The answer is a ring of white gold.", "B"),
        ("Answer: A lead pipe", "D"),
        ("So I pick option B.", "B"),
        ("D", "D"),
        ("It is dense.\nAnswer D", "D"),
        ("The answer is A or B.", None),
        ("The answer is tin or lead.", None),
        ("The answer is not gold.", None),
        ("The answer is F.", None),
        ("I cannot choose.", None),
    ],
)
def test_finds_the_choice(reply, letter):
    assert extract(reply, choices=METALS) == letter


def test_a_value_picks_its_choice():
    assert extract("The answer is 6 * 2 = 12.00", choices=["$10", "$12"]) == "B"
    assert extract("The answer is 5", choices=["5 metres", "5 feet"]) is None


def test_the_answer_type_settles_what_is_a_number():
    assert extract("The answer is Route 66.", "math") == "66"
    assert extract("The answer is 3 blind mice.", "text") == "3 blind mice"
    assert extract("It opened in 1926. It is long.", "text") is None
    assert extract("The answer is 66.", "open") is None


def test_a_cut_off_reply_needs_a_marker():
    assert extract("First, 4 * 3 = 12 and then", cut_off=True) is None
    assert extract("The answer is 12. To check, 4 *", cut_off=True) == "12"
    assert extract(r"So \boxed{\frac{1}{", cut_off=True) is None


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("<think>a</think>\nb", "b"),
        ("b <think>a</think>c<think>a", "b c"),
        ("a</think>b", "b"),
        ("<think>a", ""),
        ("b", "b"),
    ],
)
def test_thinking_is_dropped(text, visible):
    assert without_thinking(text) == visible


def test_last_boxed_keeps_the_latex_as_written():
    assert last_boxed(r"$\boxed{1}$, then $\boxed{\dfrac{1}{2}}$") == r"\dfrac{1}{2}"
    assert last_boxed(r"$\boxed 7$") == "7"
    assert last_boxed("no box") is None


@pytest.mark.parametrize(
    "unit", ["9", "1,", " ", "\n", "(", "$", "a ", "\\boxed{", "answer is ", "answer to ", "Q: 1\n"]
)
def test_a_huge_reply_is_read_to_its_end(unit):
    assert extract(unit * (200_000 // len(unit)) + ".\nThe answer is 6.") == "6"


FRAGMENTS = ["The answer is ", "\\boxed{", "}", "####", "\n", "$", "**", "Answer:", "(A)", " and "]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*FRAGMENTS, *"0179 .,:/-=%xe"]) | st.text(max_size=2)))
def test_any_reply_gives_none_or_an_answer_that_can_vote(fragments):
    for kind, choices in [("auto", ()), ("math", ()), ("text", ()), ("auto", METALS)]:
        answer = extract("".join(fragments), kind, choices)
        assert answer is None or answer.strip()
        assert group([answer, answer], kind, choices) in ([0, 0], [None, None])


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(-(10**12), 10**12), st.sampled_from(["{}", "{:,}", "${:,}.00", "**{}** cats"]))
def test_an_integer_survives_its_formatting(number, style):
    assert extract(f"The answer is {style.format(number)}.").replace("$", "") == str(number)
    assert not equivalent(style.format(number), str(number + 1))


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The answer is 14. Attempt 3 claims the answer is 12, but it forgot the tax.", "14"),
        ("The answer is 14. The second attempt says the answer is 12, which is wrong.", "14"),
        ("Attempt 2 shows that the answer is 14.", "14"),
        ("Attempts 1 and 3 are wrong, so the answer is 14.", "14"),
        ("The correct answer is Attempt 2, which gives 14.", "14"),
        ("Attempt 2 is correct.", None),
        ("I agree with Attempts 1 and 3.", None),
        ("The answer is correct: 14.", "14"),
        ("The answer is two and a half hours.", "5/2 hours"),
        ("The answer is 1 and 1/4.", "5/4"),
        ("The answer is three quarters.", "3/4"),
        ("The answer is 3 quarters.", "3"),
        ("The answer is 2 dozen.", "24"),
        ("The answer is 2 and 3.", "2, 3"),
    ],
)
def test_neither_a_peers_number_nor_part_of_a_fraction_is_the_answer(reply, answer):
    assert extract(reply) == answer


@pytest.mark.parametrize(
    "code",
    [
        'print("The answer is", pens)',
        'print("The answer is " + str(pens))',
        'print(f"The answer is {pens} pens.")',
        'print(f"The final answer is ${cost:.2f}")',
        "print('The answer is: {}'.format(pens))",
        'print("Answer: %d" % pens)',
        "This program computes the answer:\n\n```python\nprint(pens)\n```",
        "**Print the answer:**\n   - `print(pens)`",
        "```python\nanswer = pens - 3\n```",
        "    answer = sum(pens)",
        'End with "The answer is" and the result.',
    ],
)
def test_a_marker_in_code_or_in_the_echoed_prompt_marks_nothing(code):
    assert extract(code) is None
    assert extract(f"The answer is 7.\n{code}") == "7"
    assert extract(f"{code}\nSo she has 7 pens.") == "7"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ('print("The answer is 4")', "4"),
        ('{"reply": "The answer is {1, 2}"}', "{1, 2}"),
        ("It's clear the answer is 'Lima'", "Lima"),
        ("Final answer:\n```\n42\n```", "42"),
    ],
)
def test_a_quoted_answer_is_still_an_answer(reply, answer):
    assert extract(reply) == answer
