import asyncio

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import get_usage_metadata_callback
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph

import moot
from moot.testing import ScriptedModel
from tests.support import says

THREAD = {"configurable": {"thread_id": "1"}}


def voting(script, **settings):
    return moot.as_model("self-consistency", model=ScriptedModel(script), samples=3, **settings)


def test_the_majority_replies_and_the_message_says_how_it_was_decided():
    message = voting(says(9, 12, 12)).invoke("What is 15% of 80?")
    said = message.response_metadata
    assert (message.text, said["answer"], said["agreement"]) == ("The answer is 12.", "12", 2 / 3)
    assert (said["votes"], said["finish_reason"]) == ({"12": 2, "9": 1}, "stop")
    assert (said["usage"]["calls"], message.usage_metadata["output_tokens"]) == (3, 12)


def test_tokens_are_counted_once():
    with get_usage_metadata_callback() as counted:
        voting(says(1)).invoke("?")
    assert {name: usage["output_tokens"] for name, usage in counted.usage_metadata.items()} == {
        "self-consistency": 12
    }


def test_langchains_cache_does_not_mix_two_debates_up():
    cache = InMemoryCache()
    models = [voting(says(n)).model_copy(update={"cache": cache}) for n in (1, 2)]
    assert [model.invoke("?").text for model in models] == says(1, 2)


def parent(node, checkpointer=None):
    graph = StateGraph(MessagesState).add_node("chat", node).set_entry_point("chat")
    return graph.compile(checkpointer)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_parent_graph_sees_one_reply_and_stores_no_debate(is_async):
    model, saver = voting(says(9, 12, 12), stream_tokens=True), InMemorySaver()

    async def chat(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    asked = {"messages": [("user", "What is 15% of 80?")]}
    options = {"stream_mode": ["messages", "custom"], "subgraphs": True}
    if is_async:
        events = [event async for event in parent(chat, saver).astream(asked, THREAD, **options)]
    else:
        graph = parent(lambda state: {"messages": [model.invoke(state["messages"])]}, saver)
        events = list(graph.stream(asked, THREAD, **options))
    assert {(namespace, mode) for namespace, mode, _ in events} == {((), "messages")}
    assert "".join(message.text for _, _, (message, _) in events) == "The answer is 12."
    assert set(saver.storage["1"]) == {""}
    assert {namespace for _, namespace, _ in saver.writes} == {""}
    assert len(list(saver.list(THREAD))) == 3


def test_sampling_reaches_every_call(server, hosted):
    model = moot.as_model("debate", **hosted)
    model.invoke("2 + 2?", temperature=0.1, max_tokens=2000, seed=1)
    model.invoke("2 + 2?", seed=2)
    sent = [
        (body["temperature"], body.get("max_completion_tokens") or body.get("max_tokens"))
        for body in server.requests
    ]
    assert sent == [(0.1, 2000)] * 6 + [(0.7, None)] * 6
    assert len({body["seed"] for body in server.requests}) == 12


def test_a_table_that_overrules_a_request_is_named(server):
    table = {"model": "openai:test", "base_url": server.url, "temperature": 1.0}
    model = moot.as_model("cot", model="fixed", models={"fixed": table})
    notes = model.invoke("2 + 2?", temperature=0).response_metadata["notes"]
    assert notes == ["fixed kept the temperature in its table, which is 1.0."]


def test_a_reply_ends_at_a_stop_sequence_and_says_if_it_was_cut_off():
    model = voting("One, two. END Three. The answer is 3.")
    assert model.invoke("?", stop=["Three", "END"]).text == "One, two. "
    assert "".join(chunk.text for chunk in model.stream("?", stop=["END"])) == "One, two. "
    short = model.invoke("?", max_tokens=2)
    assert (short.text, short.response_metadata["finish_reason"]) == ("One, two.", "length")


@pytest.mark.parametrize("asked", [{"n": 2}, {"top_k": 3}, {"temperature": 7}, {"model": "other"}])
def test_what_a_call_cannot_have_is_refused(asked):
    with pytest.raises(moot.InputError, match=f"^{next(iter(asked))}: "):
        voting(says(1)).invoke("?", **asked)


def test_review_is_refused_since_a_model_cannot_pause():
    with pytest.raises(moot.InputError, match="review_below"):
        voting(says(1), review_below=0.5)


@pytest.mark.parametrize("streams", [False, True])
async def test_cancelling_a_call_cancels_its_agents(streams):
    started, cancelled = asyncio.Event(), asyncio.Event()

    async def forever(call):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    model = voting(forever)
    task = asyncio.ensure_future(anext(model.astream("?")) if streams else model.ainvoke("?"))
    await started.wait()
    task.cancel()
    await asyncio.wait_for(cancelled.wait(), 30)
