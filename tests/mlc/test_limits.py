"""Training that is repeated, cut short by a budget, or diverges at the last moment."""

import pytest

import moot
from moot.testing import ScriptedModel
from tests.support import says

DATA = [{"question": "What is 2 plus 2?", "gold": "4"}, {"question": "And 3 plus 1?", "gold": "4"}]


def train(out, **settings):
    settings = {"updates": 1, "iterations": 1, "validation": 0, **settings}
    return moot.train_mlc(DATA, model=ScriptedModel(says(4, 5, 6)), out=out, **settings)


def test_asking_for_fewer_iterations_winds_nothing_back(tmp_path):
    train(tmp_path, iterations=2)
    before = [(tmp_path / name).read_text() for name in ("team.json", "history.json")]
    assert train(tmp_path).kept == 2
    assert before == [(tmp_path / name).read_text() for name in ("team.json", "history.json")]


def test_agents_whom_a_budget_silences_still_count_in_the_reward(tmp_path):
    assert train(tmp_path, budget_calls=4).history[0].training.reward == pytest.approx(1 / 3)


def test_a_last_update_that_diverges_saves_no_team(tmp_path):
    with pytest.raises(moot.TrainingError, match="not finite"):
        train(tmp_path, controller_learning_rate=1e38)
    assert not list(tmp_path.rglob("team.json"))
