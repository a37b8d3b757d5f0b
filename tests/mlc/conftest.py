import pytest

from benchmarks.mlc_games import GAMES, POOL, problems
from moot.settings import MlcSettings
from moot.trainers import mlc


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A team briefly trained on the talents game, with three roles. Copy it to change it."""
    out = tmp_path_factory.mktemp("team")
    return GAMES["talents"].train(out, roles=POOL, episodes=40, iterations=2, validation=6)


@pytest.fixture
def tiny(tmp_path):
    """Trains on a few debates, for tests of the machinery and not of learning."""

    def train(name="run", data=None, **changes):
        settings = {"model": GAMES["talents"].model(), "out": tmp_path / name, "progress": False}
        settings |= {"iterations": 1, "validation": 0, "updates": 4, "replay_batch": 4}
        return mlc.train(data or problems(0, 3), MlcSettings.parse(settings | changes))

    return train
