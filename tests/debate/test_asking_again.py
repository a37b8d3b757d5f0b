"""An agent whose answer is not plain is asked for it, in its own chat."""

import pytest
from langchain_core.messages import HumanMessage
from pydantic import BaseModel

import moot
from moot.bridge import run_sync
from moot.models import Caller, Request, resolve
from moot.models.embedded.chat import EmbeddedChat
from moot.settings import Settings
from moot.testing import ScriptedModel
from tests.support import sums

DENIES = "The answer is 40. I do not accept that the answer is 44."


def restating(first, second):
    return ScriptedModel(lambda call: second if call.template == "restate" else first)


@pytest.mark.parametrize(
    ("first", "second", "settings", "answer"),
    [
        (DENIES, "The answer is 40.", {}, "40"),
        ("So she has 8 left after giving away 3.", "8", {}, "8"),
        ("Tone: sour\nOnly its first word is sweet.", "sour", {"labels": "sweet,sour"}, "sour"),
        ("The answer is bitter.", "Sour.", {"labels": "sweet,sour"}, "sour"),
        ("I change my answer from A to B.", "B", {"choices": ["oak", "elm"]}, "B"),
    ],
)
def test_the_restatement_decides_and_is_counted(first, second, settings, answer):
    model = restating(first, second)
    result = moot.ask("Which?", method="cot", model=model, **settings)
    (turn,), (opening, again) = result.turns, model.calls
    assert (result.answer, turn.text, turn.restatement) == (answer, first, second)
    assert (result.usage.calls, turn.calls, result.notes) == (2, 2, [])
    assert again.messages[:-2] == opening.messages
    assert (again.messages[-2].type, again.messages[-2].text) == ("ai", first)
    assert result.reply.endswith(f"The answer is {answer}.")


def test_a_restatement_is_short_and_stored(server, hosted, tmp_path):
    server.reply = lambda body: "40" if len(body["messages"]) > 1 else DENIES
    for _ in range(2):
        assert moot.ask("?", method="cot", cache=tmp_path, **hosted).answer == "40"
    assert [body.get("max_tokens") for body in server.requests] == [None, 96]


@pytest.mark.parametrize(
    ("reply", "answer", "said"),
    [(DENIES, None, "casts no vote"), ("So she has 8 left.", "8", "its only candidate")],
)
@pytest.mark.parametrize(("budget", "calls"), [(None, 2), (1, 1)])
def test_what_stays_unclear_is_noted(reply, answer, said, budget, calls):
    result = moot.ask("?", method="cot", model=ScriptedModel(reply), budget_calls=budget)
    assert (result.answer, result.usage.calls, result.stop_reason) == (answer, calls, "rounds")
    assert said in " ".join(result.notes)


def test_a_replay_reads_the_stored_restatement(tmp_path):
    run = moot.evaluate(sums(2), method="cot", model=restating(DENIES, "40"), out=tmp_path / "run")
    again = moot.replay(tmp_path / "run", answer_type="math")
    assert [row["answer"] for row in again.rows()] == ["40", "40"]
    assert again.usage.calls == run.usage.calls == 4


@pytest.mark.parametrize(
    "reply",
    [
        "Hello! How can I help?",
        "We open at 9 and close at 5.",
        "1. Keep hours\n2. Dim lights\n3. Sleep 8 hours.",
        "Knead it.\n" * 90 + "Rest 2 hours.",
    ],
)
def test_a_conversation_is_never_asked_for_a_short_answer(reply):
    model = ScriptedModel(reply)
    assert moot.as_model(model=model).invoke("Hello there").text == reply
    assert [call.template for call in model.calls] == ["solve", "solve"]


def test_agents_who_say_that_they_have_no_answer_end_the_vote():
    result = moot.ask(
        "How long?", model=restating("Set it to 80. It takes 5 seconds.", "No answer.")
    )
    assert (result.answer, result.stop_reason, result.usage.calls) == (None, "no_short_answer", 4)


class Score(BaseModel):
    stars: int


@pytest.mark.parametrize(
    "first",
    [
        "{'stars': 4}",
        '{"stars": 4,}',
        '{"stars": "four"}',
        '[{"stars": 1}, {"stars": 2}]',
        'Mine is {"stars": 4}. Agent 2 gave {"stars": 1}, which is wrong.',
    ],
)
def test_an_object_that_is_not_plain_is_asked_for_again(first):
    model = restating(first, '{"stars": 4}')
    result = moot.ask("?", method="cot", model=model, output_schema=Score, vote="fields")
    assert (result.structured, result.usage.calls) == ({"stars": 4}, 2)


def test_a_label_may_be_restated_in_the_closing_sentence_that_is_asked_for(small, monkeypatch):
    def noting_what_is_allowed(chat, messages, on_text=None):
        held.append(chat.one_of)
        first = chat.model_copy(update={"one_of": chat.one_of or ["Either will do."]})
        return submit(first, messages, on_text)

    held, submit = [], EmbeddedChat._submit
    monkeypatch.setattr(EmbeddedChat, "_submit", noting_what_is_allowed)
    result = moot.ask("Which?", method="cot", model=small, labels=["spam", "ham"])
    assert held[-1] == ["spam", "ham", "The answer is spam.", "The answer is ham."]
    assert result.answer in ("spam", "ham")


def test_the_embedded_model_is_held_to_the_labels(small):
    labels = ["spam", "spam or scam", "ham"]
    parsed = Settings()
    model, caller = resolve(small, parsed), Caller(parsed)
    asked = [Request([HumanMessage("Which?")], seed, 2.0, 20, one_of=labels) for seed in range(8)]
    replies = {run_sync(caller.call(model, request, {})).text for request in asked}
    assert len(replies) > 1 and replies <= set(labels)
