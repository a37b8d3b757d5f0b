"""Runs and paused threads that Moot 0.1 wrote, in version-1-debates.zip, which never changes.

Its runs are of `sums` on vllm: models that answered 2, 3 or 4 by their seed. Its threads are
adaptive debates of `says(1, 2, 2)`, each paused before the node that it is named after.
"""

import shutil
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

import moot
from moot.prompts import library
from moot.storage.manifests import RunDefaults
from moot.testing import ScriptedModel
from tests.support import says, sums

TEAM = {"method": "debate", "model": ["vllm:a", "vllm:b"]}


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version-1-debates.zip"), tmp_path)
    return tmp_path


def answers(found):
    return list(found.to_pandas()["answer"])


@pytest.mark.parametrize(
    ("run", "count", "settings"),
    [("mixed", 6, TEAM), ("money", 2, {"method": "agora", "model": "vllm:a"})],
)
def test_a_run_resumes_with_no_call_after_every_prompt_has_changed(
    stored, server, monkeypatch, run, count, settings
):
    edited = {name: f"Now: {text}" for name, text in library._built_in().items()}
    monkeypatch.setattr(library, "_built_in", lambda: edited)
    before = moot.load_run(stored / run)
    (stored / run / "results.jsonl").unlink()
    after = moot.evaluate(sums(count), out=stored / run, base_url=server.url, **settings)
    assert (server.requests, after.usage, after.accuracy) == ([], before.usage, before.accuracy)


def test_a_mixed_team_finds_its_calls_in_the_store(stored, server):
    as_then = {"pinned_prompts": RunDefaults.of(stored / "mixed").prompts, "shuffle_peers": False}
    served = {"cache": stored / "mixed", "base_url": server.url, "history": "fresh"}
    result = moot.ask("What is 0 plus 2?", **served, **as_then, **TEAM)
    assert (result.usage.calls, server.requests) == (6, [])


@pytest.mark.parametrize("new", [{"lead": 2}, {"topology": "star"}, {"history": "chat"}])
def test_a_newer_setting_is_compared_with_what_was_then_in_force(stored, server, new):
    with pytest.raises(moot.InputError, match=f"{next(iter(new))} was"):
        moot.evaluate(sums(6), out=stored / "mixed", base_url=server.url, **TEAM, **new)


def test_a_run_that_is_extended_is_read_again(stored, server):
    assert moot.load_run(stored / "words").accuracy == 0
    server.reply = lambda _: "The answer is valid."
    data = [{"question": f"Is argument {n} valid?", "gold": "valid"} for n in range(4)]
    served = {"method": "cot", "model": "vllm:a", "base_url": server.url}
    with pytest.warns(UserWarning, match="changed 2 of its results"):
        found = moot.evaluate(data, limit=4, out=stored / "words", **served)
    assert (found.accuracy, found.n, len(server.requests)) == (1, 4, 2)


def test_a_replay_works_as_far_as_enough_was_recorded(stored):
    assert moot.replay(stored / "words").accuracy == 1
    whole = moot.load_run(stored / "vote")
    assert (same := moot.replay(stored / "vote")).usage == whole.usage
    assert answers(same) == answers(whole)
    with pytest.warns(UserWarning, match="estimated tokens"):
        early = moot.replay(stored / "vote", lead=2)
    assert early.usage.estimated and early.usage.total_tokens == 15 * early.usage.calls < 15 * 36
    assert moot.replay(stored / "mixed", vote="all-rounds").n_errors == 0
    with pytest.warns(UserWarning, match="not recorded"):
        assert moot.replay(stored / "mixed", topology="star").n_errors == 6


@pytest.mark.parametrize("node", ["assign", "speak", "choose", "summarise", "decide", "respond"])
def test_a_thread_that_paused_anywhere_goes_on(stored, node):
    model = ScriptedModel(says(1, 2, 2))
    with SqliteSaver.from_conn_string(str(stored / "threads.sqlite")) as saver:
        graph = moot.build("debate", model=model, checkpointer=saver)
        thread = {"configurable": {"thread_id": node}}
        output = graph.invoke(None, thread)
        assert (output["answer"], output["backing"], output["usage"]["calls"]) == ("2", 2 / 3, 6)
        assert all("I am Ada." in call.messages[0].text for call in model.calls)
        later = graph.invoke({"messages": [("user", "And now?")]}, thread)
    assert [message.type for message in later["messages"]] == ["human", "ai"] * 3
