import json
import re
import statistics
import subprocess

import pytest

import moot
from moot.testing import ScriptedModel
from tests.support import MOOT, sums, wait_until

QUIET = {"progress": False, "matched_baselines": False}
DATA = {"short": sums(2), "long": sums(4)}


def adding(name, below=99):
    """A model that gets the first few sums right."""

    def script(call):
        n = int(re.search(r"What is (\d+) plus", str(call.messages))[1])
        return f"The answer is {n + 2 if n < below else 0}."

    return ScriptedModel(script, name=name)


def lucky(call):
    return f"The answer is {2 + call.seed % 2}."


def test_the_table_has_a_block_for_each_model_and_an_average(tmp_path):
    good, poor = adding("good"), adding("poor", below=1)
    axes = {"model": [good, poor, [good, good, poor]], "data": DATA}
    found = moot.grid(axes | {"method": {"Vote": "self-consistency"}}, samples=3, **QUIET)
    assert found.finished
    assert found.to_markdown().splitlines() == [
        "| Model              | Method | short |  long | Average |",
        "| ------------------ | ------ | ----: | ----: | ------: |",
        "| good               | Vote   | 100.0 | 100.0 |   100.0 |",
        "| poor               | Vote   |  50.0 |  25.0 |    37.5 |",
        "| good + good + poor | Vote   | 100.0 | 100.0 |   100.0 |",
        "",
        "Accuracy in %, from one seed.",
    ]
    assert found.to_latex().count(r"\midrule") == 3
    assert len(good.calls) == len(poor.calls) == 4 * 3, "the team and the short set reuse calls"


def test_a_row_that_asks_only_one_of_a_mixed_team_says_so():
    axes = {"model": [[adding("a"), adding("b")]], "data": {"sums": sums(1)}}
    found = moot.grid(axes | {"method": ["cot", "debate"]}, rounds=1, **QUIET)
    assert list(found.to_pandas()["sums", "noted"]) == [True, False]
    assert found.finished and "cot seats only the first" in found.to_markdown()


def test_the_spread_is_that_of_separate_evaluations():
    shared = {"model": ScriptedModel(lucky), "progress": False}
    axes = {"data": DATA, "method": ["cot"], "seed": [0, 3, 7]}
    found = moot.grid(axes, matched_baselines=False, **shared)
    alone = {
        name: [moot.evaluate(data, method="cot", seed=n, **shared).accuracy for n in axes["seed"]]
        for name, data in DATA.items()
    }
    alone["Average"] = [(a + b) / 2 for a, b in zip(*alone.values(), strict=True)]
    row = found.to_pandas().iloc[0]
    assert row["Average", "spread"] > 0
    for name, values in alone.items():
        mean, spread = statistics.mean(values), statistics.stdev(values)
        assert list(row[name]) == [pytest.approx(mean), pytest.approx(spread), 3, False]
        assert f"{100 * mean:.1f} ± {100 * spread:.1f}" in found.to_markdown()
        assert rf"{100 * mean:.1f} $\pm$ {100 * spread:.1f}" in found.to_latex()
    assert list(found.to_pandas("run").query("data == 'long'").accuracy) == alone["long"]


def test_a_stopped_grid_resumes_and_a_wider_one_runs_only_its_new_cells(tmp_path):
    model = adding("m")
    axes = {"data": {"sums": sums(2)}, "method": ["cot"], "temperature": [0.5, 1.0]}
    shared = {"model": model, "out": tmp_path, **QUIET}
    with pytest.raises(moot.BudgetError):
        moot.grid(axes, run_budget_calls=2, **shared)
    stopped = moot.grid(tmp_path)
    assert not stopped.finished and [score.accuracy for score in stopped.scores] == [1, None]
    assert "temperature 1.0, seed 0 (cot): unfinished, with 0 of 2" in stopped.to_markdown()
    assert (tmp_path / "tables/main.tex").read_text("utf-8") == stopped.to_latex()

    first = moot.grid(axes, **shared)
    assert first.finished and len(model.calls) == 4
    # With an empty store of calls, only their folders can spare the finished cells.
    wider = axes | {"temperature": [1.0, 0.2, 0.5], "seed": [0, 1]}
    second = moot.grid(wider, cache=tmp_path / "empty", **shared)
    assert len(model.calls) == 12 and set(first.comparisons) < set(second.comparisons)
    assert moot.grid(tmp_path).to_markdown() == second.to_markdown()

    with pytest.raises(moot.InputError, match="max_tokens was 512"):
        moot.grid(wider | {"seed": [2, 0]}, max_tokens=9, **shared)
    assert len(model.calls) == 12 and moot.grid(tmp_path).finished


def test_after_a_larger_limit_the_smaller_samples_are_not_counted(tmp_path):
    model = adding("m")
    axes = {"data": {"sums": sums(3)}, "method": ["cot"], "temperature": [0.5, 1.0]}
    shared = {"model": model, "out": tmp_path, "repeats": 2, **QUIET}
    assert moot.grid(axes, limit=1, **shared).finished
    with pytest.raises(moot.BudgetError):
        moot.grid(axes, limit=2, run_budget_calls=1, **shared)
    assert [score.accuracy for score in moot.grid(tmp_path).scores] == [1, None, None, None]
    assert "100.0†" in moot.grid(tmp_path).to_markdown()
    assert moot.grid(axes, limit=2, **shared).finished and len(model.calls) == 8


@pytest.mark.filterwarnings("ignore:.*failed")
def test_what_failed_is_said_and_left_out(tmp_path):
    broken = {"What is 3 plus"}

    def flaky(call):
        is_broken = any(words in call.prompt for words in broken)
        return ValueError("no") if is_broken else "The answer is 2."

    def refusing(call):
        raise moot.ModelSetupError("Wrong key.")

    models = {"keyless": ScriptedModel(refusing), "flaky": ScriptedModel(flaky)}
    axes = {"model": models, "data": DATA, "method": ["cot"]}
    found = moot.grid(axes, out=tmp_path, retries=0, **QUIET)
    assert [score.accuracy for score in found.scores] == [None, None, 0.5, None]
    text = moot.grid(tmp_path).to_markdown()
    assert re.search(r"flaky +\| cot +\| +50.0 \| n/a† \| +n/a† \|", text)
    assert "1 of 4 questions ended in an error" in text and "Wrong key." in text
    assert found.to_pandas()["Average", "mean"].isna().all()

    broken.clear()
    again = moot.grid(axes | {"model": {"flaky": models["flaky"]}}, out=tmp_path, **QUIET)
    assert again.finished and "†" not in again.to_markdown()


def test_matched_baselines_are_rows_too():
    axes = {"data": {"sums": sums(1)}, "method": ["debate", "cot"], "lead": ["none", 2]}
    found = moot.grid(axes, model=adding("m"), progress=False)
    methods = ["debate", "cot", "self-consistency, matched to debate"]
    assert list(found.to_pandas().index) == [(m, lead) for m in methods for lead in ("none", "2")]
    assert list(found.to_pandas("run").query("method == 'debate'").calls) == [6, 2]


@pytest.mark.filterwarnings("ignore:.*was trained on")
def test_trained_rows_share_the_grids_calls_and_ceiling(tmp_path, embedder):
    model = adding("m")
    team = {"method": "mlc", "iterations": 1, "updates": 1, "embedder": embedder}
    shared = {"model": model, "out": tmp_path, "training": {"ours": team}, **QUIET}
    shared["models"] = {"embedder": {"model": f"local:{embedder}"}}
    axes = {"data": {"sums": sums(3)}, "method": ["ours"], "mixer": ["sum"]}
    with pytest.raises(moot.BudgetError):
        moot.grid(axes, limit=1, run_budget_calls=4, **shared)
    assert len(model.calls) == 4
    found = moot.grid(axes, limit=1, **shared)
    run = json.loads((tmp_path / "mixer=sum/sums/ours/run.json").read_text())
    assert (run["questions"], run["settings"]["mixer"]) == (3, "sum")
    assert "100.0†" in found.to_markdown() and "it was trained" in found.to_latex()
    assert [path.parent for path in tmp_path.rglob("calls.sqlite")] == [tmp_path / "calls"]
    paid = len(model.calls)
    assert moot.grid(axes, limit=1, **shared).finished and len(model.calls) == paid


@pytest.mark.slow
def test_a_local_model_is_loaded_once_and_freed_for_the_next(small, monkeypatch):
    from moot.models.embedded import batcher, chat

    held, load = [], batcher.load
    chat.unload()
    monkeypatch.setattr(
        batcher, "load", lambda *a, **k: held.append(len(chat._workers)) or load(*a, **k)
    )
    models = {"a": {"model": small}, "b": {"model": small, "dtype": "float32"}}
    axes = {"data": DATA, "model": ["a", "b"], "method": ["cot"], "seed": [0, 1]}
    assert moot.grid(axes, models=models, max_tokens=2, **QUIET).finished
    assert held == [1, 1]


def test_users_text_stays_text(tmp_path):
    name = "[a]_b & 5% | \\input{x}\n<i>"
    axes = {"data": {"../up": sums(1)}, "method": {name: "cot"}, "instructions": ["../.."]}
    found = moot.grid(axes, model=adding("m"), out=tmp_path / "grid", **QUIET)
    assert r"| \[a\]\_b \& 5% \| \\input{x} \<i\> |" in found.to_markdown()
    escaped = (
        r"{[}a{]}\_b \& 5\% \textbar{} \textbackslash{}input\{x\} \textless{}i\textgreater{} &"
    )
    assert escaped in found.to_latex()
    assert [path.name for path in tmp_path.iterdir()] == ["grid"]


@pytest.mark.parametrize(
    ("axes", "settings", "message"),
    [
        ({"round": [1]}, {}, "Unknown axis 'round'. Did you mean 'rounds'"),
        ({"models": ["a"]}, {}, "Did you mean 'model'"),
        ({"concurrency": [1, 2]}, {}, "cannot be an axis"),
        ({"seed": []}, {}, "seed is empty"),
        ({"seed": 3}, {}, "as a list"),
        ({"temperature": [1, 1.0]}, {}, "has 1.0 twice"),
        ({"method": ["cot", "cot"]}, {}, "has cot twice"),
        ({"data": ["a/test.csv", "b/test.csv"]}, {}, "are called test"),
        ({"data": [sums(1)]}, {}, "Name each value"),
        ({"seed": range(100), "max_tokens": range(1, 101)}, {}, "10,000 runs"),
        ({"rounds": [2, 0]}, {}, "rounds should be greater"),
        ({"method": ["cot", "debat"]}, {}, "Did you mean 'debate'"),
        ({"data": ["example", "missing.csv"]}, {}, "missing.csv"),
        ({"judge": ["none", "nonsense"]}, {}, "Write the model 'nonsense'"),
        ({"rounds": [2, 3], "method": ["debate+rounds=3"]}, {}, "sets rounds, which is an axis"),
        ({"rounds": [2, 3]}, {"rounds": 1}, "give its values there"),
        ({}, {"methods": "debate"}, "give its values there"),
        ({"seed": [0, 1]}, {"repeats": 2}, "not both"),
        ({"tau": [1, 2]}, {}, "no row has one"),
        ({}, {"table": "../x"}, "names a folder"),
        ({}, {"training": {"t": {}}}, "Give the training t a method"),
        ({"method": ["t"]}, {"training": {"t": {"method": "mlc", "taux": 1}}}, "t: Unknown"),
        (
            {"method": ["t"]},
            {"training": {"t": {"method": "cmad", "learner": "lora"}}},
            "cannot be trained",
        ),
    ],
)
def test_a_mistake_is_named_before_any_call(axes, settings, message):
    model = adding("m")
    with pytest.raises(moot.InputError, match=message):
        moot.grid({"data": ["example"], "method": ["cot"]} | axes, model=model, **settings)
    assert not model.calls


def write_config(folder, server, questions):
    (folder / "q.json").write_text(json.dumps(sums(questions)))
    (folder / "g.toml").write_text(
        f'base_url = "{server.url}"\nmatched_baselines = false\n[grid]\ndata = ["q.json"]\n'
        'model = ["openai:a", "openai:b"]\nmethod = ["cot"]\nseed = [0, 1]'
    )


def test_the_command(cli, server, tmp_path):
    write_config(tmp_path, server, 1)
    assert cli("grid", "--config", "g.toml", "--run-budget-calls", 1).status == 1
    stopped = cli("grid", "runs/g-grid")
    assert stopped.status == 1 and "is unfinished" in stopped.err and "not run" in stopped.out
    done = cli("grid", "--config", "g.toml")
    assert (done.status, done.out) == (0, (tmp_path / "runs/g-grid/tables/main.md").read_text())
    assert cli("grid", "runs/g-grid", "--latex").out == moot.grid("runs/g-grid").to_latex()
    assert json.loads(cli("grid", "runs/g-grid", "--json").out)["finished"]
    assert len(server.requests) == 4
    assert "give it as --config" in cli("grid", "g.toml").err
    assert cli("ask", "1 plus 2?", "--config", "g.toml", "--model", "openai:a").status == 0
    (tmp_path / "runs/g-grid/tables/main.json").write_text('{"format_version": 1, "cells": []}')
    assert "is damaged" in cli("grid", "runs/g-grid").err


@pytest.mark.slow
def test_a_killed_grid_pays_for_no_finished_call_twice(server, tmp_path):
    write_config(tmp_path, server, 30)
    command = [*MOOT, "grid", "--config", "g.toml", "--out", "out", "--concurrency", "1"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_until(lambda: len(server.requests) > 40)
        process.kill()
    assert not moot.grid(tmp_path / "out").finished
    subprocess.run(command, cwd=tmp_path, check=True)
    assert 120 <= len(server.requests) <= 122, "only a call in flight, or not yet stored, is lost"


def test_what_takes_one_run_names_a_grids_cells(tmp_path):
    axes = {"data": {"sums": sums(1)}, "method": ["cot"], "seed": [0, 1]}
    found = moot.grid(axes, model=adding("a"), out=tmp_path, **QUIET)
    cells = ", ".join(sorted(map(str, found.comparisons)))
    for take in (moot.load_run, moot.write_report, moot.replay, moot.compare):
        with pytest.raises(moot.InputError, match=f"is a grid.*such as: {re.escape(cells)}.$"):
            take(tmp_path)
