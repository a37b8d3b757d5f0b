"""OpenAI's own client, against a running server."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from moot.learned.tuned_policy import Design, Member, PolicyManifest
from moot.testing import ScriptedModel
from tests.support import free_port, says

QUESTION = [{"role": "user", "content": "What is 15% of 80?"}]


def ask(client, model="self-consistency", messages=QUESTION, **fields):
    return client.chat.completions.create(model=model, messages=messages, **fields)


def test_a_completion_has_the_reply_the_usage_and_how_it_was_decided(serving):
    priced = {"model": ScriptedModel(says(9, 12, 12)), "price": {"input": 0, "output": 1e6}}
    completion = ask(serving(model="priced", models={"priced": priced}, samples=3))
    openai.types.chat.ChatCompletion.model_validate(completion.to_dict())
    choice, report = completion.choices[0], completion.moot
    assert (choice.message.content, choice.finish_reason) == ("The answer is 12.", "stop")
    assert (completion.model, completion.usage.completion_tokens) == ("self-consistency", 12)
    assert (report["answer"], report["agreement"], report["cost"]) == ("12", 2 / 3, 12)
    assert (report["confidence"], report["deferred"], report["notes"]) == (None, False, [])


def test_a_stream_ends_with_the_report_and_then_the_usage_if_it_was_asked_for(serving):
    client = serving(model=ScriptedModel(says(9, 12, 12)), samples=3)
    *chunks, last = ask(client, stream=True, stream_options={"include_usage": True})
    for chunk in (*chunks, last):
        openai.types.chat.ChatCompletionChunk.model_validate(chunk.to_dict())
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "The answer is 12."
    assert chunks[0].choices[0].delta.role == "assistant"
    assert (chunks[-1].choices[0].finish_reason, chunks[-1].moot["agreement"]) == ("stop", 2 / 3)
    assert (last.choices, last.usage.completion_tokens) == ([], 12)
    assert all(chunk.choices for chunk in ask(client, stream=True))


def test_the_whole_conversation_reaches_the_agents(serving):
    model = ScriptedModel()
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "I have 80 €."}], "name": "ann"},
        {"role": "assistant", "content": "Noted.", "refusal": None, "annotations": []},
        {"role": "user", "content": "What is 15% of that?"},
    ]
    ask(serving("cot", model=model), "cot", messages)
    shown = "\n".join(message.text for message in model.calls[0].messages)
    assert model.calls[0].messages[0].text.startswith("Be brief.")
    assert all(part in shown for part in ("I have 80 €.", "Noted.", "What is 15% of that?"))


def test_what_is_attached_reaches_every_agent(serving, server, hosted):
    attached = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}},
        {
            "type": "file",
            "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,BBBB"},
        },
        {"type": "input_audio", "input_audio": {"data": "CCCC", "format": "wav"}},
    ]
    asked = {"type": "text", "text": "What is the total?"}
    ask(serving(samples=3, **hosted), messages=[{"role": "user", "content": [asked, *attached]}])
    sent = [body["messages"][-1]["content"] for body in server.requests]
    assert sent == [[*attached, asked]] * 3


def test_each_label_is_a_model_and_all_share_one_limit(serving, server, hosted):
    client = serving(methods="debate,self-consistency+lead", concurrency=4, **hosted)
    names = [model.id for model in client.models.list()]
    assert names == ["debate", "self-consistency+lead"]
    assert client.models.retrieve(names[1]).id == names[1]
    server.hold_until(4)
    server.delay = lambda: 0.02
    with ThreadPoolExecutor(8) as pool:
        completions = list(pool.map(lambda name: ask(client, name), names * 4))
    assert [each.moot["usage"]["calls"] for each in completions] == [6, 2] * 4
    assert server.peak == 4


def test_a_policy_is_served_with_the_prompts_that_it_was_tuned_on(serving, tmp_path):
    design = Design(members=[Member(model="scripted", calls=5)], lead=2)
    PolicyManifest(summary="", design=design).write(tmp_path, [])
    model = ScriptedModel(says(12))
    assert [each.id for each in serving(policy=tmp_path, model=model).models.list()] == ["policy"]
    client = serving(policy=tmp_path, model=model, methods="cot")
    assert [each.id for each in client.models.list()] == ["cot", "policy"]
    assert ask(client, "policy").moot["stop_reason"] == "lead"
    assert [call.template for call in model.calls] == ["solve"] * 2
    assert 'End with "The answer is"' in model.calls[0].prompt
    assert ask(client, "cot").moot["usage"]["calls"] == 1


def test_a_request_may_lower_max_tokens_but_not_raise_it(serving):
    model = ScriptedModel("one two three four five six")
    client = serving("cot", model=model, max_tokens=4)
    lowered, raised = ask(client, "cot", max_completion_tokens=2), ask(client, "cot", max_tokens=99)
    assert lowered.choices[0].message.content == "one two"
    assert raised.choices[0].message.content == "one two three four"
    assert lowered.choices[0].finish_reason == raised.choices[0].finish_reason == "length"
    assert "max_tokens was lowered to the server's limit of 4." in raised.moot["notes"]


def test_sampling_is_honoured_or_noted(serving, server, hosted):
    client = serving("cot", **hosted)
    usual = {"top_p": 1, "frequency_penalty": 0, "n": 1, "user": "ann", "logprobs": False}
    assert ask(client, "cot", temperature=0.2, seed=1, tools=None, **usual).moot["notes"] == []
    other = ask(client, "cot", seed=2, top_p=0.5, stop=" The")
    assert other.moot["notes"] == ["top_p was ignored, since a request cannot set it."]
    assert other.choices[0].message.content == "Two and two make four."
    assert [body["temperature"] for body in server.requests] == [0.2, 0.7]
    assert server.requests[0]["seed"] != server.requests[1]["seed"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_failure_has_its_status_and_is_not_worth_a_retry(serving, server, hosted, stream):
    server.fault = lambda _: 401
    absent = {"model": "vllm:x", "base_url": f"http://127.0.0.1:{free_port()}/v1"}
    cases = [
        (hosted, 502, "model_setup"),
        (absent, 503, "model_unreachable"),
        ({"model": ScriptedModel(), "budget_tokens": 5}, 503, "budget_exhausted"),
    ]
    for settings, status, code in cases:
        with pytest.raises(openai.InternalServerError) as raised:
            ask(serving("cot", **settings).with_options(max_retries=2), "cot", stream=stream)
        assert (raised.value.status_code, raised.value.code) == (status, code)
    assert len(server.requests) == 1


def test_a_fault_in_a_users_code_is_logged_and_not_sent(serving, caplog):
    def stop(transcript, tally):
        raise KeyError("private")

    with pytest.raises(openai.InternalServerError) as raised:
        ask(serving(model=ScriptedModel(), stop=stop))
    assert (raised.value.status_code, raised.value.type) == (500, "server_error")
    assert "private" not in raised.value.message and "private" in caplog.text
