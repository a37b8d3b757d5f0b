"""What a debate and a run make of a service's faults."""

import json

import pytest

import moot
from tests.models.services import ANSWER, cap_of
from tests.models.test_service_parameters import CALL, look
from tests.models.test_service_replies import thinks
from tests.support import sums


def test_a_reasoning_model_works_on_the_defaults(server, hosted):
    thinks(server)
    result = moot.ask("?", method="debate", **hosted)
    assert (result.answer, result.agreement) == ("4", 1)
    assert [cap_of(body) for body in server.requests] == [None] * 6


def test_a_cap_that_the_user_set_is_named_in_a_runs_warnings(server, hosted, tmp_path):
    thinks(server)
    run = moot.evaluate(sums(2), method="cot", max_tokens=512, out=tmp_path, **hosted)
    assert "max_tokens" in " ".join(run.warnings)
    assert {cap_of(body) for body in server.requests} == {512}


def test_a_filtered_reply_casts_no_vote(server, hosted):
    filtered = {"content": "The answer is 9.", "finish_reason": "content_filter"}
    server.reply = lambda _: filtered if len(server.answered) <= 2 else ANSWER
    result = moot.ask("?", method="self-consistency", samples=3, concurrency=1, **hosted)
    assert result.answer == "4" and any("content filter" in note for note in result.notes)


def test_a_dropped_parameter_is_noted_once(server, hosted):
    server.fault = lambda body: "seed" in body and (400, 'Unknown name "seed"', {})
    assert sum("seed" in note for note in moot.ask("?", method="debate", **hosted).notes) == 1


def test_tools_work_with_a_service_that_wants_its_signature_back(server, hosted):
    def fault(body):
        roles = [message["role"] for message in body["messages"]]
        unsigned = "tool" in roles and "sig" not in json.dumps(body["messages"][-3:])
        return (unsigned or roles[-2:] == ["tool", "user"]) and 400

    signed = {"tool_calls": [{**CALL, "extra_content": {"google": {"thought_signature": "sig"}}}]}
    server.reply = lambda body: ANSWER if "tool_call_id" in json.dumps(body) else signed
    server.fault = fault
    assert moot.ask("?", method="cot", tools=[look], tool_steps=1, **hosted).answer == "4"


@pytest.mark.parametrize("fault", [502, (429, "Come back later", {"Retry-After": "3600"})])
def test_an_outage_stops_a_run_which_then_resumes(server, hosted, tmp_path, fault):
    settings = {"method": "cot", "out": tmp_path, "concurrency": 2, **hosted}
    server.fault = lambda _: len(server.answered) >= 3 and fault
    with pytest.raises(moot.MootError, match="unavailable"):
        moot.evaluate(sums(60), **settings)
    assert len(server.requests) < 60
    server.fault = lambda _: None
    assert (moot.evaluate(sums(60), **settings).n_errors, len(server.answered)) == (0, 60)


@pytest.mark.parametrize("fault", [500, (400, "content_filter", {})])
def test_one_bad_question_does_not_stop_a_run(server, hosted, tmp_path, fault):
    server.fault = lambda body: "is 0" in json.dumps(body) and fault
    for _ in range(2):
        run = moot.evaluate(sums(3), method="cot", out=tmp_path, concurrency=1, **hosted)
        assert (run.n, run.n_errors) == (3, 1)
