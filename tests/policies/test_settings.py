"""Each setting that chooses a part of the policy, through the live graph."""

import logging
import runpy

import pytest
from langchain_core.messages import HumanMessage

import moot
from moot.graphs import METHODS
from moot.testing import ScriptedModel
from tests.support import ROOT, says


def vote(*answers, **settings):
    model = ScriptedModel(says(*answers))
    return moot.ask("?", method="self-consistency", samples=len(answers), model=model, **settings)


def debate(*rounds, **settings):
    model = ScriptedModel(lambda call: says(*rounds[call.round - 1])[call.agent - 1])
    shape = {"agents": len(rounds[0]), "rounds": len(rounds)}
    return moot.ask("?", method="debate", model=model, **shape, **settings), model


def priced(name, script, price=1.0, **table):
    return {
        name: {"model": ScriptedModel(script), "price": {"input": price, "output": price}, **table}
    }


@pytest.mark.parametrize(
    ("answers", "lead", "waves", "reason"),
    [
        ((4, 4, 5, 5, 5, 5), 2, [1, 1], "lead"),
        ((5, *[4] * 39), 2, [1, 1, 2, 2], "lead"),
        ((4, 5, 4, 6, 4, 4), 2, [1, 1, 2, 2, 3], "lead"),
        ((4, 4, 4, 5, 5), 5, [1, 1, 1], "lead"),
        ((4, 5, 4, 5, 4, 6), 2, [1, 1, 2, 2, 3, 3], "rounds"),
    ],
)
def test_a_lead_asks_in_waves_no_larger_than_could_settle_it(answers, lead, waves, reason):
    result = vote(*answers, lead=lead)
    assert [turn.wave for turn in result.turns] == waves
    assert (result.answer, result.stop_reason, result.usage.calls) == ("4", reason, len(waves))


@pytest.mark.parametrize("method", [name for name in METHODS if "lead" in METHODS[name].settings])
def test_every_method_with_several_agents_stops_at_a_lead(method):
    result = moot.ask("?", method=method, model=ScriptedModel(), lead=2)
    unswayed = 0.5 if method == "judged-debate" else 1
    assert (len(result.turns), result.stop_reason, result.backing) == (2, "lead", unswayed)


def test_a_debate_goes_on_to_its_next_round_for_want_of_a_lead():
    result, _ = debate((4, 5, 4), (5, 5, 4), lead=2)
    assert [(turn.round, turn.wave) for turn in result.turns] == [
        (1, 1),
        (1, 1),
        (1, 2),
        (2, 3),
        (2, 3),
    ]
    assert (result.answer, result.agreement, result.backing) == ("5", 1, 1 / 3)


@pytest.mark.parametrize(
    ("answers", "lead", "escalated"),
    [
        ((4, 4), None, False),
        ((4, 4, 5), None, True),
        ((4, 5, 4), 2, True),
        ((4, 5, 4, 4), 2, False),
    ],
)
def test_the_dear_model_is_asked_only_what_is_unsettled_and_its_answer_stands(
    answers, lead, escalated
):
    dear = ScriptedModel("Surely the answer is 7.", name="dear")
    result = vote(*answers, lead=lead, escalate=dear)
    assert (len(dear.calls), result.stop_reason == "escalated") == (escalated, escalated)
    if escalated:
        assert (result.answer, result.reply) == ("7", "Surely the answer is 7.")
        assert result.agreement == result.backing == 1 / 4 and result.turns[-1].escalated


def test_escalating_reuses_the_dear_models_own_call_even_after_two_rounds(tmp_path):
    dear = ScriptedModel(says(7), name="dear")
    moot.ask("?", method="cot", model=dear, cache=tmp_path)
    result, _ = debate((4, 5), (4, 5), escalate=dear, cache=tmp_path)
    assert (result.answer, len(dear.calls), result.usage.by_model["dear"].calls) == ("7", 1, 1)


@pytest.mark.parametrize(
    "trouble", [{"dear": OSError("down")}, {"dear": "Unsure."}, {"budget_calls": 3}]
)
def test_if_escalating_gives_nothing_the_agents_answer_stands_with_a_note(trouble):
    dear = ScriptedModel(trouble.get("dear", says(7)), name="dear")
    result = vote(4, 5, 4, escalate=dear, retries=0, budget_calls=trouble.get("budget_calls"))
    assert (result.answer, result.stop_reason) == (
        "4",
        "rounds",
    ) and "theirs stands" in result.notes[-1]


def test_the_dear_model_answers_when_every_agent_fails():
    models = {
        "model": ScriptedModel(OSError("down")),
        "escalate": ScriptedModel(says(7), name="dear"),
    }
    assert moot.ask("?", method="debate", retries=0, **models).answer == "7"


def test_a_lead_that_can_never_be_reached_is_not_escalated_in_silence():
    with pytest.raises(moot.InputError, match="can never lead by 3"):
        vote(4, 4, lead=3, escalate=ScriptedModel(name="dear"))


@pytest.mark.parametrize(
    ("topology", "heard"),
    [
        ("full", [[]] * 4 + [[1, 2, 3, 4]] * 4),
        ("ring", [[]] * 4 + [[1, 2, 4], [1, 2, 3], [2, 3, 4], [1, 3, 4]]),
        ("star", [[]] * 4 + [[1, 2, 3, 4], [1, 2], [1, 3], [1, 4]]),
        ("relay", [[], [1], [1, 2], [1, 2, 3]] + [[1, 2, 3, 4]] * 4),
    ],
)
def test_a_topology_is_whom_each_agent_hears(topology, heard):
    result, model = debate((11, 12, 13, 14), (21, 22, 23, 24), topology=topology, history="fresh")
    assert [turn.heard for turn in result.turns] == heard
    for call in model.calls:
        agents = heard[4 * (call.round - 1) + call.agent - 1]
        fresh = [agent for agent in agents if topology == "relay" and agent < call.agent]
        wanted = {10 * (call.round - (agent not in fresh)) + agent for agent in agents}
        assert {n for n in (11, 12, 13, 14, 21, 22, 23, 24) if f"is {n}." in call.prompt} == wanted


@pytest.mark.parametrize("method", ["debate", "cmad", "dmad", "mlc", "self-consistency"])
def test_fixed_strategies_take_seats_in_turn_in_every_round(method):
    model = ScriptedModel()
    result = moot.ask("?", method=method, model=model, strategy=["a lawyer", "a nurse"])
    assert result.usage.calls == 6 and result.strategies[:3] == ["a lawyer", "a nurse", "a lawyer"]
    assert all(("a nurse" in call.prompt) == (call.agent % 2 == 0) for call in model.calls)


def test_a_team_reuses_each_members_own_calls(tmp_path):
    team = [ScriptedModel(name=name) for name in "ab"]
    settings = {"method": "self-consistency", "cache": tmp_path}
    for member in team:
        moot.ask("?", model=member, samples=3, **settings)
    assert moot.ask("?", model=team, samples=6, **settings).usage.calls == 6
    assert [len({call.seed for call in member.calls}) for member in team] == [3, 3]
    assert [len(member.calls) for member in team] == [3, 3]


def test_a_rejected_reply_casts_no_vote_and_only_its_author_is_told_why():
    def even(turn):
        return None if int(turn.answer) % 2 == 0 else "It must be even."

    result, model = debate((3, 3, 4), (3, 3, 4), check=even)
    assert (result.answer, result.votes, result.agreement) == ("4", {"4": 1}, 1 / 3)
    prompts = {call.agent: call.prompt for call in model.calls if call.round == 2}
    assert ["must be even" in prompts[agent] for agent in (1, 2, 3)] == [True, True, False]
    assert "is 3." not in prompts[3] and "must be even" in result.notes[0]


@pytest.mark.parametrize(
    "settings",
    [{"check": lambda turn: "No."}, {"check": lambda turn: 1 / 0}, {"vote": lambda *_: None}],
)
def test_if_every_answer_is_rejected_there_is_none(settings):
    result = vote(4, 4, **settings)
    assert (result.answer, result.agreement, result.backing) == (None, 0, 0)
    assert "4" not in result.reply and result.notes


def test_weighing_every_ballot_at_nothing_gives_no_answer():
    async def nothing(state, step, ballots):
        return [0] * len(ballots)

    def build(resources):
        return moot.DebateGraph(resources).add_rounds(weigh=nothing)

    result = moot.ask("?", method=build, model=ScriptedModel())
    assert (result.answer, result.agreement) == (None, 0)


def test_a_check_that_returns_a_truth_value_is_refused():
    with pytest.raises(moot.InputError, match="why the reply is rejected"):
        vote(4, check=lambda turn: True)


@pytest.mark.parametrize("method", ["debate", "self-consistency", "cmad", "mlc"])
def test_any_method_can_weigh_by_table(method):
    models = priced("weak", says(1)) | priced("strong", says(2), weight=3)
    result = moot.ask("?", method=method, model=list(models), models=models, vote="weighted")
    assert result.answer == "2" and list(result.votes) == ["2", "1"]
    assert result.reply == "The answer is 2."


def test_all_rounds_count():
    result, _ = debate((1, 1, 1), (1, 2, 2), vote="all-rounds")
    assert (result.answer, result.votes, result.reply) == (
        "1",
        {"1": 4, "2": 2},
        "The answer is 1.",
    )


@pytest.mark.parametrize(
    ("answers", "ruling", "answer", "calls"),
    [
        ((4, 4, 0.5), "The answer is 1/2.", "0.5", 1),
        ((4, 4, 5), "The answer is 9.", "4", 1),
        ((4, 4), "", "4", 0),
    ],
)
def test_a_judge_picks_among_the_answers_that_were_given(answers, ruling, answer, calls):
    result = vote(*answers, vote="judge", judge=(judge := ScriptedModel(ruling, name="judge")))
    assert (result.answer, result.reply, len(judge.calls)) == (answer, says(answer)[0], calls)
    assert bool(result.notes) == ("9" in ruling)


def test_a_budget_leaves_room_for_the_judge():
    result = vote(4, 5, 4, 4, vote="judge", judge=ScriptedModel(says(5), name="j"), budget_calls=4)
    assert (result.answer, result.usage.calls) == ("5", 4)


def test_neither_a_budget_nor_herding_raises_the_backing():
    assert debate((4, 4, 4), (4, 4, 4), budget_calls=1)[0].backing == 1 / 3
    herded, _ = debate((4, 5, 6), (4, 4, 4))
    assert (herded.agreement, herded.backing) == (1, 1 / 3)
    assert debate((4, 4, 4), topology="relay")[0].backing == 1 / 3


def test_the_support_agent_passes_a_lone_opinion_to_a_person():
    build = runpy.run_path(str(ROOT / "examples/support_agent.py"))["support_agent"]
    asked = {"messages": [HumanMessage("Can I return it?")]}
    assert build(model=ScriptedModel(), budget_calls=1).invoke(asked)["escalated"]
    assert not build(model=ScriptedModel()).invoke(asked)["escalated"]


@pytest.mark.parametrize("most", [0.002, 0.01, 0.03])
def test_a_cost_budget_holds_against_models_that_never_stop(most):
    endless = "The answer is 4.\n" + "and " * 2000
    models = priced("cheap", endless, 1) | priced("dear", endless, 20)
    result = moot.ask("?", method="debate", model=list(models), models=models, budget_cost=most)
    assert (result.answer, result.stop_reason) == ("4", "budget_cost") and 0 < result.cost <= most


def test_cost_is_known_only_with_every_price():
    models = priced("a", says(4), 2)
    result = moot.ask("?", method="cot", model="a", models=models)
    assert result.cost == pytest.approx(2e-6 * result.usage.total_tokens)
    team = {"model": ["a", unpriced := ScriptedModel()], "models": models}
    assert moot.ask("?", **team).cost is None
    unpriced.calls.clear()
    with pytest.raises(moot.InputError, match="needs the price of scripted"):
        moot.ask("?", budget_cost=1, **team)
    assert not unpriced.calls


def test_a_request_can_choose_the_policy_among_bound_models():
    graph = moot.build(
        "self-consistency",
        model=ScriptedModel(says(1, 2)),
        escalate=ScriptedModel(says(7), name="dear"),
    )
    assert graph.invoke({"question": "?"}, context={"samples": 2})["answer"] == "7"
    assert graph.invoke({"question": "?"}, context={"escalate": None, "lead": 1})["answer"] == "1"
    for context in ({"escalate": "local:/etc"}, {"vote": "rule.py:mine"}, {"check": "c.py:f"}):
        with pytest.raises(ValueError, match=next(iter(context))):
            graph.invoke({"question": "?"}, context=context)


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        ("cot", {"lead": 2}),
        ("cot", {"agents": 5}),
        ("debate", {"samples": 9}),
        ("debate", {"topology": "ring"}),
        ("agora", {"topology": "star"}),
        ("self-consistency", {"summarise": True}),
        ("cmad", {"reflections": 3}),
    ],
)
def test_an_ignored_setting_is_warned_of(method, setting):
    with pytest.warns(UserWarning, match=f"`{next(iter(setting))}` is ignored"):
        moot.build(method, model=ScriptedModel(), **setting)


@pytest.mark.filterwarnings("error:The setting")
def test_a_comparison_warns_only_of_what_no_arm_uses():
    moot.compare(["?"], "cot,debate", model=ScriptedModel(), rounds=1)
    with pytest.raises(UserWarning, match="perspectives"):
        moot.compare(["?"], "cot,debate", model=ScriptedModel(), perspectives=3)


def test_stops_are_logged(caplog):
    with caplog.at_level(logging.INFO, "moot"):
        vote(4, 4, 4, lead=2)
    assert caplog.messages == ["Stopped in round 1, after 2 replies: lead"]


def test_an_agents_own_model_is_escalated_to_afresh():
    team = [ScriptedModel(says(n), name=str(n)) for n in (1, 2)]
    moot.ask("?", method="self-consistency", samples=2, model=team, escalate=team[1])
    assert len({call.seed for call in team[1].calls}) == 2


def test_agents_who_end_unanimous_are_not_overruled():
    dear = ScriptedModel(says(9), name="dear")
    assert debate((1, 2), (1, 1), vote="all-rounds", escalate=dear)[0].answer == "1"
