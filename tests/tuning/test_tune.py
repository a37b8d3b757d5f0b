import json
import re
import runpy

import pytest
from langgraph.checkpoint.memory import InMemorySaver

import moot
from moot.testing import ScriptedModel
from tests.support import sums
from tests.support.members import member

NEW = sums(60)[40:]


def tune(members, count=30, **settings):
    return moot.tune(sums(count), **{"model": members, "samples": 4, "progress": False, **settings})


def calls(models):
    return sum(len(model.calls) for model in models)


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    models = [member("a", 0.7), member("b", 0.7), member("weak", 0.1)]
    found = tune(models, 40, samples=6, out=tmp_path_factory.mktemp("policy"), max_error=0.3)
    assert calls(models) == 3 * 40 * 6
    return found, models


def test_near_equals_form_a_team_that_costs_less_than_the_baseline(team):
    found, _ = team
    assert {one.model for one in found.design.members} == {"a", "b"}
    assert found.policy.cost < found.baseline.cost and found.baseline.calls == 6
    assert found.interval[0] < found.difference < found.interval[1]
    assert found.difference == pytest.approx(found.policy.accuracy - found.baseline.accuracy)


def test_tuning_again_with_another_goal_makes_no_call(team, tmp_path):
    found, models = team
    paid = calls(models)
    cheap = tune(
        models, 40, samples=6, out=tmp_path, cache=found.folder, max_cost=found.baseline.cost / 5
    )
    assert calls(models) == paid and len(cheap.design.seats()) == 1
    assert cheap.verdict.startswith("Use one model, once")
    assert tune(models, 40, samples=6, out=tmp_path, goal="cost").policy.cost <= found.policy.cost
    assert calls(models) == paid


def test_the_live_policy_makes_the_recorded_calls_and_warns_of_its_own_questions(team):
    found, models = team
    paid = calls(models)
    with pytest.warns(UserWarning, match="tuned on 40 of these 40"):
        live = moot.evaluate(sums(40), policy=found.folder, model=models, cache=found.folder)
    assert calls(models) == paid and live.label == "policy"
    rows = list(live.rows())
    assert all(0 <= row["confidence"] <= 1 for row in rows)
    assert all(row["deferred"] == (row["confidence"] < found.deferral.threshold) for row in rows)
    assert [row["confidence"] for row in moot.replay(live.folder).rows()] == [
        r["confidence"] for r in rows
    ]
    assert {row["confidence"] for row in moot.replay(live.folder, lead=1).rows()} == {None}


def test_a_policy_works_everywhere(team):
    found, models = team
    given = {"policy": found.folder, "model": models[::-1]}
    assert moot.ask("What is 77 plus 2?", **given).confidence > 0
    assert "Agreement" in moot.as_tool(**given).invoke({"question": "What is 77 plus 2?"})
    message = moot.build(**given).invoke({"question": "What is 77 plus 2?"})["messages"][-1]
    assert {"confidence", "deferred"} <= message.response_metadata.keys()
    arms = moot.compare(NEW[:4], "cot", **given).arms
    assert [arm.label for arm in arms[:2]] == ["cot", "policy"] and arms[1].baseline


def edited(found, tmp_path, **changes):
    manifest = json.loads((found.folder / "policy.json").read_text())
    for key, value in changes.items():
        manifest[key] = manifest[key] | value
    (tmp_path / "policy.json").write_text(json.dumps(manifest))
    return tmp_path


def test_deferring_gives_coverage_and_review_goes_by_confidence(team, tmp_path):
    found, models = team
    curve = {"intercept": -1, "slopes": [1, 0, 0], "threshold": 0.6}
    given = {"policy": edited(found, tmp_path, calibration=curve), "model": models}
    run = moot.evaluate(NEW, **given)
    kept = run.to_pandas().query("not deferred")
    assert 0 < run.coverage == len(kept) / 20 < 1 and run.covered_accuracy == kept["correct"].mean()
    graph = moot.build(review_below=0.9, checkpointer=InMemorySaver(), **given)
    question = {"question": kept.query("agreement == 1").iloc[0]["question"]}
    paused = graph.invoke(question, {"configurable": {"thread_id": "1"}})["__interrupt__"][0].value
    assert paused["agreement"] == 1 and paused["confidence"] < 0.9


def test_other_prompts_and_settings_are_warned_of(team, tmp_path):
    found, models = team
    (tmp_path / "ending.jinja").write_text("Be brief.")
    with pytest.warns(UserWarning, match=r"other prompts \(ending\), temperature"):
        moot.build(policy=found.folder, model=models, prompts=tmp_path, temperature=0)
    with pytest.warns(UserWarning, match="other check, instructions"):
        graph = moot.build(policy=found.folder, model=models, check=print, instructions="Rhyme.")
    output = graph.invoke({"question": "What is 1 plus 2?"}, context={"max_tokens": 99})
    assert "other check, instructions, max_tokens" in output["notes"][0]
    with pytest.warns(UserWarning, match="`lead` is ignored, since the policy decides it"):
        moot.build(policy=found.folder, model=models, lead=5)
    with pytest.raises(moot.InputError, match="Give that model"):
        moot.build(policy=found.folder)


@pytest.mark.parametrize(
    "change",
    [
        {"settings": {"base_url": "http://127.0.0.1:1"}},
        {"settings": {"vote": "rule.py:mine"}},
        {"settings": {"config": "other.toml"}},
        {"design": {"members": [{"model": "local:/etc"}]}},
        {"design": {"members": [{"model": "a", "api_key_env": "HOME"}]}},
        {"design": {"escalate": {"method": "mine.py:build", "models": ["a"]}}},
    ],
)
def test_a_policy_cannot_name_an_address_a_path_or_code(team, tmp_path, change):
    found, models = team
    with pytest.raises(moot.InputError, match=r"damaged|outside itself|Unknown method"):
        moot.build(policy=edited(found, tmp_path, **change), model=models)


def test_the_report_and_a_notebook_say_what_the_plan_does(team):
    found, _ = team
    page = moot.write_report(found.folder).read_text()
    assert page.count("<svg") >= 3 and "in turn until one answer is" in page
    assert "Error among them" in page and "in turn until" in found._repr_html_()


def test_debate_is_held_only_on_the_questions_that_split():
    models = [member(name, 0.6, debates=True) for name in "ab"]
    found = tune(models, 60, samples=2, methods="debate", max_cost=1000)
    assert found.design.escalate.method == "debate" and found.difference > 0.1
    paid = calls(models)
    with pytest.warns(UserWarning, match="tuned on"):
        live = moot.evaluate(sums(30), policy=found.folder, model=models, cache=found.folder)
    spent = {row["stop_reason"]: row["usage"]["calls"] for row in live.rows()}
    assert spent == {"lead": 2, "escalated": 8} and calls(models) == paid and live.accuracy == 1
    limited = moot.evaluate(sums(80)[60:], policy=found.folder, model=models, budget_calls=5)
    assert max(row["usage"]["calls"] for row in limited.rows()) == 5
    cut_short = [row for row in limited.rows() if row["usage"]["calls"] == 5]
    assert all(row["confidence"] is None and "cut it short" in row["notes"][0] for row in cut_short)


def test_prices_make_a_cascade():
    def table(model, price):
        return {"model": model, "price": {"input": price, "output": price}}

    tables = {
        "a": table(member("a", 0.8), 1),
        "b": table(member("b", 0.8), 1),
        "dear": table(member("d", 1), 50),
    }
    found = tune(list(tables), 60, models=tables, samples=1, goal="cost")
    assert (found.unit, found.design.escalate.model) == ("cost", "dear")
    assert found.policy.cost < found.baseline.cost / 2
    assert moot.evaluate(NEW, policy=found.folder, models=tables).accuracy == 1


def test_members_may_be_strategies_or_share_a_name():
    found = tune([model := member("a", 0.7)], 12, strategy=["a poet", "a clerk"], samples=2)
    assert len(model.calls) == 48 and sum("a poet" in call.prompt for call in model.calls) == 24
    assert moot.ask("What is 1 plus 2?", policy=found.folder, model=model).turns[0].strategy
    twins = [member("same", 0.1), member("same", 1)]
    twins[1].script = lambda call, right=twins[1].script: right(call)
    found = tune(twins, 12)
    assert moot.evaluate(NEW, policy=found.folder, model=twins).accuracy == 1


def test_a_model_at_temperature_zero_answers_once():
    tune([model := member("a", 0.7)], 12, temperature=0)
    assert len(model.calls) == 12


def test_with_no_golds_the_lead_alone_is_tuned():
    questions = [row["question"] for row in sums(30)]
    with pytest.warns(UserWarning, match="only the lead is tuned"):
        found = moot.tune(questions, model=(model := member("a", 0.8)))
    assert found.policy.accuracy is None and found.policy.agreement > 0.9 and found.policy.calls < 4
    assert moot.ask("What is 5 plus 2?", policy=found.folder, model=model).confidence is None
    assert "Same answer" in moot.write_report(found.folder).read_text()


def test_too_few_labels_promise_nothing():
    found = tune([model := member("a", 0.9)], 12, max_error=0.05)
    assert found.deferral.threshold is None
    assert re.search(r"cannot promise an error under 5%.* About \d+ labelled", found.verdict)
    assert "too few questions to tell" in found.verdict
    assert moot.ask("What is 5 plus 2?", policy=found.folder, model=model).deferred


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (sums(5), {}, "Too few questions"),
        (sums(3) * 9, {}, "3 different ones"),
        ([{**row, "gold": "yes"} for row in sums(20)], {}, "same gold answer"),
        (sums(20), {"answer_type": "open"}, "Open answers cannot be tuned"),
        ([row["question"] for row in sums(20)], {"max_error": 0.1}, "needs gold answers"),
        (sums(20), {"methods": "debat"}, "Did you mean 'debate'"),
    ],
)
def test_what_cannot_be_tuned_is_refused_before_any_call(data, settings, message):
    with pytest.raises(moot.InputError, match=message):
        moot.tune(data, model=(model := ScriptedModel()), **settings)
    assert not model.calls


def test_a_member_that_always_fails_is_found_early():
    models = [member("a", 0.7), ScriptedModel(ValueError("broken"), name="bad")]
    with pytest.raises(moot.DebateError, match=r"bad failed on all.*broken"):
        tune(models)
    assert len(models[0].calls) == 3 * 4


def test_it_stops_at_a_runs_ceiling_and_resumes(tmp_path):
    models = [member("a", 0.7), member("b", 0.7)]
    with pytest.raises(moot.BudgetError):
        tune(models, 12, out=tmp_path, run_budget_calls=60)
    assert tune(models, 12, out=tmp_path).n == 12 and calls(models) == 96


def test_the_command_says_the_calls_first_and_stores_no_address(cli, server, tmp_path):
    server.reply = lambda body: f"The answer is {2 + body['seed'] % 3}."
    (tmp_path / "q.json").write_text(json.dumps(sums(12)))
    served = ["--base-url", server.url]
    done = cli(
        "tune",
        "q.json",
        "--model",
        "vllm:a",
        "--model",
        "vllm:b",
        *served,
        "--samples",
        "2",
        "--out",
        "p",
        "--json",
    )
    assert "takes 48 calls" in done.err.splitlines()[0] and len(server.requests) == 48
    found = json.loads(done.out)
    assert (
        all({"accuracy", "cost"} <= found[key].keys() for key in ("policy", "baseline"))
        and found["verdict"]
    )
    assert not any(b"127.0.0.1" in path.read_bytes() for path in tmp_path.rglob("p/**/*.json*"))
    assert "Confidence" in cli("ask", "What is 1 plus 2?", "--policy", "p", *served).out


def test_labels_and_instructions_are_kept_in_the_policy():
    model = ScriptedModel(
        lambda call: f"The answer is {'True' if 'is 1' in call.prompt else 'YES'}."
    )
    data = [{**row, "gold": "true" if "is 1" in row["question"] else "yes"} for row in sums(14)]
    found = moot.tune(data, model=model, samples=2, labels=["yes", "true"], instructions="Sort.")
    result = moot.ask("What is 1?", policy=found.folder, model=model)
    assert (found.policy.accuracy, result.answer) == (1, "true")
    assert model.calls[-1].messages[0].text.startswith("Sort.")


def test_a_vote_on_each_field_is_tuned_on_the_merged_objects():
    def clerk(misread):
        def script(call):
            number = int(call.prompt.split("What is ")[1].split()[0])
            return json.dumps(
                {field: -1 if field == misread and number % 3 else number for field in "abc"}
            )

        return ScriptedModel(script, name=misread)

    data = [{**row, "gold": json.dumps(dict.fromkeys("abc", n))} for n, row in enumerate(sums(30))]
    schema = {"type": "object", "properties": {field: {"type": "integer"} for field in "abc"}}
    given = {"model": [clerk(field) for field in "abc"], "output_schema": schema}
    found = moot.tune(data, vote="fields", samples=1, max_cost=10_000, **given)
    assert (found.policy.accuracy, found.baseline.accuracy) == (1, 1 / 3)
    result = moot.ask("What is 41 plus 2?", policy=found.folder, **given)
    assert result.structured == dict.fromkeys("abc", 41) and result.confidence > 0.8

    def refuses_the_truth(turn):
        return None if "-1" in turn.text else "Too good."

    checked = moot.tune(
        data, vote="fields", samples=1, max_cost=10_000, check=refuses_the_truth, **given
    )
    assert checked.policy.accuracy == 0


def test_studio_offers_the_policy_that_its_config_names(hosted, tmp_path, monkeypatch):
    moot.tune(sums(10), samples=1, out=tmp_path, **hosted)
    config = {**hosted, "policy": str(tmp_path)}
    (tmp_path / "moot.toml").write_text(
        "".join(f"{k} = {json.dumps(v)}\n" for k, v in config.items())
    )
    monkeypatch.setenv("MOOT_CONFIG", str(tmp_path / "moot.toml"))
    graphs = runpy.run_module("moot.studio")["graphs"]
    fields = graphs["policy"].get_context_jsonschema()["properties"]
    defaults = {name: field["default"] for name, field in fields.items()}
    assert graphs["policy"].invoke({"question": "?"}, context=defaults)["confidence"] > 0
    assert graphs["cot"].invoke({"question": "?"})["confidence"] is None


def test_repeated_and_ungraded_questions_are_no_evidence():
    def grader(problem, result):
        return result.answer == problem.gold if int(problem.gold) < 14 else None

    with pytest.warns(UserWarning) as caught:
        found = moot.tune(sums(15) * 4, model=member("a", 1), samples=1, grader=grader)
    assert (found.n, found.policy.accuracy) == (12, 1)
    assert all(word in " ".join(str(one.message) for one in caught) for word in ("45 q", "3 q"))


def test_one_question_about_many_documents_is_many_questions():
    data = [
        {"question": "?", "documents": row["question"], "gold": row["gold"]} for row in sums(10)
    ]
    assert moot.tune(data, model=member("a", 1), samples=1).n == 10
