"""What real clients send, what they may be told, and that none of them holds up the others."""

import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest
from langchain_core.messages import AIMessage
from pydantic import ValidationError

from moot.forms import schema
from moot.integrations.options import RequestError
from moot.integrations.server.app import Service
from moot.integrations.server.requests import MAX_PARTS, MAX_VALUES, ChatRequest
from moot.records import MAX_QUESTION_CHARS
from moot.settings import ServeSettings
from moot.testing import ScriptedModel
from tests.support import free_port

ASKED = {"model": "cot", "messages": [{"role": "user", "content": "2 + 2?"}]}
PRIVATE = 'org-acme7 is at fault. Traceback: File "/srv/backend.py"'


def tool(name="file", **properties):
    parameters = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def test_hints_about_caching_are_passed_over(serving):
    hints = {"prompt_cache_retention": "24h", "prompt_cache_options": {"mode": "implicit"}}
    completion = serving("cot", model=ScriptedModel()).chat.completions.create(**ASKED, **hints)
    assert (completion.moot["answer"], completion.moot["notes"]) == ("42", [])


def test_agents_are_offered_only_the_allowed_tools(serving):
    model = ScriptedModel()
    create = serving("cot", model=model).chat.completions.create

    def allowing(name):
        allowed = {"mode": "auto", "tools": [{"type": "function", "function": {"name": name}}]}
        choice = {"type": "allowed_tools", "allowed_tools": allowed}
        return create(**ASKED, tools=[tool("read"), tool("delete")], tool_choice=choice)

    allowing("read")
    assert model.calls[0].tools == ["read"]
    with pytest.raises(openai.BadRequestError, match="allows the unknown tool write"):
        allowing("write")


def test_a_chat_of_only_a_system_message_is_answered(serving):
    model, words = ScriptedModel(), "Say what 6 times 7 is."
    client = serving("cot", model=model)
    replies = [
        client.chat.completions.create(
            model="cot", messages=[{"role": "system", "content": words}]
        ),
        client.responses.create(model="cot", instructions=words),
    ]
    assert all("no user message" in reply.moot["notes"][0] for reply in replies)
    assert [words in call.prompt for call in model.calls] == [True, True]


def test_a_long_history_is_refused_before_any_call(serving):
    model = ScriptedModel()
    create = serving("cot", model=model, max_chat_chars=100).chat.completions.create
    call = {"id": "1", "function": {"name": "f", "arguments": f'{{"a": "{"x" * 100}"}}'}}
    unparsed = {"name": "f", "arguments": "[" * 100}
    named = {"file_data": "data:,", "filename": "x" * 100}
    blanks = {"role": "user", "content": [{"type": "text", "text": ""}] * MAX_PARTS}
    for earlier in (
        {"role": "assistant", "content": "x" * 100},
        {"role": "tool", "tool_call_id": "1", "content": "x" * 100},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": unparsed}]},
        {"role": "user", "name": "x" * 100, "content": "Hello."},
        {"role": "tool", "tool_call_id": "x" * 100},
        {"role": "user", "content": [{"type": "file", "file": named}]},
        blanks,
    ):
        with pytest.raises(openai.BadRequestError) as raised:
            create(model="cot", messages=[earlier, *ASKED["messages"]])
        assert (raised.value.code, raised.value.param) == ("context_length_exceeded", "messages")
    with pytest.raises(openai.BadRequestError, match=f"at most {MAX_PARTS}"):
        create(model="cot", messages=[{"role": "user"}] * (MAX_PARTS + 1))
    assert model.calls == []


def test_a_body_of_too_many_values_is_refused_before_it_is_parsed():
    def read(metadata, ending="}"):
        body = json.dumps(ASKED | {"metadata": metadata}).removesuffix("}") + ending
        return ChatRequest.read(body.encode(), 100)

    read([0] * (MAX_VALUES - 10))
    read(["\\", '",[{' * MAX_VALUES, ",[{" * MAX_VALUES])
    for value in (0, [], "\\", '"', {"a": "b"}):
        with pytest.raises(RequestError, match="over 100,000 JSON values"):
            read([value] * MAX_VALUES * 3, ending="")


def test_a_list_is_checked_only_up_to_its_first_fault():
    message = {"role": "user", "content": ["a"] * 9, "tool_calls": ["a"] * 9}
    with pytest.raises(ValidationError) as raised:
        ChatRequest.model_validate(ASKED | {"messages": [message] * 9, "tools": ["a"] * 9})
    assert raised.value.error_count() == 3


def test_long_tools_or_a_long_schema_are_refused_before_any_call(serving):
    model, long = ScriptedModel(), tool(a={"description": "x" * MAX_QUESTION_CHARS})
    body = {"name": "reply", "schema": long["function"]["parameters"]}
    create = serving("cot", model=model).chat.completions.create
    for fields in (
        {"tools": [long]},
        {"response_format": {"type": "json_schema", "json_schema": body}},
    ):
        with pytest.raises(openai.BadRequestError, match="The tools and the schema have 200,"):
            create(**ASKED, **fields)
    assert model.calls == []


def test_a_dangling_reference_is_refused_before_any_call(serving):
    model, dangling = ScriptedModel(), tool(a={"$ref": "#/$defs/Gone"})
    body = {"name": "reply", "schema": dangling["function"]["parameters"]}
    create = serving("cot", model=model).chat.completions.create
    for fields in (
        {"tools": [dangling]},
        {"response_format": {"type": "json_schema", "json_schema": body}},
    ):
        with pytest.raises(openai.BadRequestError, match="leads nowhere"):
            create(**ASKED, **fields)
    assert model.calls == []


def test_a_pattern_that_backtracks_only_rejects_the_call(serving):
    firm = {"firm": "International Business Machines Corporation, Inc."}
    model = ScriptedModel(AIMessage("", tool_calls=[{"name": "file", "args": firm, "id": "1"}]))
    tools = [tool(firm={"type": "string", "pattern": r"^([A-Za-z]+\s?)+$"})]
    completion = serving("cot", model=model).chat.completions.create(**ASKED, tools=tools)
    assert completion.choices[0].message.tool_calls is None
    assert "do not fit file" in " ".join(completion.moot["notes"])


class Hold:
    """Keeps whichever thread calls it, as heavy work would."""

    def __init__(self):
        self.reached, self.released = threading.Event(), threading.Event()

    def __call__(self):
        self.reached.set()
        self.released.wait(120)


def test_health_answers_while_a_debate_holds_its_loop(serving):
    hold = Hold()
    client = serving("cot", model=ScriptedModel(lambda call: hold() or "The answer is 4."))
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(client.chat.completions.create, **ASKED)
        try:
            assert hold.reached.wait(60)
            assert httpx.get(str(client.base_url.join("/health")), timeout=60).status_code == 200
        finally:
            hold.released.set()
        assert held.result().moot["answer"] == "4"


def test_other_debates_go_on_while_a_schema_is_checked_once(serving, monkeypatch):
    hold, checked, draft_of = Hold(), [], schema.validator_for
    monkeypatch.setattr(
        schema, "validator_for", lambda body: checked.append(body) or hold() or draft_of(body)
    )
    client = serving("cot", model=ScriptedModel()).with_options(timeout=60)
    with ThreadPoolExecutor(1) as pool:
        tools = [tool(seen_nowhere_else={})]
        held = pool.submit(client.chat.completions.create, **ASKED, tools=tools)
        try:
            assert hold.reached.wait(60)
            assert client.chat.completions.create(**ASKED).moot["answer"] == "42"
        finally:
            hold.released.set()
        assert held.result().moot["answer"] == "42"
    assert len(checked) == 1


@pytest.mark.parametrize(
    ("status", "said"),
    [(401, ""), (500, ""), (429, ""), (400, "Prompt is too long."), (400, "Content filter.")],
)
def test_what_a_backend_says_is_logged_and_the_client_gets_an_id(
    serving, server, hosted, caplog, status, said
):
    server.fault = lambda _: (status, f"{said} {PRIVATE}", {})
    with pytest.raises(openai.APIStatusError) as raised:
        serving("cot", retries=0, **hosted).chat.completions.create(**ASKED)
    told = raised.value.response.text
    assert not re.search(r"127\.0\.0\.1|acme|Traceback", told)
    name = re.search(r"err_\w+", told)[0]
    assert any(name in line and PRIVATE in line and server.url in line for line in caplog.messages)


@pytest.mark.parametrize("stream", [False, True])
def test_one_outage_reads_once(serving, server, hosted, caplog, stream):
    server.fault = lambda _: (500, f"Request {len(server.requests)} failed.", {})
    create = serving(retries=0, **hosted).chat.completions.create
    names = []
    for _ in range(2):
        with pytest.raises(openai.APIStatusError) as raised:
            create(**ASKED | {"model": "self-consistency"}, stream=stream)
        names += re.findall(r"err_\w+", raised.value.body["message"])
    assert len(names) == len(set(names)) == 2
    assert sum(line.startswith(names[0]) for line in caplog.messages) > 1


@pytest.mark.parametrize("reason", ["sent (by) org-acme7\nat night", "policy of org-acme7"])
def test_a_finish_reason_is_logged_and_not_sent(serving, server, hosted, caplog, reason):
    server.reply = lambda _: {"content": "The answer is 4.", "finish_reason": reason}
    create = serving("cot", **hosted).chat.completions.create
    with pytest.raises(openai.APIStatusError) as raised:
        create(**ASKED, tools=[tool()], tool_choice="required")
    for told in (raised.value.response.text, create(**ASKED).model_dump_json()):
        name = re.search(r"err_\w+", told)[0]
        assert "acme" not in told
        assert any(name in line and reason in line for line in caplog.messages)


def test_the_notes_of_a_debate_that_went_on_name_no_address(serving, caplog):
    port = free_port()
    absent = {"model": "vllm:x", "base_url": f"http://127.0.0.1:{port}/v1"}
    client = serving("debate", model=[ScriptedModel(), "absent"], models={"absent": absent})
    notes = " ".join(client.chat.completions.create(**ASKED | {"model": "debate"}).moot["notes"])
    assert "The model is unavailable" in notes and f":{port}" not in notes
    assert re.search(r"err_\w+", notes)[0] in caplog.text and f":{port}" in caplog.text


def test_stopping_ends_an_upload_that_has_stalled(monkeypatch):
    monkeypatch.delenv("MOOT_API_KEY", raising=False)
    monkeypatch.setattr("moot.integrations.server.gate.UPLOAD_SECONDS", 3600)
    service = Service(ServeSettings.parse({"port": 0, "method": "cot", "model": ScriptedModel()}))
    running, url = threading.Thread(target=service.run, daemon=True), httpx.URL(service.url)
    running.start()
    head = "POST /v1/responses HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\nExpect: 100-continue"
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert b" 100 " in connection.recv(100)
        service.stop()
        assert b" 503 " in connection.recv(100)
        running.join(60)
    assert not running.is_alive()
