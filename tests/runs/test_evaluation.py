import csv
import gc
import json
import random
import signal
import subprocess
from functools import partial

import pandas as pd
import pytest

import moot
from moot.files import digest
from moot.storage.resume import locked
from moot.testing import ScriptedModel
from tests.support import MOOT, free_port, sums, wait_until


def lines(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def test_errors_and_missing_answers_are_counted_apart_and_only_errors_are_retried(tmp_path):
    replies = {
        "0": "The answer is 2.",
        "1": "The answer is 9.",
        "2": "Unsure.",
        "3": OSError("down"),
    }
    model = ScriptedModel(
        lambda call: replies.get(call.messages[0].text.split()[3], "The answer is 1.")
    )
    data = [*sums(4), {"question": "What is 4 without a gold?"}]
    found = moot.evaluate(data, method="cot", model=model, out=tmp_path)
    counts = (found.n, found.n_correct, found.n_graded, found.n_unanswered, found.n_errors)
    assert counts == (5, 1, 3, 1, 1) and found.accuracy == 1 / 3
    assert found.to_pandas()["correct"].tolist() == [True, False, False, pd.NA, pd.NA]

    replies["3"] = "The answer is 5."
    found = moot.evaluate(data, method="cot", model=model, out=tmp_path)
    assert (found.accuracy, found.n_errors, len(model.calls), len(lines(tmp_path))) == (
        0.5,
        0,
        7,
        5,
    )


def test_garbage_is_collected_less_often_only_while_a_run_lasts(request):
    request.addfinalizer(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(700)
    before, during = gc.get_threshold(), []

    def script(call):
        during.append(gc.get_threshold())
        return "The answer is 2."

    moot.evaluate(sums(1), method="cot", model=ScriptedModel(script))
    assert during[0] > before == gc.get_threshold()


def test_a_gold_answer_reaches_no_prompt():
    model = ScriptedModel()
    moot.evaluate([{"question": "Who?", "gold": "Zebedee"}], model=model)
    assert model.calls and not any("Zebedee" in str(call.messages) for call in model.calls)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rounds": 3}, "rounds was 2 and is now 3"),
        ({"model": ScriptedModel("The answer is 1.")}, "model was"),
        ({"data": [*sums(2), {"question": "Other?"}]}, "the data changed"),
        ({"data": sums(4)}, "the data changed"),
    ],
)
def test_a_changed_run_is_named_and_nothing_is_overwritten(tmp_path, change, message):
    settings = {"data": sums(3), "model": ScriptedModel(), "out": tmp_path}
    moot.evaluate(**settings)
    before = {name: (tmp_path / name).read_bytes() for name in ("run.json", "results.jsonl")}
    with pytest.raises(moot.InputError, match=message):
        moot.evaluate(**settings | change)
    assert before == {name: (tmp_path / name).read_bytes() for name in before}


def test_a_changed_prompt_is_named(tmp_path):
    settings = {"model": ScriptedModel(), "out": tmp_path / "run"}
    moot.evaluate(sums(1), **settings)
    (tmp_path / "ending.jinja").write_text("Be brief.")
    with pytest.raises(moot.InputError, match="the prompt ending changed"):
        moot.evaluate(sums(1), prompts=tmp_path, **settings)


def test_a_larger_limit_extends_a_run_at_any_concurrency(tmp_path):
    settings = {"method": "cot", "model": (model := ScriptedModel()), "out": tmp_path}
    moot.evaluate(sums(20), limit=4, **settings)
    assert moot.evaluate(sums(20), limit=9, concurrency=2, **settings).n == len(model.calls) == 9


def test_a_bad_model_name_stops_at_once_and_the_corrected_command_runs(server, hosted, tmp_path):
    server.fault = lambda body: body["model"] == "typo" and 404
    with pytest.raises(moot.ModelSetupError):
        moot.evaluate(sums(200), **hosted | {"model": "openai:typo"}, out=tmp_path, concurrency=2)
    assert len(server.requests) < 10
    assert moot.evaluate(sums(2), **hosted, out=tmp_path).n_errors == 0


def test_an_unreachable_server_stops_the_run(tmp_path):
    address = f"http://127.0.0.1:{free_port()}/v1"
    with pytest.raises(moot.DebateError, match="Cannot reach"):
        moot.evaluate(sums(200), model="vllm:x", base_url=address, out=tmp_path)


def test_a_huge_question_is_refused_before_any_call():
    model = ScriptedModel()
    with pytest.raises(moot.InputError, match="200,000"):
        moot.evaluate([*sums(3), {"question": "x" * 200_001}], model=model)
    assert not model.calls


def test_no_secret_is_written(server, hosted, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    server.fault = lambda body: "is 1" in str(body) and (400, "Bad sk-secret", {})
    address = server.url.replace("//", "//user:sk-secret@")
    assert moot.evaluate(sums(2), **hosted | {"base_url": address}, out=tmp_path).n_errors == 1
    assert not any(b"sk-secret" in path.read_bytes() for path in tmp_path.iterdir())


def test_two_writers_cannot_share_a_folder(tmp_path):
    with locked(tmp_path), pytest.raises(moot.InputError, match="Another process"):
        moot.evaluate(sums(1), model=ScriptedModel(), out=tmp_path)


def test_a_shared_cache_pays_once_and_charges_each_run(tmp_path):
    settings = {"model": (model := ScriptedModel()), "cache": tmp_path}
    first, second = (moot.evaluate(sums(2), method=m, **settings) for m in ("cot", "debate"))
    assert (first.usage.calls, second.usage.calls, len(model.calls)) == (2, 12, 12)


def test_a_torn_last_line_is_replayed_from_the_store(tmp_path):
    settings = {"model": (model := ScriptedModel()), "out": tmp_path}
    moot.evaluate(sums(3), method="cmad", **settings)
    log = tmp_path / "results.jsonl"
    log.write_bytes(log.read_bytes()[:-50])
    assert moot.evaluate(sums(3), method="cmad", **settings).n == len(lines(tmp_path)) == 3
    assert len(model.calls) == 21


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_repeats_only_the_calls_in_flight(server, hosted, tmp_path, stop):
    (tmp_path / "q.json").write_text(json.dumps(sums(12)))
    server.delay = lambda: 0.01 if len(server.requests) <= 45 else 600
    flags = ["--model", "openai:test", "--base-url", server.url, "--concurrency", "4"]
    process = subprocess.Popen(
        [*MOOT, "eval", "q.json", "--out", "run", "--method", "cmad", *flags],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_until(lambda: len(server.requests) == 45 + 4)
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate()[1] and process.returncode

    server.delay = lambda: 0
    moot.evaluate(tmp_path / "q.json", method="cmad", out=tmp_path / "run", **hosted)
    assert sorted(row["index"] for row in lines(tmp_path / "run")) == list(range(12))
    assert len(server.requests) == 12 * 7 + 4 and len(set(map(digest, server.requests))) == 12 * 7


def test_every_question_completes_when_15_percent_of_calls_fail(server, hosted):
    chance = random.Random(0)
    server.fault = lambda _: chance.random() < 0.15 and chance.choice([429, 500, 503, "drop"])
    found = moot.evaluate(sums(40), method="cmad", **hosted)
    assert (found.n, found.n_errors, found.n_degraded, found.usage.calls) == (40, 0, 0, 280)
    assert len(server.requests) > 300


@pytest.mark.parametrize("ceiling", [{"run_budget_calls": 10}, {"run_budget_tokens": 300}])
def test_a_ceiling_stops_a_run_that_then_resumes_with_nothing_lost(tmp_path, ceiling):
    settings = {"model": (model := ScriptedModel(delay=0.01)), "out": tmp_path, "concurrency": 4}
    with pytest.raises(moot.BudgetError, match="resumes"):
        moot.evaluate(sums(5), method="cmad", **settings, **ceiling)
    assert 0 < len(model.calls) <= 10
    assert moot.evaluate(sums(5), method="cmad", **settings).usage.calls == len(model.calls) == 35


def test_the_csv_holds_no_formula(tmp_path):
    data = [{"question": "=1+1", "gold": "-3", "id": "@x"}]
    moot.evaluate(data, model=ScriptedModel("+cmd")).to_csv(tmp_path / "out.csv")
    row = next(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row[key] for key in ("question", "gold", "id", "reply")] == [
        "'=1+1",
        "-3",
        "'@x",
        "'+cmd",
    ]


def test_a_plain_langgraph_graph_is_a_method(tmp_path):
    (tmp_path / "plain.py").write_text(
        "from typing import TypedDict\n"
        "from langgraph.graph import StateGraph\n"
        "State = TypedDict('State', {'question': str, 'answer': int})\n"
        "def build(resources):\n"
        "    graph = StateGraph(State).add_node('guess', lambda state: {'answer': 3})\n"
        "    return graph.set_entry_point('guess').compile()\n"
    )
    assert (
        moot.evaluate(sums(4), method=f"{tmp_path}/plain.py:build", model="vllm:x").accuracy == 0.25
    )


@pytest.mark.parametrize(("verdict", "correct"), [("Yes.", True), ("**No**", False), ("Hm", None)])
def test_a_judge_grades_open_answers(verdict, correct):
    settings = {"model": ScriptedModel("Rest."), "judge": (judge := ScriptedModel(verdict))}
    data = [{"question": "What helps?", "gold": "Sleep."}]
    found = moot.evaluate(data, method="cot", answer_type="open", **settings)
    assert next(found.rows())["correct"] is correct and "Sleep." in judge.calls[0].prompt


def test_a_users_function_grades():
    def grader(problem, result):
        return 1 / (int(problem.gold) - 2) == 1

    found = moot.evaluate(sums(3), method="cot", model=ScriptedModel(), grader=grader)
    assert (found.n_correct, found.n_graded, found.n_errors) == (1, 2, 1)


@pytest.mark.parametrize("failing", [{"template": "strategies"}, {"agent": 2}])
def test_a_debate_that_lost_a_call_is_warned_of_and_retried(tmp_path, failing):
    down = dict(failing)

    def script(call):
        is_down = any(getattr(call, key) == value for key, value in down.items())
        return OSError() if is_down else "The answer is 4."

    settings = {"model": ScriptedModel(script), "out": tmp_path}
    found = moot.compare(sums(2), "cmad", **settings)
    assert found.n_errors == 0 and "cmad: 2 of 2 debates went on without" in found.warnings[0]
    down.clear()
    found = moot.compare(sums(2), "cmad", **settings)
    assert (found.warnings, found.arms[0].calls, len(found.arms)) == ([], 7, 2)


def test_an_unrecognised_gold_column_is_warned_of():
    with pytest.warns(UserWarning, match="--columns gold=NAME"):
        moot.evaluate([{"question": "?", "Expected by us": "4"}], model=ScriptedModel())
