"""A confidence holds only for the plan that was tuned, and tuning says first what is wrong."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from langchain_core.messages import AIMessage

import moot
from moot.testing import ScriptedModel
from moot.tuning import sentences

DATA = [{"question": f"What is {n} + 1?", "answer": str(n + 1)} for n in range(40)]
faults = []


def adds(call):
    if faults and call.agent == 1:
        return faults[0]
    number = int(re.findall(r"is (.+) [+]", call.prompt)[0])
    slip = call.seed if number < len(DATA) and call.seed % 6 == 0 else 0
    return f"The answer is {number + 1 + slip}."


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    moot.tune(DATA, model=ScriptedModel(adds), max_error=0.2, out=folder, progress=False)
    return {"policy": folder, "model": ScriptedModel(adds), "retries": 0}


def is_deferred_with_no_confidence(output):
    said = any("no confidence" in note for note in output["notes"])
    return output["confidence"] is None and output["deferred"] and said


def test_the_tuned_plan_has_a_confidence(tuned):
    result = moot.ask("What is 70 + 1?", **tuned)
    assert result.confidence > 0.8 and not result.deferred


@pytest.mark.parametrize(
    "fault",
    [
        ConnectionError("down"),
        AIMessage("First we", response_metadata={"finish_reason": "length"}),
        AIMessage("", response_metadata={"finish_reason": "content_filter"}),
    ],
)
def test_a_lost_reply_leaves_no_confidence(tuned, fault):
    faults.append(fault)
    try:
        result = moot.ask("What is 70 + 1?", **tuned)
    finally:
        faults.clear()
    assert result.answer == "71" and is_deferred_with_no_confidence(dict(result))


@pytest.mark.parametrize(
    "change",
    [{"model": ScriptedModel("The answer is 5.")}, {"temperature": 1.5}, {"reader": str.strip}],
)
def test_another_member_or_setting_leaves_no_confidence(tuned, change):
    with pytest.warns(UserWarning, match="tuned with other"):
        result = moot.ask("What is 70 + 1?", **tuned | change)
    assert is_deferred_with_no_confidence(dict(result))


def test_a_request_that_departs_from_the_plan_has_no_confidence(tuned):
    graph, asked = moot.build(**tuned), {"question": "What is 70 + 1?"}
    actions = [{"type": "function", "function": {"name": "pay"}}]
    assert is_deferred_with_no_confidence(graph.invoke(asked | {"actions": actions}))
    assert is_deferred_with_no_confidence(graph.invoke(asked, context={"temperature": 1.5}))
    assert is_deferred_with_no_confidence(graph.invoke(asked | {"instructions": "Rhyme."}))
    assert graph.invoke(asked, context={"seed": 3})["confidence"]


def test_a_model_that_the_policy_would_not_ask_is_refused(server, hosted, tmp_path):
    data = [{"question": f"{n}?", "answer": str(4 + n % 2)} for n in range(10)]
    moot.tune(data, samples=1, out=tmp_path, **hosted)
    other = hosted | {"model": "openai:other", "policy": tmp_path}
    for use in (lambda: moot.ask("?", **other), lambda: moot.evaluate(data, **other)):
        with pytest.raises(moot.InputError, match="would not ask openai:other"):
            use()


@pytest.mark.parametrize("labels", [{}, {"labels": "ok,fraud"}])
def test_a_class_that_is_never_found_is_said_first(labels):
    data = [{"question": f"Payment {n}", "answer": "ok" if n % 25 else "fraud"} for n in range(50)]
    verdict = moot.tune(data, model=ScriptedModel("ok"), samples=2, **labels).verdict
    assert verdict.startswith("This policy finds no `fraud` (0 of 2).") and "Use " not in verdict


def test_deferring_everything_is_said_first():
    verdict = moot.tune(DATA[:12], model=ScriptedModel(adds), max_error=0.01).verdict
    assert verdict.startswith("Every result is deferred") and "Use " not in verdict


@pytest.mark.parametrize(
    ("wins", "ties", "words"),
    [(18, 172, "no worse than the baseline, and perhaps"), (10, 1980, "level")],
)
def test_level_is_only_within_three_points(wins, ties, words):
    choice = SimpleNamespace(chosen=SimpleNamespace(design=1), baseline=SimpleNamespace(design=2))
    gains = np.array([1.0] * wins + [-1.0] * 10 + [0.0] * ties)
    assert words in sentences.against_the_baseline(choice, gains, 1.0)
