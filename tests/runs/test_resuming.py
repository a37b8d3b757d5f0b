"""A resumed run never mixes in results that it would not give today."""

import errno
import json
import linecache
import re
from contextlib import nullcontext
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from langchain_core.tools import StructuredTool
from pydantic import Field

import moot
from moot.prompts import library
from moot.settings import EvalSettings
from moot.testing import ScriptedModel
from tests.support import sums


@pytest.fixture
def run(tmp_path):
    model = ScriptedModel()

    def evaluate(count=2, **settings):
        settings = {"method": "cot", "model": model, "out": tmp_path / "run", **settings}
        return moot.evaluate(sums(9), limit=count, **settings)

    evaluate.calls, evaluate.folder = model.calls, tmp_path / "run"
    return evaluate


def within(problem, result, tolerance):
    return abs(int(result.answer) - int(problem.gold)) <= tolerance


def closure(tolerance):
    return lambda problem, result: within(problem, result, tolerance)


def by_default(tolerance):
    return lambda problem, result, most=tolerance: within(problem, result, most)


class Grader:
    def __init__(self, tolerance):
        self.limits = {"most": [tolerance]}

    def __call__(self, problem, result):
        return within(problem, result, self.limits["most"][0])


@pytest.mark.parametrize(
    "make",
    [
        lambda n: partial(within, tolerance=n),
        closure,
        by_default,
        Grader,
        lambda n: Grader(n).__call__,
    ],
)
def test_a_grader_with_other_arguments_is_another_grader(run, make):
    assert run(grader=make(99)).accuracy == run(3, grader=make(99)).accuracy == 1
    with pytest.raises(moot.InputError, match="grader has other arguments"):
        run(3, grader=make(0))


def holding(value):
    return partial(lambda problem, result, held: True, held=value)


def defined(source, **scope):
    """As a notebook's cell defines it."""
    name = f"<cell {len(linecache.cache)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), scope)
    return scope["grader"]


def module(n):
    config = ModuleType("own_config")
    config.N = n
    return config


READS = "def grader(problem, result): return any(WANTED for _ in result.turns)"
CALLS = "def helper(): return {} > 5\ndef grader(problem, result): return helper()"
PAIRS = {
    "set": lambda n: holding({n}),
    "global dict": lambda n: defined(READS, WANTED={"most": n}),
    "global pattern": lambda n: defined(READS, WANTED=re.compile("a" * 300 + str(n))),
    "named like a part": lambda n: lambda problem, result, source=n: True,
    "source of a partial": lambda n: partial(defined(f"def grader(p, r): return {n} > 5")),
    "a helper's global": lambda n: defined(CALLS.format("MOST"), MOST=n),
    "module attribute": lambda n: defined(READS.replace("WANTED", "config.N"), config=module(n)),
    "class attribute": lambda n: type("G", (), {"most": n, "__call__": lambda *_: True})(),
    "helper": lambda n: defined(CALLS.format(n)),
}


@pytest.mark.parametrize("make", PAIRS.values(), ids=PAIRS)
def test_a_change_is_noticed_however_a_grader_holds_it(run, make):
    run(grader=make(4))
    assert run(3, grader=make(4)).n == 3
    with pytest.raises(moot.InputError, match="grader has other arguments or code"):
        run(3, grader=make(9))


def test_what_cannot_be_compared_is_named(run):
    run(grader=holding(pd.DataFrame({"n": [4]})))
    with pytest.warns(UserWarning, match=r"cannot compare what the grader holds \(held\)"):
        assert run(3, grader=holding(pd.DataFrame({"n": [9]}))).n == 3


class Stateful:
    def __init__(self, wanted):
        self._wanted, self._calls, self._cache = wanted, 0, {}

    def __call__(self, problem, result):
        self._calls += 1
        self.last = problem.id
        return self._cache.setdefault(problem.id, result.answer == self._wanted)


def test_a_graders_state_is_not_its_arguments(run):
    run(grader=(grader := Stateful("4")))
    moot.evaluate(sums(5), method="cot", model=ScriptedModel(), grader=grader)
    assert run(3, grader=grader).n == 3 and run(4, grader=Stateful("4")).n == 4
    with pytest.raises(moot.InputError, match=r"than before \(_wanted\)"):
        run(4, grader=Stateful("9"))


def test_a_global_that_is_named_like_an_attribute_is_not_read(run):
    source = "def grader(problem, result): return result.answer == problem.gold"
    run(grader=defined(source, answer=1))
    assert run(3, grader=defined(source, answer=2)).n == 3


def test_so_is_a_method(run):
    def build(resources, agents):
        return moot.DebateGraph(resources, pin=lambda _: {"agents": agents}).add_rounds()

    run(method=partial(build, agents=1))
    with pytest.raises(moot.InputError, match="method has other arguments"):
        run(method=partial(build, agents=2))


def test_a_grader_that_keeps_a_list_is_still_the_same(run):
    def make(seen):
        return lambda problem, result: seen.append(problem.id) is None

    run(grader=(grader := make([])))
    assert run(3, grader=grader).n == 3 and run(4, grader=make([])).n == 4


def test_a_setting_that_was_not_recorded_had_its_default(run):
    run(method="debate")
    manifest = json.loads((run.folder / "run.json").read_text())
    del manifest["settings"]["rounds"]
    (run.folder / "run.json").write_text(json.dumps(manifest))
    with pytest.raises(moot.InputError, match="rounds was 2 and is now 3"):
        run(method="debate", rounds=3)
    assert run(3, method="debate").n == 3


def test_a_run_keeps_the_defaults_and_prompts_that_it_began_with(run, monkeypatch):
    run(method="debate")
    edited = {name: f"Now: {text}" for name, text in library._built_in().items()}
    monkeypatch.setattr(library, "_built_in", lambda: edited)

    class Later(EvalSettings):
        rounds: int = Field(5)

    monkeypatch.setattr("moot.api.EvalSettings", Later)
    assert run(3, method="debate").usage.calls == len(run.calls) == 18
    assert not any("Now:" in call.prompt for call in run.calls)


@pytest.mark.parametrize(
    ("files", "blocks"),
    [
        ({"revise": "?", "roles": "a: b", "structure": "?"}, False),
        ({"ending": "Be brief."}, True),
        ({"revise": "?", "solve": '{% include "revise" %}'}, True),
    ],
)
def test_only_a_template_that_is_sent_blocks_a_resume(run, tmp_path, files, blocks):
    (tmp_path / "solve.jinja").write_text(files.get("solve", library._built_in()["solve"]))
    (tmp_path / "revise.jinja").write_text("Again.")
    run(prompts=tmp_path)
    for name, text in files.items():
        (tmp_path / f"{name}.jinja").write_text(text)
    if blocks:
        with pytest.raises(moot.InputError, match=r"the prompt .* changed"):
            run(3, prompts=tmp_path)
    else:
        assert run(3, prompts=tmp_path).n == len(run.calls) == 3


@pytest.mark.parametrize("later", [401, 400])
def test_a_degraded_row_stays_until_its_retry_has_an_answer(server, hosted, tmp_path, later):
    settings = {"method": "debate", "out": tmp_path, "retries": 0, **hosted}
    server.fault = lambda body: body["seed"] % 4 == 0 and (400, "No.", {})
    first = moot.evaluate(sums(12), **settings)
    assert first.n_degraded > 3
    (tmp_path / "calls.sqlite").unlink()
    server.fault = lambda body: later
    with pytest.raises(moot.ModelSetupError) if later == 401 else nullcontext():
        moot.evaluate(sums(12), **settings)
    kept = moot.load_run(tmp_path)
    assert (kept.n, kept.n_graded, kept.n_degraded) == (12, first.n_graded, first.n_degraded)
    server.fault = lambda body: None
    assert moot.evaluate(sums(12), **settings).n_degraded == 0
    assert len((tmp_path / "results.jsonl").read_text().splitlines()) == 12


@pytest.mark.parametrize(
    "verdict", ["incorrect", 0.05, 2, {"score": 0}, [False], float("nan"), re.match("", "")]
)
def test_a_grader_that_does_not_say_true_or_false_is_refused(run, verdict):
    with pytest.raises(moot.InputError, match="must return True, False, or None"):
        run(grader=lambda *_: verdict)


@pytest.mark.parametrize(("verdict", "accuracy"), [(np.False_, 0), (1, 1), (0.0, 0), (None, None)])
def test_one_that_does_in_another_type_is_not(run, verdict, accuracy):
    assert run(grader=lambda *_: verdict).accuracy == accuracy


def test_a_full_disk_is_one_line_and_the_run_resumes(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("moot.evaluation.results.Totals.count", full)
        with pytest.raises(moot.MootError, match=r"No space left on device\. Make room"):
            run()
    assert run().n == len(run.calls) == 2


@pytest.mark.parametrize("name", ["results.jsonl", "calls.sqlite", "run.json", "begun.json"])
def test_a_damaged_file_is_named(run, name):
    run()
    (run.folder / name).write_text("[1]\n" * 2000)
    with pytest.raises(moot.MootError, match=name):
        run(3)


def test_other_columns_stay_with_each_result_and_unused_text_is_warned_of():
    data = [{**row, "topic": "sums", "cost": 3, "Background": "word " * 200} for row in sums(2)]
    with pytest.warns(UserWarning, match="Background"):
        found = moot.evaluate(data, method="cot", model=ScriptedModel())
    assert found.to_pandas().groupby("topic")["data_cost"].sum().to_dict() == {"sums": 6}
    assert "Background" in found.warnings[0]


PAPER = {"method": "cmad", "preset": "paper"}
WHOLE = {"summarise": False}


@pytest.mark.parametrize("is_older", [False, True])
@pytest.mark.parametrize(("first", "then"), [({}, WHOLE), (WHOLE, {})])
def test_a_presets_summary_cannot_change_on_resume(run, first, then, is_older):
    run(1, **PAPER, **first)
    if is_older:
        manifest = json.loads((run.folder / "run.json").read_text())
        manifest["format_version"] = 1
        del manifest["by_preset"], manifest["conditions"]
        manifest["settings"]["summarise"] = False
        (run.folder / "run.json").write_text(json.dumps(manifest))
    run.calls.clear()
    with pytest.raises(moot.InputError, match="summarise was"):
        run(2, **PAPER, **then)
    turns = run(1, **PAPER, **first).to_pandas(by="turn")
    assert not run.calls and set(turns["setting_summarise"]) == {not first}


def test_a_tool_is_known_by_what_the_model_is_told_of_it(run):
    def tool(description):
        bare = {"name": "echo", "args_schema": {"type": "object"}}
        return StructuredTool(func=lambda: "echo", description=description, **bare)

    run(1, tools=[tool("Repeats.")])
    assert run(1, tools=[tool("Repeats.")]).n == 1
    with pytest.raises(moot.InputError, match='description of echo was "Repeats'):
        run(2, tools=[tool("Never use this.")])


@pytest.mark.parametrize("budget", [None, 1.0])
def test_a_price_may_change_unless_a_budget_is_in_money(run, budget):
    def priced(price):
        table = {"model": ScriptedModel(), "price": {"input": price, "output": price}}
        return {"model": "dear", "models": {"dear": table}, "budget_cost": budget}

    run(1, **priced(1))
    with pytest.raises(moot.InputError, match="price of dear was") if budget else nullcontext():
        run(1, **priced(2))
