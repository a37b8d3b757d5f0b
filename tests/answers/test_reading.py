"""Reading a reply: what is plain is taken, and the rest is left for its author to settle.

In the tables `~` stands for `The answer is`. A row with `¦` is plain, and one with `?¦` is not, but
has a lone candidate. Any other has no answer until its author is asked.
"""

import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moot.answers.equivalence import group
from moot.answers.reading import last_boxed, read
from tests.support.answers import equivalent, is_correct

SHARED = Path(__file__).parents[3] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the shared files are absent")
TREES = ("oak", "elm", "ash", "yew")
LABELS = ["received", "not received", "wrong_item", "Billing/Refund", "C++", "C", "other"]

FREE = r"""
~: 12 apples. ¦ 12
So the answer is 5 + 3 = 8. ¦ 8
~ 5 pens + 3 pens = 8 pens. ¦ 8
~ 6 x 4 = 24 ¦ 24
~ 8 = 5 + 3. ¦ 8
~ 8 (5 + 3 = 8). ¦ 8
~ 8, because 2 were lost. ¦ 8
The answer to the question is approximately 3.50. ¦ 3.5
~ $1,250.00. ¦ $1250
~ -$4. ¦ -$4
~ −7 degrees ¦ -7 degrees
~ 1.5 million. ¦ 1500000
~ twenty-one. ¦ 21
~ 2 1/2 cups. ¦ 5/2 cups
~ .75 ¦ 0.75
Two buses are full. (~ 4.) ¦ 4
~ 007. ¦ 007
ANSWER: 35 percent ¦ 35%
~ x = 4. ¦ 4
~ 30 and 10. ¦ 30, 10
~ 30 (years) and 10 (years). ¦ 30 years, 10 years
~ 64 000. ¦ 64000
~ 8! ¦ 8
~ $8!$ ¦ 8!
~ 41 (40 + 1). ¦ 41
\boxed{(0, 1) \cup (4, \infty)} ¦ (0, 1) \cup (4, \infty)
~ x = 2 or x = 3. ¦ 2, 3
~ 4:15 p.m. ¦ 4:15 p.m
~ 4:15 PM. ¦ 4:15 PM
~ 5 or more. ?¦ 5 or more
**Final answer:** **63** ¦ 63
~ **63**. Check: 60 + 3. ?¦ 63
The **answer** is `63` ¦ 63
### Final Answer⏎⏎63 miles ¦ 63 miles
~:⏎\[⏎\frac{3}{4}⏎\] ¦ 3/4
~ [63]. ¦ 63
~ ... 63 ¦ 63
<answer>63</answer> ¦ 63
{"answer": "63"} ¦ 63
#### 1. Add them⏎2 + 2 = 4⏎#### 4 ¦ 4
#### 1,200 ¦ 1200
\boxed{\dfrac{\sqrt{3}}{2}} ¦ \frac{\sqrt{3}}{2}
~ $2\sqrt{5}$ metres. ¦ 2\sqrt{5} metres
~ \(\boxed{12 \text{ cm}^2}\). ¦ 12 cm^2
\boxed{y = 3x - 1} ¦ y = 3x - 1
\boxed{2x + y - 4 = 0} ¦ 2x + y - 4 = 0
\boxed{\left( 2, 5 \right]} ¦ ( 2, 5 ]
\boxed{\{1, 2\}} ¦ \{1, 2\}
The roots are $\boxed{2}$ and $\boxed{-3}$. ¦ 2, -3
\boxed{9} or \boxed{9} ¦ 9
\boxed{\text{north}} ¦ north
~ Lima, the capital of Peru. ¦ Lima
~ Mrs. Okoro. She has 3 more. ?¦ Mrs. Okoro
~ Apollo 11. ¦ Apollo 11
~ yes, 9 is more than 4. ?¦ yes, 9 is more than 4
~ photosynthesis. ¦ photosynthesis
~ (B) 14. ¦ B
~ 5. No, I slipped. ~ 6. ¦ 6
\boxed{5} was a slip. ~ 6. ¦ 6
Question: What is 2 * 3?⏎~ 6. ¦ 6
<think>~ 5.</think>~ 6. ¦ 6
42 ¦ 42
Lima. ¦ Lima
~ two and a half hours. ¦ 5/2 hours
~ 1 and 1/4. ¦ 5/4
~ three quarters. ¦ 3/4
~ 3 quarters. ¦ 3
~ 2 dozen. ¦ 24
~ 2 and 3. ¦ 2, 3
~ 5.⏎Recounting gives two more.⏎Answer: seven ¦ 7
~ anything but 7. ?¦ anything but 7
~ 15; this matches. ¦ 15
~ 15; checked twice. ¦ 15
~ Lima; it lies on the coast. ¦ Lima
~ 5 more apples. ¦ 5
~ $5 per day. ¦ $5 per day
~ {"a": 1, "answer": 2}. ¦ {"a": 1, "answer": 2}
Answer: {"a": "}", "answer": 2} ¦ {"a": "}", "answer": 2}
~ [{"answer": 1}, {"answer": 2}] ¦ [{"answer": 1}, {"answer": 2}]
~ {"note": "the answer is 5"}. ¦ {"note": "the answer is 5"}
My answer:⏎```json⏎{"reasoning": "1 + 1", "answer": 2}⏎``` ¦ 2
{"answer": 2, "unit": "km"} ¦ 2 km
Here: {"unit": "km", "answer": 2} as asked. ¦ 2 km
~ "Lima." It is on the coast. ¦ Lima
~:⏎- red⏎- blue⏎⏎Both are warm. ¦ red, blue
**Answer:**⏎* a cat⏎* a dog ¦ a cat, a dog
~:⏎1. red⏎2. blue ¦ red, blue
~:⏎- red ¦ red
~ {"a": 1⏎Sorry. Answer: 5 ¦ 5
{"answer": "2 km", "unit": "km"} ¦ 2 km
\boxed{>} ¦ >
~ 2 to the power of 5. ¦ 2^{5}
Two braces are open. So the answer is } }. ¦ } }
~ ] ) > ¦ ] ) >
~ 3 pills a day. ¦ 3 pills a day
~ C, A, B. ¦ C, A, B
~ D (12 kg). ¦ D
~ SELECT a FROM t WHERE b < 25. ¦ SELECT a FROM t WHERE b < 25
~:⏎```sql⏎SELECT 'A'⏎  FROM t;⏎``` ¦ SELECT 'A'⏎  FROM t;
~ 8 eggs in 2 boxes. ?¦ 8 eggs in 2 boxes
~ 2 to 9. ?¦ 2 to 9
Therefore, Tom has 8 apples left. ?¦ 8
So the fare comes to $17.50. ?¦ $17.50
~ not 7. ?¦ not 7
~ 51 is not prime. ?¦ 51 is not prime
~ 4. The answer remains robust. ?¦ 4
~ 4.⏎⏎**Final Answer Remains Unchanged** ?¦ 4
~ 4.⏎⏎**My answer remains: Unchanged.** ?¦ 4
~ 4. My answer remains **Unchanged**. ?¦ 4
~ 4.⏎⏎## Answer Remains Sound⏎The peers agree. ?¦ 4
~ 4. FINAL ANSWER REMAINS THE SAME. ?¦ 4
Mixing 2 colours shows how the answer is red. ?¦ red
**Answer:** not 7 ?¦ not 7
There are 12 items.⏎Answer: not 7 ?¦ not 7
~ {'a': 1, 'answer': 2}. ?¦ {'a': 1, 'answer': 2}
So he baked 50 cookies last year. ?¦ 50
~ 2 to the fifth power. ?¦ 2 to the fifth power
~ 12 divided by 4. ?¦ 12 divided by 4
<reasoning>~ 9.</reasoning>It is 4. ¦ 4
<THINK>~ 9.</THINK>It is 4. ¦ 4
It rose by 10%. ?¦ It rose by 10%
~ that Ana has 8 eggs. ?¦ 8
~ 6. So the answer is correct.
~ 6. ~ based on 2 facts.
~ 6. Note that the answer is even.
~ 6. We check our answer: 6 * 2 = 12.
~ 6. Agent 2's answer is 7.
~ 6. If the answer is 7, one is spare.
~ 6.⏎~ <your answer>.
~ 6. I was to end with "~ ...".
~ 6.⏎⏎Question: What is 1 + 1?⏎~ 2.
~ 6.⏎⏎**Problem 2:** What is 1 + 1?⏎~ 2.
So she has 6.⏎⏎Q: What is 1 + 1?⏎~ 2.
Question 1: How many?⏎Answer: 3⏎Question 2: And doubled?⏎Answer: 6
Answer: First we take the 3 bags she has. Doubling gives 6.
Answer:⏎1. Take 3.⏎2. Doubling gives 6.
So she has 8 left after giving away 3.
After selling 3, she has 8.
The cost of 5 pens is $10.
He read 20 pages in 4 days.
They need 3 buses to carry 120 pupils.
That makes 12 - 4 = 8 pears for 2 people.
So 12 - 4 = 8 of the 12 pears are ripe.
There are 8 left. I hope this helps!
There are 8 left. ~ correct.
So the side is $3\sqrt{2}$.
I cannot decide.
I cannot tell from these 2 facts.
No idea.
Hmm.
Could it be 7?
~
~ ...
~ [number].
Their answer is 7.
\boxed{}
<think>~ 5.
There are 3 cases. Each deserves thought.
~ 14. Attempt 3 claims the answer is 12, but it forgot the tax.
~ 14. The second attempt says the answer is 12, which is wrong.
Attempt 2 shows that the answer is 14.
Attempts 1 and 3 are wrong, so the answer is 14. ¦ 14
Attempt 2 is correct.
I agree with Attempts 1 and 3.
print("~", pens)
print("~ " + str(pens))
print(f"~ {pens} pens.")
print(f"The final answer is ${cost:.2f}")
print('~: {}'.format(pens))
print("Answer: %d" % pens)
End with "~" and the result.
~ 5. Recounting, the answer is zero.
Answer: 1998⏎That is another film.⏎Answer: not mentioned
~ 1998. So the answer is not given in the text.
~ 12. That divides by 0. So the answer is undefined.
~ 12. So the answer is infinitely many.
Answer: Invalid⏎Answer: valid
~ 12. ~ in dollars.
~ 12. ~ a positive integer.
~ 12. Note that the answer is divisible by three.
~ 4. Let us be clear in how the answer is communicated.
~ Lima. I changed the way the answer is worded.
~ 4. Let me ensure the answer is clear and concise.
Ensuring that the final answer is easy to read, I recount. So she has 4.
~ 5. That is how the answer is four.
~ yes. Either way the answer is no.
~ 4. The final answer is thus reconfirmed.
~ 4. ~ now re-verified.
Some hold that the answer is 6. My answer remains 4.
Some hold that the answer is Rome. The correct answer stays Lima.
The final answer remains: $4. I checked it 2 times.
~ 4. Agent 2's answer remains 6.
~ 4. The answer remains 100% correct.
Some hold that the answer is 50%. My answer remains 100%.
Some hold that the answer is 6. My answer remains the same: 4.
Some hold that the answer is 6. My answer remains unchanged at 4.
Some hold that the answer is 6. Final Answer Stays At 4.
~ yes. The premise ensures that the answer is no.
~ 12. ~ not affected by the order.
~ 7. Wait, the answer is not 7.
~ 8. ~ not 7.
So it is not 7.
So she has 8, not 7.
\boxed{{"a": 1, "answer": 2}}
~ {"a": 1}. No, the answer is {"a": 2}.
Agent 2 wrote: "So the answer is 7." However, I get 8.
Answer:⏎1. Add the two⏎2. Double it⏎So 14.
Answer:⏎- Tom has 3⏎- Ann has 4⏎So they have 7.
Final answer:⏎- 7⏎- **Confidence:** high
~ 5. This answer is believable.
<Thought>~ 9.
~.
~ 40. I do not accept that the answer is 44.
I doubt that the answer is 44.
~ 40. Agent 2 wrote:⏎~ 44.
The total is \boxed{40}. Attempt 1's \boxed{44} counts a day twice.
Score: 7⏎It omits 2 names.
Die Antwort ist 2.500 Meter.
~ 5. Wait, it is 6.
No. Stones sink, all 3 of them.
**Yes**, since 9 is more than 4.
Yes, I agree. She has 8 left.
~ Positive. But the tone is sour, so the answer is negative.
~ invalid. Reading it again, the answer is valid.
~ left. No, she turns twice, so the answer is right.
~ 5. Wait, that divides by zero. ~ undefined.
~ Lima. I am sure that the answer is right.
~ osmosis. So the answer is correct.
{'answer': 'Oslo', 'n': 2}
**Answer** - Oslo
~ No answer.
~ 12. Correction: 13. ?¦ 12
~ simple. Multiply 6 by 7 to get 42. ?¦ simple
Bob got \boxed{35}. He forgot the tax. I get 31. ?¦ 35
~ `git tag -m "One. Two"`. ¦ git tag -m "One. Two"
Since 7 is not even, the answer is no. ¦ no
I agree with the other agents, so the answer is 42. ¦ 42
~ No, it is Lima. ¦ No, it is Lima
~ C, B and A. ¦ C, B, A
```python⏎# Answer: 42⏎f(x)⏎``` ¦ # Answer: 42⏎f(x)
So the answer to one is 4 and the answer to two is 9.
"""
CHOSEN = r"""
~ probably (D). ¦ D
~ C and A. ¦ A, C
~ (A) oak and (C) ash. ¦ A, C
~ oak, elm and yew. ¦ A, B, D
Answer: ACD ¦ A, C, D
{"answer": ["A", "C"]} ¦ A, C
Die Antwort ist C. ¦ C
答案是（D）。 ¦ D
$\text{Answer: } \textbf{(B)}$ ¦ B
~ C, A. ¦ C, A
~ Elm. ¦ B
d ¦ D
정답은 B입니다. ?¦ B
(C) ash⏎⏎It burns well. ?¦ C
My answer remains: D ?¦ D
~ (A) oak or (B) elm.
~ B) elm, or perhaps C) ash.
~ either B or C.
~ B/C.
~ B. Unless the answer is C or D.
~ B, not C or D.
~ B. So the answer is correct.
~ B. Note that the answer is a tree.
It must be:⏎B) elm. It lost its leaves. No oak would.
The options are:⏎C) ash⏎D) yew. Both are old.
(C) ash⏎⏎The others are wrong:⏎A) oak is slow.
I change my answer from B to C.
~ A. Actually, the answer is pine.
~ anything but oak.
~ F.
~ A or B.
"""
LABELLED = r"""
~ NOT_RECEIVED. ¦ not received
~ **Wrong Item**, because 2 were red. ¦ wrong_item
Answer: billing - refund ¦ Billing/Refund
~ wrong\_item ¦ wrong_item
~ most likely 'c++'. ¦ C++
WrongItem ¦ wrong_item
{"label": "wrong item", "confidence": 0.9} ¦ wrong_item
other⏎⏎Nothing else fits. ?¦ other
Category: other ¦ other
Status: received⏎It came on time. ?¦ received
~ received, not other.
~ received. So the answer is correct.
~ other. Wait, the answer is received.
So the parcel was not received.
I would not file it as other.
~ never received.
~ received late.
~ other. No, the answer is lost in transit.
~ received or other.
~ received, or maybe other.
~ received (or other).
~ received, other.
~ C#.
Status: received⏎The other parcel is late.
"""


def cases(table, **options):
    for line in table.strip().splitlines():
        line = line.replace("~", "The answer is").replace("⏎", "\n")
        reply, _, answer = line.replace(" ?¦ ", " ¦ ").partition(" ¦ ")
        yield reply, options, (answer or None, " ¦ " in line)


@pytest.mark.parametrize(
    ("reply", "options", "expected"),
    [*cases(FREE), *cases(CHOSEN, choices=TREES), *cases(LABELLED, labels=LABELS)],
)
def test_what_is_read(reply, options, expected):
    assert read(reply, **options)[:2] == expected


@needs_shared
def test_no_shared_case_is_misread():
    for file in (SHARED / "cases").glob("grading*.jsonl"):
        for case in map(json.loads, file.read_text(encoding="utf-8").splitlines()):
            choices = case.get("choices", ())
            reading = read(case["reply"], choices=choices, labels=case.get("labels", ()))
            if reading.is_plain or reading.answer is not None:
                assert is_correct(reading.answer, case["gold"], "auto", choices) is case["correct"]


@needs_shared
def test_few_real_replies_need_asking_again():
    with gzip.open(SHARED / "data/pools/svamp.jsonl.gz") as lines:
        teams = [json.loads(line)["replies"].values() for line in lines]
    replies = [reply for team in teams for member in team for reply in member]
    unclear = sum(not read(one["text"], cut_off=one["cut_off"]).is_plain for one in replies)
    assert unclear < 0.05 * len(replies)


def test_a_value_picks_its_choice():
    assert read("The answer is 6 * 2 = 12.00", choices=["$10", "$12"]).answer == "B"
    assert read("The answer is 5", choices=["5 metres", "5 feet"]).answer is None


def test_the_answer_type_settles_what_is_a_number():
    assert read("The answer is Route 66.", "math").answer == "66"
    assert read("The answer is 3 blind mice.", "text").answer == "3 blind mice"
    assert read("The answer is 66.", "open").answer is None


def test_a_cut_off_reply_needs_a_whole_marked_answer_of_its_own():
    assert read("First, 4 * 3 = 12 and then", cut_off=True)[:2] == (None, True)
    assert read("The answer is 12. To check, we", cut_off=True)[:2] == ("12", True)
    assert read("The answer is 12", cut_off=True).answer is None
    assert read(r"So \boxed{\frac{1}{", cut_off=True).answer is None
    peer = "The answer is 12."
    assert read(f"{peer} Now I", cut_off=True, heard=[peer])[:2] == (None, False)
    assert read(peer, heard=[peer])[:2] == ("12", True)


@pytest.mark.parametrize("gold", [">", "<", "=", "+", "<=", "[]", "{}", "] )"])
@pytest.mark.parametrize(
    "marker",
    [
        *("Answer: {}", "**Answer:** {}", "**Answer**: {}", "**Final answer: {}**"),
        *("*Answer:* {}", "__Answer:__ {}", "**Answer:**\n{}", "**Answer:** **{}**"),
    ],
)
def test_emphasis_on_the_marker_changes_nothing(marker, gold):
    assert read("There are 12 items.\n" + marker.format(gold))[:2] == (gold, True)


def test_a_thousand_labels():
    labels = [f"code_{n}" for n in range(1000)]
    assert read("The answer is Code 99.", labels=labels).answer == "code_99"
    assert read("The answer is code 1000.", labels=labels).answer is None


def test_last_boxed_keeps_the_latex_as_written():
    assert last_boxed(r"$\boxed{1}$, then $\boxed{\dfrac{1}{2}}$") == r"\dfrac{1}{2}"
    assert last_boxed(r"$\boxed 7$") == "7"
    assert last_boxed("no box") is None


@pytest.mark.parametrize(
    "unit", ["9", "1,", " ", "\n", "(", "$", "a ", "\\boxed{", "answer is ", "answer to ", "Q: 1\n"]
)
def test_a_huge_reply_is_read_to_its_end_or_asked_about(unit):
    assert read(unit * (200_000 // len(unit)) + ".\nThe answer is 6.")[:2] in [
        ("6", True),
        (None, False),
    ]


FRAGMENTS = ["The answer is ", "\\boxed{", "}", "####", "\n", "$", "**", "Answer:", "(A)", " and "]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*FRAGMENTS, *"0179 .,:/-=%xe"]) | st.text(max_size=2)))
def test_any_reply_gives_none_or_an_answer_that_can_vote(fragments):
    for kind, choices in [("auto", ()), ("math", ()), ("text", ()), ("auto", TREES)]:
        answer = read("".join(fragments), kind, choices).answer
        assert answer is None or answer.strip()
        assert group([answer, answer], kind, choices) in ([0, 0], [None, None])


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(-(10**12), 10**12), st.sampled_from(["{}", "{:,}", "${:,}.00", "**{}** cats"]))
def test_an_integer_survives_its_formatting(number, style):
    assert read(f"The answer is {style.format(number)}.").answer.replace("$", "") == str(number)
    assert not equivalent(style.format(number), str(number + 1))
