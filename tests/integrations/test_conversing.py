"""A message with no short answer gets a reply, and one that has an answer still gets a vote."""

from collections import Counter

import pytest

import moot
from moot.graphs import METHODS
from moot.testing import ScriptedModel
from tests.support import says

GREETINGS = ["Hi! How can I help you?", "Hello there, what do you need?", "Good morning to you."]
FORCED = 'End with "The answer is"'


def shown(call):
    return "\n".join(message.text for message in call.messages)


@pytest.mark.parametrize("method", [method for method in METHODS if method != "mlc"])
def test_a_greeting_gets_a_greeting_after_one_round(method):
    model = ScriptedModel(GREETINGS)
    message = moot.as_model(method, model=model).invoke("hello")
    said = message.response_metadata
    assert (message.text, said["answer"]) == (GREETINGS[0], None)
    assert said["stop_reason"] == "no_short_answer"
    turns = [call for call in model.calls if call.agent]
    assert {(call.round, call.prompt) for call in turns} == {(1, "hello")}
    assert not any(FORCED in shown(call) for call in turns)
    assert len(model.calls) - len(turns) <= 1


def test_with_a_lead_a_greeting_costs_the_first_wave():
    model = ScriptedModel(GREETINGS)
    moot.as_model("self-consistency", model=model, samples=12, lead=2).invoke("hello")
    assert len(model.calls) == 2


def test_an_agent_who_forces_an_answer_is_outvoted():
    model = ScriptedModel(["The answer is hello.", *GREETINGS[:2]])
    message = moot.as_model("debate", model=model).invoke("hello")
    assert (message.text, message.response_metadata["answer"]) == (GREETINGS[0], None)
    assert "Most agents gave no short answer" in message.response_metadata["notes"][0]


def test_a_question_gets_the_whole_debate_and_no_judge():
    replies = ["Let me think about it.", "15% of 80 is 12.", *says(12)]
    model = ScriptedModel(
        lambda call: "12" if call.template == "restate" else replies[call.agent - 1]
    )
    said = moot.as_model("debate", model=model).invoke("What is 15% of 80?").response_metadata
    assert (said["answer"], said["agreement"], said["stop_reason"]) == ("12", 2 / 3, "rounds")
    templates = Counter(call.template for call in model.calls)
    assert templates == {"solve": 3, "revise": 3, "restate": 2}


def test_replies_that_were_cut_off_are_not_taken_for_small_talk():
    model = ScriptedModel(lambda call: "So far " * 9 if call.round == 1 else "The answer is 12.")
    assert moot.as_model("debate", model=model, max_tokens=8).invoke("?").text == says(12)[0]


def test_agents_see_the_instructions_the_conversation_and_any_persona():
    model = ScriptedModel(GREETINGS)
    said = [("system", "Be brief."), ("user", "I am Ann."), ("ai", "Noted."), ("user", "Thanks!")]
    moot.as_model("cot", model=model).invoke(said)
    system, *chat = model.calls[0].messages
    assert system.text.startswith("Be brief.\n\nReply to the person")
    assert [message.text for message in chat] == ["I am Ann.", "Noted.", "Thanks!"]
    moot.as_model("cot", model=model, strategy="a pirate").invoke("hello")
    assert "Your approach: a pirate\nReply to the person" in model.calls[1].prompt


@pytest.mark.parametrize("settings", [{"answer_type": "math"}, {"labels": ["yes", "no"]}])
def test_settings_that_say_what_an_answer_is_keep_their_prompts(settings):
    asked, chatted = ScriptedModel("The answer is yes."), ScriptedModel("The answer is yes.")
    moot.ask("Is it?", method="cot", model=asked, **settings)
    moot.as_model("cot", model=chatted, **settings).invoke("Is it?")
    assert list(map(shown, chatted.calls)) == list(map(shown, asked.calls))


@pytest.mark.parametrize("name", ["chat", "solve"])
def test_a_users_prompt_is_the_one_that_is_sent(tmp_path, name):
    (tmp_path / f"{name}.jinja").write_text("Mine: {{ question }}")
    model = ScriptedModel()
    moot.as_model("cot", model=model, prompts=tmp_path).invoke("hello")
    assert shown(model.calls[0]) == "Mine: hello"


def test_a_greeting_is_not_escalated():
    dear = ScriptedModel("Good day.", name="dear")
    model = moot.as_model("self-consistency", model=ScriptedModel("Hi!"), lead=2, escalate=dear)
    assert (model.invoke("Hello").text, dear.calls) == ("Hi!", [])
