"""A forked child has its parent's models and locks, and none of its threads."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import HumanMessage

from moot.learned import embedding
from moot.learned.cmad import library
from moot.models import resolve
from moot.models.embedded import chat
from moot.models.embedded.loading import best_device
from moot.settings import Settings

pytestmark = pytest.mark.skipif(
    not hasattr(os, "fork") or best_device() != "cpu", reason="needs fork, and no GPU"
)


def in_a_child(work):
    context = multiprocessing.get_context("fork")
    results, sent = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sent.send(work()))
    child.start()
    sent.close()
    try:
        assert results.poll(120), "the child hangs"
        return results.recv()
    finally:
        child.kill()
        child.join()


def test_an_embedded_model_answers_in_a_child_and_still_in_its_parent(small):
    model = resolve(small, Settings()).chat.model_copy(update={"max_tokens": 8})

    def reply():
        return model.invoke([HumanMessage("Why?")]).text

    before = reply()
    with chat._workers_lock:  # As if another thread were making a call.
        assert in_a_child(reply) == before
    assert reply() == before


def test_a_library_is_searched_in_a_child(embedder, tmp_path):
    entries = [{"question": question, "strategies": []} for question in ("Why?", "How many?")]
    library.Library.write(tmp_path, entries, embedder)
    found = library.Library(tmp_path, embedder)

    def nearest():  # In a thread, as in a debate.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(found.nearest, "Why?", 2).result()

    with embedding._lock, library._lock:
        assert in_a_child(nearest) == entries
