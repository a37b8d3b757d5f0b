"""What services refuse in a request, and what they need in one."""

import json

import pytest
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool

from moot.errors import CallError
from tests.models.services import ANSWER, NOVA, Service, cap_of, chat
from tests.support.server import Raw

EXTRA = {"type": "extra_forbidden", "msg": "Extra inputs are not permitted"}


def refuse(server, *names, said="Bad request."):
    server.fault = lambda body: all(name in body for name in names) and (400, said, {})


def held(body):
    return body.get("seed"), body.get("temperature"), cap_of(body)


def test_geminis_refusals(service):
    def fault(body):
        said = None
        if "max_tokens" in body and "max_completion_tokens" in body:
            said = "max_tokens and max_completion_tokens cannot both be set."
        if "seed" in body:
            said = 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'
        return said and Raw(400, [{"error": {"code": 400, "message": said}}])

    service.server.fault = fault
    for reply in service.together(3):
        assert reply.notes == ["m refused a request with seed, so that was left out."]
    assert {held(body) for body in service.server.answered} == {(None, 0.5, 512)}
    service.server.requests.clear()
    assert service.call().notes and len(service.server.requests) == 1


def test_mistrals_refusals(service):
    def fault(body):
        extra = body.keys() & {"seed", "max_completion_tokens", "stream_options"}
        detail = [{**EXTRA, "loc": ["body", name], "input": body[name]} for name in sorted(extra)]
        return detail and Raw(422, {"object": "error", "message": {"detail": detail}})

    service.server.fault = fault
    assert service.call().text == ANSWER
    assert [held(body) for body in service.server.answered] == [(None, 0.5, 512)]


@pytest.mark.parametrize(
    "said",
    [
        "`temperature` is deprecated for this model.",
        "invalid temperature: only 1 is allowed for this model",
        "This model doesn't support the temperature field.",
    ],
)
def test_a_refused_temperature_is_all_that_is_lost(plain, said):
    refuse(plain.server, "temperature", said=said)
    assert "temperature" in plain.call().notes[0]
    assert held(plain.server.answered[0]) == (7, None, 512)


def test_an_objects_own_temperature_with_top_p(server):
    refuse(server, "temperature", "top_p", said="`temperature` and `top_p` cannot both be set.")
    service = Service(server, {"model": chat(server, temperature=0.2, top_p=0.9)})
    service.call(temperature=None)
    assert (held(server.answered[0]), server.answered[0]["top_p"]) == ((7, None, 512), 0.9)


@pytest.mark.parametrize("kind", ["spec", "object"])
@pytest.mark.parametrize(
    ("names", "kept"),
    [
        (["seed"], (None, 0.5, 512)),
        (["temperature"], (7, None, 512)),
        (["max_tokens"], (7, 0.5, 512)),
        (["max_completion_tokens"], (7, 0.5, 512)),
        (["seed", "temperature"], (None, None, 512)),
        (["max_tokens", "max_completion_tokens"], (7, 0.5, None)),
    ],
)
def test_a_refusal_that_names_nothing_is_narrowed_down(server, kind, names, kept):
    service = Service.of(server, kind)
    server.fault = lambda body: body.keys() & set(names) and (400, "Bad request.", {})
    for _ in range(2):
        assert {reply.text for reply in service.together(3)} == {ANSWER}
    server.requests.clear()
    service.call()
    assert [held(body) for body in server.requests] == [kept]
    assert len(server.answered) == 7


def test_a_400_with_another_cause_loses_nothing(plain):
    server = plain.server
    server.fault = lambda body: "cursed" in json.dumps(body) and (400, "Bad seed cake.", {})
    with pytest.raises(CallError, match="seed cake"):
        plain.call("cursed")
    assert plain.call().notes == [] and held(server.requests[-1]) == (7, 0.5, 512)
    server.requests.clear()
    plain.always((400, "Bad request.", {}))
    with pytest.raises(CallError):
        plain.call()
    assert len(server.requests) == 1


def test_a_400_that_happens_once_loses_nothing_for_good(plain):
    plain.fail_first((400, "Bad request.", {}))
    assert plain.call().notes and cap_of(plain.server.answered[0]) == 512
    assert plain.call().notes == [] and held(plain.server.requests[-1]) == (7, 0.5, 512)


def test_a_value_that_is_out_of_range_does_not_lose_those_in_range(plain):
    def fault(body):
        if body.get("temperature", 0) > 1:
            return 400, "temperature must be at most 1", {}
        return (cap_of(body) or 0) > 999 and (400, "max_tokens is too large", {})

    plain.server.fault = fault
    assert len(plain.call(max_tokens=5000, temperature=1.5).notes) == 2
    assert plain.call().notes == [] and held(plain.server.requests[-1]) == (7, 0.5, 512)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("how", ["gpt-5-pro", "gpt-5-codex", "reasoning", "bound"])
def test_the_responses_api(server, how, streamed):
    reasoning = {"reasoning": {"effort": "low"}}
    model = chat(server, **(reasoning if how == "reasoning" else {"model": how}))
    model = model.bind(**reasoning) if how == "bound" else model
    reply = Service(server, {"model": model}, streamed).call()
    assert (reply.text, reply.output_tokens, "seed" in reply.notes[0]) == (ANSWER, 5, True)
    assert [
        (url.path, cap_of(body)) for url, body in zip(server.urls, server.requests, strict=True)
    ] == [("/v1/responses", 512)]


PASSED = {"reasoning_effort": "low", "extra_body": {"top_k": 5}, "headers": {"X-Team": "blue"}}


def test_a_table_passes_things_on(server):
    table = {"model": "openai:x", "base_url": f"{server.url}?a=1", "query": {"b": "2"}, **PASSED}
    Service(server, table).call()
    (body,) = server.requests
    assert (body["reasoning_effort"], body["top_k"], body["max_tokens"]) == ("low", 5, 512)
    assert (server.headers[0]["X-Team"], dict(server.urls[0].query)) == (
        "blue",
        {"a": "1", "b": "2"},
    )


def test_a_table_passes_things_on_to_bedrock(server):
    table = {"model": NOVA, "base_url": server.root, **PASSED, "reasoning_effort": None}
    Service(server, table).call()
    assert server.requests[0]["additionalModelRequestFields"] == {"top_k": 5}
    assert server.headers[0]["X-Team"] == "blue"


def test_an_objects_own_extra_body_is_kept(server):
    refuse(server, "max_completion_tokens", said="Unknown: max_completion_tokens")
    Service(server, {"model": chat(server, extra_body={"top_k": 5})}).call()
    assert (server.answered[0]["top_k"], server.answered[0]["max_tokens"]) == (5, 512)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("given", "called"),
    [
        ("", "/openai/deployments/mine/chat/completions?api-version=2024-10-21"),
        ("/?api-version=7", "/openai/deployments/mine/chat/completions?api-version=7"),
        (
            "/openai/deployments/d?api-version=7",
            "/openai/deployments/d/chat/completions?api-version=7",
        ),
        ("/openai/v1/", "/openai/v1/chat/completions"),
    ],
)
def test_azure_takes_a_tables_address(server, monkeypatch, given, called, streamed):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    table = {"model": "azure_openai:mine", "base_url": server.root + given}
    assert Service(server, table, streamed).call().text == ANSWER
    assert str(server.urls[0]) == called and "azure-key" in str(server.headers[0])


@pytest.mark.parametrize("said", ["System role not supported", "Bad request."])
def test_a_model_with_no_system_role(service, said):
    server = service.server
    server.fault = lambda body: body["messages"][0]["role"] == "system" and (400, said, {})
    for _ in range(2):
        reply = service.call([SystemMessage("Be brief."), HumanMessage("Why?")])
    assert server.answered[-1]["messages"] == [{"role": "user", "content": "Be brief.\n\nWhy?"}]
    assert held(server.answered[-1]) == (7, 0.5, 512) and "system" in reply.notes[0]


@tool
def look(word: str) -> str:
    """Look a word up."""
    return "4"


CALL = {"index": 0, "id": "c1", "type": "function"}
CALL |= {"function": {"name": "look", "arguments": '{"word": "x"}'}}


def converse(service, *then):
    first = service.call(tools=[look])
    exchange = [HumanMessage("?"), first.as_message(), ToolMessage("4", tool_call_id="c1"), *then]
    return service.call(exchange, tools=[look])


def calling(server, message):
    server.reply = lambda body: message if len(body["messages"]) == 1 else ANSWER


def test_no_user_message_after_tool_results(service):
    def fault(body):
        roles = [message["role"] for message in body["messages"]]
        return roles[-2:] == ["tool", "user"] and (
            400,
            "Unexpected role 'user' after role 'tool'",
            {},
        )

    calling(service.server, {"content": None, "tool_calls": [CALL]})
    service.server.fault = fault
    assert converse(service, HumanMessage("Answer.")).text == ANSWER
    assert service.server.answered[-1]["messages"][-1]["content"] == "4\n\nAnswer."


def test_bedrock_gets_its_signature_and_no_text_beside_tool_results(server):
    thinking = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "sig"}}}
    use = {"toolUse": {"toolUseId": "c1", "name": "look", "input": {"word": "x"}}}
    calling(server, {"content": [thinking, use], "finish_reason": "tool_use"})
    server.fault = lambda body: len(body["messages"][-1]["content"]) > 1 and (400, "No.", {})
    table = {"model": "bedrock:us.anthropic.claude-sonnet-4-5-v1:0", "base_url": server.root}
    assert converse(Service(server, table), HumanMessage("Answer.")).text == ANSWER
    assert server.answered[-1]["messages"][1]["content"] == [thinking, use]
    assert server.answered[-1]["inferenceConfig"] == {"maxTokens": 512, "temperature": 0.5}


@pytest.mark.parametrize("kind", ["spec", "spec-streamed", "object", "object-streamed"])
def test_signatures_and_reasoning_go_back_even_from_the_store(server, tmp_path, kind):
    signature = {"google": {"thought_signature": "sig"}}
    calls = [{**CALL, "extra_content": signature}]
    calling(server, {"content": None, "reasoning_content": "Hm.", "tool_calls": calls})
    Service.of(server, kind, cache=tmp_path).call(tools=[look])
    assert converse(Service.of(server, kind, cache=tmp_path)).text == ANSWER
    _, second = server.requests
    sent = second["messages"][1]
    assert (sent["reasoning_content"], sent["tool_calls"][0]["extra_content"]) == ("Hm.", signature)


def test_the_responses_api_gets_its_reasoning_back(server):
    thinking = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sig"}
    use = {"type": "function_call", "id": "fc_1", "call_id": "c1", **CALL["function"]}
    server.reply = lambda body: ANSWER if len(body["input"]) > 1 else {"output": [thinking, use]}
    assert converse(Service(server, {"model": chat(server, model="gpt-5-pro")})).text == ANSWER
    _, reasoning, call, result = server.requests[1]["input"]
    assert (reasoning["encrypted_content"], call["call_id"], result["output"]) == ("sig", "c1", "4")


def test_a_streamed_tool_call_with_no_index_keeps_its_signature(server):
    call = {key: value for key, value in CALL.items() if key != "index"}
    calling(server, {"tool_calls": [{**call, "extra_content": {"google": "sig"}}]})
    converse(Service.of(server, "spec-streamed"))
    assert server.requests[1]["messages"][1]["tool_calls"][0]["extra_content"] == {"google": "sig"}
