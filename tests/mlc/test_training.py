import json
from dataclasses import replace
from statistics import fmean

import pytest

import moot
from benchmarks.mlc_games import GAMES, problems
from moot.errors import BudgetError, InputError, TrainingError
from moot.files import read_lines
from moot.learned.mlc.team import Team
from moot.records import Problem
from moot.testing import ScriptedModel
from moot.trainers.mlc.learner import Learner

GAME = GAMES["talents"]
UNANSWERED = [replace(problem, gold=None) for problem in problems(0, 3)]
LONGER = {"data": problems(0, 5), "iterations": 2, "validation": 1, "episodes": 3}


def rows(run, iteration=1):
    log = run.folder / f"iteration-{iteration}" / "episodes" / "results.jsonl"
    return sorted(read_lines(log), key=lambda row: row["index"])


def state(run):
    return (run.folder / "iteration-2" / "learner" / "state.safetensors").read_bytes()


def test_the_number_of_calls_follows_from_the_settings(tiny):
    model = GAME.model()
    run = tiny(**LONGER, model=model, candidates=2)
    assert "9 debates, 108 calls" in run.summary()
    assert 108 - 24 <= len(model.calls) <= 108  # A validation may reuse an earlier one's calls.
    assert len({row["id"] for n in (1, 2) for row in rows(run, n)}) == 4


def test_an_interrupted_run_ends_exactly_as_an_unbroken_one(tiny, monkeypatch):
    whole, model = GAME.model(), GAME.model()
    unbroken = tiny("unbroken", **LONGER, model=whole)
    with pytest.raises(BudgetError):
        tiny(**LONGER, model=model, run_budget_calls=30)

    def dies(self, file):
        file.write_bytes(b"torn")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Learner, "save", dies)
        tiny(**LONGER, model=model)
    resumed = tiny(**LONGER, model=model)
    assert state(resumed) == state(unbroken)
    assert resumed.history == unbroken.history
    assert len(model.calls) == len(whole.calls)


def test_collecting_fits_nothing_and_fitting_calls_nothing(tiny, tmp_path):
    model, stage, stages = GAME.model(), "collect", []
    while stage:
        before = len(model.calls), len(list(tmp_path.rglob("*.safetensors")))
        run = tiny(**LONGER, model=model, stage=stage)
        after = len(model.calls), len(list(tmp_path.rglob("*.safetensors")))
        assert before[stage == "collect"] == after[stage == "collect"]
        stages.append(stage)
        stage = run.next_stage
    assert stages == ["collect", "fit", "collect", "fit", "collect"]
    assert run.history[-1].validation


def test_the_best_team_on_validation_is_kept(tiny):
    paid = []

    def dwindling(problem, result):
        paid.append(problem)
        return 1 / len(paid)

    run = tiny(**LONGER, reward=dwindling)
    assert run.history[0].validation.reward > run.history[1].validation.reward
    assert run.kept == 1
    assert Team(run.folder).fingerprint == Team(run.folder / "iteration-1").fingerprint


def test_a_loss_that_is_not_finite_keeps_the_last_good_team(tiny):
    def exploding(problem, result):
        return 1.0 if problem.id in "01" else 1e30

    options = {"data": problems(0, 4), "episodes": 2, "reward": exploding, "replay_batch": 16}
    folder = tiny(**options).folder
    good = Team(folder).fingerprint
    with pytest.raises(TrainingError, match="not finite at update 5"):
        tiny(**options, iterations=2)
    assert Team(folder).fingerprint == good
    assert moot.ask("Why?", method="mlc", model=ScriptedModel(), team=folder).answer == "42"


def test_other_settings_cannot_resume_a_run(tiny):
    tiny()
    with pytest.raises(InputError, match='mixer was "qmix" and is now "none"'):
        tiny(mixer="none")


@pytest.mark.parametrize("reward", ["correct", "cosine"])
def test_data_with_no_answers_is_refused_before_any_call(tiny, reward):
    model = GAME.model()
    with pytest.raises(InputError, match="use --reward consensus"):
        tiny(data=UNANSWERED, reward=reward, model=model)
    assert not model.calls


def test_consensus_needs_no_answers_and_cannot_weigh_a_vote(tiny):
    model = ScriptedModel(["The answer is 1.", "The answer is 2.", "The answer is 1."])
    run = tiny(data=UNANSWERED, reward="consensus", model=model)
    assert [row["rewards"] for row in rows(run)] == [[0, 2 / 3]] * 3
    with pytest.raises(InputError, match="never saw which replies were right"):
        moot.build("mlc", model=model, team=run.folder, vote="weighted")


def test_correct_is_the_share_right_in_the_last_round(tiny):
    model = ScriptedModel(lambda call: f"The answer is {call.agent if call.round == 2 else 3}.")
    run = tiny(data=[Problem(id="1", question="What is 1 + 2?", gold="3")], model=model)
    assert rows(run)[0]["rewards"] == [0, 1 / 3]


def test_the_paper_preset_rewards_by_cosine_and_has_three_stances(tiny):
    choices = ("Paris is the capital.", "Rome is the capital.")
    data = [
        Problem(id=gold, question=f"Which? {gold}", gold=gold, choices=choices) for gold in "AB"
    ]
    run = tiny(data=data, preset="paper", model=ScriptedModel(choices[0]))
    same, other = (row["rewards"] for row in rows(run))
    assert same == pytest.approx([0.5, 0.5], abs=1e-4) and sum(other) < 0.9
    assert list(Team(run.folder).manifest.roles) == ["listener", "advocate", "follower"]


def test_a_users_reward_and_roles_come_from_files(tiny, tmp_path):
    (tmp_path / "mine.py").write_text("def by_round(problem, result):\n    return [1, 2]\n")
    (tmp_path / "roles.jinja").write_text("poet: Rhyme: always.\nmiser: Be brief.")
    model = ScriptedModel()
    run = tiny(reward=f"{tmp_path}/mine.py:by_round", prompts=tmp_path, model=model)
    assert run.history[0].training.reward == 3
    assert any("Your role: Rhyme: always." in call.prompt for call in model.calls)


@pytest.mark.parametrize("given", [None, float("nan"), [1.0]])
def test_a_bad_reward_is_reported(tiny, given):
    with pytest.raises(TrainingError, match="reward"):
        tiny(reward=lambda problem, result: given)


@pytest.mark.parametrize(
    ("settings", "nearest"), [({"reward": "corect"}, "correct"), ({"roles": "skeptic"}, "sceptic")]
)
def test_a_mistyped_name_points_to_the_nearest(tiny, settings, nearest):
    with pytest.raises(InputError, match=f"Did you mean '{nearest}'"):
        tiny(**settings)


def test_without_role_prompts_no_agent_is_told_a_role(tiny):
    model = GAME.model()
    team = tiny(model=model, role_prompts=False).folder
    moot.ask(problems(9, 1)[0].question, method="mlc", model=model, team=team)
    assert len(model.calls) == 24 and not any("Your role" in call.prompt for call in model.calls)


@pytest.mark.parametrize("settings", [{"budget_calls": 4}, {"lead": 2}, {"agents": 1}])
def test_short_debates_train(tiny, settings):
    run = tiny(model=ScriptedModel("The answer is 9."), reward="consensus", updates=40, **settings)
    assert run.history[0].training.usage.calls < 3 * 6
    losses = [point["td"] for point in run.history[0].learning.losses]
    assert fmean(losses[-5:]) < fmean(losses[:5])


def test_a_folder_holds_no_pickle_and_no_secret(tiny, hosted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    folder = tiny(**hosted).folder
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]
    assert {path.suffix for path in files} == {".json", ".jsonl", ".safetensors", ".sqlite"}
    for secret in (b"sk-very-secret", b"127.0.0.1"):
        assert not any(secret in path.read_bytes() for path in files)
    assert json.loads((folder / "run.json").read_text())["kind"] == "train mlc"


def test_training_goes_on_without_a_question_that_is_always_filtered(tiny, server, hosted):
    data = problems(0, 3)
    server.fault = lambda body: data[0].question in str(body) and (400, "content_filter", {})
    with pytest.warns(UserWarning, match="left out the refused"):
        assert tiny(data=data, **hosted).history[0].training.debates == 2
