"""Anthropic's, Google's, Ollama's and others' own clients, against the loopback server."""

import json

import pytest
from langchain_core.messages import HumanMessage
from langchain_ollama import ChatOllama

import moot
from moot.errors import FilteredError, ModelSetupError, UnreachableError
from moot.models.attachments import AttachmentError
from moot.models.model import Offer
from tests.models.services import ANSWER, NOVA, Service
from tests.support import free_port, sums
from tests.support.server import Raw, events

CLAUDE, GEMINI, OLLAMA = "anthropic:claude-fable-5", "google_genai:gemini-2.5-flash", "ollama:qwen3"
PAIR = {"type": "array", "prefixItems": [{"type": "integer"}, {"type": "string"}]}
SCHEMA = {"type": "object", "properties": {"pair": PAIR}}
PDF = {"type": "file", "base64": "AAAA", "mime_type": "application/pdf"}


@pytest.fixture
def table(server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "not-a-key")
    reached = {"base_url": server.root, "api_key_env": "TEST_KEY"}
    return lambda model, **more: {"model": model, **reached, **more}


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def gemini(request, server, table):
    return Service(server, table(GEMINI), streamed=request.param)


def google_error(code, status, message, *details):
    error = {"code": code, "message": message, "status": status, "details": details}
    return Raw(code, {"error": error})


@pytest.mark.parametrize("model", [CLAUDE, "anthropic:claude-haiku-4-5", GEMINI, OLLAMA])
def test_a_debate_runs_on_the_defaults(server, table, model):
    result = moot.ask("2 + 2?", method="debate", model="m", models={"m": table(model)})
    assert (result.answer, result.failed_calls, result.usage.estimated) == ("4", 0, False)
    assert len(server.requests) == result.usage.calls


@pytest.mark.parametrize("model", [CLAUDE, GEMINI, OLLAMA])
def test_a_busy_service_is_retried_by_moot_alone(server, table, model):
    service = Service(server, table(model), retries=1)
    service.fail_first(503)
    assert (service.call().text, len(server.requests)) == (ANSWER, 2)
    service.always(503)
    with pytest.raises(UnreachableError):
        service.call()
    assert len(server.requests) == 2 + 3


@pytest.mark.parametrize("model", [CLAUDE, GEMINI, OLLAMA])
def test_an_address_where_nothing_listens_is_named(server, table, model):
    with pytest.raises(UnreachableError, match="Cannot reach"):
        Service(server, table(model, base_url=f"http://127.0.0.1:{free_port()}")).call()


def test_claude_goes_without_the_temperature_that_its_client_refuses(server, table):
    reply = Service(server, table(CLAUDE), retries=0).call()
    assert reply.notes == ["m refused a request with temperature, so that was left out."]
    assert [body["max_tokens"] for body in server.requests] == [512]


def test_claude_keeps_its_other_options_when_it_refuses_a_forced_tool(server, table):
    refusal = (400, "tool_choice cannot force a tool on this model.", {})
    server.fault = lambda body: "tool_choice" in body and refusal
    reply = Service(server, table("anthropic:claude-haiku-4-5")).call(offer=Offer(schema=SCHEMA))
    assert reply.notes == ["m refused a request with response_format, so that was left out."]
    assert len(server.requests) == 2


def test_a_bad_gemini_key_stops_a_run(server, table):
    server.fault = lambda _: google_error(400, "INVALID_ARGUMENT", "API key not valid.")
    with pytest.raises(ModelSetupError, match="Check its key"):
        settings = {"model": "m", "models": {"m": table(GEMINI)}, "concurrency": 1}
        moot.evaluate(sums(40), method="cot", progress=False, **settings)
    assert len(server.requests) <= 3


def test_gemini_goes_without_an_option_that_it_refuses(gemini, server):
    refusal = google_error(400, "INVALID_ARGUMENT", "This model takes no seed.")
    server.fault = lambda body: "seed" in body["generationConfig"] and refusal
    assert gemini.call().notes == ["m refused a request with seed, so that was left out."]


def test_geminis_retry_delay_is_read(gemini):
    wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1200s"}
    gemini.always(google_error(429, "RESOURCE_EXHAUSTED", "Quota exceeded.", wait))
    with pytest.raises(UnreachableError, match="a wait of 20 minutes"):
        gemini.call()


def test_gemini_goes_without_a_schema_that_it_refuses(gemini, server):
    place = "tools[0].function_declarations[0].parameters.properties[pair].items"
    refusal = google_error(400, "INVALID_ARGUMENT", f"{place}: missing field.")
    server.fault = lambda body: '"ARRAY"' in json.dumps(body) and refusal
    reply = gemini.call(offer=Offer(schema=SCHEMA))
    assert reply.notes == ["m refused a request with response_format, so that was left out."]
    assert len(server.requests) == 2


def test_a_prompt_that_gemini_blocks_is_sent_once(gemini, server):
    blocked = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
    gemini.always(events(blocked) if gemini.streamed else Raw(200, blocked))
    with pytest.raises(FilteredError, match=r"\(PROHIBITED_CONTENT\)"):
        gemini.call()
    assert len(server.requests) == 1


def test_a_file_that_ollamas_client_refuses_is_not_retried(server, table):
    with pytest.raises(AttachmentError, match="refused a request with files"):
        Service(server, table(OLLAMA)).call([HumanMessage([PDF, {"type": "text", "text": "?"}])])
    assert server.requests == []


def test_an_error_in_ollamas_stream_is_retried(server, table):
    service = Service(server, table(OLLAMA))
    service.fail_first(Raw(200, {"error": "The runner has stopped."}))
    assert service.call().text == ANSWER


@pytest.mark.parametrize("is_object", [False, True])
def test_ollama_is_given_the_schema_and_the_context_window(server, table, is_object):
    given = {"model": ChatOllama(model="x", base_url=server.root)} if is_object else table(OLLAMA)
    Service(server, given | {"context_window": 16_384}).call(offer=Offer(schema=SCHEMA))
    (body,) = server.requests
    assert (body["format"], body["options"]["num_ctx"]) == (SCHEMA, 16_384)
    assert not body.get("tools")


@pytest.mark.parametrize(("words", "window"), [(10, None), (4000, 8192)])
def test_ollamas_window_grows_to_hold_the_prompt(server, table, words, window):
    Service(server, table(OLLAMA)).call("word " * words)
    assert server.requests[0]["options"].get("num_ctx") == window


@pytest.mark.parametrize(("effort", "think"), [(None, None), ("none", False), ("low", "low")])
def test_reasoning_effort_is_ollamas_think(server, table, effort, think):
    Service(server, table(OLLAMA, reasoning_effort=effort)).call()
    assert server.requests[0].get("think") == think


def test_bedrock_gets_names_of_documents_that_it_takes(server):
    names = ["q3_report.v2.pdf", "q3 report  v2.pdf", "报告"]
    url = "data:application/pdf;base64,AAAA"
    files = [{"type": "file", "file": {"filename": name, "file_data": url}} for name in names]
    asked = HumanMessage([*files, PDF | {"filename": "a.pdf"}, {"type": "text", "text": "2 + 2?"}])
    models = {"m": {"model": NOVA, "base_url": server.root}}
    moot.build("cot", model="m", models=models).invoke({"messages": [asked]})
    parts = server.requests[0]["messages"][-1]["content"]
    sent = [part["document"]["name"] for part in parts if "document" in part]
    assert sent == ["q3 report v2 pdf", "q3 report v2 pdf [2]", "document", "a pdf"]


def test_vllm_samples_as_the_embedded_model_does_unless_a_table_says_otherwise(server):
    vllm = {"model": "vllm:x", "base_url": server.url}
    Service(server, vllm).call()
    Service(server, vllm | {"top_p": 0.9, "extra_body": {"top_k": 20}}).call()
    names = ("top_p", "top_k", "min_p", "repetition_penalty")
    sent = [[body[name] for name in names] for body in server.requests]
    assert sent == [[1, -1, 0, 1], [0.9, 20, 0, 1]]


@pytest.mark.parametrize(("cached", "cost"), [({}, 10), ({"cached": 1e5}, 2.8)])
def test_cached_input_has_its_own_price_in_a_run_and_its_replay(server, hosted, cached, cost):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    usage["prompt_tokens_details"] = {"cached_tokens": 8}
    server.reply = lambda _: {"content": ANSWER, "usage": usage}
    models = {"m": hosted | {"price": {"input": 1e6, "output": 0, **cached}}}
    found = moot.evaluate(sums(1), method="self-consistency", samples=3, model="m", models=models)
    assert (found.usage.cached_tokens, found.cost) == (24, pytest.approx(3 * cost))
    assert moot.replay(found.folder, lead=2).cost == pytest.approx(2 * cost)
