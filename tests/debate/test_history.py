"""How a later round's messages are laid out."""

import json
import re

import pytest
from langchain_core.messages import AIMessage

import moot
from moot.errors import ContextOverflowError
from moot.storage.migrations import EARLY
from moot.testing import ScriptedModel
from tests.debate.test_methods import signed
from tests.support import sums


def calls(script=signed, question="2 + 2?", **settings):
    model = ScriptedModel(script)
    moot.ask(question, model=model, **{"method": "debate"} | settings)
    return {(call.round, call.agent): call for call in model.calls if call.agent}


def quoted(call):
    return re.findall(r"reply-(\d-\d)", call.prompt)


def kinds(call):
    return [message.type for message in call.messages]


@pytest.mark.parametrize("method", ["debate", "dmad", "cmad", "mlc", "agora"])
def test_a_chat_goes_on_from_what_the_agent_was_sent_and_said(method):
    sent = calls(method=method, history="chat", rounds=3, instructions="Be kind.")
    for agent in (1, 2, 3):
        last = sent[3, agent]
        assert kinds(last) == ["system", "human", "ai", "human", "ai", "human"]
        assert last.messages[:2] == sent[1, agent].messages
        assert [m.text[:9] for m in last.messages[2::2]] == [f"reply-{n}-{agent}" for n in (1, 2)]
        assert method == "mlc" or last.messages[:4] == sent[2, agent].messages
        peers = [f"2-{peer}" for peer in (1, 2, 3) if peer != agent]
        assert sorted(quoted(last)) == ([] if method == "agora" else peers)


def test_a_fresh_message_says_which_reply_was_the_agents_own():
    for (round_, agent), call in calls(history="fresh", rounds=3).items():
        if round_ > 1:
            assert kinds(call) == ["human"]
            assert sorted(quoted(call)) == [f"{round_ - 1}-{peer}" for peer in (1, 2, 3)]
            assert (
                f"Attempt {quoted(call).index(f'{round_ - 1}-{agent}') + 1} was yours"
                in call.prompt
            )


@pytest.mark.parametrize("history", ["fresh", "chat"])
def test_peers_are_shuffled_by_seed_agent_and_round(history):
    def orders(**settings):
        sent = calls(history=history, agents=6, rounds=3, **settings)
        others = {at: [one[2] for one in quoted(call) if one[2] > "2"] for at, call in sent.items()}
        return ["".join(others[round_, agent]) for round_ in (2, 3) for agent in (1, 2)]

    assert orders() == orders() != orders(seed=1)
    assert len(set(orders())) > 2
    assert set(orders(shuffle_peers=False)) == {"3456"}


@pytest.mark.parametrize(("topology", "heard"), [("star", ["1-1"]), ("relay", ["1-3", "2-1"])])
def test_a_chat_quotes_whom_the_topology_lets_it_hear(topology, heard):
    sent = calls(history="chat", topology=topology)
    assert sorted(quoted(sent[2, 2])) == heard
    assert sent[2, 2].messages[:1] == sent[1, 2].messages


def test_an_agent_that_gave_no_reply_has_no_chat_to_continue():
    def script(call):
        return ValueError("No.") if (call.round, call.agent) == (1, 2) else signed(call)

    sent = calls(script, history="chat", retries=0)
    assert kinds(sent[2, 2]) == ["human"] and sent[2, 2].prompt.startswith("Question: 2 + 2?")


def test_an_image_and_a_conversation_stay_with_the_first_message():
    model = ScriptedModel(signed)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    asked = [("user", "I am Ada."), ("ai", "Hello."), ("user", [image, "How many?"])]
    moot.build("debate", model=model, history="chat").invoke({"messages": asked})
    said, _, first, _, last = model.calls[-1].messages
    assert first == model.calls[0].messages[-1] and "AAAA" in str(first.content)
    assert said.text == "I am Ada." and isinstance(last.content, str)


def test_a_tool_is_called_within_a_chat():
    def double(n: int) -> int:
        """Double a number."""
        return 2 * n

    def script(call):
        request = AIMessage("", tool_calls=[{"name": "double", "args": {"n": 2}, "id": "1"}])
        return signed(call) if call.messages[-1].type == "tool" else request

    sent = calls(script, history="chat", tools=[double])
    assert kinds(sent[2, 1]) == ["human", "ai", "human", "ai", "tool"]


def test_a_chat_that_is_too_long_loses_the_middle_of_every_reply():
    def script(call):
        if sum(len(message.text) for message in call.messages) > 2500:
            return ContextOverflowError("Too long.")
        return f"{'word ' * 400}The answer is 4."

    model = ScriptedModel(script)
    result = moot.ask("2 + 2?", method="debate", model=model, history="chat")
    assert [turn.shortened for turn in result.turns] == [False] * 3 + [True] * 3
    fitting = model.calls[-1].messages
    assert [message.text.count("shortened") for message in fitting] == [0, 1, 2]


@pytest.mark.parametrize("budget", [700, 1500, 2500])
def test_a_budget_counts_the_whole_chat(budget):
    model = ScriptedModel(f"{'a ' * 100}The answer is 4.")
    settings = {"history": "chat", "rounds": 6, "budget_tokens": budget}
    result = moot.ask("2 + 2?", method="debate", model=model, **settings)
    assert result.usage.total_tokens <= budget and result.stop_reason == "budget_tokens"


def test_a_chat_replays(tmp_path):
    settings = {"method": "debate", "history": "chat", "out": tmp_path / "run"}
    run = moot.evaluate(sums(3), model=ScriptedModel(signed), **settings)
    again = moot.replay(tmp_path / "run", vote="all-rounds")
    assert (again.usage, again.n_correct) == (run.usage, 1)


def test_the_preset_yields_to_a_history_that_is_named():
    assert kinds(calls(preset="paper")[2, 1]) == ["human", "ai", "human"]
    assert kinds(calls(preset="paper", history="fresh")[2, 1]) == ["human"]
    assert len(quoted(calls(method="cmad", preset="paper", summarise=False)[2, 1])) == 2


@pytest.mark.parametrize("method", ["debate", "cmad"])
@pytest.mark.parametrize("preset", ["moot", "paper"])
def test_a_run_from_before_chats_resumes_with_no_call(tmp_path, method, preset):
    model, then = ScriptedModel(signed), json.loads(EARLY.read_text())
    settings = {"method": method, "preset": preset, "model": model, "out": tmp_path}
    as_then = {"history": "fresh", "shuffle_peers": False, "pinned_prompts": then["prompts"]}
    moot.evaluate(sums(1), **settings, **as_then)
    for name, part in (("begun.json", "defaults"), ("run.json", "settings")):
        stored = json.loads((tmp_path / name).read_text())
        stored["format_version"] = 1
        stored.pop("paper", None)
        stored.pop("by_preset", None)
        stored[part]["history"] = "whole"
        del stored[part]["shuffle_peers"], stored[part]["summarise"]
        (tmp_path / name).write_text(json.dumps(stored))
    (tmp_path / "results.jsonl").unlink()
    model.calls.clear()
    assert (moot.evaluate(sums(1), **settings).n, model.calls) == (1, [])


def test_dmads_first_agent_makes_cots_very_call():
    (cot,), dmad = calls(method="cot").values(), calls(method="dmad")
    assert (dmad[1, 1].messages, dmad[1, 1].seed) == (cot.messages, cot.seed)
    assert cot.prompt == (
        "Question: 2 + 2?\n\nWork it out in a few sentences, showing any calculation. "
        'End with "The answer is" and the result.'
    )


@pytest.mark.parametrize("form", [{}, {"choices": ["3", "4"]}, {"labels": ["3", "4"]}])
@pytest.mark.parametrize("method", ["dmad", "cmad", "self-contrast"])
def test_no_approach_is_held_to_a_number_of_sentences(method, form):
    texts = [call.prompt for call in calls(method=method, **form).values()]
    guided = [text for text in texts if "Your approach" in text]
    assert guided and not any("sentence" in text for text in guided)


def test_a_stance_waits_until_there_are_replies_and_is_then_not_contradicted():
    mlc, debate = calls(method="mlc"), calls()
    assert all(mlc[1, agent].messages == debate[1, agent].messages for agent in (1, 2, 3))
    assert "main guide" in mlc[2, 3].prompt and "do not copy" not in mlc[2, 3].prompt
