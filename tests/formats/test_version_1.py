"""What the last release of format 1 stored, in version-1-final.zip, which never changes.

Its runs are of `sums` on `by_seed`, with the settings below and, where the name says so,
`adaptive`, `history="summary"` or `"whole"`, or `seeding="seat"`. Its threads are debates of
`says(1, 2, 2)`, each paused before the node that it is named after. `cascade` is a policy that
escalates to a debate.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

import moot
from moot.testing import ScriptedModel
from tests.support import says, sums
from tests.support.server import STRATEGIES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def by_seed(body):
    if "techniques" in body["messages"][-1]["content"]:
        return STRATEGIES
    whole = " ".join(message["content"] for message in body["messages"])
    gold = int(whole.split("What is ")[-1].split()[0]) + 2
    return f"The answer is {gold if body['seed'] % 3 else gold + 1 + body['seed'] % 2}."


def within(problem, result, tolerance):
    return abs(int(result.answer) - int(problem.gold)) <= tolerance


A, BOTH = {"model": "vllm:a"}, {"model": ["vllm:a", "vllm:b"]}
DEBATE = {**A, "method": "debate"}
RUNS = [
    ("default", {**A, "keep_prompts": True}),
    ("adaptive", DEBATE),
    ("adaptive", {**DEBATE, "lead": 2}),
    ("quorum", {**DEBATE, "lead": 3, "agents": 4, "topology": "star"}),
    ("summary", {**DEBATE, "summarise": True}),
    ("whole", {**A, "method": "cmad", "preset": "paper", "history": "fresh", "summarise": False}),
    ("paper", {**A, "method": "cmad", "preset": "paper"}),
    ("seat", {**BOTH, "method": "debate"}),
    ("reconcile", {**A, "method": "reconcile"}),
    ("reconcile-adaptive", {**A, "method": "reconcile"}),
    (
        "escalated",
        {**A, "method": "self-consistency", "samples": 2, "lead": 2, "escalate": "vllm:b"},
    ),
    ("judged", {**DEBATE, "vote": "judge"}),
    ("graded", {**A, "method": "cot", "grader": partial(within, tolerance=1)}),
    ("by-policy", {"policy": "policy"}),
    ("by-cascade", {"policy": "cascade"}),
]


@pytest.fixture
def served(tmp_path, monkeypatch, server):
    """The archive is in the working folder."""
    shutil.unpack_archive(Path(__file__).with_name("version-1-final.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    server.reply = by_seed
    return {"base_url": server.url, "progress": False}


def outcomes(rows):
    keys = ("answer", "correct", "stop_reason", "usage", "confidence", "notes")
    return {row["id"]: ([row[key] for key in keys], len(row["turns"])) for row in rows}


@pytest.mark.parametrize(("name", "settings"), RUNS)
def test_a_run_opens_replays_and_resumes_as_it_was_with_no_call(served, server, name, settings):
    log = Path(name, "results.jsonl")
    lines = log.read_text().splitlines(keepends=True)
    before = outcomes(map(json.loads, lines))
    assert outcomes(moot.load_run(name).rows()) == outcomes(moot.replay(name).rows()) == before
    log.write_text(lines[0])
    for _ in range(2):
        found = moot.evaluate(sums(6), out=name, **served, **settings)
        assert (outcomes(found.rows()), server.requests) == (before, [])
    assert json.loads(Path(name, "run.json").read_text())["format_version"] == 2


def test_an_adaptive_run_is_not_resumed_with_another_lead(served):
    with pytest.raises(moot.InputError, match="lead was null and is now 3"):
        moot.evaluate(sums(6), out="adaptive", lead=3, **served, **DEBATE)


def test_everything_is_in_one_report(served):
    folders = [path.parent for path in Path().glob("*/run.json")]
    page = moot.write_report(*folders, out="page.html").read_text(encoding="utf-8")
    assert len(folders) == 21
    assert all(part in page for part in ("debate+adaptive", "CMAD training", "iteration 1 is kept"))


def test_a_comparisons_adaptive_arm_resumes_under_its_label(served, server):
    before = moot.load_run("compare")
    log = Path("compare/debate+adaptive/seed-1/results.jsonl")
    log.write_text(log.read_text().splitlines(keepends=True)[0])
    arms = {"cot": {"method": "cot"}, "debate+adaptive": {"method": "debate"}}
    found = moot.compare(sums(6), arms=arms, out="compare", **served, **A)
    assert (found.verdict, server.requests) == (before.verdict, [])


def test_its_further_seeds_run_as_the_first_did(served):
    arms = {"debate+adaptive": {"method": "debate"}}
    found = moot.compare(sums(6), arms=arms, out="compare", repeats=2, **served, **A)
    (arm,) = (arm for arm in found.arms if arm.label in arms)
    assert all("quorum" in set(run.to_pandas()["stop_reason"]) for run in arm.runs)


def test_an_adaptive_run_with_no_results_takes_the_lead_that_it_is_given(served):
    Path("adaptive/results.jsonl").unlink()
    found = moot.evaluate(sums(6), out="adaptive", lead=2, **served, **DEBATE)
    assert set(found.to_pandas()["stop_reason"]) <= {"lead", "rounds"}


def test_a_grid_resumes(served, server):
    before = moot.grid("grid").to_markdown()
    next(Path("grid").rglob("results.jsonl")).unlink()
    axes = {"data": ["sums.json"], "method": ["cot", "debate"], "seed": [0, 1]}
    assert moot.grid(axes, out="grid", **served, **A).to_markdown() == before
    assert server.requests == []


def test_a_policy_that_is_tuned_again_is_the_same_policy(served, server):
    before = moot.load_run("policy")
    tuning = {"samples": 4, "methods": "debate", "max_error": 0.4}
    assert moot.tune(sums(12), out="policy", **tuning, **served, **BOTH).policy == before.policy
    assert moot.evaluate(sums(6), out="by-policy", policy="policy", **served).n == 6
    assert server.requests == []


def test_a_store_of_calls_is_still_found(served, server):
    found = moot.ask(
        "What is 7 plus 2?", method="debate", cache="store", base_url=server.url, **BOTH
    )
    assert (found.usage.calls, server.requests) == (6, [])


@pytest.mark.slow
def test_trainings_resume_from_their_calls(served, server):
    from tests.support.models import small_model

    small_model("small")
    for log in Path().glob("*/iteration-1/*/results.jsonl"):
        log.unlink()
    training = {"model": "vllm:small", "validation": 1, "iterations": 1, "lora_rank": 1, **served}
    assert moot.train_cmad(sums(4), out="generator", **training).iterations[1].fit
    assert moot.train_cmad(sums(4), out="library", learner="library", **training).iterations[1].fit
    assert moot.train_mlc(sums(6), out="team", updates=20, agents=2, **training).untrained
    assert server.requests == []


NODES = ("begin", "assign", "speak", "choose", "summarise", "decide", "review", "respond")
THREADS = {
    **{f"debate {node}": 6 for node in NODES},
    "summary summarise": 7,
    "cmad strategies": 7,
    "cot review": 1,
    "reconcile choose": 6,
    "reviewed": 6,
}


@pytest.mark.parametrize(("name", "calls"), THREADS.items())
def test_a_thread_that_paused_anywhere_goes_on(served, name, calls):
    method = name.split()[0] if name.split()[0] in ("cmad", "cot", "reconcile") else "debate"
    model, thread = ScriptedModel(says(1, 2, 2)), {"configurable": {"thread_id": name}}
    with SqliteSaver.from_conn_string("threads.sqlite") as saver:
        graph = moot.build(method, model=model, checkpointer=saver)
        paid = graph.get_state(thread).values.get("usage", {}).get("calls", 0)
        output = graph.invoke(Command(resume="accept") if name == "reviewed" else None, thread)
    assert (output["answer"], output["usage"]["calls"]) == ("1" if method == "cot" else "2", calls)
    assert len(model.calls) == calls - paid
    assert [message.type for message in output["messages"]] == ["human", "ai"]


@pytest.mark.parametrize("name", ["cmad strategies", "debate summarise", "debate speak"])
def test_the_new_default_method_refuses_such_a_thread_and_loses_nothing(served, name):
    model, thread = ScriptedModel(says(1, 2, 2)), {"configurable": {"thread_id": name}}
    with SqliteSaver.from_conn_string("threads.sqlite") as saver:
        default = moot.build(model=model, checkpointer=saver)
        with pytest.raises(moot.InputError, match="the method that it began with"):
            default.invoke(None, thread)
        named = moot.build(name.split()[0], model=model, checkpointer=saver)
        assert named.invoke(None, thread)["answer"] == "2"


def test_a_new_question_may_follow_a_debate_that_was_left_paused(served):
    with SqliteSaver.from_conn_string("threads.sqlite") as saver:
        default = moot.build(model=ScriptedModel(), checkpointer=saver)
        thread = {"configurable": {"thread_id": "cmad strategies"}}
        assert default.invoke({"question": "And now?"}, thread)["answer"] == "42"
