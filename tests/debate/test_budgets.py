import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import moot
from moot.graphs import METHODS
from moot.testing import ScriptedModel
from tests.support import says


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("calls", [1, 2, 4])
def test_a_call_budget_holds_and_still_answers(method, calls):
    model = ScriptedModel()
    result = moot.ask("?", method=method, model=model, budget_calls=calls)
    assert result.answer == "42" and result.usage.calls == len(model.calls) <= calls


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(METHODS)), st.integers(300, 4000))
def test_a_token_budget_holds_against_a_model_that_never_stops(method, tokens):
    model = ScriptedModel(lambda _: "The answer is 4.\n" + "and " * 2000)
    result = moot.ask("?", method=method, model=model, budget_tokens=tokens)
    assert result.answer == "4" and result.usage.total_tokens <= tokens


def test_agents_whom_the_budget_silences_stand_by_their_last_answer():
    model = ScriptedModel(lambda call: says(4 if call.round == 1 else 9)[0])
    result = moot.ask("?", method="debate", model=model, budget_calls=4)
    assert (result.answer, result.agreement, result.stop_reason) == ("4", 2 / 3, "budget_calls")


def test_a_budget_that_just_suffices_is_not_the_reason():
    result = moot.ask("?", method="debate", model=ScriptedModel(), budget_calls=6)
    assert result.stop_reason == "rounds"


def test_a_time_budget_cancels_the_late_calls():
    async def slow_later(call):
        await asyncio.sleep(0 if call.round == 1 else 600)
        return "The answer is 4."

    result = moot.ask("?", method="debate", model=ScriptedModel(slow_later), budget_seconds=2)
    assert (result.answer, result.usage.calls, result.stop_reason) == ("4", 3, "budget_seconds")


@pytest.mark.parametrize("budget", [{"budget_tokens": 5}, {"budget_seconds": 0.01}])
def test_a_budget_too_small_for_one_reply_says_so(budget):
    with pytest.raises(moot.BudgetError, match=f"{next(iter(budget))} is too small.*Raise it"):
        moot.ask("?", model=ScriptedModel(delay=60), **budget)
