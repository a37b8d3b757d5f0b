"""The real OpenAI and Bedrock clients, against a loopback server."""

import asyncio
import json
import time
from email.utils import formatdate

import pytest
from langchain_openai import ChatOpenAI

import moot
from moot.models.caller import Limiter
from moot.models.provider_errors import retry_after
from tests.support import free_port, wait_until


def fail_first(server, count, fault):
    server.fault = lambda _: fault if len(server.requests) <= count else None


@pytest.mark.parametrize("provider", ["openai", "vllm"])
@pytest.mark.parametrize("stream_tokens", [False, True])
def test_sampling_is_sent_and_tokens_are_counted(server, provider, stream_tokens):
    settings = {"temperature": 0.3, "max_tokens": 77, "stream_tokens": stream_tokens}
    result = moot.ask("?", method="cmad", model=f"{provider}:test", base_url=server.url, **settings)
    assert (result.answer, result.usage.input_tokens, result.usage.output_tokens) == ("4", 70, 35)
    assert {(body["temperature"], body["max_tokens"]) for body in server.requests} == {(0.3, 77)}
    assert len({body["seed"] for body in server.requests}) == 7


def test_bedrock_in_a_mixed_team(server):
    nova = {"model": "bedrock:us.amazon.nova-micro-v1:0", "base_url": server.root}
    team = {"model": ["nova", "openai:test"], "models": {"nova": nova}, "base_url": server.url}
    result = moot.ask("?", method="cmad", **team)
    assert {turn.answer for turn in result.turns} == {"4"}
    assert result.usage.by_model["nova"].input_tokens == 5 * 20
    assert server.requests[0]["inferenceConfig"] == {"temperature": 0.7}


def test_bedrock_is_not_held_to_the_default_threads_or_connections(server):
    server.hold_until(20)
    models = {"nova": {"model": "bedrock:amazon.nova-micro-v1:0", "base_url": server.root}}
    moot.ask(
        "?", method="self-consistency", samples=20, model="nova", models=models, concurrency=20
    )
    assert server.peak == 20


def test_bedrock_throttling_is_retried_in_one_place(server):
    server.fault = lambda _: (429, "Slow down", {"x-amzn-ErrorType": "ThrottlingException"})
    models = {"nova": {"model": "bedrock:amazon.nova-micro-v1:0", "base_url": server.root}}
    with pytest.raises(moot.DebateError, match="Slow down"):
        moot.ask("?", method="cot", model="nova", models=models, retries=2)
    assert len(server.requests) == 3


def test_a_model_object_keeps_its_sampling_but_not_its_seed(server):
    chat = ChatOpenAI(model="test", base_url=server.url, api_key="k", temperature=0.1, seed=1)
    moot.ask("?", method="debate", model=chat)
    assert {body["temperature"] for body in server.requests} == {0.1}
    assert len({body["seed"] for body in server.requests}) == 6


@pytest.mark.filterwarnings("ignore")
def test_community_chat_and_completion_models_are_agents():
    from langchain_community.chat_models.fake import FakeListChatModel
    from langchain_community.llms.fake import FakeListLLM

    team = [kind(responses=["The answer is 4."]) for kind in (FakeListChatModel, FakeListLLM)]
    result = moot.ask("?", method="debate", model=team)
    assert (result.answer, result.agreement, result.usage.estimated) == ("4", 1, True)


@pytest.mark.parametrize("fault", [429, 500, 503, "drop"])
def test_passing_faults_are_retried(server, hosted, fault):
    fail_first(server, 3, fault)
    result = moot.ask("?", method="cot", **hosted)
    assert (result.answer, result.usage.calls, len(server.requests)) == ("4", 1, 4)


def test_retry_after_is_honoured(server, hosted):
    fail_first(server, 1, (429, "Wait", {"Retry-After": "1"}))
    moot.ask("?", method="cot", **hosted)
    assert server.times[1] - server.times[0] >= 1
    assert retry_after({"retry-after": formatdate(time.time() + 500, usegmt=True)}) > 400


@pytest.mark.parametrize(("status", "fix"), [(401, "key"), (404, "model's name")])
def test_a_bad_key_or_name_is_not_retried_nor_echoed(server, hosted, monkeypatch, status, fix):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    server.fault = lambda _: (status, "No good: sk-secret", {})
    with pytest.raises(moot.ModelSetupError, match=fix) as raised:
        moot.ask("?", method="cmad", **hosted)
    assert len(server.requests) == 1 and "sk-secret" not in str(raised.value)


def test_vllm_is_not_sent_the_openai_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    moot.ask("?", method="cot", model="vllm:test", base_url=server.url)
    assert server.headers[0]["Authorization"] == "Bearer none"


def test_an_unreachable_server_names_the_fix():
    with pytest.raises(moot.DebateError, match=r"Cannot reach .* Start the server"):
        moot.ask("?", model="openai:x", base_url=f"http://127.0.0.1:{free_port()}/v1")


def test_a_slow_call_times_out(server, hosted):
    server.delay = lambda: 60
    with pytest.raises(moot.DebateError, match="Raise --timeout"):
        moot.ask("?", method="cot", timeout=0.2, retries=1, **hosted)


@pytest.mark.parametrize("name", ["temperature", "max_tokens", "max_completion_tokens", "seed"])
def test_a_refused_parameter_is_dropped(server, hosted, name):
    server.fault = lambda body: name in body and (400, f"Unsupported parameter: '{name}'", {})
    assert moot.ask("?", method="debate", retries=0, max_tokens=99, **hosted).agreement == 1
    assert {"max_tokens", "max_completion_tokens"} & set(server.requests[-1])


def test_a_cut_off_reply_is_marked(server, hosted):
    server.reply = lambda _: {"content": "First we", "finish_reason": "length"}
    assert moot.ask("?", method="cot", **hosted).turns[0].cut_off


def writes_a_long_guide(server):
    def reply(body):
        cap = body.get("max_completion_tokens") or 2000
        ending = "length" if cap < 2000 else "stop"
        usage = {"prompt_tokens": 9, "completion_tokens": min(cap, 2000), "total_tokens": 0}
        return {"content": "word " * min(cap, 2000), "finish_reason": ending, "usage": usage}

    server.reply = reply


@pytest.mark.parametrize("budget", [{}, {"budget_tokens": 50_000}])
def test_a_hosted_reply_is_whole_unless_a_cap_is_set(server, hosted, budget, tmp_path):
    writes_a_long_guide(server)
    guide = {"method": "cot", "answer_type": "open", "cache": tmp_path, **budget, **hosted}
    assert len(moot.ask("A guide?", max_tokens=512, **guide).reply.split()) == 512
    assert len(moot.ask("A guide?", **guide).reply.split()) == 2000
    paid = len(server.requests)
    assert len(moot.ask("A guide?", **guide).reply.split()) == 2000
    assert len(server.requests) == paid


def refuse_past(server, characters):
    fault = (400, "This model's maximum context length is 100 tokens.", {})
    server.fault = lambda body: len(json.dumps(body["messages"])) > characters and fault


def test_a_long_history_is_shortened_and_the_question_is_not(server, hosted):
    question = "Why? " * 200 + "How many?"
    server.reply = lambda _: "Hmm. " * 400 + "The answer is 4."
    refuse_past(server, 3000)
    result = moot.ask(question, method="debate", **hosted)
    assert [turn.shortened for turn in result.turns] == [False] * 3 + [True] * 3
    prompt = server.answered[-1]["messages"][-1]["content"]
    assert question in prompt and prompt.count("The answer is 4.") == prompt.count("shortened") == 3


def test_a_question_that_cannot_fit_is_an_error(server, hosted):
    refuse_past(server, 500)
    with pytest.raises(moot.DebateError, match="never shortened"):
        moot.ask("Why? " * 200, method="cot", **hosted)
    assert len(server.requests) == 1


def test_one_limit_holds_across_debates_threads_and_loops(server, hosted):
    server.delay = lambda: 0.1
    server.hold_until(5)
    graph = moot.build("debate", concurrency=5, **hosted)

    async def mixed():
        given = {"question": "?"}
        threads = [asyncio.to_thread(graph.invoke, given) for _ in range(3)]
        await asyncio.gather(*threads, *(graph.ainvoke(given) for _ in range(3)))

    asyncio.run(mixed())
    asyncio.run(mixed())
    assert (server.peak, len(server.requests)) == (5, 72)


async def test_cancelling_a_debate_cancels_its_calls_and_frees_their_slots(server, hosted):
    server.delay = lambda: 600
    graph = moot.build("debate", concurrency=2, **hosted)
    debate = asyncio.create_task(graph.ainvoke({"question": "?"}))
    await asyncio.to_thread(wait_until, lambda: server.in_flight == 2)
    debate.cancel()
    await asyncio.to_thread(wait_until, lambda: server.abandoned >= 2 and not server.in_flight)
    server.delay = lambda: 0
    assert (await graph.ainvoke({"question": "?"}))["answer"] == "4"


async def test_the_limit_falls_once_for_each_overload_and_recovers():
    limiter = Limiter(20)
    async with limiter.slot() as first, limiter.slot() as second:
        limiter.throttled(first)
        limiter.throttled(second)
    assert limiter.limit == 14
    for _ in range(100):
        limiter.succeeded()
    assert limiter.limit == 20


@pytest.mark.slow
def test_concurrency_falls_under_429_and_recovers(server, hosted):
    server.delay = lambda: 0.15
    server.fault = lambda _: len(server.answered) < 40 and server.in_flight > 4 and 429
    graph = moot.build("self-consistency", samples=40, concurrency=16, retries=20, **hosted)
    assert graph.invoke({"question": "?"})["agreement"] == 1
    assert len(server.requests) < 2 * 40
    graph.invoke({"question": "?"}, context={"samples": 200})
    server.hold_until(16)
    graph.invoke({"question": "?"})
    assert server.peak == 16


WRAPPERS = {
    "retry": lambda chat: chat.with_retry(),
    "bind": lambda chat: chat.bind(stop=["END"]),
    "fallbacks": lambda chat: chat.with_fallbacks([chat]),
    "chain": lambda chat: chat | (lambda message: message),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapped_objects_are_told_apart_and_given_sampling(server, tmp_path, wrapper):
    server.reply = lambda body: f"The answer is {body['model']}."
    for name in ("1", "2", "2"):
        chat = WRAPPERS[wrapper](ChatOpenAI(model=name, base_url=server.url, api_key="k"))
        result = moot.ask("?", method="cot", model=chat, cache=tmp_path, temperature=0.1)
        assert result.answer == name
    expected = None if wrapper == "chain" else 0.1
    assert [body.get("temperature") for body in server.requests] == [expected] * 2


@pytest.mark.parametrize("message", ["m is not a valid model ID", "API key not valid."])
def test_a_400_for_the_key_or_the_name_is_a_setup_error(server, hosted, message):
    server.fault = lambda _: (400, message, {})
    with pytest.raises(moot.ModelSetupError):
        moot.ask("?", **hosted)


def test_a_403_for_one_question_is_not(server, hosted):
    server.fault = lambda _: (403, "Your input was flagged.", {})
    with pytest.raises(moot.DebateError):
        moot.ask("?", **hosted)


def test_a_refused_chat_template_names_vllms_flag(server, hosted):
    server.fault = lambda _: (400, "Refused request with untrusted chat template.", {})
    with pytest.raises(moot.ModelSetupError, match="--trust-request-chat-template"):
        moot.ask("?", method="cmad", **hosted)
    assert len(server.requests) == 1
