"""Reading, comparing and merging answers, with no graph around them."""

import asyncio
import json
from datetime import date
from decimal import Decimal
from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, ConfigDict, Field, SecretStr, computed_field, field_validator

from moot.forms import OutputSchema
from moot.forms.actions import Actions
from moot.forms.form import Labels
from moot.forms.merging import merge
from moot.forms.objects import Objects, as_answer
from moot.settings import Settings


class Line(BaseModel):
    price: Decimal | None = None
    code: str | None = None


class Sheet(BaseModel):
    lines: list[Line] = Field(default_factory=list)
    point: tuple[int, int] | None = None
    rows: list[list[int]] | None = None


class Tree(BaseModel):
    model_config = ConfigDict(strict=True)
    planted: date
    shoots: list["Tree"] = []


def objects(schema):
    return Objects(OutputSchema(schema).checked())


def merged(form, *values):
    read = [form.value_of(form.read(json.dumps(value)).answer) for value in values]
    return json.loads(as_answer(merge(read, [1.0] * len(read)).value))


@pytest.mark.parametrize("schema", [Sheet, Sheet.model_json_schema()])
@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ({"lines": [{"price": "43.50"}]}, {"lines": [{"price": 43.5}]}, True),
        ({"lines": [{"price": "43.50"}]}, {"lines": [{"price": "43.5"}]}, True),
        ({"lines": [{"code": "007"}]}, {"lines": [{"code": "7"}]}, False),
        ({"lines": [{"code": "1.10"}]}, {"lines": [{"code": "1.1"}]}, False),
        ({"point": [1, 2]}, {"point": [2, 1]}, False),
        ({"rows": [[1, 2]]}, {"rows": [[2, 1]]}, False),
    ],
)
def test_the_schema_says_what_is_the_same(schema, a, b, same):
    form, gold = objects(schema), json.dumps(a)
    first, second = form.read(gold).answer, form.read(json.dumps(b)).answer
    assert asyncio.run(form.group([first, second]))[0] == [0, 0 if same else 1]
    assert asyncio.run(form.grade([second], [gold])) == {second: same}


def test_decimals_and_cells_are_voted_on():
    prices = [{"price": price} for price in ("99.00", "43.50", 43.5)]
    assert merged(objects(Line), *prices)["price"] == "43.50"
    tables = [{"rows": [[1, cell], [2, 9]]} for cell in (5, 6, 4)]
    assert merged(objects(Sheet), *tables)["rows"] == [[1, 5], [2, 9]]


@pytest.mark.parametrize("alike", [{}, {"currency": "USD", "unit": "each"}])
@pytest.mark.parametrize(
    "extras", [("shipping", "tax", ""), ("shipping", "shipping", "tax", "", "")]
)
def test_a_shared_count_does_not_make_two_items_one(alike, extras):
    hammer = {"name": "hammer", "count": 2, "price": 5, **alike}
    others = [[{"name": name, "count": 1, "price": len(name), **alike}] for name in extras]
    lists = [[hammer, *other] if other[0]["name"] else [hammer] for other in others]
    assert merge(lists, [1.0] * len(lists)).value == [hammer]


def test_a_list_that_everyone_filled_is_not_emptied():
    won = merge([["hammer", "saw"], ["2 hammers", "a saw"], ["hammers", "1 saw"]], [1.0] * 3)
    assert (won.value, won.backers, won.margin) == (["hammer", "saw"], {0}, 0)


@pytest.mark.parametrize(
    "reply",
    [
        '{"code": "a"}\nNo extras, so metadata is {}.',
        '{"line": {"code": "a"}}',
        '{"type": "object", "properties": {"code": "a"}}',
    ],
)
def test_an_object_must_have_one_of_the_keys(reply):
    assert json.loads(objects(Line).read(reply).answer) == {"code": "a", "price": None}


@pytest.mark.parametrize("reply", ["{}", '{"x": 1}', '{"a": {"code": "a"}, "b": {"code": "b"}}'])
def test_an_object_with_none_casts_no_vote(reply):
    assert "none of the keys" in objects(Line).read(reply).fault


@pytest.mark.parametrize("schema", [Tree, Tree.model_json_schema()])
def test_a_recursive_and_strict_model_with_a_date(schema):
    tree = {"planted": "2024-02-29", "shoots": [{"planted": "2025-01-01", "shoots": []}]}
    assert json.loads(objects(schema).read(json.dumps(tree)).answer) == tree
    assert "planted" in objects(schema).read('{"planted": "2023-02-29"}').fault


def test_a_validator_that_breaks_costs_one_vote():
    class Name(BaseModel):
        name: str | None

        @field_validator("name")
        def trimmed(cls, name):
            return name.strip()

    assert "AttributeError" in objects(Name).read('{"name": null}').fault


def test_only_what_a_model_wrote_is_voted_on():
    class Login(BaseModel):
        key: SecretStr
        id: UUID = Field(default_factory=uuid4)
        tags: list[str] = Field(default_factory=list)
        tries: int = 3

        @computed_field
        def nonce(self) -> UUID:
            return uuid4()

    form = objects(Login)
    answer = json.loads(form.read('{"key": "abc"}').answer)
    assert answer == {"key": "abc", "tags": [], "tries": 3}
    assert form.schema.conform(answer).keys() == {*answer, "id", "nonce"}


def test_an_optional_argument_may_be_missing_null_or_its_default():
    fields = {"dollars": {"type": "number"}, "reason": {}, "fast": {"default": False}}
    actions = Actions([{"function": {"name": "refund", "parameters": {"properties": fields}}}])
    given = [{}, {"reason": None}, {"fast": False}, {"dollars": 12.0}, {"fast": True}]
    read = [actions.read([{"name": "refund", "args": {"dollars": 12} | x}], False) for x in given]
    assert [call == read[0] for call in read] == [True, True, True, True, False]


LABELS = Labels(dict.fromkeys(["billing", "spam", "none"], ""))


@pytest.mark.parametrize(
    "reply",
    [
        "Label: billing\nReason: charged twice",
        '{"label": "billing", "priority": "none"}',
        "So this belongs in billing.",
    ],
)
def test_a_label_under_a_key(reply):
    assert LABELS.read(reply).answer == "billing"


@pytest.mark.parametrize(
    "reply",
    [
        "I think this belongs in billing. It is unrelated to spam.",
        "It bears no resemblance to spam.",
        "It cannot be spam.",
        "Spam: no",
        '{"label": "fraud", "priority": "none"}',
        '{"team": "fraud", "priority": "none"}',
        "Label: fraud\nPriority: none",
    ],
)
def test_a_denied_or_invented_label_casts_no_vote(reply):
    assert LABELS.read(reply).answer is None


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (
            "Bill: Refund\nBill: Invoice\nPost: Late",
            ["Bill: Refund", "Bill: Invoice", "Post: Late"],
        ),
        ("Label\tDescription\na\tThe first\nb: c", ["a", "b: c"]),
        ("# teams\n- billing: charges\n* #general\n-1", ["billing", "#general", "-1"]),
    ],
)
def test_a_file_of_labels_as_people_type_it(tmp_path, text, labels):
    (tmp_path / "labels.txt").write_text(text)
    assert list(Settings.parse({"labels": tmp_path / "labels.txt"}).labels) == labels


def test_a_label_with_two_descriptions_is_refused(tmp_path):
    (tmp_path / "labels.tsv").write_text("a\tone\nb\ttwo\na\tthree")
    with pytest.raises(ValueError, match="line 3"):
        Settings.parse({"labels": tmp_path / "labels.tsv"})
