"""The errors that services send, through their real clients."""

import json
import logging

import pytest

import moot
from moot.errors import CallError, ContextOverflowError, FilteredError, UnreachableError
from tests.models.services import ANSWER, Service
from tests.support.server import Raw, aws_events, events


def error(status, message, **more):
    return Raw(status, {"error": {"message": message, **more}})


def delta(text):
    return {"choices": [{"index": 0, "delta": {"role": "assistant", "content": text}}]}


@pytest.mark.parametrize(
    "fault",
    [
        error(429, "You exceeded your current quota.", code="insufficient_quota"),
        error(400, "Your credit balance is too low to access the Anthropic API."),
        error(402, "Insufficient Balance"),
        error(400, "You have reached your specified API usage limits."),
        error(400, "Budget has been exceeded! Current cost: 11"),
    ],
)
def test_an_empty_account_stops_at_once(spec, fault):
    spec.always(fault)
    with pytest.raises(moot.ModelSetupError, match="billing"):
        spec.call()
    assert len(spec.server.requests) == 1


def test_a_quota_for_the_minute_is_only_a_wait(plain):
    said = "You exceeded your current quota, please check your plan and billing details."
    plain.fail_first(Raw(429, [{"error": {"message": said, "status": "RESOURCE_EXHAUSTED"}}]))
    assert plain.call().text == ANSWER


BODIES = {
    "gemini": lambda said: Raw(400, [{"error": {"code": 400, "message": said}}]),
    "mistral": lambda said: Raw(422, {"object": "error", "message": {"detail": [{"msg": said}]}}),
    "xai": lambda said: Raw(400, {"code": "Client specified an invalid argument", "error": said}),
    "openrouter": lambda said: error(
        400, "Provider returned error", metadata={"raw": json.dumps({"error": {"message": said}})}
    ),
    "text": lambda said: Raw(400, said, "text/plain"),
}


@pytest.mark.parametrize("layout", BODIES)
@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("API key not valid", moot.ModelSetupError),
        ("The prompt is too long", ContextOverflowError),
        ("Nobody knows why", CallError),
    ],
)
def test_every_layout_of_a_body_is_read_and_shown(plain, layout, said, kind):
    plain.always(BODIES[layout](said))
    with pytest.raises(kind, match=said) as raised:
        plain.call()
    assert type(raised.value) is kind


FAILED_CHOICE = {"index": 0, "finish_reason": None, "error": {"code": 502}}
PARTIAL = {"role": "assistant", "content": "First we have 7"}
NO_REPLIES = {
    "error in a choice": Raw(200, {"choices": [{**FAILED_CHOICE, "message": PARTIAL}]}),
    "error in a chunk": events(
        {"choices": [{**FAILED_CHOICE, "delta": PARTIAL, "finish_reason": "stop"}]}
    ),
    "429": Raw(200, {"error": {"code": 429, "message": "Slow"}}),
    "502": Raw(200, {"error": {"code": 502, "message": "Upstream"}}),
    "string": Raw(200, {"error": "Upstream"}),
    "no choices": Raw(200, {"id": "1", "choices": []}),
    "null choices": Raw(200, {"id": "1", "choices": None}),
    "null message": Raw(200, {"choices": [{"index": 0, "message": None}]}),
    "torn": Raw(200, '{"choices": [{"mess'),
    "html": Raw(200, "<html>Wait a moment</html>", "text/html"),
    "nothing": Raw(200, ""),
    "error in a stream": events(delta("The answer is 9"), {"error": {"message": "Oh"}}),
    "502 in a stream": events(delta("9"), {"error": {"code": 502, "message": "Upstream"}}),
    "unfinished stream": events(delta("The answer is 9")),
    "torn stream": Raw(200, 'data: {"choi\n\n', "text/event-stream"),
}


def test_a_200_that_is_no_reply_is_retried(service):
    faults = list(NO_REPLIES.values())
    service.caller.settings = service.settings.replace(retries=1)
    for name, fault in zip(NO_REPLIES, faults, strict=True):
        service.server.requests.clear()
        service.fail_first(fault)
        assert (service.call().text, len(service.server.requests)) == (ANSWER, 2), name


def test_an_error_in_a_200_counts_as_its_status(spec):
    def inside(code):
        body = {"error": {"code": code, "message": "No"}}
        return events(body) if spec.streamed else Raw(200, body)

    spec.fail_first(inside(429))
    spec.call()
    assert spec.caller.limiter.limit < spec.settings.concurrency
    spec.always(inside(401))
    with pytest.raises(moot.ModelSetupError):
        spec.call()


@pytest.mark.parametrize(
    "name", ["throttlingException", "serviceUnavailableException", "modelStreamErrorException"]
)
def test_bedrocks_errors_in_a_stream_are_retried(server, name):
    service = Service.of(server, "bedrock-streamed")
    said = "Too many tokens, please wait before trying again." if "thro" in name else "Oh"
    start = ("messageStart", {"role": "assistant"})
    service.fail_first(aws_events(start, (name, {"message": said})))
    assert (service.call().text, len(server.requests)) == (ANSWER, 2)


@pytest.mark.parametrize(
    "fault",
    [
        error(400, "Too much.", code="context_length_exceeded"),
        error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        error(400, "This model's maximum prompt length is 8 but the request contains 9 tokens."),
        error(400, "Prompt contains 40000 tokens, too large for model with 32768 maximum"),
        error(400, "Input length 9 exceeds the maximum of 8"),
        Raw(200, {"error": {"message": "The prompt is too long"}}),
        error(400, "Please reduce the length of the messages or completion."),
        error(400, "Invalid request: Your request exceeded model token limit: 8"),
        Raw(422, {"error": "`inputs` tokens + `max_new_tokens` must be <= 8. Given: 9"}),
        Raw(422, {"error": "Input validation error: `inputs` must have less than 8 tokens."}),
        error(400, "InternalError.Algo.InvalidParameter: Range of input length should be [1, 8]"),
        error(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 8, Requested 9."),
    ],
)
def test_too_long_in_each_wording(plain, fault):
    plain.always(fault)
    with pytest.raises(ContextOverflowError):
        plain.call()
    assert len(plain.server.requests) == 1


def test_a_filtered_prompt_is_that_questions_error(service):
    service.always(error(400, "The response was filtered.", code="content_filter"))
    with pytest.raises(FilteredError, match="content filter"):
        service.call()
    assert len(service.server.requests) == 1


def test_a_long_retry_after_stops_and_says_why(spec):
    spec.always((429, "Daily limit", {"Retry-After": "3600"}))
    with pytest.raises(UnreachableError, match=r"60 minutes.*Daily limit"):
        spec.call()
    assert len(spec.server.requests) == 1


@pytest.mark.parametrize("kind", ["spec", "object", "bedrock"])
def test_an_outage_costs_one_back_off_and_then_passes(server, kind):
    service = Service.of(server, kind)
    service.call()
    service.always(502)
    with pytest.raises(UnreachableError, match=r"Every call.*502"):
        service.call()
    server.requests.clear()
    assert {type(outcome) for outcome in service.together(5)} == {UnreachableError}
    assert len(server.requests) == 5 * 2
    server.requests.clear()
    service.fail_first(502)
    assert service.call().text == ANSWER


def test_a_question_that_always_gives_500_is_no_outage(spec):
    spec.server.fault = lambda body: "cursed" in json.dumps(body) and 500
    for _ in range(2):
        with pytest.raises(CallError, match="500") as raised:
            spec.call("cursed")
        assert type(raised.value) is CallError


def test_retries_and_dropped_parameters_are_logged(plain, caplog):
    caplog.set_level(logging.INFO, "moot")
    plain.server.fault = lambda body: (
        503 if len(plain.server.requests) == 1 else "seed" in body and (400, "No seed", {})
    )
    plain.call()
    retry, dropped = (record.getMessage() for record in caplog.records if record.name == "moot")
    assert "Retry 1" in retry and "without seed" in dropped


@pytest.mark.parametrize(
    ("status", "said", "at_last"),
    [
        (503, "Too many tokens in flight, server busy", CallError),
        (500, "Too many tokens in flight, server busy", CallError),
        (504, "The context window could not be allocated", CallError),
        (500, "The input length exceeds the context length", ContextOverflowError),
    ],
)
def test_a_5xx_is_retried_whatever_it_says(plain, status, said, at_last):
    plain.fail_first(error(status, said))
    assert plain.call().text == ANSWER
    plain.server.fault = lambda body: "cursed" in json.dumps(body) and error(status, said)
    with pytest.raises(CallError) as raised:
        plain.call("cursed")
    assert type(raised.value) is at_last


@pytest.mark.parametrize(
    "said", ["Invalid model parameter: seed is not supported", "For this model seed does not exist"]
)
def test_an_option_of_a_model_is_not_its_name(plain, said):
    plain.server.fault = lambda body: "seed" in body and error(400, said)
    assert "with seed" in plain.call().notes[0]
    plain.always(error(400, "Invalid model: seed-oss"))
    with pytest.raises(moot.ModelSetupError):
        plain.call()
