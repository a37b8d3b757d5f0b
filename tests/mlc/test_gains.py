"""Training against the untrained team, in a game where agents fall for the same wrong answer."""

import json
import random
import re
import warnings
from statistics import fmean

import pytest

import moot
from benchmarks.mlc_games import BEST_ROLES, GAMES, problems, questions, role_in
from moot.report import plots
from moot.storage.rows import read_rows
from moot.testing import ScriptedModel
from moot.trainers.mlc import report as mlc
from moot.trainers.mlc.history import Gain, finding


def herd(call):
    """Most questions hold a trap that catches everyone alike, but for a careful reader."""
    question = questions()[re.findall(r"Question: (.*)", call.prompt)[0]]
    is_caught = random.Random(question.text).random() < 0.8 and role_in(call.prompt) != "reader"
    return f"The answer is {question.gold + is_caught}."


def test_a_team_learns_to_leave_a_wrong_majority_and_the_report_says_so(
    tiny, embedder, monkeypatch
):
    monkeypatch.setattr(plots, "lines", lambda series, *_, **__: series)
    data, model = problems(0, 40), ScriptedModel(herd)
    game = {"roles": "listener,advocate,follower,reader", "rounds": 1, "embedder": embedder}
    run = tiny(data=data, model=model, validation=8, updates=60, replay_batch=32, **game)
    before, after = (
        {row["id"]: row for row in read_rows(run.folder / name / "validation")}
        for name in ("untrained", "iteration-1")
    )
    assert before.keys() == after.keys() and run.untrained.usage.calls == 8 * 3
    assert all(row["agreement"] == 1 for row in before.values())  # They err as one.

    gain = run.history[0].gain
    plain = moot.evaluate([data[int(id)] for id in before], method="mlc", model=model, rounds=1)
    assert gain.accuracy.untrained == plain.accuracy < 0.5
    assert gain.reward.trained == fmean(sum(row["rewards"]) for row in after.values()) > 0.9
    assert gain.reward.interval[0] > 0 and "so training helped" in run.summary()

    stored = json.loads((run.folder / "history.json").read_text())
    assert Gain(**stored["history"][0]["gain"]) == gain
    stored = mlc._read(run.folder)
    opening, *_ = mlc._sections_of(stored | {"kept": None}, "")
    assert opening.blocks[0][-1].y == [run.untrained.reward]
    assert opening.blocks[2].rows[0][1] == gain.reward.written()
    assert mlc._headline(stored).endswith(finding(gain, "`correct`"))
    assert "Reread the question" in str(
        mlc._roles(stored["history"][0], stored["roles"], "").blocks[-1]
    )


def rows(*rewards):
    return [{"id": n, "rewards": [one], "correct": None} for n, one in enumerate(rewards)]


def test_only_questions_that_both_debated_are_paired():
    gain = Gain.of(rows(1, 1, 0)[1:], rows(1, 0))
    assert (gain.reward.questions, gain.reward.trained, gain.reward.untrained) == (1, 1, 0)
    assert gain.accuracy is None and "Only gold answers could tell" in finding(gain, "custom")


def test_the_interval_follows_the_size_of_a_reward():
    unit, large = (Gain.of(rows(*[0] * 9), rows(*[size] * 9)) for size in (1, 8))
    assert large.reward.interval == pytest.approx([8 * end for end in unit.reward.interval])
    assert large.reward.interval[1] < 0


def test_a_team_that_agrees_more_and_is_right_less_is_not_kept(tiny, embedder):
    def script(call):
        question = questions()[re.findall(r"Question: (.*)", call.prompt)[0]]
        if role_in(call.prompt) == "reader":
            return "The answer is 0."
        return f"The answer is {question.gold + call.agent - 1}."  # A tie goes to the first.

    model = ScriptedModel(script)
    game = {"roles": "listener,advocate,follower,reader", "rounds": 1, "embedder": embedder}
    fitting = {"validation": 8, "updates": 100, "replay_batch": 32, "reward": "consensus"}
    run = tiny(data=problems(0, 60), model=model, **game, **fitting)
    gain = run.history[0].gain
    assert gain.reward.trained > gain.reward.untrained
    assert (gain.accuracy.untrained, gain.accuracy.trained, run.kept) == (1, 0, 0)
    assert "so training did harm. The `consensus` reward went from 0.33 to 1.00" in run.summary()
    assert mlc.sections([run.folder])[0].explanation.startswith("The untrained team is kept")
    team = {"model": model, "team": run.folder, "embedder": embedder}
    assert moot.evaluate(problems(60, 65), **team).accuracy == 1


def test_a_run_that_kept_the_untrained_team_still_takes_a_weighted_vote(tiny):
    run = tiny(data=problems(0, 10), validation=6, roles=BEST_ROLES)  # Each keeps its best.
    asked = {"model": GAMES["talents"].model(), "team": run.folder, "vote": "weighted"}
    result = moot.ask(problems(20, 21)[0].question, **asked)
    assert run.kept == 0 and "every vote weighs the same" in result.notes[0]


def test_too_few_validation_questions_are_named_before_any_call(tiny):
    model = ScriptedModel()
    with (
        pytest.raises(UserWarning, match="6 questions can show only a gain of about 44 points"),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("error", "Validation")
        tiny(data=problems(0, 30), model=model, validation=None)
    assert not model.calls


def test_a_comparison_sets_a_trained_team_against_the_untrained_one(trained):
    arms = {"before": {"method": "mlc"}, "after": {"method": "mlc", "team": trained.folder}}
    settings = {"model": GAMES["talents"].model(), "matched_baselines": False, "concurrency": 1}
    found = moot.compare(problems(400, 416), arms=arms, **settings)
    assert re.search(r"Training helped: after is \+[\d.]+ points from before \(95%", found.verdict)

    arms["before"]["rounds"] = 1
    found = moot.compare(problems(400, 402), arms=arms, **settings)
    assert "Training" not in found.verdict
