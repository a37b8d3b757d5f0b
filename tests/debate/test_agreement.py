"""Agreement is real, and what is returned is what most agents said."""

import asyncio
import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from pydantic import BaseModel, create_model

import moot
from moot.forms import values
from moot.forms.form import ShortAnswers
from moot.forms.merging import merge
from moot.policies.tally import count
from moot.testing import ScriptedModel

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def vote(replies, **settings):
    model = ScriptedModel(replies)
    return moot.ask("?", method="self-consistency", samples=len(replies), model=model, **settings)


def query(test):
    return f"SELECT name FROM people WHERE {test}"


@pytest.mark.parametrize(
    "shape",
    [
        "```sql\n{}\n```",
        "The answer is:\n```sql\n{}\n```",
        "The answer is `{}`.",
        "The answer is {};",
        "```sql\n{}\n```\nThis filters on the age 25.",
        "```sql\n{}\n```\nThe answer is given in the block.",
        "Try this:\n```\n{}\n```\nThe answer is the query above.",
    ],
)
@pytest.mark.parametrize("tests", [("age < 25", "age > 25"), ("name = 'Al'", "name = 'AL'")])
def test_code_is_compared_whole(shape, tests):
    few, most = map(query, tests)
    result = vote([shape.format(one) for one in (few, most, most)])
    assert (result.answer.rstrip(";"), result.agreement) == (most, 2 / 3)
    assert most in result.reply


def test_pointing_at_different_code_is_no_agreement():
    code = "```python\ndef f(x):\n    return x {} 2\n```\nThe answer is the function above."
    result = vote([code.format(sign) for sign in "+-*"])
    assert (result.agreement, len(result.votes)) == (1 / 3, 3)


@pytest.mark.parametrize("shape", ["{}", "The answer is {}."])
@pytest.mark.parametrize(
    ("few", "most"),
    [
        ("It fell by 10%", "It rose by 10%"),
        ("2 tablets a day", "2 tablets a week"),
        ("3 were approved", "3 were declined"),
        ("Ana owes Ben 5", "Ana lent Ben 5"),
        ("Ana owes Ben 5", "Ben owes Ana 5"),
        ("8 pears", "8 plums"),
        ("A, B and C", "C, B and A"),
        ("5 Mb", "5 MB"),
        ("Yes, 5 mg", "Yes, 50 mg"),
        ("A, B, C", "C, B, A"),
        ("1, 2, 3", "3, 2, 1"),
    ],
)
def test_words_and_order_that_differ_are_different_answers(shape, few, most):
    result = vote([shape.format(one) for one in (few, most, most)])
    assert (result.backing, list(result.votes.values())) == (2 / 3, [2, 1])
    assert most in result.reply


def test_a_ranking_of_choices_keeps_its_order():
    ranked = [f"The answer is {order}." for order in ("A, B, C", "C, B, A", "C, B, A")]
    assert vote(ranked, choices=["oak", "elm", "ash"]).answer == "C, B, A"


def test_words_on_one_side_only_are_dropped():
    result = vote([f"The answer is {one}." for one in ("8", "8 pears", "8 pears left")])
    assert (result.answer, result.agreement) == ("8", 1)


def test_a_group_speaks_through_its_commonest_form():
    result = vote([f"The answer is {one}." for one in ("0.5", "1/2", "1/2")])
    assert (result.answer, result.reply) == ("1/2", "The answer is 1/2.")


def tool(name, **properties):
    return {
        "type": "function",
        "function": {"name": name, "parameters": {"properties": properties}},
    }


def calls_chosen(proposals, tools):
    replies = [
        AIMessage("", tool_calls=[{"name": n, "args": args, "id": n} for n, args in calls])
        for calls in proposals
    ]
    graph = moot.build("self-consistency", samples=3, model=ScriptedModel(replies))
    output = graph.invoke({"question": "Tidy up.", "actions": tools})
    return [(call["name"], call["args"]) for call in output["tool_calls"]], output["agreement"]


def test_null_is_not_a_default_that_is_something():
    proposals = [[("purge", args)] for args in ({"days": None}, {"days": 30}, {})]
    chosen = calls_chosen(proposals, [tool("purge", days={"default": 30})])
    assert chosen == ([("purge", {"days": 30})], 2 / 3)


def test_calls_keep_their_order():
    safe = [("write", {}), ("delete", {})]
    assert calls_chosen([safe[::-1], safe, safe], [tool("write"), tool("delete")]) == (safe, 2 / 3)


@pytest.mark.parametrize(
    "rule",
    [
        lambda transcript, _: transcript.current[1],
        lambda transcript, _: moot.Verdict("4", supporters=[transcript.current[1]]),
    ],
)
def test_a_rule_is_answered_by_the_turn_that_it_chose(rule):
    replies = [f"{way} The answer is 4." for way in ("Add.", "Double.", "Count.")]
    assert vote(replies, vote=rule).reply == replies[1]


def test_a_verdict_keeps_its_supporters():
    def second(transcript, _):
        return moot.Verdict("4", supporters=[transcript.current[1]])

    assert vote(["The answer is 4."] * 3, vote=second).agreement == 1 / 3


@pytest.mark.parametrize(
    ("name", "answer", "nearest"), [("median", "7", "7"), ("mean", "5.8", "6")]
)
def test_a_jurys_average_has_its_spread_and_the_nearest_reply(name, answer, nearest):
    result = vote([f"The answer is {one}." for one in (1, 8, 7, "poor", 6, 7)], vote=name)
    assert (result.answer, result.spread, result.reply) == (answer, 7, f"The answer is {nearest}.")
    assert "leaves out agent 4" in result.notes[0]


def test_an_average_does_not_mix_units():
    result = vote([f"The answer is {one}." for one in ("2 km", "4 km", "900 m")], vote="mean")
    assert (result.answer, result.spread) == ("3 km", 2)


def rows_of(reply):
    with closing(sqlite3.connect(":memory:")) as database:
        return database.execute(reply).fetchall()


QUERIES = ["SELECT 5", "SELECT 2 + 2", "SELEC oops", "SELECT 8 / 2"]


def test_a_reader_lets_queries_vote_by_what_they_return():
    result = vote(QUERIES, reader=rows_of)
    assert (result.answer, result.reply, result.agreement) == ("[(4,)]", "SELECT 2 + 2", 0.5)
    assert result.usage.calls == 4 and "reader raised OperationalError" in result.notes[0]


def test_a_reader_grades_replays_and_tunes(tmp_path):
    def adds(call):
        return f"SELECT {call.prompt.split()[1]} + {1 if call.agent > 1 else 9}"

    golds = [f"SELECT {n + 1}" if n % 2 else f"[({n + 1},)]" for n in range(12)]
    data = [{"question": f"{n} plus one?", "answer": gold} for n, gold in enumerate(golds)]
    shared = {"model": ScriptedModel(adds), "reader": rows_of}
    assert moot.evaluate(data, out=tmp_path / "run", **shared).accuracy == 1
    assert moot.replay(tmp_path / "run").accuracy == 1
    assert moot.tune(data, out=tmp_path / "policy", **shared).baseline.accuracy == 1
    result = moot.ask("20 plus one?", policy=tmp_path / "policy", **shared)
    assert result.answer == "[(21,)]" and result.confidence


FORMS = ["5", "5 km", "5 m", "5.0", "5 pears", "5 plums", "40%", "40", "0.4", "2/5", "Lima", "lima"]


def counted(answers):
    form, turns = ShortAnswers("auto"), []
    for agent, answer in enumerate(answers, 1):
        reading = form.read(f"The answer is {answer}.")
        turns.append(
            moot.Turn(round=1, agent=agent, answer=reading.answer, wording=reading.wording)
        )
    asyncio.run(form.group_turns(turns))
    return count(turns, [1.0] * len(turns), turns)


@seeded
@given(st.lists(st.sampled_from(FORMS), min_size=1, max_size=7), st.randoms(use_true_random=False))
def test_the_order_of_the_agents_changes_no_winner_but_in_a_tie(answers, random):
    first, second = counted(answers), counted(random.sample(answers, len(answers)))
    assert (first.tie, first.agreement) == (second.tie, second.agreement)
    assert first.tie or first.answer == second.answer


SMALL = st.integers(0, 3)
ITEMS = st.sampled_from(
    [SMALL, st.sampled_from("abcd"), st.fixed_dictionaries({"a": SMALL, "b": SMALL})]
)
LISTS = ITEMS.flatmap(lambda item: st.lists(st.lists(item, max_size=5), min_size=2, max_size=4))


@seeded
@given(LISTS, st.randoms(use_true_random=False))
def test_a_list_that_most_agents_gave_is_returned_unchanged(lists, random):
    most, *others = lists
    objects = [{"items": one} for one in [most] * len(lists) + others]
    random.shuffle(objects)
    assert merge(objects, [1.0] * len(objects)).value == {"items": most}


@seeded
@given(LISTS, st.randoms(use_true_random=False))
def test_the_order_of_the_agents_changes_no_object_but_in_a_tie(lists, random):
    objects = [{"items": one, "size": len(one)} for one in lists]
    shuffled = random.sample(objects, len(objects))
    first, second = (merge(each, [1.0] * len(each)) for each in (objects, shuffled))
    assert first.value == second.value or not min(field.margin for field in first.voted())


def fields(objects, settings=None, **types):
    schema = create_model("Reply", **{name: (kind, ...) for name, kind in types.items()})
    replies = [one if isinstance(one, str) else json.dumps(one) for one in objects]
    return vote(replies, vote="fields", output_schema=schema, **(settings or {}))


def test_steps_keep_the_majoritys_order():
    steps = ["wash", "peel", "chop", "boil", "serve"]
    result = fields(
        [{"steps": one} for one in (steps[1:] + steps[:1], steps, steps)], steps=list[str]
    )
    assert (result.structured["steps"], result.agreement) == (steps, 2 / 3)


def test_a_disputed_number_keeps_its_place():
    result = fields([{"sizes": [10, n, 110, 220]} for n in (20, 21, 22)], sizes=list[int])
    assert (result.structured["sizes"], result.tie) == ([10, 20, 110, 220], True)


class Charge(BaseModel):
    kind: Literal["charge"]
    amount: int


class Refund(BaseModel):
    kind: Literal["refund"]
    amount: int


class Either(BaseModel):
    kind: str
    amount: int


@pytest.mark.parametrize("kind", [Charge | Refund, Either])
def test_a_losing_variant_does_not_fill_in_the_winner(kind):
    said = [("charge", 500), ("refund", 10), ("refund", 12)]
    result = fields([{"act": {"kind": k, "amount": n}} for k, n in said], act=kind)
    assert result.structured["act"] == {"kind": "refund", "amount": 10}


def test_losing_variants_cannot_outvote_the_winner_on_a_field():
    said = [("charge", 500), ("charge", 500), ("refund", 9), ("refund", 10), ("refund", 12)]
    result = fields([{"act": {"kind": k, "amount": n}} for k, n in said], act=Charge | Refund)
    assert result.structured["act"]["amount"] != 500


def test_a_maps_keys_are_compared_as_text_is():
    result = fields([{"stock": {key: 2}} for key in ("Saw", "saw", "SAW")], stock=dict[str, int])
    assert (result.structured["stock"], result.agreement) == ({"Saw": 2}, 1)


def test_prose_follows_the_vote():
    said = [("It is kind.", "pass"), ("It is rude.", "fail"), ("It is curt.", "fail")]
    objects = [{"rationale": why, "verdict": verdict} for why, verdict in said]
    result = fields(objects, rationale=str, verdict=Literal["pass", "fail"])
    assert (result.structured, result.agreement) == (objects[1], 2 / 3)
    assert result.fields["rationale"]["voted"] is False


def test_prose_does_not_hold_up_a_lead():
    objects = [{"view": f"To me it reads {way} enough.", "ok": True} for way in "abcdef"]
    result = fields(objects, {"lead": 2}, view=str, ok=bool)
    assert (result.usage.calls, result.agreement) == (2, 1)


def test_a_decimal_keeps_its_digits():
    result = fields(['{"sum": 12345678901234567.89}'] * 2, sum=Decimal)
    assert result.structured == {"sum": "12345678901234567.89"}


@pytest.mark.parametrize("sketch", ['{"n": ...}', '{"n": [2'])
def test_the_last_word_follows_a_draft_and_a_broken_sketch(sketch):
    result = fields([f'Draft: {{"n": 1}}\nOr {sketch}\nFinal: {{"n": 3}}'], n=int)
    assert (result.structured, result.usage.calls) == ({"n": 3}, 1)


def test_a_peers_object_that_is_quoted_to_reject_it_is_passed_over():
    def script(call):
        own = json.dumps({"n": call.agent})
        return own if call.round == 1 else f'{own}\nI reject this: {{"n": {3 - call.agent}}}'

    schema = {"type": "object", "properties": {"n": {}}}
    shape = {"method": "debate", "agents": 2, "vote": "fields", "output_schema": schema}
    result = moot.ask("?", model=ScriptedModel(script), **shape)
    assert [turn.answer for turn in result.rounds()[1]] == ['{"n": 1}', '{"n": 2}']


def test_pairing_items_is_linear_in_their_number(monkeypatch):
    def pairs_tried(size):
        tried = []
        monkeypatch.setattr(values, "_may_match", lambda *pair: tried.append(pair))
        values.align([[{"id": f"{a}.{n}", "unit": "kg"} for n in range(size)] for a in range(3)])
        return len(tried)

    assert 0 < pairs_tried(500) < 11 * pairs_tried(50)
