"""An arm is compared with a baseline that has what it has, or else the verdict says so."""

import json

import pytest
from langchain_core.messages import AIMessage

import moot
from moot.testing import ScriptedModel
from tests.support import sums

WRONG = "The answer is -1."


def right(call):
    return f"The answer is {int(call.prompt.split()[3]) + 2}."


def lookup() -> str:
    """Look the answer up."""
    return "2"


def needs_the_tool(call):
    if not call.tools:
        return WRONG
    if call.messages[-1].type == "tool":
        return "The answer is 2."
    return AIMessage("", tool_calls=[{"name": "lookup", "args": {}, "id": "1"}])


def named(**scripts):
    return {name: {"model": ScriptedModel(script)} for name, script in scripts.items()}


def test_a_baseline_has_its_arms_tools(tmp_path):
    arms = {"equipped": {"method": "debate", "tools": [lookup], "agents": 2}}
    found = moot.compare(sums(1), arms=arms, model=ScriptedModel(needs_the_tool), out=tmp_path)
    assert [arm.accuracy for arm in found.arms] == [1, 1] and not found.warnings


def test_an_older_comparison_keeps_its_baselines_and_says_what_they_lack(tmp_path):
    models = [ScriptedModel(needs_the_tool), ScriptedModel(WRONG)]
    arms = {"equipped": {"method": "debate", "tools": [lookup], "agents": 2}}
    moot.compare(sums(1), "self-consistency", model=models, out=tmp_path, samples=2)
    manifest = json.loads((tmp_path / "run.json").read_text())
    manifest["alike"] = False
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    found = moot.compare(sums(1), arms=arms, model=models, out=tmp_path)
    for caveat in ("equipped had tools (lookup)", "equipped is a mixed team, and was not matched"):
        assert caveat in found.verdict and caveat in " ".join(found.warnings)


@pytest.mark.parametrize("method", ["debate", "self-consistency"])
def test_a_mixed_team_meets_its_best_member(tmp_path, method):
    models = named(weak=WRONG, strong=right)
    settings = {"model": ["weak", "strong", "weak"], "models": models, "out": tmp_path, "rounds": 1}
    found = moot.compare(sums(7), method, **settings)
    team, alone = found.arms[0], found.arms[-1]
    assert team.best_member == alone.label == "self-consistency@3 (strong alone)"
    assert (team.accuracy, alone.accuracy, alone.tokens) == (0, 1, team.tokens)
    assert f"{method} against a vote of its best member: worse." in found.verdict

    paid = len(models["strong"]["model"].calls)
    assert moot.compare(sums(7), method, **settings).verdict == found.verdict
    assert len(models["strong"]["model"].calls) == paid == 7 * 3


def test_a_method_that_asks_one_model_meets_a_vote_of_that_one():
    with pytest.warns(UserWarning, match="seats only the first"):
        found = moot.compare(sums(1), "step-back", model=["a", "b"], models=named(a=right, b=WRONG))
    assert [list(arm.usage.by_model) for arm in found.arms] == [["a"], ["a"]]


def test_help_from_another_model_is_named_in_the_verdict():
    found = moot.compare(
        sums(1), "agora", model="a", summariser="b", models=named(a=WRONG, b="So.")
    )
    assert "agora had help from b, which its baseline lacked" in found.verdict


def test_stored_runs_with_and_without_tools_are_not_passed_off_as_alike(tmp_path):
    for name, tools in (("a", [lookup]), ("b", [])):
        moot.evaluate(
            sums(1), method="cot", model=ScriptedModel(), tools=tools, out=tmp_path / name
        )
    assert "Only a: cot had tools" in moot.load_run(tmp_path / "a", tmp_path / "b").verdict


@pytest.mark.parametrize(("given", "is_alike"), [({}, False), ({"summarise": True}, True)])
def test_the_preset_gives_every_arm_a_chat_and_says_that_only_cmad_is_summarised(given, is_alike):
    model = ScriptedModel()
    found = moot.compare(sums(1), "debate,cmad", model=model, preset="paper", **given)
    assert {len(call.messages) for call in model.calls if call.template == "revise"} == {3}
    asides = [next(arm.runs[0].rows())["asides"] for arm in found.arms[:2]]
    assert list(map(bool, asides)) == [is_alike, True]
    assert ("while debate read replies whole" in found.verdict) != is_alike
