"""A debate in a long-lived process, among other work."""

import asyncio
import sqlite3
from dataclasses import dataclass

import pytest
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

import moot
from moot.testing import ScriptedModel
from tests.support import says

THREAD = {"configurable": {"thread_id": "1"}}
WORDS = "Here is what I make of it. " * 10


def parent_of(node, context=None, **options):
    return (
        StateGraph(MessagesState, context)
        .add_node("a", node)
        .set_entry_point("a")
        .compile(**options)
    )


def stored_bytes(value):
    if isinstance(value, SqliteSaver):
        sizes = (
            "length(checkpoint) + length(metadata)) FROM checkpoints",
            "length(value)) FROM writes",
        )
        return sum(value.conn.execute(f"SELECT total({size}").fetchone()[0] for size in sizes)
    if isinstance(value, InMemorySaver):
        return stored_bytes([value.storage, value.writes, value.blobs])
    if isinstance(value, dict | list | tuple):
        return sum(map(stored_bytes, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, bytes) else 0


@pytest.mark.parametrize("nested", [True, False])
@pytest.mark.parametrize(
    "new_saver",
    [InMemorySaver, lambda: SqliteSaver(sqlite3.connect(":memory:", check_same_thread=False))],
)
def test_the_middle_turn_of_a_200_turn_thread_stores_under_twice_a_plain_nodes(new_saver, nested):
    model = ScriptedModel(f"{WORDS}The answer is 4.")
    reply = moot.build("debate", model=model).invoke({"question": "?"})["messages"][-1]

    def growth(graph, said):
        history = [
            m for n in range(100) for m in (("user", WORDS), said.model_copy(update={"id": str(n)}))
        ]
        graph.invoke({"messages": [*history, ("user", "First?")]}, THREAD)
        before = stored_bytes(graph.checkpointer)
        assert len(graph.invoke({"messages": [("user", "Next?")]}, THREAD)["messages"]) == 204
        return stored_bytes(graph.checkpointer) - before

    plain = parent_of(lambda _: {"messages": [AIMessage(reply.text)]}, checkpointer=new_saver())
    if nested:
        debate = parent_of(moot.build("debate", model=model), checkpointer=new_saver())
    else:
        debate = moot.build("debate", model=model, checkpointer=new_saver())
    assert growth(debate, reply) < 2 * growth(plain, AIMessage(reply.text))
    said = [message.text for message in model.calls[-1].messages if message.type == "human"]
    assert said[:-1] == [WORDS.strip()] * 100 + ["First?"]


def test_a_nested_debate_still_has_the_conversation_after_a_review():
    model = ScriptedModel(says(1, 2, 3))
    parent = parent_of(
        moot.build("debate", model=model, review_below=1), checkpointer=InMemorySaver()
    )
    parent.invoke({"messages": [("user", "I am Ada."), ("ai", "Hello."), ("user", "Who?")]}, THREAD)
    parent.invoke(Command(resume={"action": "hint", "hint": "Read."}), THREAD)
    assert len(model.calls) == 12 and model.calls[-1].messages[0].text == "I am Ada."
    assert len(parent.invoke(Command(resume="accept"), THREAD)["messages"]) == 4


def test_a_plain_node_of_ones_own_method_sees_the_messages():
    def build(resources):
        graph = moot.DebateGraph(resources)
        graph.add_node("peek", lambda state: seen.extend(state["messages"]))
        return graph.add_edge("begin", "peek").add_rounds()

    seen = []
    parent_of(moot.build(build, model=ScriptedModel())).invoke({"messages": [("user", "Who?")]})
    assert [message.text for message in seen] == ["Who?"]


async def test_a_queue_that_uses_up_the_time_is_named():
    graph = moot.build("cot", model=ScriptedModel(delay=60), concurrency=1)
    first = asyncio.create_task(graph.ainvoke({"question": "1?"}))
    await asyncio.sleep(0.1)
    with pytest.raises(moot.BudgetError, match="Raise concurrency"):
        await graph.ainvoke({"question": "2?"}, context={"budget_seconds": 0.5})
    first.cancel()


@pytest.mark.parametrize("method", ["debate", "cmad"])
def test_a_parents_recursion_limit_does_not_count_the_debates_steps(method):
    parent = parent_of(moot.build(method, model=ScriptedModel(), rounds=4))
    output = parent.invoke({"messages": [("user", "?")]}, {"recursion_limit": 10})
    assert output["messages"][-1].text == "The answer is 42."


def test_a_failed_debate_is_a_tool_error():
    failing = moot.as_tool("debate", model=ScriptedModel(OSError("down")), retries=0)
    message = failing.invoke(
        {"type": "tool_call", "name": "debate", "args": {"question": "?"}, "id": "1"}
    )
    assert message.status == "error" and "down" in message.text


@dataclass
class Tenant:
    name: str


def test_a_tool_is_given_its_runtime(tmp_path):
    @tool
    def balance(account: str, runtime: ToolRuntime) -> str:
        """Look up a balance."""
        asked = runtime.state["messages"][-1].text
        return f"{runtime.store.get((runtime.context.name,), account).value['left']} for {asked}"

    def script(call):
        request = AIMessage(
            "", tool_calls=[{"name": "balance", "args": {"account": "a"}, "id": "1"}]
        )
        return (
            f"It is {call.prompt} The answer is 7." if call.messages[-1].type == "tool" else request
        )

    store = InMemoryStore()
    store.put(("acme",), "a", {"left": 7})
    debate = moot.build("cot", model=ScriptedModel(script), tools=[balance], cache=tmp_path)
    output = parent_of(debate, Tenant, store=store).invoke(
        {"messages": [("user", "Left?")]}, context=Tenant("acme")
    )
    assert output["messages"][-1].text.startswith("It is 7 for Left?")
