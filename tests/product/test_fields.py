"""A vote on each field of an object."""

import copy
import json
import random
from decimal import Decimal

import pytest
from langchain_core.messages import AIMessage
from pydantic import BaseModel, model_validator

import moot
from moot.errors import InputError
from moot.forms.merging import merge
from moot.forms.values import identity
from moot.testing import ScriptedModel
from tests.support import says


class Item(BaseModel):
    name: str
    count: int
    price: float


class Invoice(BaseModel):
    vendor: dict[str, str]
    total: float
    items: list[Item]
    remark: str | None = None


class Span(BaseModel):
    start: int
    end: int
    length: int

    @model_validator(mode="after")
    def adds_up(self):
        assert self.end - self.start == self.length, "the length is wrong"
        return self


SAW, AXE = {"name": "saw", "count": 1, "price": 18}, {"name": "axe", "count": 1, "price": 25}
RIGHT = {"vendor": {"name": "Acme", "city": "Oslo"}, "total": 43, "items": [SAW, AXE]}
WRONG = [
    RIGHT | {"total": 34},
    RIGHT | {"vendor": {"name": "Acme", "city": "Bergen"}},
    RIGHT | {"items": [SAW | {"price": 81}, AXE]},
]
SPANS = [
    dict(zip(Span.model_fields, span, strict=True)) for span in ((0, 5, 5), (0, 7, 7), (2, 7, 5))
]


def settings_for(*replies, **settings):
    script = [json.dumps(reply) if isinstance(reply, dict) else reply for reply in replies]
    team = {"method": "self-consistency", "model": ScriptedModel(script), "samples": len(script)}
    return {**team, "output_schema": Invoice, "vote": "fields", **settings}


def vote(*replies, **settings):
    return moot.ask("Read it.", **settings_for(*replies, **settings))


def merged(*objects):
    return merge(objects, [1.0] * len(objects)).value


@pytest.mark.parametrize("schema", [Invoice, Invoice.model_json_schema()])
def test_three_wrong_invoices_give_the_right_one(schema):
    result = vote(*WRONG, output_schema=schema)
    assert Invoice(**result.structured) == Invoice(**json.loads(result.reply)) == Invoice(**RIGHT)
    assert result.fields["total"] == {"value": 43, "agreement": 2 / 3}
    disputed = {path for path, field in result.fields.items() if field["agreement"] < 1}
    assert disputed == {"total", "vendor", "vendor.city", "items", "items[0]", "items[0].price"}
    assert (result.agreement, result.usage.calls, result.notes) == (2 / 3, 3, [])


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ([[SAW, AXE], [AXE], [SAW, AXE, SAW | {"name": "nail"}]], [SAW, AXE]),
        ([[SAW | {"name": "sew"}], [SAW | {"count": 7}], [SAW | {"price": 8}]], [SAW]),
        ([[{"a": 9, "b": 2}], [{"a": 1, "b": 9}], [{"a": 1, "b": 2}]], [{"a": 1, "b": 2}]),
        ([[SAW, AXE], [SAW, {"name": "nail", "count": 1, "price": 2}], [SAW]], [SAW]),
        ([[SAW, SAW], [SAW], [SAW, SAW]], [SAW, SAW]),
        ([["a", "b"], ["B", "c"], ["a", "b", "d"]], ["a", "b"]),
        ([[[1, 2], [3]], [[3], [1, 2, 9]], [[1, 2], [3]]], [[1, 2], [3]]),
        ([[], None, []], []),
    ],
)
def test_items_are_aligned_by_what_they_hold(lists, expected):
    assert merged(*({"items": items} for items in lists)) == {"items": expected}


def test_true_is_not_one_and_a_missing_key_is_null():
    assert merged({"a": 1, "b": 2}, {"a": True}, {"a": True, "b": None}) == {"a": True}
    assert merged({"a": 1}, {"a": True}, {"a": True})["a"] is True


@pytest.mark.parametrize("seed", range(30))
def test_a_minoritys_mistakes_and_any_order_of_items_lose_no_item(seed):
    chance = random.Random(seed)
    items = [
        {"name": f"part {n}", "count": chance.randint(1, 2), "price": chance.randint(1, 6)}
        for n in range(6)
    ]
    replies = [copy.deepcopy(items) for _ in range(3)]
    for reply, spoilt in zip(replies, chance.sample(range(6), 3), strict=True):
        if (key := chance.choice([*SAW, None])) is None:
            del reply[spoilt]
        else:
            reply[spoilt][key] = 99
        chance.shuffle(reply)
    assert identity(merged(*replies), ordered=False) == identity(items, ordered=False)


def test_a_merged_object_that_is_invalid_gives_way_to_a_whole_reply():
    result = vote(*SPANS, output_schema=Span)
    assert result.structured == SPANS[0] and "the length is wrong" in result.notes[0]
    assert result.fields["end"] == {"value": 5, "agreement": 1 / 3}


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        ("I cannot read it.", "no valid JSON"),
        (RIGHT | {"total": "lots"}, "total: Input should be a valid number"),
        (json.dumps(RIGHT).replace("43", "NaN"), "does not fit"),
        ('{"total": ' * 40 + "1" + "}" * 40, "nested"),
        (
            AIMessage('{"items": [{"a": 1}', response_metadata={"finish_reason": "length"}),
            "cut off",
        ),
    ],
)
def test_a_reply_that_is_no_valid_object_casts_no_vote(bad, why):
    result = vote(bad, bad, f"Here it is {{sic}}:\n```json\n{json.dumps(RIGHT)}\n```")
    assert result.fields["total"] == {"value": 43, "agreement": 1 / 3} and why in result.notes[0]


def test_with_no_valid_reply_there_is_no_object():
    result = vote("No.", "No.")
    assert (result.answer, result.structured, result.fields) == (None, None, {})


def test_a_later_round_is_told_what_is_disputed():
    model = ScriptedModel(list(map(json.dumps, WRONG)))
    moot.ask("?", method="debate", model=model, output_schema=Invoice, vote="fields")
    assert "care: total, vendor.city, items[0].price." in model.calls[-1].prompt
    assert "care" not in model.calls[0].prompt and "The answer is" not in model.calls[0].prompt


def test_a_lead_must_hold_on_every_field():
    same = RIGHT | {"vendor": {"city": "OSLO", "name": "Acme"}, "items": [SAW, AXE]}
    assert vote(RIGHT, same, *WRONG, lead=2).usage.calls == 2
    result = vote(*WRONG, RIGHT, RIGHT, RIGHT, lead=2)
    assert (result.usage.calls, result.stop_reason) == (4, "lead")


def test_escalation_a_check_and_a_budget():
    dear = ScriptedModel(json.dumps(RIGHT | {"total": 50}), name="dear")
    assert vote(RIGHT, RIGHT, escalate=dear).stop_reason == "rounds"
    result = vote(*WRONG, escalate=dear)
    assert (result.structured["total"], result.fields["total"]["agreement"]) == (50, 1 / 4)

    def adds_up(turn):
        return None if json.loads(turn.answer)["total"] == 43 else "The total is wrong."

    assert vote(WRONG[0], WRONG[0], RIGHT, check=adds_up).structured["total"] == 43
    assert vote(*WRONG, *WRONG, budget_calls=3).fields["total"]["agreement"] == 2 / 3


def test_a_merged_object_must_pass_the_check_too():
    def adds_up(turn):
        bill = json.loads(turn.answer)
        return None if bill["net"] + bill["tax"] == bill["total"] else "It does not add up."

    sums = ((100, 20, 120), (100, 10, 110), (90, 20, 110))
    bills = [{"net": net, "tax": tax, "total": total} for net, tax, total in sums]
    result = vote(*bills, output_schema={"type": "object"}, check=adds_up)
    assert result.structured == bills[0] and "does not add up" in result.notes[0]


def test_weights_apply_to_each_field():
    assert vote(*WRONG, weights=[3, 1, 1]).structured["total"] == 34


def test_a_request_brings_its_own_schema():
    graph = moot.build("cot", model=ScriptedModel('{"a": 1}'), vote="fields")
    output = graph.invoke({"question": "?", "output_schema": {"type": "object"}})
    assert output["messages"][-1].response_metadata["fields"] == {"a": {"value": 1, "agreement": 1}}
    with pytest.raises(InputError, match="output_schema"):
        graph.invoke({"question": "?"})


@pytest.mark.parametrize("is_refused", [False, True])
def test_a_service_is_asked_for_structured_output(cli, server, tmp_path, is_refused):
    (tmp_path / "invoice.json").write_text(json.dumps(Invoice.model_json_schema()))
    server.reply = lambda body: json.dumps(RIGHT)
    refusal = (400, "Unknown parameter: response_format", {})
    server.fault = lambda body: refusal if is_refused and "response_format" in body else None
    hosted = ("--method", "cot", "--model", "openai:test", "--base-url", server.url, "--json")
    outcome = cli("ask", "?", *hosted, "--vote", "fields", "--output-schema", "invoice.json")
    result = json.loads(outcome.out)
    assert result["structured"] == RIGHT and bool(result["notes"]) == is_refused
    sent = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert sent == Invoice.model_json_schema()


def test_bedrock_gives_it_as_a_tool_call(server):
    call = {"toolUse": {"toolUseId": "1", "name": "reply", "input": RIGHT}}
    server.reply = lambda body: {"content": [call], "finish_reason": "tool_use"}
    model = {"model": "bedrock:anthropic.claude-3-haiku", "base_url": server.root}
    settings = {"model": "b", "models": {"b": model}, "output_schema": Invoice, "vote": "fields"}
    assert moot.ask("?", method="cot", **settings).structured["total"] == 43
    assert server.requests[0]["toolConfig"]["toolChoice"] == {"tool": {"name": "reply"}}


def test_a_gold_is_scored_by_field_and_replays(tmp_path):
    golds = [Invoice(**WRONG[1] | {"vendor": RIGHT["vendor"]}), {"total": 44, "items": [AXE]}]
    data = [{"question": f"Invoice {n}", "gold": gold} for n, gold in enumerate(golds)]
    found = moot.evaluate(data, out=tmp_path / "a", **settings_for(*WRONG))
    scores = {path: (score.accuracy, score.n) for path, score in found.fields.items()}
    assert found.accuracy == 0.5
    assert (scores["total"], scores["items"], scores["items[].price"]) == (
        (0.5, 2),
        (0.5, 2),
        (1, 3),
    )
    assert "items[].price" in moot.write_report(found.folder).read_text("utf-8")

    assert moot.replay(found.folder, out=tmp_path / "b").fields == found.fields
    alone = moot.replay(found.folder, samples=1, out=tmp_path / "c")
    assert alone.accuracy == 0 and next(alone.rows())["structured"]["total"] == 34
    with pytest.raises(InputError, match="to or from"):
        moot.replay(found.folder, vote="majority", out=tmp_path / "d")


def test_a_replay_does_not_accept_what_the_runs_validators_refused(tmp_path):
    data = [{"question": "?", "gold": SPANS[0]}]
    found = moot.evaluate(data, out=tmp_path / "a", **settings_for(*SPANS, output_schema=Span))
    assert moot.replay(found.folder, out=tmp_path / "b").accuracy == found.accuracy == 1


def test_a_decimal_matches_a_gold_that_is_a_number():
    class Bill(BaseModel):
        total: Decimal

    data = [{"question": "?", "gold": {"total": 12.5}}]
    assert moot.evaluate(data, **settings_for({"total": "12.50"}, output_schema=Bill)).accuracy == 1


@pytest.mark.parametrize(("gold", "said"), [("43", "JSON object"), ({"totl": 43}, "'totl'")])
def test_a_gold_that_cannot_match_is_refused(gold, said):
    with pytest.raises(InputError, match=said):
        moot.evaluate([{"question": "?", "gold": gold}], **settings_for(RIGHT))


def restated(answer, structured, **settings):
    judge = ScriptedModel(json.dumps(structured), name="judge")
    model = ScriptedModel(says(answer))
    schema = {"type": "object"}
    return {"method": "cot", "model": model, "judge": judge, "output_schema": schema, **settings}


def test_a_structure_that_contradicts_the_vote_is_asked_for_again():
    judge = ScriptedModel(lambda call: json.dumps({"n": 42 if "refused" in call.prompt else 41}))
    result = moot.ask("?", **restated("42", {}, judge=judge))
    assert (result.structured, result.notes) == ({"n": 42}, [])


@pytest.mark.parametrize(
    ("answer", "structured", "contradicts"),
    [
        ("42", {"dollars": 42.0}, False),
        ("42", {"dollars": 41, "why": "It is not 42."}, True),
        ("42", {"answer": 41, "count": 42}, True),
        ("Paris", {"why": "The capital is paris, of course."}, False),
        ("Paris", {"city": "Lyon"}, True),
        ("billing", {"team": "other", "why": "not a billing matter"}, True),
        ("billing", {"team": "other", "why": "Billing has already seen this."}, True),
        ("billing", {"team": "the billing team", "priority": "high"}, False),
        ("yes", {"refund": True}, False),
        ("yes", {"refund": False}, True),
    ],
)
def test_a_structure_that_contradicts_the_vote_is_noted(answer, structured, contradicts):
    notes = moot.ask("?", **restated(answer, structured)).notes
    assert ["contradicts" in note for note in notes] == [True] * contradicts


def test_a_restated_reply_is_scored_by_field_too():
    data = [{"question": "?", "gold": {"dollars": 42, "late": True}}]
    found = moot.evaluate(data, **restated(42, {"dollars": 42, "late": False}))
    assert {path: one.accuracy for path, one in found.fields.items()} == {"late": 0, "dollars": 1}


def test_a_comparisons_baseline_writes_objects_too():
    model = ScriptedModel(list(map(json.dumps, WRONG)))
    data = [{"question": "?", "gold": RIGHT}]
    found = moot.compare(data, "debate", model=model, output_schema=Invoice, vote="fields")
    assert [arm.runs[0].accuracy for arm in found.arms] == [1, 1]
