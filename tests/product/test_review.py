import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

import moot
from moot.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "1"}}


def split_until_hinted(call):
    return f"The answer is {7 if 'Count again' in call.prompt else call.agent}."


@pytest.fixture
def restarted(tmp_path):
    """Runs an input on a new graph and connection each time, as after a restart."""

    def run(given, **settings):
        model = ScriptedModel(split_until_hinted)
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite")) as saver:
            graph = moot.build(
                "debate", model=model, review_below=0.5, checkpointer=saver, **settings
            )
            return graph.invoke(given, THREAD), len(model.calls)

    return run


@pytest.mark.parametrize(
    ("decision", "answer", "review", "calls"),
    [
        ("accept", "1", "accepted", 0),
        ({"action": "correct", "answer": 0}, "0", "corrected", 0),
        ({"action": "hint", "hint": "Count again."}, "7", "hinted", 6),
    ],
)
def test_a_review_survives_a_restart(restarted, decision, answer, review, calls):
    paused, _ = restarted({"question": "How many?"})
    assert paused["__interrupt__"][0].value["agreement"] == 1 / 3
    output, made = restarted(Command(resume=decision))
    assert (output["answer"], output["review"], made) == (answer, review, calls)
    assert [message.text for message in output["messages"]] == [f"The answer is {answer}."]
    assert len(output["turns"]) == output["usage"]["calls"] == 6 + calls


def test_high_agreement_needs_no_review(restarted):
    assert "__interrupt__" not in restarted({"question": "Count again?"})[0]


def test_an_unreadable_review_is_asked_for_again(restarted):
    restarted({"question": "How many?"})
    again, _ = restarted(Command(resume={"action": "correct"}))
    assert "not a review" in again["__interrupt__"][0].value["error"]
    assert restarted(Command(resume="accept"))[0]["review"] == "accepted"


def test_a_hint_that_the_budget_cannot_afford_keeps_the_earlier_answer(restarted):
    restarted({"question": "How many?"}, budget_calls=6)
    output, made = restarted(Command(resume={"action": "hint", "hint": "Count again."}))
    assert (output["answer"], output["stop_reason"], made) == ("1", "budget_calls", 0)
    assert "hint was not used" in output["notes"][-1] and "__interrupt__" not in output


def test_one_agent_under_a_budget_is_not_taken_for_agreement(restarted):
    assert "__interrupt__" in restarted({"question": "How many?"}, budget_calls=1)[0]
