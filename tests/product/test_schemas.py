"""Patterns and references in a user's JSON Schema."""

import pytest
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

import moot
from moot.errors import InputError
from moot.forms import OutputSchema
from moot.testing import ScriptedModel

SLOW, STUCK = r"^(a|aa)+\1$", "a" * 200 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def checked(**keywords):
    return OutputSchema({"type": "object", **keywords}).checked()


@pytest.mark.parametrize(
    ("keywords", "value"),
    [
        ({"properties": {"a": {"pattern": SLOW}}}, {"a": STUCK}),
        ({"properties": {"a": {"not": {"pattern": SLOW}}}}, {"a": STUCK}),
        ({"properties": {"a": {"$schema": DRAFT_7, "pattern": SLOW}}}, {"a": STUCK}),
        ({"propertyNames": {"pattern": SLOW}}, {STUCK: 1}),
        ({"patternProperties": {SLOW: {}}}, {STUCK: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {STUCK: 1}),
    ],
)
def test_a_match_that_would_never_end_is_a_misfit(keywords, value):
    with pytest.raises(ValueError, match="took too long"):
        checked(**keywords).conform(value)


@pytest.mark.parametrize(
    ("pattern", "fits", "misfit"),
    [
        (r"^a[^]*[0-9]$", "a\n]1", "a\n"),
        (r"^\u{1F600}[\u{100000}-\u{10FFFF}]?$", "\N{GRINNING FACE}", "u"),
        (r"^\\u{2}$", r"\uu", "\x02"),
        (r"^[^]]+[^][]$", "ab", "a]"),
    ],
)
def test_a_pattern_may_be_javascripts_or_pythons(pattern, fits, misfit):
    schema = checked(properties={"a": {"pattern": pattern}})
    assert schema.conform({"a": fits}) == {"a": fits}
    with pytest.raises(ValueError, match="does not match"):
        schema.conform({"a": misfit})


def test_a_pattern_may_use_unicode_classes_and_look_ahead():
    schema = checked(properties={"name": {"pattern": r"^(?!X)\p{L}+$"}})
    assert schema.conform({"name": "Zoë"}) == {"name": "Zoë"}
    with pytest.raises(ValueError, match="does not match"):
        schema.conform({"name": "R2"})


@pytest.mark.parametrize("others", [False, {"type": "string"}])
@pytest.mark.parametrize("patterns", [{}, {"patternProperties": {"^x": {"type": "integer"}}}])
@pytest.mark.parametrize("value", [{"a": "1"}, {"x": "1"}, {"b": 1}, {"c": 1, "b": "", "x": 1}])
def test_a_misfit_is_worded_as_it_is_in_stored_prompts(others, patterns, value):
    schema = checked(properties={"a": {"pattern": "^z"}}, additionalProperties=others, **patterns)
    if fault := best_match(Draft202012Validator(schema.json).iter_errors(value)):
        with pytest.raises(ValueError) as raised:
            schema.conform(value)
        assert str(raised.value).endswith(fault.message)
    else:
        assert schema.conform(value) == value


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"properties": {"a": {"$ref": "#/$defs/Gone"}}}, "leads nowhere"),
        ({"$defs": {"A": {"items": {"$dynamicRef": "#gone"}}}}, "leads nowhere"),
        ({"$schema": DRAFT_7, "properties": {"a": {"items": [{"$ref": "b.json"}]}}}, "nowhere"),
        ({"properties": {"a": {"$ref": "#/kinds/A"}}, "kinds": {"A": {"$ref": "#/B"}}}, "nowhere"),
        ({"properties": {"a": {"$ref": "#/type"}}}, "is no schema"),
        ({"properties": {"a": {"pattern": "("}}}, "not a valid JSON Schema"),
        ({"properties": {"a": {"pattern": "(a{500}){500}"}}}, "too many repeats"),
        ({"patternProperties": {"a": {}}, "unevaluatedProperties": False}, "bounded time"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused_before_any_call(keywords, words):
    model, schema = ScriptedModel(), {"type": "object", **keywords}
    with pytest.raises(InputError, match=words):
        moot.ask("Who?", method="cot", model=model, output_schema=schema)
    assert model.calls == []


def test_references_that_lead_somewhere_are_followed():
    schema = checked(
        properties={
            "$ref": {"$ref": "#count"},
            "next": {"$ref": "#"},
            "example": {"default": {"$ref": "#/only/data"}},
        },
        **{"$defs": {"Count": {"$anchor": "count", "type": "integer"}}},
    )
    with pytest.raises(ValueError, match="not of type 'integer'"):
        schema.conform({"next": {"$ref": "one"}})
