"""Ordinary answers, from a reply through to its grade and its vote."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import moot
from moot.answers.equivalence import group
from moot.answers.reading import read
from moot.testing import ScriptedModel
from tests.support.answers import extract, is_correct

TYPES = ("auto", "math", "text")

GOLDS = """
valid ¦ wrong size ¦ not received ¦ Not Applicable ¦ unknown ¦ correct ¦ incorrect ¦ right ¦ x ¦ I
OK ¦ sorry ¦ consistent ¦ based on a true story ¦ the same ¦ number ¦ not given ¦ none of the above
I Do Not Know Why ¦ Who Took the Lamp? ¦ Help! I'm Lost ¦ Panic! at the Library
Yes, Captain ¦ Salt, Smoke, and Iron
Edmund, the Bold ¦ Because of Rain
That Was Then ¦ still life ¦ about time
J. R. Okoro ¦ Sam Vale Jr. ¦ St. Kilda F.C. ¦ Lumen, Inc. ¦ Hale v. Board of Works ¦ E. coli
Ph.D. ¦ Concerto No. 2 in B minor ¦ No. 9 ¦ Vol. 3 ¦ U.S. Route 9 ¦ Mercury (planet)
Ada (born 1815)
Tarn, Ohio ¦ a novelist, a poet ¦ Agent 9 ¦ Response 1 ¦ 3 Blind Mice ¦ type 2 diabetes ¦ 4x4 ¦ B-52
9 June 1932 ¦ June 9, 1932 ¦ 1932-06-09 ¦ 9/6/1932 ¦ the 1990s ¦ 44 BC ¦ 19th century ¦ 1998–99
1790-1846 ¦ from 1790 to 1846 ¦ between 3 and 5 ¦ over 2 million ¦ 5 feet 3 inches ¦ 3–1 ¦ 2.0.1
$1.5 billion ¦ 12,500 inhabitants ¦ 6.5 km ¦ 4:15 p.m. ¦ 50/50 ¦ 1,2 ¦ 007 ¦ 8! ¦ 100% cotton
It fell because the rope broke. ¦ He left in 1990. She stayed. ¦ No, but it will be. ¦ "Blue" by Ana
> ¦ <= ¦ != ¦ + ¦ - ¦ * ¦ / ¦ % ¦ # ¦ & ¦ ? ¦ $ ¦ :) ¦ → ¦ 👍 ¦ C++ ¦ .NET ¦ __init__ ¦ a_b ¦ <div>
{"a": 1, "b": [2, 3]} ¦ ["x", "y"] ¦ [1, 2] ¦ [] ¦ {} ¦ {'a': 1, 'b': 2} ¦ null ¦ [citation needed]
東京 ¦ 你好，世界 ¦ Київ ¦ القاهرة ¦ (B) ¦ A, C ¦ a@example.com ¦ SELECT a, b FROM t WHERE a = 1;
"""
EVERY_GOLD = [gold for line in GOLDS.strip().splitlines() for gold in line.split(" ¦ ")]
MARKERS = ["The answer is {}.", "The answer is {}", "Final answer: {}", "<answer>{}</answer>"]
WORKING = ["", "Both sources agree on it. ", "Step 1 gives 12, and step 2 confirms it.\n\n"]
TALK = {"correct", "incorrect", "based on a true story", "the same", "number"}
TALK |= {"Agent 9", "Response 1"}


@pytest.mark.parametrize("gold", EVERY_GOLD)
def test_repeating_the_gold_is_right(gold):
    # After a result, talk about an answer is taken to be about that one.
    for working in WORKING[: 2 if gold in TALK else 3]:
        for reply in (working + marker.format(gold) for marker in MARKERS):
            for kind in TYPES:
                assert is_correct(extract(reply, kind), gold, kind), (reply, kind)
            assert extract(reply, labels=[gold, "something else"]) == gold, reply
            if gold != "(B)":
                assert extract(reply, choices=[gold, "something else"]) == "A", reply


def test_no_gold_is_right_for_another():
    same = [{"9 June 1932", "June 9, 1932", "1932-06-09"}, {"1790-1846", "from 1790 to 1846"}]
    for kind in ("auto", "text"):
        answers = {gold: extract(f"The answer is {gold}.", kind) for gold in EVERY_GOLD}
        shared = [a for a in answers if list(answers.values()).count(answers[a]) > 1]
        assert not [gold for gold in shared if not any(gold in golds for golds in same)]


PARTS = ["Tarn", "the", "of", "No.", "St.", "J.", "4", "1990", "2.5", "km", "not so", "and", "or"]
PARTS += ["valid", "because", "yes", "(film)", "I", "A", "to", "-", "$5", "50%", "über", "&", "is"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from([" ", " ", ", ", ": ", "! "])))
    .map(lambda parts: "".join(part + gap for part, gap in parts[:7]) + "Velde")
    .filter(lambda gold: not gold.startswith("-")),
    st.sampled_from(MARKERS),
    st.sampled_from(TYPES),
)
def test_repeating_any_gold_is_right_or_asked_about(gold, marker, kind):
    reading = read("I looked it up. " + marker.format(gold), kind)
    assert is_correct(reading.answer, gold, kind) or reading[:2] == (None, False)


def cases(table):
    return [line.split(" ¦ ") for line in table.strip().replace("⏎", "\0").splitlines()]


RIGHT = r"""
The answer is probably no. ¦ no
The answer is almost certainly Lima. ¦ Lima
The answer is, of course, 7. ¦ 7
The answer is No. ¦ false
Answer: TRUE ¦ yes
positive ¦ positive
Response 1 has 3 errors. The answer is Response 2. ¦ Response 2
The answer is (C) and (A). ¦ A, C
The answer is B. green ¦ B
The answer is Mercury. ¦ Mercury (planet)
The answer is Lima (Peru). ¦ Lima
The answer is 7<|eot_id|> ¦ 7
The answer is Oslo</s> ¦ Oslo
So <|begin_of_box|>14<|end_of_box|> it is, of 20. ¦ 14
答案是４２。 ¦ 42
所以答案为：北京。 ¦ 北京
答えは「大阪」。 ¦ 大阪
3 + 4 = 7 piezas de 9. La respuesta es 7. ¦ 7
Réponse : Lyon ¦ Lyon
Die Antwort lautet 0,125. ¦ 1/8
Ответ: 12 ¦ 12
The answer is 1.250,50 €. ¦ 1250.5
The answer is 3,75 kg. ¦ 3.75
\boxed{2,5} ¦ 5, 2
The answer is 12,34,567. ¦ 1234567
The answer is 1'250. ¦ 1250
The answer is >. Seven is larger. ¦ >
The answer is `<=`⏎⏎Nothing else fits. ¦ <=
The answer is likely "positive". ¦ positive
The answer is 1 234,5. ¦ 1234.5
The answer is 1.234.567. ¦ 1234567
The answer is 75% (0.75). ¦ 3/4
The answer is 12m. ¦ 12
\boxed{4 \text{ k}\Omega} ¦ 4 kΩ
<final_answer>Oslo</final_answer> Found in 2 places. ¦ Oslo
Ans: 7 ¦ 7
The answer is B。因为它是绿色的。 ¦ B
The answer is 3 crore. ¦ 30000000
The answer is $2.5M. ¦ 2500000
The answer is 3万. ¦ 30000
{"answer": true} ¦ yes
{"answer": 4, "why": "At first I thought the answer is 5."} ¦ 4
```json⏎{⏎  "finalAnswer": "St. Ives",⏎  "n": 2⏎}⏎``` ¦ St. Ives
Here: {"answer": -2.5} as asked. ¦ -2.5
The answer is:⏎```json⏎{⏎  "b": 2.0,⏎  "a": "x, y"⏎}⏎``` ¦ {"a": "x, y", "b": 2}
{"b": 2, "a": 1} ¦ {"a":1,"b":2}
The answer is 6.02 × 10²³. ¦ 6.02e23
The answer is 2⅕. ¦ 2.2
The answer is 9 Ω. ¦ 9
The answer is 60W. It is bright. ¦ 60 watts
The answer is 3 A. Current is steady. ¦ 3
The answer is 9.8 m/s². ¦ 9.8
The answer is 9.8 m s⁻². ¦ 9.8 m/s^2
The answer is 5 kilometres per hour. ¦ 5 km/h
The answer is 20 square feet. ¦ 20 ft^2
The answer is 25 °C. ¦ 25 degrees Celsius
The answer is 25 degrees. ¦ 25°F
The answer is 100 dollars. ¦ $100
The answer is $12 per hour. ¦ 12 (dollars)
The answer is 5 pounds. ¦ £5
The answer is $100$. ¦ €100
The answer is 5 in each box. ¦ 5 kg
The answer is 1/2 or 50%. ¦ 0.5
The answer is 0.25 (1/4). ¦ 0.25
The answer is 0.25 (or 25%). ¦ 0.25
$\text{The answer is 5}$ ¦ 5
\boxed{\text{Answer: } 12} ¦ 12
The answer is March 3rd, 2001. ¦ 3 March 2001
The answer is 2001-03-04. ¦ Mar. 4, 2001
The answer is 1790 to 1846. ¦ 1790–1846
"""
WRONG = r"""
The answer is invalid. ¦ valid
The answer is not received. ¦ received
The answer is (A) or (C). ¦ A
The answer is (A)/(C). ¦ A
The answer is (A) and (C). ¦ A
The answer is (A) red, or maybe (C) blue. ¦ A
The answer is E. coli. ¦ E. faecalis
The answer is Pixel 5. ¦ iPhone 5
The answer is chapter 5. ¦ verse 5
The answer is under 18. ¦ 18
The answer is at least 3. ¦ 3
The answer is that there are more than 3. ¦ 3
The answer is 10 to 20 days. ¦ 10
The answer is 10-20 days. ¦ 10
The answer is 10 to 20. ¦ 1 to 2
The answer is 5 feet 3 inches. ¦ 5 feet
The answer is 44 BC. ¦ 44 AD
The answer is Opus No. 4. ¦ Opus No. 5
The answer is Hale v. Ohio. ¦ Hale v. Iowa
The answer is Mercury (element). ¦ Mercury (planet)
The answer is Edmund, the Bold. ¦ Edmund, the Meek
The answer is it fell because of wind. ¦ It fell because the rope broke
The answer is <. ¦ >
The answer is !=. ¦ =
The answer is 3⁴. ¦ 34
The answer is 6.6e-34. ¦ 6.7e-34
The answer is 5 mg. ¦ 5 g
The answer is 5 mW. ¦ 5 MW
The answer is 5 hours. ¦ 5 (minutes)
The answer is 5 m/s. ¦ 5 m/s^2
The answer is 5 cm². ¦ 5 cm
The answer is 25°C. ¦ 25°F
The answer is 5 KM. ¦ 5 MILES
The answer is 100 euros. ¦ $100
The answer is 100 EUR. ¦ USD 100
The answer is 50 cents. ¦ $50
So she ran 5 km. ¦ 5 m
The answer is 2\sqrt{3} cm. ¦ 2\sqrt{3} m
The answer is 4 quintillion. ¦ 4
The answer is 7 Days in May. ¦ 7 Days in June
The answer is the 1990s. ¦ 1990
{"answer": null} ¦ null
The answer is 5k. ¦ 5
The answer is 2,5. ¦ 25
The answer is がき. ¦ かき
The answer is мой. ¦ мои
The answer is कुल. ¦ कल
The answer is 9 June 1932. ¦ 9 July 1932
The answer is 9 June 1932. ¦ 9
The answer is June 1932. ¦ June 9, 1932
The answer is {"a": 1, "b": true}. ¦ {"a": 1, "b": 1}
The answer is {'a': 1, 'b': 2}. ¦ {'a': 1, 'b': 3}
The answer is ["x", "y"]. ¦ ["x", "z"]
"""


@pytest.mark.parametrize(("reply", "gold"), cases(RIGHT))
def test_right(reply, gold):
    assert is_correct(answer := extract(reply.replace("\0", "\n")), gold), answer


@pytest.mark.parametrize(("reply", "gold"), cases(WRONG))
def test_wrong(reply, gold):
    assert not is_correct(answer := extract(reply), gold), answer


@pytest.mark.parametrize(
    ("answers", "groups"),
    [
        (["5 km", "5", "5 m"], [0, 1, 2]),
        (["5", "5 m", "5 km", "5.0", "5 metres"], [0, 1, 2, 0, 1]),
        (["5", "5 km", "5 kilometers", "6 m"], [0, 0, 0, 1]),
        (["40%", "40", "0.4"], [0, 1, 2]),
    ],
)
def test_an_answer_that_fits_two_others_joins_neither(answers, groups):
    assert group(answers) == groups


def invoice(total, order=1):
    return json.dumps(dict([("vendor", "Acme, Ltd."), ("total", total)][::order]))


@pytest.mark.parametrize(
    ("said", "elected", "votes"),
    [
        (["invalid", "valid", "valid"], "valid", 2),
        (["damaged", "wrong item", "wrong item"], "wrong item", 2),
        (["received", "not received", "not received"], "not received", 2),
        ([invoice(1), invoice(2), invoice(3)], None, 1),
        ([invoice(1), invoice(2), invoice(2, -1)], invoice(2), 2),
        (["$100", "€100", "100 euros"], "€100", 2),
        (["5", "5 km", "5 m"], None, 1),
    ],
)
def test_votes(said, elected, votes):
    models = [ScriptedModel([f"I read it twice. The answer is {answer}."]) for answer in said]
    result = moot.ask("Which is it?", model=models, method="debate", rounds=1)
    assert result.agreement == pytest.approx(votes / 3, abs=0.01)
    assert elected is None or is_correct(result.answer, elected)
