"""A judge writes one reply from all of them, and it streams."""

import asyncio

import pytest
from langchain_core.messages import AIMessage

import moot
from moot.testing import ScriptedModel
from tests.support import says
from tests.support.server import events

VIEWS = ["Encrypt the backups.", "It costs too much."]
WHOLE = "Encrypt the backups, though that costs more."
COUNCIL = {"answer_type": "open", "vote": "synthesis", "rounds": 1, "agents": 2}


def judge(text=WHOLE):
    return ScriptedModel(lambda call: "[[1], [2]]" if call.template == "group" else text, name="j")


def council(**settings):
    settings = {"model": ScriptedModel(VIEWS), "judge": judge(), **COUNCIL, **settings}
    return moot.build("debate", **settings)


def streamed(graph, is_async=False):
    given, modes = {"question": "Ship it?"}, ["messages", "custom", "values"]

    async def gather():
        return [part async for part in graph.astream(given, stream_mode=modes)]

    parts = asyncio.run(gather()) if is_async else list(graph.stream(given, stream_mode=modes))
    chunks = [part[0] for mode, part in parts if mode == "messages"]
    custom = [part for mode, part in parts if mode == "custom" and "reply_" in part["event"]]
    return chunks, custom, parts[-1][1]


def test_the_judge_reads_each_persona_and_its_words_are_the_answer():
    writer = judge()
    output = council(judge=writer, strategy=["a guard", "an accountant"]).invoke({"question": "?"})
    assert output["answer"] == output["reply"] == output["messages"][-1].text == WHOLE
    assert "The view of an accountant:\nIt costs too much." in writer.calls[-1].prompt
    assert "The answer is" not in writer.calls[-1].prompt
    assert (output["agreement"], output["tie"], output["notes"]) == (0.5, False, [])


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("thinking", ["", "<think> Let me see. </think> "])
def test_it_streams_once_and_without_its_thinking(is_async, thinking):
    chunks, custom, output = streamed(council(judge=judge(thinking + WHOLE)), is_async)
    assert len(chunks) == len(WHOLE.split())
    assert "".join(c.text for c in chunks) == "".join(e["text"] for e in custom) == WHOLE
    assert {chunk.id for chunk in chunks} == {output["messages"][-1].id}


def test_a_stored_synthesis_streams_too(tmp_path):
    for _ in range(2):
        chunks, custom, _ = streamed(council(cache=tmp_path))
        assert "".join(c.text for c in chunks) == "".join(e["text"] for e in custom) == WHOLE


@pytest.mark.parametrize(("start", "restarts"), [("Encrypt the", 0), ("Never", 1)])
def test_a_stream_that_breaks_is_not_doubled(server, hosted, start, restarts):
    delta = {"index": 0, "delta": {"role": "assistant", "content": start}}
    faults = [events({"id": "1", "created": 0, "model": "test", "choices": [delta]})]
    server.reply = lambda body: WHOLE
    server.fault = lambda body: faults.pop() if "Combine" in str(body) and faults else None
    chunks, custom, output = streamed(council(judge=hosted["model"], base_url=server.url))
    assert sum(event["event"] == "reply_restart" for event in custom) == restarts
    assert "".join(c.text for c in chunks if c.id == output["messages"][-1].id) == WHOLE


def test_cut_off_replies_are_noted():
    cut = AIMessage("Encrypt the", response_metadata={"finish_reason": "length"})
    graph = council(model=ScriptedModel([cut, "No."]), judge=judge(cut))
    notes = " ".join(graph.invoke({"question": "?"})["notes"])
    assert "agent 1 was cut off" in notes and "synthesis prompt was cut off" in notes


def test_without_a_judge_one_reply_stands():
    chunks, _, output = streamed(council(judge=judge(ValueError("No."))))
    assert "".join(chunk.text for chunk in chunks) == output["reply"] == VIEWS[0]
    assert "no synthesis" in output["notes"][-1]


def test_a_budget_leaves_room_for_it():
    output = council(agents=6, budget_calls=4).invoke({"question": "?"})
    assert (output["reply"], output["usage"]["calls"]) == (WHOLE, 4)


@pytest.mark.parametrize(
    ("text", "answer", "agreement", "note"),
    [
        ("The answer is 5.", "5", 1 / 3, ""),
        ("The answer is 9.", "9", 0, "no agent gave"),
        ("Who can say?", "4", 2 / 3, "no short answer"),
    ],
)
def test_a_short_answer_is_the_one_that_the_reply_gives(text, answer, agreement, note):
    settings = {"model": ScriptedModel(says(4, 4, 5)), "judge": judge(text), "rounds": 1}
    result = moot.ask("?", method="debate", vote="synthesis", **settings)
    assert (result.reply, result.answer, result.agreement) == (text, answer, agreement)
    assert note in "".join(result.notes) and bool(note) == bool(result.notes)


def test_it_is_graded_and_replayed(tmp_path):
    writer = ScriptedModel(
        lambda call: {"group": "[[1], [2]]", "grade": "Yes"}.get(call.template, WHOLE)
    )
    settings = {**COUNCIL, "method": "debate", "model": ScriptedModel(VIEWS), "judge": writer}
    found = moot.evaluate([{"question": "?", "gold": "Encrypt."}], out=tmp_path / "a", **settings)
    (row,) = moot.replay(found.folder, vote="synthesis", out=tmp_path / "b").rows()
    assert (row["answer"], row["correct"], row["usage"]["calls"]) == (WHOLE, True, 4)


def test_a_rejected_reply_is_left_out():
    writer = judge()
    graph = council(judge=writer, check=lambda turn: "Rude." if turn.agent == 2 else None)
    assert graph.invoke({"question": "?"})["reply"] == WHOLE
    assert VIEWS[1] not in writer.calls[-1].prompt


def test_an_escalation_joins_the_council():
    writer = judge()
    graph = council(judge=writer, escalate=ScriptedModel("Wait.", name="d"))
    output = graph.invoke({"question": "?"})
    assert (output["reply"], output["stop_reason"]) == (WHOLE, "escalated")
    assert all(view in writer.calls[-1].prompt for view in (*VIEWS, "conflicts with it:\nWait."))


def test_personas_who_were_not_asked_are_named():
    graph = council(agents=3, strategy=["a guard", "a clerk", "a lawyer"], budget_calls=4)
    assert "were not asked: a lawyer." in " ".join(graph.invoke({"question": "?"})["notes"])
