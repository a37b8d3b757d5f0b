"""What each format version stored must open whole in every later Moot."""

import json
import shutil
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

import moot
from moot.records import FORMAT_VERSION
from tests.formats.make import THREAD, TRAINING, reviewed
from tests.support import sums
from tests.support.models import small_model


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"version-{request.param}.zip"), tmp_path)
    return tmp_path


@pytest.fixture
def served(server):
    return {"model": "vllm:small", "base_url": server.url}


def test_an_evaluation_keeps_its_figures_and_turns(stored):
    found = moot.load_run(stored / "eval")
    assert (found.n, found.n_correct, found.usage.calls) == (4, 1, 28)
    assert list(found.to_pandas()["correct"]) == [False, False, True, False]
    assert [len(moot.Result(**row).turns) for row in found.rows()] == [6] * 4


def test_a_comparison_keeps_its_arms(stored):
    arms = moot.load_run(stored / "compare").arms
    assert {arm.label: arm.calls for arm in arms} == {
        "cot": 1,
        "debate": 6,
        "self-consistency@6": 6,
    }


def test_a_run_resumes_from_its_stored_calls(stored, served, server):
    (stored / "eval" / "results.jsonl").unlink()
    found = moot.evaluate(
        sums(4), out=stored / "eval", method="cmad", prompts=stored / "prompts", **served
    )
    assert (found.n_correct, found.usage.calls, server.requests) == (1, 28, [])


def test_a_finished_run_gets_its_prompts_from_its_stored_calls(stored, served, server):
    run = {
        "out": stored / "eval",
        "prompts": stored / "prompts",
        "keep_prompts": True,
        "method": "cmad",
    }
    calls = moot.evaluate(sums(4), **run, **served).to_pandas(by="call")
    assert (calls.prompt.notna().sum(), calls.of_turn.sum(), server.requests) == (28, 24, [])


def test_a_team_trains_further(stored, served, server, monkeypatch):
    monkeypatch.chdir(stored)
    small_model("small")
    further = {**TRAINING, **served, "iterations": 2, "prompts": "prompts"}
    trained = moot.train_mlc(sums(8), out="team", updates=20, **further)
    assert [it.learning.losses[-1]["update"] for it in trained.history] == [20, 40]
    assert len(server.answered) == 8 * 6
    has_baseline = (stored / "team/untrained").exists()
    assert bool(trained.untrained) == has_baseline != ("no debates of the un" in trained.summary())


def test_one_report_covers_every_kind_of_folder(stored):
    page = moot.write_report(*(stored / name for name in ("compare", "generator", "team")))
    text = page.read_text(encoding="utf-8")
    assert all(
        part in text
        for part in ("self-consistency@6", "Solve it with algebra", "iteration 1 is kept")
    )
    assert ("no debates of the untrained team" in text) != (stored / "team/untrained").exists()


def test_a_generators_adapter_is_served(stored, served, server):
    moot.ask("What is 9 plus 2?", generator=stored / "generator", **served)
    assert Path(server.adapters[server.requests[0]["model"]]).is_relative_to(stored / "generator")


def test_a_librarys_strategies_are_shown(stored, served, server):
    moot.ask("What is 9 plus 7?", generator=stored / "library", **served)
    assert "plus 2?" in json.dumps(server.requests[0]["messages"])


def test_a_team_takes_the_roles_that_it_took(stored, served, server):
    (then,) = map(
        json.loads, next(stored.glob("team/*/validation/*.jsonl")).read_text().splitlines()
    )
    now = moot.ask(then["question"], method="mlc", team=stored / "team", vote="weighted", **served)
    assert [turn.role for turn in now.turns] == [turn["role"] for turn in then["turns"]]
    assert len(server.adapters) == len(list(stored.glob("team/*/agent-*"))) > 0


def test_a_debate_that_waited_for_review_goes_on(stored):
    with SqliteSaver.from_conn_string(str(stored / "threads.sqlite")) as saver:
        output = reviewed(saver).invoke(Command(resume={"action": "hint", "hint": "No."}), THREAD)
    assert [turn["attempt"] for turn in output["turns"]] == [1] * 6 + [2] * 6


each_manifest = pytest.mark.parametrize(
    ("manifest", "use"),
    [
        ("eval/run.json", lambda folder, _: moot.load_run(folder)),
        ("generator/generator.json", lambda folder, model: moot.build(generator=folder, **model)),
        ("team/team.json", lambda folder, model: moot.build("mlc", team=folder, **model)),
    ],
    ids=["run", "generator", "team"],
)


@each_manifest
def test_a_manifest_without_its_entries_is_named(stored, served, manifest, use):
    path = stored / manifest
    path.write_text('{"format_version": 1}')
    with pytest.raises(moot.InputError, match=f"{path.name}.* damaged"):
        use(path.parent, served)


@each_manifest
def test_a_newer_format_asks_for_an_upgrade(stored, served, manifest, use):
    path = stored / manifest
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(moot.InputError, match=r"format version 99.*Upgrade Moot"):
        use(path.parent, served)
