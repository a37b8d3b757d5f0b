"""What the server refuses, and how it lets go."""

import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from moot.testing import ScriptedModel
from tests.support import MOOT, wait_until

ASKED = {"model": "cot", "messages": [{"role": "user", "content": "2 + 2?"}]}


def post(client, **options):
    return httpx.post(f"{client.base_url}chat/completions", timeout=120, **options)


def with_part(part):
    return {"messages": [{"role": "user", "content": [{"type": "text", "text": "?"}, part]}]}


def with_schema(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}


def test_a_bad_request_gets_a_400_that_names_the_field_and_costs_nothing(serving, server, tmp_path):
    model, address, path = ScriptedModel(), f"{server.url}/models", (tmp_path / "x").as_uri()
    client = serving("cot", model=model)
    call = {"id": "1", "function": {"name": "f", "arguments": "{"}}
    cases = [
        *({name: 1} for name in ("budget_calls", "agents", "base_url", "prompts", "config")),
        *({"n": 2}, {"temperature": 3}, {"max_tokens": 0}, {"stop": [""]}, {"logprobs": True}),
        *({"model": None}, {"messages": []}, {"messages": "Hello"}, {"tool_choice": "required"}),
        {"messages": [{"role": "narrator", "content": "?"}]},
        {"messages": [{"role": "user", "content": 7}]},
        {"messages": [{"role": "assistant", "tool_calls": [call]}]},
        *(with_part({"type": "image_url", "image_url": {"url": u}}) for u in (address, path)),
        with_part({"type": "image_url", "image_url": address}),
        with_part({"type": "image", "url": address}),
        with_part({"type": "file", "file": {"file_id": "file-1"}}),
        with_part({"type": "file", "file": {"file_data": "data:,", "file_url": address}}),
        {"response_format": {"type": "json_schema"}},
        {"tools": [{"type": "web_search"}]},
    ]
    with httpx.Client() as http:
        for fields in cases:
            response = http.post(f"{client.base_url}chat/completions", json=ASKED | fields)
            error = response.json()["error"]
            assert (response.status_code, error["type"]) == (400, "invalid_request_error"), fields
            assert error["param"].startswith(next(iter(fields))), error
    assert model.calls == []


def test_a_schema_cannot_make_the_server_open_an_address_or_a_path(serving, server, tmp_path):
    model, stored = ScriptedModel('{"a": 1}'), tmp_path / "schema.json"
    stored.write_text("{}")
    client = serving("cot", model=model)
    for key in ("$ref", "$dynamicRef"):
        for place in (f"{server.url}/models", stored.as_uri(), f"file:{stored}"):
            schema = {"type": "object", "properties": {"a": {key: place}}}
            response = post(client, json=ASKED | with_schema(schema))
            assert (response.status_code, "$ref" in response.text) == (400, True)


def test_every_error_has_openais_shape(serving):
    client = serving("cot", model=ScriptedModel())
    blank = [{"role": "user", "content": " "}]
    responses = [
        *(post(client, content=body) for body in (b"", b"[]", b"{", b"\xff", b"[" * 10_000)),
        post(client, json=ASKED | {"messages": blank}),
        post(client, json=ASKED | {"model": "local:/models/x"}),
        httpx.get(f"{client.base_url}embeddings"),
        httpx.get(f"{client.base_url}chat/completions"),
    ]
    assert [response.status_code for response in responses] == [400] * 6 + [404, 404, 405]
    for response in responses:
        assert response.json()["error"].keys() == {"message", "type", "param", "code"}
    assert "Choose from: cot" in responses[6].text


def test_a_body_past_the_limit_gets_a_413_with_or_without_a_length(serving):
    body = json.dumps(ASKED).encode()
    client = serving("cot", model=ScriptedModel(), max_body_bytes=len(body))
    bodies = [body, body + b" ", iter([body, b" "]), body + b" " * 5_000_000]
    assert [post(client, content=each).status_code for each in bodies] == [200, 413, 413, 413]


def test_a_body_that_never_arrives_gives_up_its_place(serving, monkeypatch):
    monkeypatch.setattr("moot.integrations.server.gate.UPLOAD_SECONDS", 0.01)
    client = serving("cot", model=ScriptedModel())
    with connect(client.base_url, b"{}", length=3) as connection:
        assert b" 408 " in connection.recv(100)


def test_a_full_queue_gets_a_429_until_there_is_room(serving, server, hosted):
    client = serving("cot", max_requests=2, **hosted)
    server.hold_until(3)
    with ThreadPoolExecutor(2) as pool:
        held = [pool.submit(client.chat.completions.create, **ASKED) for _ in range(2)]
        wait_until(lambda: server.in_flight == 2)
        with pytest.raises(openai.RateLimitError) as raised:
            client.chat.completions.create(**ASKED)
        assert httpx.get(str(client.base_url.join("/health"))).json() == {"status": "ok"}
        server.hold_until(0)
        assert [each.result().moot["answer"] for each in held] == ["4", "4"]
    assert (raised.value.code, raised.value.response.headers["retry-after"]) == ("queue_full", "1")
    assert client.chat.completions.create(**ASKED).moot["answer"] == "4"


def connect(url, body, length=None):
    connection = socket.create_connection((url.host, url.port), timeout=120)
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: {length or len(body)}"
    connection.sendall(f"{head}\r\n\r\n".encode() + body)
    return connection


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_its_calls_and_frees_its_place(
    serving, server, hosted, stream
):
    client = serving("debate", max_requests=1, **hosted)
    asked = ASKED | {"model": "debate"}
    server.delay = lambda: 600
    with connect(client.base_url, json.dumps(asked | {"stream": stream}).encode()):
        wait_until(lambda: server.in_flight == 3)
    wait_until(lambda: server.abandoned == 3)
    server.delay = lambda: 0
    wait_until(lambda: post(client, json=asked).status_code == 200)
    assert len(server.requests) == 3 + 6


def test_a_key_guards_all_but_the_health_route(serving, monkeypatch):
    monkeypatch.setenv("MOOT_API_KEY", "sesame")
    client = serving("cot", model=ScriptedModel())
    for attempt in (client.models.list, lambda: client.chat.completions.create(**ASKED)):
        with pytest.raises(openai.AuthenticationError, match="missing or wrong"):
            attempt()
    assert post(client, json=ASKED).status_code == 401
    assert post(client, json=ASKED, headers={"Authorization": b"Bearer \xe9"}).status_code == 401
    assert httpx.get(str(client.base_url.join("/health"))).status_code == 200
    assert client.with_options(api_key="sesame").chat.completions.create(**ASKED).choices


def test_with_no_key_only_local_pages_are_answered(serving):
    client = serving("cot", model=ScriptedModel())
    origins = ("http://localhost:3000", "https://site.example", "http://localhost.example", "null")
    statuses = [post(client, json=ASKED, headers={"Origin": o}).status_code for o in origins]
    assert statuses == [200, 403, 403, 403]


def test_the_command_says_why_it_cannot_start(cli, server, monkeypatch):
    monkeypatch.delenv("MOOT_API_KEY", raising=False)
    flags = ["serve", "--model", "openai:test", "--base-url", server.url, "--port"]
    taken = server.root.rpartition(":")[2]
    cases = {
        "needs a key": ["--host", "0.0.0.0"],
        "holds no key": ["--serve-key-env", "NO_SUCH_KEY"],
        "Unknown method": ["--methods", "cot,nope"],
        "holds no policy": ["--policy", "."],
        "Choose another --host or --port": [],
    }
    for message, more in cases.items():
        outcome = cli(*flags, taken, *more)
        assert outcome.status == 2 and message in outcome.err
    monkeypatch.setattr("moot.errors.find_spec", lambda module: None)
    assert "'serve' extra" in cli(*flags, taken).err


@pytest.mark.slow
def test_sigterm_lets_a_running_debate_finish(server):
    flags = [
        "--method",
        "debate",
        "--model",
        "openai:test",
        "--base-url",
        server.url,
        "--port",
        "0",
    ]
    environment = {**os.environ, "MOOT_API_KEY": "sesame"}
    command = [*MOOT, "serve", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            url = httpx.URL(process.stderr.readline().split()[-1])
            client = openai.OpenAI(base_url=str(url), api_key="sesame", max_retries=0)
            server.hold_until(4)
            with ThreadPoolExecutor(1) as pool:
                running = pool.submit(client.chat.completions.create, **ASKED | {"model": "debate"})
                wait_until(lambda: server.in_flight == 3)
                process.send_signal(signal.SIGTERM)
                wait_until(lambda: is_closed(url))
                server.hold_until(0)
                assert running.result().moot["usage"]["calls"] == 6
            assert (url.host, process.wait(60), process.stderr.read()) == ("127.0.0.1", 0, "")
        finally:
            process.kill()


def is_closed(url):
    with socket.socket() as probe:
        return probe.connect_ex((url.host, url.port)) != 0
