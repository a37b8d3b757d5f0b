"""The call store when it is damaged, full, or old; and a process that forks."""

import os
import signal
import sqlite3
from contextlib import closing

import pytest

import moot
from moot.errors import CallError, StoreError
from moot.models import Reply
from tests.models.services import ANSWER, NOVA, Service, chat


def overwrite(folder, reply):
    with closing(sqlite3.connect(folder / "calls.sqlite")) as db, db:
        db.execute("UPDATE calls SET reply = ?", [reply])


def assert_one_line(raised, cause):
    assert not isinstance(raised.value, CallError)
    assert "calls.sqlite" in str(raised.value) and "\n" not in str(raised.value)
    assert cause in str(raised.value)


@pytest.mark.parametrize("row", ['{"text": "torn', "{}", b"\xff\x00", 7])
def test_a_corrupt_row_is_one_line(server, hosted, tmp_path, row):
    moot.ask("?", method="cot", cache=tmp_path, **hosted)
    overwrite(tmp_path, row)
    with pytest.raises(StoreError) as raised:
        moot.ask("?", method="cot", cache=tmp_path, **hosted)
    assert_one_line(raised, "a stored reply is damaged")
    assert len(server.requests) == 1


def test_damaged_pages_are_one_line(server, tmp_path):
    first = Service.of(server, "spec", cache=tmp_path)
    first.call()
    first.caller.store.close()
    path = tmp_path / "calls.sqlite"
    path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\xff"))
    with pytest.raises(StoreError) as raised:
        Service.of(server, "spec", cache=tmp_path).call()
    assert_one_line(raised, "malformed")


def test_a_full_store_is_one_line_and_the_call_is_not_repeated(server, tmp_path):
    service = Service.of(server, "spec", cache=tmp_path)
    service.caller.store._db.execute("PRAGMA max_page_count = 3")
    server.reply = lambda _: "Long. " * 5000
    with pytest.raises(StoreError) as raised:
        service.call()
    assert_one_line(raised, "database or disk is full")
    assert len(server.requests) == 1


def test_an_empty_reply_in_an_old_store_is_replaced(server, tmp_path):
    service = Service.of(server, "spec", cache=tmp_path)
    service.call()
    overwrite(tmp_path, Reply(text="", input_tokens=1, output_tokens=0).model_dump_json())
    assert [service.call().text for _ in range(2)] == [ANSWER] * 2
    assert len(server.requests) == 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows cannot fork.")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kind", ["spec", "object", "bedrock"])
def test_a_graph_works_on_both_sides_of_a_fork(server, tmp_path, kind):
    table = {
        "spec": {"model": "openai:test", "base_url": server.url},
        "object": {"model": chat(server)},
        "bedrock": {"model": NOVA, "base_url": server.root},
    }[kind]
    graph = moot.build("cot", model="m", models={"m": table}, cache=tmp_path, retries=0)

    def answers(*questions):
        return {graph.invoke({"question": question})["answer"] for question in questions}

    assert answers("Before?") == {"4"}
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os._exit(answers("Before?", "In the child?") != {"4"})
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert answers("In the child?", "After?") == {"4"}
    before, in_child, _ = server.ports
    assert in_child != before
