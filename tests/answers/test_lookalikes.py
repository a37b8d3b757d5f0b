"""Answers that a careless reader would take for another: `~` stands for `The answer is`."""

import pytest

from moot.answers import equivalent, extract, is_correct, without_units

CITIES = ("Rome", "Oslo", "Lima", "Bern")


def cases(table):
    lines = (line.replace("~", "The answer is") for line in table.strip().splitlines())
    rows = (line.replace("⏎", "\n").split(" ¦ ") for line in lines)
    return [[None if cell == "none" else cell for cell in row] for row in rows]


READ = r"""
~ 5.⏎Recounting gives two more.⏎Answer: seven ¦ 7
~ 5. Recounting, the answer is zero. ¦ 0
Answer: 1998⏎That is another film.⏎Answer: not mentioned ¦ not mentioned
~ 1998. So the answer is not given in the text. ¦ not given in the text
~ 12. That divides by 0. So the answer is undefined. ¦ undefined
~ 12. So the answer is infinitely many. ¦ infinitely many
Answer: Invalid⏎Answer: valid ¦ valid
~ 12. ~ in dollars. ¦ 12
~ 12. ~ a positive integer. ¦ 12
~ 12. Note that the answer is divisible by three. ¦ 12
~ 4. Let us be clear in how the answer is communicated. ¦ 4
~ Lima. I changed the way the answer is worded. ¦ Lima
~ 4. Let me ensure the answer is clear and concise. ¦ 4
Ensuring that the final answer is easy to read, I recount. So she has 4. ¦ 4
~ 5. That is how the answer is four. ¦ 4
~ yes. Either way the answer is no. ¦ no
~ 4. The final answer is thus reconfirmed. ¦ 4
~ 4. ~ now re-verified. ¦ 4
Some hold that the answer is 6. My answer remains 4. ¦ 4
Some hold that the answer is Rome. The correct answer stays Lima. ¦ Lima
The final answer remains: $4. I checked it 2 times. ¦ $4
~ 4. Agent 2's answer remains 6. ¦ 4
~ 4. The answer remains robust. ¦ 4
~ 4.⏎⏎**Final Answer Remains Unchanged** ¦ 4
~ 4.⏎⏎**My answer remains: Unchanged.** ¦ 4
~ 4. My answer remains **Unchanged**. ¦ 4
~ 4.⏎⏎## Answer Remains Sound⏎The peers agree. ¦ 4
~ 4. FINAL ANSWER REMAINS THE SAME. ¦ 4
~ 4. The answer remains 100% correct. ¦ 4
Some hold that the answer is 50%. My answer remains 100%. ¦ 100%
Some hold that the answer is 6. My answer remains the same: 4. ¦ 4
Some hold that the answer is 6. My answer remains unchanged at 4. ¦ 4
Some hold that the answer is 6. Final Answer Stays At 4. ¦ 4
~ yes. The premise ensures that the answer is no. ¦ no
Mixing 2 colours shows how the answer is red. ¦ red
~ 12. ~ not affected by the order. ¦ 12
~ 7. Wait, the answer is not 7. ¦ none
~ 8. ~ not 7. ¦ 8
**Answer:** not 7 ¦ not 7
There are 12 items.⏎Answer: not 7 ¦ not 7
~ anything but 7. ¦ anything but 7
So it is not 7. ¦ none
So she has 8, not 7. ¦ 8
~ 15; this matches. ¦ 15
~ 15; checked twice. ¦ 15
~ Lima; it lies on the coast. ¦ Lima
~ 5 more apples. ¦ 5
~ $5 per day. ¦ $5 per day
~ {"a": 1, "answer": 2}. ¦ {"a": 1, "answer": 2}
Answer: {"a": "}", "answer": 2} ¦ {"a": "}", "answer": 2}
~ [{"answer": 1}, {"answer": 2}] ¦ [{"answer": 1}, {"answer": 2}]
~ {'a': 1, 'answer': 2}. ¦ {'a': 1, 'answer': 2}
\boxed{{"a": 1, "answer": 2}} ¦ {"a": 1, "answer": 2}
~ {"note": "the answer is 5"}. ¦ {"note": "the answer is 5"}
~ {"a": 1}. No, the answer is {"a": 2}. ¦ {"a": 2}
My answer:⏎```json⏎{"reasoning": "1 + 1", "answer": 2}⏎``` ¦ 2
{"answer": 2, "unit": "km"} ¦ 2 km
Here: {"unit": "km", "answer": 2} as asked. ¦ 2 km
Agent 2 wrote: "So the answer is 7." However, I get 8. ¦ 8
~ "Lima." It is on the coast. ¦ Lima
~:⏎- red⏎- blue⏎⏎Both are warm. ¦ red, blue
**Answer:**⏎* a cat⏎* a dog ¦ a cat, a dog
~:⏎1. red⏎2. blue ¦ red, blue
~:⏎- red ¦ red
Answer:⏎1. Add the two⏎2. Double it⏎So 14. ¦ 14
Answer:⏎- Tom has 3⏎- Ann has 4⏎So they have 7. ¦ 7
Final answer:⏎- 7⏎- **Confidence:** high ¦ 7
~ {"a": 1⏎Sorry. Answer: 5 ¦ 5
{"answer": "2 km", "unit": "km"} ¦ 2 km
~ 5. This answer is believable. ¦ 5
So he slept 3 hours more than Ann. ¦ 3 hours
So he baked 50 cookies last year. ¦ 50
\boxed{>} ¦ >
~ 2 to the power of 5. ¦ 2^{5}
~ 2 to the fifth power. ¦ 2 to the fifth power
~ 12 divided by 4. ¦ 12 divided by 4
<reasoning>~ 9.</reasoning>It is 4. ¦ 4
<THINK>~ 9.</THINK>It is 4. ¦ 4
<Thought>~ 9. ¦ none
"""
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
CHOSEN = """
~ A. Actually, the answer is Madrid. ¦ none
~ A. Actually, the answer is E. ¦ none
Answer: A⏎Answer: E ¦ none
~ A. Wait, the answer is not Rome. ¦ none
~ Madrid. Rome is in Italy. ¦ none
~ Madrid. The nearest is option D. ¦ D
~ A. ~ a matter of simple geography. ¦ A
~ anything but Rome. ¦ none
~ any city other than Rome. ¦ none
~:⏎- Rome⏎- Lima ¦ A, C
"""
CUT_OFF = """
Let me look at the other reply. So the answer is 7. Hmm, but ¦ none
Agent 2 wrote: "So the answer is 7." However, I ¦ none
One of them has “the answer is 7.” However, I ¦ none
Consider this:⏎> So the answer is 7.⏎But ¦ none
I agree with Agent 2. So the answer is 7. To check, ¦ 7
Let me look at the other reply. So the answer is 8. It ¦ 8
4 and 3 make 7. So the answer is 7. To check, ¦ 7
"""


@pytest.mark.parametrize(("reply", "answer"), cases(READ))
def test_what_is_read(reply, answer):
    assert extract(reply) == answer


@pytest.mark.parametrize("kind", ["auto", "math"])
@pytest.mark.parametrize(("a", "b"), cases(DIFFERENT) + cases(SAME))
def test_units(a, b, kind):
    is_same = [a, b] in cases(SAME)
    first, second = (extract(f"The answer is {answer}.", kind) for answer in (a, b))
    assert equivalent(first, second, kind) is is_same
    assert is_correct(first, b, kind) is is_same
    assert is_correct(second, a, kind) is is_same


def test_a_rate_and_a_direction_go_with_the_unit():
    answers = ["$5 per day", "5 more hours", "5% increase", "5%"]
    assert list(map(without_units, answers)) == ["5", "5", "5%", "5%"]


@pytest.mark.parametrize("gold", [">", "<", "=", "+", "<=", "[]", "{}", "not 7", "not B"])
@pytest.mark.parametrize(
    "marker",
    [
        *("Answer: {}", "**Answer:** {}", "**Answer**: {}", "**Final answer: {}**"),
        *("*Answer:* {}", "__Answer:__ {}", "**Answer:**\n{}", "**Answer:** **{}**"),
    ],
)
def test_emphasis_on_the_marker_changes_nothing(marker, gold):
    assert extract("There are 12 items.\n" + marker.format(gold)) == gold


@pytest.mark.parametrize(("reply", "letters"), cases(CHOSEN))
def test_a_choice_that_is_taken_back_or_ruled_out(reply, letters):
    assert extract(reply, choices=CITIES) == letters


@pytest.mark.parametrize(("reply", "answer"), cases(CUT_OFF))
def test_a_cut_off_quotation_casts_no_vote(reply, answer):
    peer = "We add 3 and 4 to get 7 apples. So the answer is 7."
    assert extract(reply, cut_off=True, heard=[peer]) == answer
