"""Tools and structured replies, through the chat model and through the server."""

import json

import openai
import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, field_validator, model_validator

import moot
from moot.testing import ScriptedModel

ASKED = [{"role": "user", "content": "Refund my kettle."}]
VOTE = {"method": "self-consistency", "samples": 3}


class Refund(BaseModel):
    """Pay a customer back."""

    item: str
    dollars: int


def calling(*amounts, name="refund"):
    calls = [{"name": name, "args": {"dollars": amount}, "id": str(amount)} for amount in amounts]
    return AIMessage("", tool_calls=calls)


def clerk(call):
    """The first agent gets the amount wrong."""
    if "Paid 80" in call.prompt:
        return "Your kettle has been refunded. Is there anything else?"
    return calling(800 if call.agent == 1 else 80)


@pytest.fixture
def refund():
    def refund(dollars: int) -> str:
        """Pay a customer back."""
        refund.paid.append(dollars)
        return f"Paid {dollars}"

    refund.paid = []
    return refund


def test_an_agent_runs_the_winning_call_once_and_streams_one_reply(refund):
    model = moot.as_model(model=ScriptedModel(clerk), **VOTE)
    agent = create_agent(model, [refund], checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    streamed = list(agent.stream({"messages": ASKED}, thread, stream_mode="messages"))
    _, proposal, _, reply = agent.get_state(thread).values["messages"]
    assert refund.paid == [80]
    assert proposal.response_metadata["agreement"] == 2 / 3
    assert reply.text == "Your kettle has been refunded. Is there anything else?"
    assert [message.text for message, _ in streamed if message.text] == ["Paid 80", reply.text]


def test_a_lone_call_does_not_beat_agents_who_would_only_talk(refund):
    script = ScriptedModel([calling(80), "Which kettle was it?", "Can I have the order number?"])
    message = moot.as_model("debate", model=script).bind_tools([refund]).invoke(ASKED)
    assert (message.text, message.tool_calls) == ("Which kettle was it?", [])


def test_tool_choice_and_parallel_calls_are_honoured(refund):
    script = ScriptedModel(lambda call: calling(1, 2) if call.tools else "I would rather not.")
    model = moot.as_model(model=script, **VOTE)
    assert len(model.bind_tools([refund], tool_choice="refund").invoke(ASKED).tool_calls) == 2
    assert model.bind_tools([refund], tool_choice="none").invoke(ASKED).tool_calls == []
    single = model.bind_tools([refund], parallel_tool_calls=False).invoke(ASKED)
    assert [call["args"] for call in single.tool_calls] == [{"dollars": 1}]
    assert "Only the first is given" in single.response_metadata["notes"][-1]
    with pytest.raises(moot.InputError, match="names none of the tools"):
        model.bind_tools([refund], tool_choice="other").invoke(ASKED)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_of_the_server_goes_through_a_tool_call(serving, refund, stream):
    completions = serving(model=ScriptedModel(clerk), **VOTE).chat.completions

    def choice(messages):
        asked = {"model": VOTE["method"], "tools": [convert_to_openai_tool(refund, strict=True)]}
        if not stream:
            return completions.create(messages=messages, **asked).choices[0]
        with completions.stream(messages=messages, **asked) as events:
            return events.get_final_completion().choices[0]

    first = choice(ASKED)
    [call] = first.message.tool_calls
    assert (first.finish_reason, call.function.name) == ("tool_calls", "refund")
    paid = refund(**json.loads(call.function.arguments))
    second = choice(
        [*ASKED, first.message, {"role": "tool", "tool_call_id": call.id, "content": paid}]
    )
    assert (second.finish_reason, refund.paid) == ("stop", [80])
    assert second.message.content.startswith("Your kettle has been refunded.")


def filling_in():
    """Each agent is wrong in another field, or in none."""
    rows = [("pot", 80), ("kettle", 8), ("kettle", 80)]
    return ScriptedModel([Refund(item=item, dollars=n).model_dump_json() for item, n in rows])


def test_a_vote_on_fields_takes_its_schema_from_the_call():
    model = moot.as_model(model=filling_in(), vote="fields", **VOTE)
    right = Refund(item="kettle", dollars=80)
    found = model.with_structured_output(Refund, include_raw=True).invoke(ASKED)
    assert (found["parsed"], found["parsing_error"]) == (right, None)
    assert found["raw"].response_metadata["fields"]["item"]["agreement"] == 2 / 3
    agent = create_agent(model, response_format=ProviderStrategy(Refund))
    assert agent.invoke({"messages": ASKED})["structured_response"] == right
    chatty = moot.as_model(model=ScriptedModel("Hi, how are you?"), vote="fields", **VOTE)
    assert chatty.invoke("hello").text == "Hi, how are you?"


def test_an_agent_can_end_in_a_structured_response():
    answered = {"name": "Refund", "args": {"item": "kettle", "dollars": 80}, "id": "1"}
    model = moot.as_model(model=ScriptedModel(AIMessage("", tool_calls=[answered])), **VOTE)
    output = create_agent(model, response_format=Refund).invoke({"messages": ASKED})
    assert output["structured_response"] == Refund(item="kettle", dollars=80)


def test_the_server_gives_json_in_each_response_format(serving):
    judge = ScriptedModel('{"item": "kettle", "dollars": 80}')
    completions = serving(
        model=ScriptedModel("The answer is 80."), judge=judge, **VOTE
    ).chat.completions
    asked, right = {"model": VOTE["method"], "messages": ASKED}, Refund(item="kettle", dollars=80)
    assert completions.parse(response_format=Refund, **asked).choices[0].message.parsed == right
    with completions.stream(response_format=Refund, **asked) as events:
        assert events.get_final_completion().choices[0].message.parsed == right
    loose = completions.create(response_format={"type": "json_object"}, **asked)
    assert json.loads(loose.choices[0].message.content) == right.model_dump()


def test_text_is_never_passed_off_as_an_object_or_a_required_call(serving, refund):
    settings = {"model": ScriptedModel("I would rather not."), **VOTE}
    model = moot.as_model(**settings)
    with pytest.raises(OutputParserException, match="No reply fitted"):
        model.with_structured_output(Refund).invoke(ASKED)
    assert model.with_structured_output(Refund, include_raw=True).invoke(ASKED)["parsing_error"]
    with pytest.raises(moot.DebateError, match="No agent made a call"):
        model.bind_tools([refund], tool_choice="any").invoke(ASKED)
    completions = serving(**settings).chat.completions
    required = {"tools": [convert_to_openai_tool(refund)], "tool_choice": "required"}
    for fields in ({"response_format": {"type": "json_object"}}, required):
        for stream in (False, True):
            with pytest.raises(openai.InternalServerError) as raised:
                completions.create(model=VOTE["method"], messages=ASKED, stream=stream, **fields)
            assert (raised.value.status_code, raised.value.code) == (502, "debate_failed")


def test_a_vote_on_fields_runs_the_models_validators_once():
    class Bill(BaseModel):
        net: int
        tax: int
        total: int
        cents: int = 0

        @field_validator("cents")
        def from_dollars(cls, dollars):
            return 100 * dollars

        @model_validator(mode="after")
        def adds_up(self):
            assert self.net + self.tax == self.total
            return self

    sums = ((100, 20, 120, 1), (100, 10, 110, 1), (90, 20, 110, 1))
    bills = [json.dumps(dict(zip(Bill.model_fields, one, strict=True))) for one in sums]
    model = moot.as_model(model=ScriptedModel(bills), vote="fields", **VOTE)
    bill = model.with_structured_output(Bill).invoke("?")
    assert (bill.total, bill.cents) == (120, 100)


def test_a_stop_sequence_does_not_break_an_object():
    model = moot.as_model(model=ScriptedModel('{"a": 1, "b": 2}'), vote="fields", **VOTE)
    reply = model.invoke("?", response_format={"type": "json_object"}, stop=[","])
    assert json.loads(reply.text) == {"a": 1, "b": 2}
    assert "`stop` was ignored" in reply.response_metadata["notes"][0]
