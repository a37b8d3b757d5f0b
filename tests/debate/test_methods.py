import asyncio

import pytest

import moot
from moot.graphs import METHODS
from moot.testing import ScriptedModel
from tests.support import says


def signed(call):
    """A script whose every reply shows where it came from."""
    if call.template == "strategies":
        return "\n".join(f"{n}. Solve it by way-{letter}." for n, letter in enumerate("abcd", 1))
    if call.agent is None:
        return f"Here is the text-of-{call.template}."
    return f"reply-{call.round}-{call.agent}. The answer is 4."


def prompts(model, **where):
    calls = [c for c in model.calls if all(getattr(c, key) == where[key] for key in where)]
    return [call.prompt for call in sorted(calls, key=lambda call: call.agent or 0)]


@pytest.mark.parametrize(
    ("method", "calls", "turns"),
    [
        ("cot", 1, 1),
        ("self-consistency", 6, 6),
        ("step-back", 2, 1),
        ("self-reflection", 5, 3),
        ("self-contrast", 9, 7),
        ("debate", 6, 6),
        ("dmad", 6, 6),
        ("agora", 7, 6),
        ("cmad", 7, 6),
    ],
)
def test_each_protocol_makes_its_calls(method, calls, turns):
    model = ScriptedModel(signed)
    result = moot.ask("2 + 2?", method=method, model=model)
    assert (result.answer, result.agreement, result.stop_reason) == ("4", 1, "rounds")
    assert (result.usage.calls, len(model.calls), len(result.turns)) == (calls, calls, turns)


@pytest.mark.parametrize("method", METHODS)
async def test_invoke_ainvoke_and_stream_agree(method):
    graph = moot.build(method, model=ScriptedModel(signed))
    given = {"question": "2 + 2?"}
    outputs = [
        await graph.ainvoke(given),
        await asyncio.to_thread(graph.invoke, given),
        list(graph.stream(given, stream_mode="values"))[-1],
    ]
    assert [output["answer"] for output in outputs] == ["4"] * 3
    assert outputs[0]["turns"] == outputs[1]["turns"] == outputs[2]["turns"]


@pytest.mark.parametrize("method", METHODS)
def test_every_model_sees_the_whole_input(method):
    model = ScriptedModel(signed)
    extra = {"documents": ["a passage"], "choices": ["3", "4"], "instructions": "Be kind."}
    assert moot.ask("2 + 2?", method=method, model=model, **extra).answer == "B"
    for call in model.calls:
        assert call.messages[0].text.startswith("Be kind.")
        whole = "".join(message.text for message in call.messages)
        assert all(part in whole for part in ("2 + 2?", "a passage", "B) 4"))


def test_cmad_gives_each_agent_only_its_own_strategy_and_only_at_first():
    model = ScriptedModel(signed)
    moot.ask("2 + 2?", method="cmad", model=model)
    seen = [
        [way for way in "abc" if f"way-{way}" in text] for text in prompts(model, template="solve")
    ]
    assert seen == [["a"], ["b"], ["c"]]
    assert not any("way-" in text for text in prompts(model, round=2))


@pytest.mark.parametrize(
    "settings", [{"method": "agora"}, {"summarise": True}, {"preset": "paper"}]
)
def test_a_summary_replaces_the_replies(settings):
    model = ScriptedModel(signed)
    result = moot.ask("2 + 2?", model=model, **{"method": "cmad"} | settings)
    assert len(prompts(model, template="revise")) == 3
    for text in prompts(model, template="revise"):
        assert "text-of-summarise" in text and "reply-1" not in text
    assert [aside.kind for aside in result.asides] == ["summary"]


def test_dmad_keeps_each_agents_method():
    model = ScriptedModel(signed)
    moot.ask("2 + 2?", method="dmad", model=model)
    assert ["Python program" in text for text in prompts(model, round=2)] == [False, False, True]


def test_step_back_solves_with_its_principles():
    model = ScriptedModel(signed)
    moot.ask("2 + 2?", method="step-back", model=model)
    assert "text-of-principles" in model.calls[1].prompt


@pytest.mark.parametrize(
    ("feedback", "calls"),
    [("No mistakes.", 2), ("No mistakes in the first line, but the sum is wrong.", 5)],
)
def test_self_reflection_stops_when_feedback_finds_nothing(feedback, calls):
    model = ScriptedModel(lambda call: feedback if call.template == "feedback" else signed(call))
    result = moot.ask("2 + 2?", method="self-reflection", model=model)
    assert result.usage.calls == calls
    assert (result.stop_reason == "no_feedback") == (calls == 2)


def test_self_contrast_revises_the_three_most_unlike():
    model = ScriptedModel(says(1, 1, 2, 3))
    result = moot.ask("2 + 2?", method="self-contrast", model=model)
    assert [turn.agent for turn in result.rounds()[1]] == [1, 3, 4]


def test_seeds_differ_by_agent_but_not_by_method():
    def first_round(method, seed=0):
        model = ScriptedModel()
        moot.ask("2 + 2?", method=method, model=model, seed=seed)
        return {(call.seed, call.prompt) for call in model.calls if call.round == 1}

    assert first_round("cot") < first_round("debate") < first_round("self-consistency")
    assert len(first_round("self-consistency")) == 6
    assert not first_round("debate") & first_round("debate", seed=1)


def test_a_mixed_team_counts_each_model():
    team = [ScriptedModel(text, name="same") for text in says(1, 2)]
    result = moot.ask("2 + 2?", method="debate", model=team)
    assert [turn.answer for turn in result.rounds()[0]] == ["1", "2", "1"]
    assert [tokens.calls for tokens in result.usage.by_model.values()] in ([4, 2], [2, 4])


def test_more_models_than_the_default_agents_each_get_a_seat():
    team = [ScriptedModel(text) for text in says(1, 2, 3, 4)]
    assert len(moot.ask("?", method="debate", model=team, rounds=1).turns) == 4
    with pytest.raises(moot.InputError, match="Set agents to 4"):
        moot.ask("?", method="debate", model=team, agents=2)


def test_many_agents_speak_at_once_under_invoke():
    waiting = []

    async def meet(call):
        waiting.append(call)
        while len(waiting) < 24:
            await asyncio.sleep(0.01)
        return "The answer is 4."

    settings = {"agents": 24, "rounds": 1, "concurrency": 24, "timeout": 20, "retries": 0}
    graph = moot.build("debate", model=ScriptedModel(meet), **settings)
    assert graph.invoke({"question": "?"})["agreement"] == 1
