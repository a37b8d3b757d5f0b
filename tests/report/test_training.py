"""The pages on training, with several iterations, a sweep and several folders."""

import pytest

from moot.report import plots
from moot.report.page import Table, Terms
from moot.storage.manifests import write_manifest
from moot.trainers.cmad import report as cmad
from moot.trainers.mlc import report as mlc


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """A plot is its series."""
    for name in ("lines", "bars", "scatter"):
        monkeypatch.setattr(plots, name, lambda series, *_, **__: series)


def generator(folder, tau, rights):
    def iteration(number, right):
        seen = {"n": 9, "n_graded": 9, "n_correct": right, "n_whole": 9, "uniformity": 1.0}
        fit = {"examples": 4, "too_long": 0, "losses": [2.0, 1.0], "held_out_loss": None}
        kept = dict.fromkeys(cmad.STAGES, 4)
        learned = (
            {"fit": fit, "kept": kept, "echoes": int(right == 4)}
            if number
            else {"fit": None, "kept": {}}
        )
        return {
            "number": number,
            "debates": None,
            "echoes": 0,
            "held_out": seen | {"samples": {}},
            **learned,
        }

    iterations = [iteration(*pair) for pair in enumerate(rights)]
    write_manifest(folder / "training.json", {"tau": tau, "iterations": iterations, "sweep": []})


def test_every_generator_keeps_its_finding_and_its_points(tmp_path):
    sweep, other = tmp_path / "sweep", tmp_path / "other"
    write_manifest(sweep / "training.json", {"sweep": ["low", "high"]})
    generator(sweep / "low", 0.6, [3, 4, 5])
    generator(sweep / "high", 1.2, [3, 9, 2])
    generator(other, 1.2, [1, 2, 9])
    found = {section.title: section for section in cmad.sections([sweep, other])}
    assert found["CMAD training"].explanation == (
        "With training, held-out questions right went from 3 of 9 to 5 of 9 at τ = 0.6 (sweep); "
        "from 3 of 9 to 2 of 9 at τ = 1.2 (sweep); from 1 of 9 to 9 of 9 at τ = 1.2 (other)."
    )
    assert [line.y for line in found["By τ"].blocks[0]] == [[5 / 9, 2 / 9], [1.0]]
    assert [len(plot) for plot in found["Loss"].blocks] == [2, 2, 2]
    table, terms, set_aside = found["CMAD training"].blocks
    assert set_aside.endswith(": 1 in iteration 1 at τ = 0.6 (sweep).")
    assert isinstance(table, Table) and isinstance(terms, Terms)
    assert set(table.headers) - set(terms.meanings) == {"Run"}


def test_every_team_keeps_its_finding(tmp_path):
    def iteration(number, reward):
        play = {"debates": 5, "reward": reward, "accuracy": None, "roles": [[{"critic": 5}]]}
        losses = [dict.fromkeys([*mlc.LOSSES, "latent_distance", "update"], number)]
        shares = {"right_if_positive": None, "right_otherwise": None}
        learning = {"losses": losses, "latents": [[[0, 1], [1, 0]]], **shares}
        plays = {"training": play, "validation": play}
        return {"number": number, "learning": learning, "adapters": {}, "gain": None, **plays}

    for name, kept in {"a": 2, "b": 3}.items():
        history = [iteration(number, number / 10) for number in (1, 2, 3)]
        write_manifest(
            tmp_path / name / "history.json", {"history": history, "kept": kept, "untrained": None}
        )
    headline = mlc.sections([tmp_path / name for name in "abc"])[0].explanation
    assert "a: The team of iteration 2 is kept." in headline
    assert "b: The team of iteration 3 is kept." in headline
    assert "c: No iteration's debates have finished." in headline
