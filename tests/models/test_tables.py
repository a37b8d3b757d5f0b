"""What a `[models.NAME]` table can hold."""

import pytest

import moot
from moot.models import resolve
from moot.settings import Settings
from moot.testing import ScriptedModel

PRICED = {"price": {"input": 1, "output": 3}, "weight": 2}


def named(**table):
    return resolve("m", Settings.parse({"models": {"m": table}}))


def test_an_object_in_a_table_has_a_price_and_stays_the_same_model():
    chat = ScriptedModel("The answer is 4.")
    model = named(model=chat, **PRICED)
    assert model.borrowed and model.identity == resolve(chat, Settings()).identity
    assert model.settings.price.of(2_000_000, 500_000) == 3.5
    result = moot.ask("?", method="cot", model="m", models={"m": {"model": chat, **PRICED}})
    assert (result.answer, list(result.usage.by_model), len(chat.calls)) == ("4", ["m"], 1)


def test_price_and_weight_are_not_identity():
    assert named(model="vllm:x", **PRICED).identity == named(model="vllm:x").identity


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"model": 3}, "not int"),
        ({"model": ScriptedModel(), "base_url": "http://127.0.0.1"}, "set base_url on that"),
        ({"model": "local:x", "headers": {"a": "b"}}, "takes no headers"),
        (
            {"model": "bedrock_converse:amazon.nova-micro-v1:0", "query": {"a": "b"}},
            "takes no query",
        ),
        ({"model": "vllm:x", "weight": -1}, "weight"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(moot.InputError, match=message):
        named(**table)
