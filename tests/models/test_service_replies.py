"""The replies that services send: aborted, withheld, all thinking, or miscounted."""

import math

import pytest

from moot.errors import CallError, FilteredError
from tests.models.services import ANSWER, Service, cap_of, chat
from tests.support.server import events


def first_gives(server, reply):
    server.reply = lambda _: reply if len(server.requests) == 1 else ANSWER


@pytest.mark.parametrize(
    "reply",
    [
        *(
            {"content": "The answer is 9", "finish_reason": reason}
            for reason in ("abort", "error", "insufficient_system_resource")
        ),
        {"content": None},
    ],
)
def test_an_aborted_reply_is_retried_and_paid_for(service, reply):
    first_gives(service.server, reply)
    got = service.call()
    assert (got.text, got.output_tokens, service.caller.paid.output_tokens) == (ANSWER, 10, 10)


def test_an_aborted_reply_is_never_stored(server, tmp_path):
    first_gives(server, {"content": "The answer is 9", "finish_reason": "abort"})
    service = Service.of(server, "spec", cache=tmp_path, retries=0)
    with pytest.raises(CallError, match="abort"):
        service.call()
    assert service.call().text == ANSWER


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ({"content": "The answer is 9", "finish_reason": "content_filter"}, "content filter"),
        ({"content": None, "refusal": "I cannot help."}, "refused to answer. I cannot help."),
    ],
)
def test_a_withheld_reply_says_why(service, reply, why):
    first_gives(service.server, reply)
    got = service.call()
    assert why in got.withheld and (got.text, len(service.server.requests)) == ("", 1)


@pytest.mark.parametrize("reason", ["content_filtered", "guardrail_intervened"])
def test_bedrock_withholds(server, reason):
    first_gives(server, {"content": [{"text": "The answer is 9"}], "finish_reason": reason})
    got = Service.of(server, "bedrock").call()
    assert reason in got.withheld and got.text == ""


def usage(read, written, total=None, **details):
    counts = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": total}
    return {**counts, "completion_tokens_details": details}


THINKERS = {
    "hidden": ({"content": ""}, {"content": ANSWER}),
    "null": ({"content": None}, {"content": ANSWER}),
    "apart": ({"content": "The answer is 9", "reasoning_content": "Hm"}, {"content": ANSWER}),
    "inline": ({"content": "<think>The answer is 9"}, {"content": f"<think>9</think>{ANSWER}"}),
    "mistral": ({"content": "[THINK]The answer is 9"}, {"content": f"[THINK]9[/THINK]{ANSWER}"}),
    "Qwen3-4B-Thinking": ({"content": "The answer is 9"}, {"content": f"9</think>{ANSWER}"}),
}


def thinks(server, style="hidden", needs=2000):
    cut, whole = THINKERS[style]

    def reply(body):
        if (cap := cap_of(body) or needs) < needs:
            return {**cut, "finish_reason": "length", "usage": usage(10, cap)}
        return {**whole, "usage": usage(10, needs)}

    server.reply = reply


def caps(server):
    return [cap_of(body) for body in server.answered]


@pytest.mark.parametrize("kind", ["spec", "object-streamed"])
@pytest.mark.parametrize("style", THINKERS)
def test_a_model_that_thinks_gets_room_and_wastes_one_try(server, tmp_path, kind, style):
    thinks(server, style)
    service = Service.of(server, kind, style, cache=tmp_path)
    first, second = service.call(room=math.inf), service.call("And?", room=math.inf)
    assert (first.text, first.cut_off, first.output_tokens) == (ANSWER, False, 2512)
    assert (second.text, second.output_tokens, "raised" in second.notes[0]) == (ANSWER, 2000, True)
    assert Service.of(server, kind, style, cache=tmp_path).call(room=math.inf) == first
    assert caps(server) == [512, 8192, 8192]


@pytest.mark.parametrize("style", [style for style in THINKERS if style != "apart"])
def test_the_users_own_cap_is_kept_and_named(server, tmp_path, style):
    thinks(server, style)
    service = Service.of(server, "spec", style, cache=tmp_path)
    for _ in range(2):
        reply = service.call()
        assert "max_tokens" in reply.withheld and (reply.text, caps(server)) == ("", [512])
    assert service.call(room=math.inf).text == ANSWER


def test_a_budget_covers_both_tries(plain):
    thinks(plain.server, needs=9000)
    reply = plain.call(room=3000)
    assert "max_tokens" in reply.withheld and reply.tokens.total_tokens == 10 + 3000


def test_endless_thinking_is_given_up(plain):
    thinks(plain.server, needs=10**6)
    assert plain.call(room=math.inf).withheld and caps(plain.server) == [512, 8192, 32768]


@pytest.mark.parametrize("said", ["max_tokens is too large", "maximum context length is", "No."])
@pytest.mark.parametrize(("most", "text"), [(4000, ANSWER), (600, "")])
def test_a_raised_cap_that_is_refused_is_lowered(plain, said, most, text):
    thinks(plain.server)
    plain.server.fault = lambda body: cap_of(body) > most and (400, said, {})
    reply = plain.call(room=math.inf)
    assert (reply.text, reply.output_tokens) == (text, 2512 if text else 512)


def test_a_long_reply_with_no_thinking_keeps_its_cap(plain):
    plain.server.reply = lambda _: {"content": "First we", "finish_reason": "length"}
    assert (plain.call(room=math.inf).text, caps(plain.server)) == ("First we", [512])


def test_a_model_that_closed_a_tag_it_never_opened_is_remembered(plain):
    thinks(plain.server, "Qwen3-4B-Thinking")
    assert plain.call(max_tokens=4000).text == ANSWER
    assert plain.call().text == ""


@pytest.mark.parametrize("streamed", [False, True])
def test_the_responses_api_runs_out_while_thinking(server, streamed):
    spent = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    first_gives(server, {**spent, "output": [{"type": "reasoning", "id": "rs_1", "summary": []}]})
    service = Service(server, {"model": chat(server, model="gpt-5-pro")}, streamed)
    assert (service.call(room=math.inf).text, caps(server)) == (ANSWER, [512, 8192])


def test_thinking_that_is_only_in_the_total_is_output(service):
    service.server.reply = lambda _: {"content": ANSWER, "usage": usage(10, 5, 215)}
    reply = service.call()
    assert (reply.input_tokens, reply.output_tokens, reply.estimated) == (10, 205, False)


@pytest.mark.parametrize("counts", [usage(0, 0, 0), usage(None, None), usage(10, 0, 10), None])
def test_missing_counts_are_estimated(spec, counts):
    spec.server.reply = lambda _: {"content": ANSWER, "usage": counts}
    reply = spec.call()
    assert reply.estimated and reply.input_tokens >= 10 and reply.output_tokens >= 9


@pytest.mark.parametrize("streamed", [False, True])
def test_the_responses_api_fails_or_filters(server, streamed):
    service = Service(server, {"model": chat(server, model="gpt-5-pro")}, streamed)
    first_gives(server, {"status": "failed", "error": {"code": "server_error", "message": "Oh"}})
    assert (service.call().text, len(server.requests)) == (ANSWER, 2)
    filtered = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
    server.reply = lambda _: filtered
    assert "content filter" in service.call().withheld


def test_a_stream_of_the_responses_api_that_ends_early_is_retried(server):
    service = Service(server, {"model": chat(server, model="gpt-5-pro")}, streamed=True)
    begun = {"id": "resp_1", "status": "in_progress", "output": []}
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    said = {"type": "response.output_text.delta", "delta": "The answer is 9", **place}
    service.fail_first(events({"type": "response.created", "response": begun}, said))
    assert service.call().text == ANSWER


def test_azure_filters_a_reply(server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    server.reply = lambda _: {"content": "The answer is 9", "finish_reason": "content_filter"}
    with pytest.raises(FilteredError):
        Service(server, {"model": "azure_openai:x", "base_url": server.root}).call()
    assert len(server.requests) == 1


@pytest.mark.parametrize("kind", ["spec", "object-streamed"])
def test_a_finish_reason_is_known_by_its_words(server, kind):
    service = Service.of(server, kind)

    def ended(reason):
        server.requests.clear()
        first_gives(server, {"content": "First we have 7", "finish_reason": reason})
        return service.call()

    for reason in [
        "aborted",
        "canceled",
        "timeout",
        "server_error",
        "interrupted",
        "USER_CANCEL",
        "time_limit",
    ]:
        assert ended(reason).text == ANSWER, reason
    for reason in ["token_limit", "max_length", "MAX_TOKENS", "ERROR_LIMIT"]:
        assert ended(reason).cut_off, reason
    for reason in ["ERROR_TOXIC", "IMAGE_SAFETY"]:
        assert "content filter" in ended(reason).withheld, reason
    for reason in ["stop", "eos_token", "COMPLETE", "end_turn", "stop_sequence"]:
        reply = ended(reason)
        assert (reply.text, reply.cut_off, reply.notes) == ("First we have 7", False, []), reason
    assert "(weary)" in ended("weary").notes[0]
