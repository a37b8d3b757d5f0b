import shutil
import subprocess
import sys
from statistics import fmean

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

import moot
from benchmarks.mlc_games import GAMES, HELD_OUT, ROLES, problems
from moot.errors import InputError
from moot.graphs import compile_graph, mlc
from moot.nodes.mlc.roles import RoleChooser
from moot.runtime.resources import Resources
from moot.settings import Settings
from moot.testing import ScriptedModel

GAME = GAMES["talents"]
QUESTION = HELD_OUT[0].question


def ask(team, question=QUESTION, **settings):
    return moot.ask(question, **{"method": "mlc", "model": GAME.model(), "team": team, **settings})


def choices(result):
    return [(turn.role, turn.chosen) for turn in result.turns]


def test_untrained_agents_keep_the_three_stances_and_say_so():
    model = ScriptedModel()
    result = moot.ask("Why?", method="mlc", model=model, agents=4)
    stances = ["listener", "advocate", "follower", "listener"]
    assert [turn.role for turn in result.turns] == 2 * stances
    told = [ROLES[stances[call.agent - 1]] in call.prompt for call in model.calls]
    assert told == [False] * 4 + [True] * 4
    assert len(result.notes) == 1 and "untrained" in result.notes[0]


@pytest.mark.slow
def test_untrained_it_loads_no_torch():
    code = (
        "import sys, moot, moot.testing, moot.trainers.mlc\n"
        "moot.ask('Why?', method='mlc', candidates=2, model=moot.testing.ScriptedModel())\n"
        "print('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "False"


@pytest.mark.parametrize("method", ["mlc", "cmad"])
def test_a_weighted_vote_needs_a_team(method):
    model = ScriptedModel()
    with pytest.raises(InputError, match="needs a trained team"):
        moot.build(method, model=model, vote="weighted")
    with pytest.raises(InputError, match="needs a trained team"):
        moot.build(method, model=model).invoke({"question": "Why?"}, context={"vote": "weighted"})
    assert not model.calls


def test_a_malformed_role_is_named(tmp_path):
    (tmp_path / "roles.jinja").write_text("poet: Rhyme.\nJust be careful.")
    with pytest.raises(InputError, match="Just be careful"):
        moot.build("mlc", model=ScriptedModel(), prompts=tmp_path)


def test_exploration_depends_on_the_seed_and_not_on_who_is_asked_first():
    def roles(**settings):
        model = ScriptedModel([f"The answer is {n}." for n in range(3)])
        resources = Resources(Settings(model=model, **settings))
        graph = compile_graph(resources, build=lambda r: mlc.build(r, RoleChooser(r, epsilon=1)))
        return [turn["role"] for turn in graph.invoke({"question": "Why?"})["turns"]]

    assert roles() == roles(lead=3) != roles(seed=1)


def test_a_moved_team_makes_the_same_choices_with_its_own_role_prompts(trained, tmp_path):
    moved = shutil.copytree(trained.folder, tmp_path / "moved")
    (tmp_path / "roles.jinja").write_text("poet: Rhyme.")
    here, there = ask(trained.folder, candidates=2), ask(moved, candidates=2, prompts=tmp_path)
    assert here.turns == there.turns and not here.notes


def test_the_network_picks_the_better_candidates(trained):
    run = moot.evaluate(
        HELD_OUT[:24], method="mlc", model=GAME.model(), team=trained.folder, candidates=3
    )
    turns = [turn for row in run.rows() for turn in row["turns"]]
    picked, passed = ([t["correct"] for t in turns if t["chosen"] is way] for way in (True, False))
    assert len(passed) == 2 * len(picked) == 2 * 24 * 6
    assert 1 - fmean(picked) < 0.75 * (1 - fmean(passed))


def test_a_weighted_vote_prefers_the_reply_that_is_likelier_right(trained):
    """Everyone disagrees at the end, but one agent has the whole first round behind it."""

    def debate(n, vote):
        gold = int(HELD_OUT[n].gold)

        def script(call):
            stays = call.round == 1 or call.agent == 1 + n % 3
            return f"The answer is {gold if stays else gold + call.agent}."

        return ask(trained.folder, HELD_OUT[n].question, model=ScriptedModel(script), vote=vote)

    assert debate(0, "majority").tie and not debate(0, "weighted").tie
    # Chance gets 4. So brief a training differs with the CPU's rounding, and may miss a few.
    assert sum(debate(n, "weighted").answer == HELD_OUT[n].gold for n in range(12)) >= 9


def test_cmad_takes_strategies_first_and_the_teams_roles_throughout(trained):
    model = ScriptedModel()
    result = ask(trained.folder, method="cmad", model=model)
    assert [bool(turn.strategy) for turn in result.turns] == [True] * 3 + [False] * 3
    assert choices(result) == choices(ask(trained.folder, model=ScriptedModel()))
    prompts = {(call.round, call.agent): call.prompt for call in model.calls}
    for turn in result.turns:
        is_said = turn.round > 1 or turn.role in ("calculator", "reader")
        assert (ROLES[turn.role] in prompts[turn.round, turn.agent]) == is_said


@pytest.mark.parametrize(
    "settings", [{"lead": 2}, {"rounds": 3}, {"budget_calls": 4}, {"answer_type": "open"}]
)
def test_a_team_debates_under_other_settings(trained, settings):
    result = ask(trained.folder, model=ScriptedModel(), vote="weighted", **settings)
    assert "42" in result.answer and {turn.role for turn in result.turns} <= set(ROLES)


def test_a_team_goes_on_after_a_failed_agent_and_a_reviewers_hint(trained):
    model = ScriptedModel(["The answer is 1.", ValueError("down"), "The answer is 3."])
    graph = moot.build(
        "mlc", model=model, team=trained.folder, review_below=1, checkpointer=InMemorySaver()
    )
    thread = {"configurable": {"thread_id": "1"}}
    graph.invoke({"question": QUESTION}, thread)
    graph.invoke(Command(resume={"action": "hint", "hint": "Add."}), thread)
    turns = graph.invoke(Command(resume="accept"), thread)["turns"]
    assert [turn["role"] for turn in turns[:6]] == [turn["role"] for turn in turns[6:]]


def test_a_team_refuses_other_agents(trained):
    with pytest.raises(InputError, match="has 3 agents, not 4"):
        ask(trained.folder, agents=4)
    with pytest.raises(InputError, match=r"Agent 2 .* trained on scripted, not other"):
        ask(trained.folder, model=[GAME.model(), ScriptedModel(name="other")])


def test_a_request_cannot_change_a_teams_agents(trained):
    model, other = ScriptedModel(), ScriptedModel(name="other")
    graph = moot.build("cmad", model=model, judge=other, team=trained.folder)
    for context, message in (({"agents": 2}, "3 agents, not 2"), ({"model": "other"}, "not other")):
        with pytest.raises(InputError, match=message):
            graph.invoke({"question": QUESTION}, context=context)
    assert not model.calls and not other.calls


def test_a_mixed_team_debates_as_it_was_trained_unless_told_otherwise(tiny):
    models = [ScriptedModel(name="a"), ScriptedModel(name="b")]
    team = tiny(model=models, agents=2, rounds=1, candidates=2).folder
    assert [turn.model for turn in ask(team, model=models).turns] == ["a", "a", "b", "b"]
    assert len(ask(team, model=models, candidates=1).turns) == 2


def test_evaluating_on_the_training_questions_is_flagged(trained):
    with pytest.warns(UserWarning, match="trained on 2 of these 2"):
        moot.evaluate(problems(300, 2), method="mlc", model=GAME.model(), team=trained.folder)


def test_a_comparison_gives_the_team_to_mlc_alone(trained):
    options = {"model": GAME.model(), "team": trained.folder, "vote": "weighted"}
    arms = moot.compare(HELD_OUT[:2], "debate,mlc", **options).arms
    with_roles = {arm.label: bool(next(arm.runs[0].rows())["turns"][0]["role"]) for arm in arms}
    assert [label for label in with_roles if with_roles[label]] == ["mlc"]


def test_a_broken_folder_gives_a_clear_message(trained, tmp_path):
    team = shutil.copytree(trained.folder, tmp_path / "team")
    weights = team / f"iteration-{trained.kept}" / "controller.safetensors"
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(InputError, match="is damaged"):
        ask(team)
    weights.rename(weights.with_suffix(".pt"))
    with pytest.raises(InputError, match="no safetensors"):
        ask(team)
    with pytest.raises(InputError, match="holds no trained team"):
        ask(tmp_path)


def test_the_report_shows_reward_losses_roles_and_latents(trained, tiny, tmp_path):
    page = moot.write_report(trained.folder, out=tmp_path / "report.html").read_text()
    earned = trained.history[trained.kept - 1].validation.reward
    assert f"`correct` reward went from {trained.untrained.reward:.2f} to {earned:.2f}" in page
    for plot in ("Reward by", "TD loss by", "Entropy by", "Role in round 2", "Mean distance by"):
        assert plot in page
    assert "no team has been fitted" in moot.write_report(tiny(stage="collect").folder).read_text()
