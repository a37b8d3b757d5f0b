import random

import pytest

import moot
from moot.testing import ScriptedModel
from tests.support import sums


def right_at_once(call):
    return f"The answer is {int(call.prompt.split()[3]) + 2}."


def right_after_debate(call):
    return right_at_once(call) if call.round == 2 else "The answer is -1."


def test_self_consistency_matches_tokens_and_shared_calls_are_charged_to_each(tmp_path):
    model = ScriptedModel("Some words of reasoning. " * 5 + "The answer is 4.")
    found = moot.compare(sums(4), "cot,debate", model=model, out=tmp_path)
    cot, debate, matched = found.arms
    assert debate.baseline == matched.label == f"self-consistency@{matched.calls:.0f}"
    assert abs(matched.tokens - debate.tokens) <= cot.tokens / 2
    assert (cot.calls, debate.calls) == (1, 6) and len(model.calls) == 4 * (matched.calls + 3)
    assert found.verdict.startswith("Too few questions to tell")

    paid = len(model.calls)
    again = moot.compare(sums(4), "cot,debate", model=model, out=tmp_path)
    assert len(model.calls) == paid and again.model_dump() == found.model_dump()


def test_a_clear_win_is_called_one():
    found = moot.compare(sums(10), ["debate"], model=ScriptedModel(right_after_debate))
    assert found.verdict.startswith("debate beat self-consistency at matching tokens. Use debate")
    assert found.tests[0].p_value == pytest.approx(2 / 2**10)


def test_a_lone_baseline_still_meets_self_consistency():
    found = moot.compare(sums(2), "cot", model=ScriptedModel())
    assert [arm.label for arm in found.arms] == ["cot", "self-consistency"]


def test_labelled_arms_repeats_and_prices(server, tmp_path):
    (tmp_path / "moot.toml").write_text(
        f"""model = "priced"
        [models.priced]
        model = "openai:test"
        base_url = "{server.url}"
        price = {{ input = 1000, output = 2000 }}
        [arms."../two agents"]
        method = "debate"
        agents = 2"""
    )
    settings = {"config": tmp_path / "moot.toml", "out": tmp_path / "run", "repeats": 2}
    found = moot.compare(sums(3), ["../two agents", "debate+lead"], **settings)
    assert [(arm.calls, arm.cost) for arm in found.arms[:2]] == [
        (4, pytest.approx(0.08)),
        (2, 0.04),
    ]
    assert len({body["seed"] for body in server.requests}) == len(server.requests)
    assert len(found.to_pandas()) == len(found.arms) * 2 * 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["moot.toml", "run"]


def test_repeats_are_not_counted_as_more_questions():
    def noisy(call):
        return f"The answer is {random.Random(call.seed).choice([2, 3, 4])}."

    found = moot.compare(sums(3), "cot,self-consistency", model=ScriptedModel(noisy), repeats=5)
    assert found.n == 3 and found.tests[0].p_value >= 2 / 2**3


def test_a_question_that_one_arm_lost_is_left_out_of_all():
    def fails_later(call):
        return OSError() if call.round == 2 and "is 2" in call.prompt[:20] else "The answer is 4."

    found = moot.compare(sums(4), "cot,debate", model=ScriptedModel(fails_later))
    assert (found.n, found.n_errors, found.arms[0].accuracy) == (3, 1, 0)


def test_every_arm_is_checked_before_any_is_paid_for(tmp_path):
    model = ScriptedModel()
    with pytest.raises(moot.InputError, match="Did you mean 'debate'"):
        moot.compare(sums(2), "cot,debat", model=model)
    assert not model.calls
    moot.compare(sums(2), "cot", model=model, out=tmp_path)
    paid = len(model.calls)
    with pytest.raises(moot.InputError, match="temperature"):
        moot.compare(sums(2), "cmad,cot", model=model, out=tmp_path, temperature=0)
    assert len(model.calls) == paid and not (tmp_path / "cmad").exists()


def test_separate_evaluations_of_one_method_can_be_compared(tmp_path):
    for name, answer in (("a", 2), ("b", 99)):
        moot.evaluate(
            sums(2),
            method="cmad",
            model=ScriptedModel(f"The answer is {answer}."),
            out=tmp_path / name,
        )
    found = moot.load_run(tmp_path / "a", tmp_path / "b")
    assert {arm.label: arm.accuracy for arm in found.arms} == {"a: cmad": 0.5, "b: cmad": 0}


def test_evaluations_are_named_once_and_set_against_the_best(tmp_path):
    models = {"cot-weak": "The answer is -1.", "cot": right_at_once, "cot-hot": "The answer is -2."}
    for name, reply in models.items():
        moot.evaluate(sums(10), method="cot", model=ScriptedModel(reply), out=tmp_path / name)
    found = moot.load_run(*(tmp_path / name for name in models))
    assert [arm.label for arm in found.arms] == list(models)
    assert found.verdict == "cot beat cot-weak, cot-hot. Use cot, the most accurate."
    assert [finding.partition(" (")[0] for finding in found.findings] == [
        "cot: better than cot-weak",
        "cot-hot: worse than cot",
    ]
    assert len(found.tests) == 3


def test_a_later_command_adds_its_methods(tmp_path):
    moot.compare(sums(2), "cot,debate", model=ScriptedModel(), out=tmp_path)
    found = moot.compare(sums(2), method="dmad", model=ScriptedModel(), out=tmp_path)
    assert [arm.label for arm in found.arms if not arm.added] == ["cot", "debate", "dmad"]
    assert len(found.findings) == 2


@pytest.mark.parametrize(
    ("label", "calls"),
    [("self-consistency+lead", 3), ("debate+lead=2+star", 2), ("debate+rounds=1+all-rounds", 3)],
)
def test_a_label_adds_settings_to_its_arm_alone(label, calls):
    shared = {"lead": 3} if label.endswith("lead") else {}
    found = moot.compare(sums(2), ["self-consistency", label], model=ScriptedModel(), **shared)
    assert [arm.calls for arm in found.arms[:2]] == [6, calls] and found.arms[1].baseline


def test_a_mistyped_addition_is_named():
    with pytest.raises(moot.InputError, match="Did you mean 'lead'"):
        moot.compare(sums(2), "debate+leed", model=ScriptedModel())


def test_arms_are_matched_on_cost_where_prices_are_known():
    def table(script, price):
        return {"model": ScriptedModel(script), "price": {"input": price, "output": price}}

    models = {
        "cheap": table(lambda call: f"The answer is {call.agent}.", 1),
        "dear": table("The answer is 2.", 10),
    }
    settings = {"model": "cheap", "escalate": "dear", "models": models, "samples": 2}
    found = moot.compare(sums(3), "self-consistency+escalate", **settings)
    cascade, matched = found.arms
    assert (cascade.calls, matched.calls) == (3, 12) and matched.cost == pytest.approx(cascade.cost)
    assert "matching cost" in found.verdict


def test_matched_baselines_can_be_switched_off_and_on_again(tmp_path):
    model = ScriptedModel()
    shared = {"model": model, "out": tmp_path, "progress": False}
    bare = moot.compare(sums(2), ["cot", "debate"], matched_baselines=False, **shared)
    assert [arm.label for arm in bare.arms] == ["cot", "debate"]
    assert "No matched baseline ran," in moot.load_run(tmp_path).verdict
    assert not any("unfinished" in warning for warning in bare.warnings)

    matched = moot.compare(sums(2), ["debate"], **shared)
    assert matched.arms[1].baseline == matched.arms[2].label
    assert "No matched baseline ran for cot," in matched.verdict
