"""A debate inside someone else's graph."""

import asyncio
import operator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from pydantic import BaseModel

import moot
from moot.graphs import METHODS
from moot.testing import ScriptedModel

ASKED = {"messages": [HumanMessage("2 + 2?")]}
THREAD = {"configurable": {"thread_id": "1"}}


def parent_of(debate, state=MessagesState, context=None, checkpointer=None):
    graph = StateGraph(state, context).add_node("debate", debate)
    return graph.set_entry_point("debate").compile(checkpointer)


def echo(call):
    return f"The answer is {call.prompt.split('Question: ')[1].split('?')[0]}."


@pytest.mark.parametrize("method", METHODS)
def test_a_node_adds_exactly_one_message(method):
    messages = parent_of(moot.build(method, model=ScriptedModel())).invoke(ASKED)["messages"]
    assert [message.text for message in messages] == ["2 + 2?", "The answer is 42."]
    assert messages[1].response_metadata["agreement"] == 1
    assert messages[1].usage_metadata["total_tokens"] > 0


def test_it_does_so_under_a_reducer_that_only_appends():
    state = TypedDict("State", {"messages": Annotated[list, operator.add]})  # noqa: UP013
    assert len(parent_of(moot.build(model=ScriptedModel()), state).invoke(ASKED)["messages"]) == 2


@dataclass
class Tenant:
    agents: int
    model: str


@pytest.mark.parametrize("context", [Tenant(9, "gpt"), {"agents": 9, "model": "gpt"}])
def test_a_parents_context_is_ignored(context):
    parent = parent_of(moot.build("debate", model=ScriptedModel()), context=type(context))
    reply = parent.invoke(ASKED, context=context)["messages"][-1]
    assert reply.response_metadata["usage"]["calls"] == 6


def test_every_model_reads_the_whole_conversation():
    lookup = {"name": "orders", "args": {"id": 7}, "id": "call"}
    messages = [
        SystemMessage("Be formal."),
        HumanMessage("I am Ada."),
        AIMessage("Hello."),
        HumanMessage([{"type": "text", "text": "Where is my order?"}]),
        AIMessage("", tool_calls=[lookup]),
        ToolMessage("It left on Monday.", tool_call_id="call"),
    ]
    model = ScriptedModel()
    parent_of(moot.build("cmad", model=model)).invoke({"messages": messages})
    for call in model.calls:
        assert call.messages[0].text.startswith("Be formal.")
        parts = ("I am Ada.", "orders", "on Monday", "Question: Where is my order?")
        assert all(part in repr(call.messages) for part in parts)


def test_a_conversation_needs_a_user_message():
    with pytest.raises(moot.InputError, match="no user message"):
        moot.build(model=ScriptedModel()).invoke({"messages": [SystemMessage("Hi.")]})


def test_a_second_question_on_a_thread_starts_clean():
    model = ScriptedModel(echo)
    graph = moot.build("debate", model=model, checkpointer=InMemorySaver())
    graph.invoke({"question": "1?", "documents": ["stale"]}, THREAD, context={"rounds": 3})
    model.calls.clear()
    second = graph.invoke({"messages": [HumanMessage("2?")]}, THREAD)
    assert (second["answer"], len(second["turns"]), second["usage"]["calls"]) == ("2", 6, 6)
    assert not any("stale" in call.prompt for call in model.calls)
    assert graph.invoke({"question": "3?"}, THREAD)["answer"] == "3"
    assert "Conversation" not in model.calls[-1].prompt


def test_a_parents_thread_gains_one_message_for_each_question():
    parent = parent_of(
        moot.build("debate", model=ScriptedModel(echo)), checkpointer=InMemorySaver()
    )
    for question in ("1?", "2?"):
        messages = parent.invoke({"messages": [("user", question)]}, THREAD)["messages"]
    assert [m.text for m in messages] == ["1?", "The answer is 1.", "2?", "The answer is 2."]


@pytest.mark.parametrize("subgraphs", [False, True])
def test_by_default_the_messages_stream_carries_only_the_reply(subgraphs):
    parent = parent_of(moot.build(model=ScriptedModel()))
    parts = list(parent.stream(ASKED, stream_mode="messages", subgraphs=subgraphs))
    assert [(part[1] if subgraphs else part)[0].text for part in parts] == ["The answer is 42."]


async def test_on_request_tokens_stream_with_their_agent_and_round():
    parent = parent_of(moot.build("cmad", model=ScriptedModel(), stream_tokens=True))
    places = {"custom": set(), "messages": set()}
    async for _, mode, chunk in parent.astream(ASKED, stream_mode=list(places), subgraphs=True):
        labels = chunk[1] if mode == "messages" else chunk if chunk["event"] == "token" else {}
        places[mode].add((labels.get("round"), labels.get("agent")))
    turns = {(round_, agent) for round_ in (1, 2) for agent in (1, 2, 3)}
    assert places["custom"] == places["messages"] == turns | {(None, None)}


def test_stored_replies_still_emit_turns(tmp_path):
    graph = moot.build("debate", model=(model := ScriptedModel()), cache=tmp_path)
    for _ in range(2):
        events = [event["event"] for event in graph.stream(ASKED, stream_mode="custom")]
    assert events.count("turn") == len(model.calls) == 6


def test_callbacks_see_every_call(hosted):
    class Spy(BaseCallbackHandler):
        def on_chat_model_start(self, *_, metadata, **__):
            seen.append((metadata["template"], metadata["tenant"]))

    seen = []
    config = {"callbacks": [Spy()], "metadata": {"tenant": "a"}}
    parent_of(moot.build("cmad", **hosted)).invoke(ASKED, config)
    assert seen == [("strategies", "a"), *[("solve", "a")] * 3, *[("revise", "a")] * 3]


async def test_one_graph_serves_200_questions_at_once():
    graph = moot.build("debate", model=ScriptedModel(echo, delay=0.01), concurrency=64)
    outputs = await asyncio.gather(
        *(graph.ainvoke({"question": f"{n}?"}, context={"agents": 1 + n % 3}) for n in range(200))
    )
    for n, output in enumerate(outputs):
        assert [turn["answer"] for turn in output["turns"]] == [str(n)] * 2 * (1 + n % 3)
        assert output["usage"]["calls"] == len(output["turns"])


async def test_sync_functions_work_in_threads_and_in_a_running_loop(hosted):
    assert moot.ask("?", **hosted).answer == "4"
    assert moot.build(**hosted).invoke({"question": "?"})["answer"] == "4"
    assert moot.evaluate("example", limit=1, **hosted).n == 1
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda q: moot.ask(q, **hosted).answer, "abcd")) == {"4"}


def test_building_survives_the_fault_of_python_311s_parser_under_threads(monkeypatch):
    def parse(*_):
        raise SystemError("AST constructor recursion depth mismatch")

    moot.build(model=ScriptedModel())  # Imports may parse; they happen once, under a lock.
    with monkeypatch.context() as patch:
        patch.setattr("ast.parse", parse)
        graph = moot.build(model=ScriptedModel(), agents=2)
    fields = graph.get_context_jsonschema()["properties"]
    assert all(field["description"] for field in fields.values())


class Refund(BaseModel):
    dollars: int


@pytest.mark.parametrize("schema", [Refund, Refund.model_json_schema()])
@pytest.mark.parametrize(
    ("second", "expected"), [('```json\n{"dollars": 42}\n```', {"dollars": 42}), ("No.", None)]
)
def test_a_structured_reply_is_checked_and_asked_for_again(schema, second, expected):
    judge = ScriptedModel(lambda call: second if "refused" in call.prompt else '{"dollars": "x"}')
    result = moot.ask("?", method="cot", model=ScriptedModel(), judge=judge, output_schema=schema)
    assert (result.structured, result.answer, result.usage.calls) == (expected, "42", 3)
    assert bool(result.notes) == (expected is None)


def test_a_budget_leaves_room_for_the_structure():
    settings = {"judge": ScriptedModel('{"dollars": 42}'), "output_schema": Refund}
    result = moot.ask("?", model=ScriptedModel(), budget_calls=3, **settings)
    assert (result.structured, result.usage.calls) == ({"dollars": 42}, 3)


def test_a_rewritten_question_keeps_the_system_message_and_the_conversation():
    messages = [SystemMessage("Be formal."), HumanMessage("And the red one?")]
    model = ScriptedModel()
    moot.build("cot", model=model).invoke({"question": "Red kettle's price?", "messages": messages})
    assert model.calls[0].messages[0].text == "Be formal."
    assert "And the red one?\n\nQuestion: Red kettle's price?" in model.calls[0].prompt


def test_the_message_is_never_empty_and_says_what_happened():
    reply = parent_of(moot.build("cot", model=ScriptedModel(""))).invoke(ASKED)["messages"][-1]
    assert "could not" in reply.text and "empty reply" in reply.response_metadata["notes"][0]
