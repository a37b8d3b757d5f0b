"""`/v1/responses`, through OpenAI's own client and `ChatOpenAI`."""

import json

import openai
import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from moot.testing import ScriptedModel
from tests.support import says

EVENT = TypeAdapter(ResponseStreamEvent)
PARAMETERS = {"type": "object", "properties": {"dollars": {"type": "integer"}}}
TOOLS = [
    {"type": "function", "name": name, "parameters": PARAMETERS, "strict": False}
    for name in ("refund", "charge")
]


class Refund(BaseModel):
    dollars: int


def clerk(call):
    if "Paid 80" in call.prompt:
        return "It has been refunded."
    return AIMessage("", tool_calls=[{"name": "refund", "args": {"dollars": 80}, "id": "1"}])


@pytest.fixture(params=["whole", "streamed"])
def respond(request):
    """Asks, and checks all that comes back against the types of OpenAI's client."""

    def respond(client, model="cot", **fields):
        fields = {"model": model, "input": "What is 15% of 80?", **fields}
        if request.param == "whole":
            return Response.model_validate(client.responses.create(**fields).to_dict())
        stream = client.responses.create(**fields, stream=True)
        events = [EVENT.validate_python(event.to_dict()) for event in stream]
        assert [event.sequence_number for event in events] == list(range(len(events)))
        deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
        items = [event.item for event in events if event.type == "response.output_item.done"]
        whole = events[-1].response
        assert ("".join(deltas), items) == (whole.output_text, whole.output)
        assert events[-1].type == f"response.{whole.status}"
        return whole

    return respond


def test_a_response_has_the_reply_the_usage_and_the_report(serving, respond):
    client = serving("self-consistency", model=ScriptedModel(says(9, 12, 12)), samples=3)
    response = respond(client, "self-consistency")
    assert (response.output_text, response.status) == ("The answer is 12.", "completed")
    assert response.usage.output_tokens == response.moot["usage"]["output_tokens"] > 0
    assert (response.moot["agreement"], response.moot["notes"]) == (2 / 3, [])


def test_a_reply_that_ran_into_the_cap_is_incomplete(serving, respond):
    response = respond(serving("cot", model=ScriptedModel("one two three")), max_output_tokens=2)
    assert (response.output_text, response.status) == ("one two", "incomplete")
    assert response.incomplete_details.reason == "max_output_tokens"


def test_both_protocols_send_the_agents_the_same(serving, server, hosted):
    client = serving("cot", **hosted)
    image, file = "data:image/png;base64,AAAA", "data:application/pdf;base64,BBBB"
    pdf, call = {"filename": "a.pdf", "file_data": file}, {"name": "refund", "arguments": "{}"}
    items = [
        {"role": "user", "content": "Hello."},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Hi"}],
        },
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "Refund this."},
                {"type": "input_image", "image_url": image, "detail": "low"},
                {"type": "input_file", **pdf},
            ],
        },
        {"type": "function_call", "call_id": "7", **call},
        {"type": "function_call_output", "call_id": "7", "output": "Paid 80"},
    ]
    messages = [
        {"role": "system", "content": "Be brief."},
        items[0],
        {"role": "assistant", "content": "Hi"},
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Refund this."},
                {"type": "image_url", "image_url": {"url": image, "detail": "low"}},
                {"type": "file", "file": pdf},
            ],
        },
        {"role": "assistant", "tool_calls": [{"id": "7", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "7", "content": "Paid 80"},
    ]
    function = {"name": "refund", "parameters": PARAMETERS, "strict": False}
    shared = {"model": "cot", "temperature": 0.2}
    client.responses.create(instructions="Be brief.", input=items, tools=TOOLS[:1], **shared)
    client.chat.completions.create(
        messages=messages, tools=[{"type": "function", "function": function}], **shared
    )
    assert server.requests[0] | {"seed": 0} == server.requests[-1] | {"seed": 0}
    assert all(part in json.dumps(server.requests[0]) for part in ("Paid 80", "AAAA", "BBBB"))


def test_a_call_comes_back_as_an_item_that_the_next_request_can_hold(serving, respond):
    client = serving("cot", model=ScriptedModel(clerk))
    asked = [{"role": "user", "content": "Refund my kettle."}]
    (call,) = respond(client, input=asked, tools=TOOLS).output
    assert (call.name, json.loads(call.arguments)) == ("refund", {"dollars": 80})
    paid = {"type": "function_call_output", "call_id": call.call_id, "output": "Paid 80"}
    last = respond(client, input=[*asked, call, paid], tools=TOOLS)
    assert last.output_text == "It has been refunded."


def test_tool_choice_names_or_narrows_the_tools(serving, respond):
    model = ScriptedModel(clerk)
    client, named = serving("cot", model=model), {"type": "function", "name": "refund"}
    for choice in (named, {"type": "allowed_tools", "mode": "required", "tools": [named]}):
        respond(client, tools=TOOLS, tool_choice=choice)
    offers = [(call.tools, call.tool_choice) for call in model.calls]
    assert offers == [(["refund", "charge"], "refund"), (["refund"], "any")]


def test_the_clients_own_helpers_parse_an_object(serving):
    responses = serving("cot", model=ScriptedModel('{"dollars": 80}')).responses
    asked = {"model": "cot", "input": "How much?", "text_format": Refund}
    assert responses.parse(**asked).output_parsed == Refund(dollars=80)
    with responses.stream(**asked) as stream:
        assert stream.get_final_response().output_parsed == Refund(dollars=80)


@pytest.mark.parametrize("streaming", [False, True])
def test_an_agent_on_chat_openai_with_reasoning_calls_its_tool(serving, streaming):
    def refund(dollars: int) -> str:
        """Pay a customer back."""
        return f"Paid {dollars}"

    address = str(serving("cot", model=ScriptedModel(clerk)).base_url)
    chat = ChatOpenAI(
        model="cot", base_url=address, api_key="k", reasoning={"effort": "low"}, streaming=streaming
    )
    messages = create_agent(chat, [refund]).invoke({"messages": "Refund my kettle."})["messages"]
    assert [message.text for message in messages[2:]] == ["Paid 80", "It has been refunded."]
    assert messages[-1].response_metadata["object"] == "response"


def test_what_has_no_effect_is_noted(serving, respond):
    client = serving("cot", model=ScriptedModel())
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    response = respond(
        client,
        input=[thought, {"role": "user", "content": "6 times 7?"}],
        reasoning={"effort": "high"},
        text={"verbosity": "low"},
        store=True,
        include=["reasoning.encrypted_content"],
    )
    noted = [note.split()[0] for note in response.moot["notes"][1:]]
    assert "reasoning items" in response.moot["notes"][0]
    assert noted == ["reasoning", "verbosity", "store"]


def test_what_cannot_be_served_is_refused_by_name_and_costs_nothing(serving, server):
    model = ScriptedModel()
    responses = serving("cot", model=model).responses

    def holding(**part):
        return {"input": [{"role": "user", "content": [part]}]}

    cases = [
        ({"previous_response_id": "resp_1"}, "stores nothing"),
        ({"conversation": "conv_1"}, "stores nothing"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "stores nothing"),
        ({"input": [{"type": "web_search_call"}]}, "not 'web_search_call'"),
        ({"input": [7]}, "dictionary"),
        ({"input": []}, "at least 1"),
        ({"input": ""}, "input: The last user message is empty"),
        (holding(type="input_text", text=" "), "input: The last user message is empty"),
        ({"input": [{"role": "assistant", "content": "4"}]}, "input: It has no user message"),
        (holding(type="input_image", image_url=f"{server.url}/models"), "opens no address"),
        (holding(type="input_file", file_id="file-1"), "opens no address"),
        ({"background": True}, "cannot give"),
        ({"include": ["message.output_text.logprobs"]}, "cannot give"),
        ({"tools": [{"type": "web_search"}]}, "'function'"),
        ({"text": {"format": {"type": "json_schema"}}}, "required"),
        ({"max_output_tokens": 0}, "greater"),
    ]
    for fields, words in cases:
        with pytest.raises(openai.BadRequestError, match=words) as raised:
            responses.create(**{"model": "cot", "input": "?", **fields})
        assert raised.value.param.startswith(next(iter(fields)))
    assert model.calls == []


def test_a_stream_that_breaks_off_ends_with_an_error(serving):
    class Failing(ScriptedModel):
        async def _astream(self, *_, **__):
            yield ChatGenerationChunk(message=AIMessageChunk(content="Ship"))
            raise RuntimeError("The judge fell over.")

    agents = ScriptedModel(["I would wait.", "Have a rollback ready."])
    client = serving("self-consistency", model=agents, judge=Failing(), vote="synthesis")
    events = client.responses.create(model="self-consistency", input="Ship?", stream=True)
    assert next(event.delta for event in events if hasattr(event, "delta")) == "Ship"
    with pytest.raises(openai.APIError, match="failed partway"):
        list(events)
