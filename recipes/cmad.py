"""The CMAD paper's Tables 1 and 2, and Figures 3 and 4. See README.md."""

from pathlib import Path
from typing import Any

from recipe import Experiment, main

import moot

DATA = ("math", "gsm8k", "gpqa")
BASELINES = ("cot", "step-back", "debate", "self-reflection", "self-contrast", "dmad")
ABLATIONS = {
    "no-selection": {"correctness_selection": False, "diversity_selection": False},
    "no-diversity": {"diversity_selection": False},
    "no-correctness": {"correctness_selection": False},
    "no-alignment": {"alignment": False},
}
PREDEFINED = {"predefined": {"method": "cmad", "fixed_strategies": True}}
ITERATIONS = 5
TAUS = (0.0, 0.4, 0.8, 1.2, 1.6, 2.0)


def trained(experiment: Experiment, name: str, **changes: Any) -> Path:
    return experiment.train(moot.train_cmad, f"generator-{name}", **changes)


def using(generator: Path) -> dict[str, Any]:
    return {"method": "cmad", "generator": generator}


def after(run: Path, iteration: int) -> dict[str, Any]:
    return using(run / f"iteration-{iteration}" / "generator")


def table1(experiment: Experiment) -> None:
    arms = {method: {"method": method} for method in BASELINES}
    experiment.compare("table1", {**arms, "cmad": after(trained(experiment, "cmad"), 1)})


def table2(experiment: Experiment) -> None:
    variants = {**ABLATIONS, "cmad": {}}
    arms = {name: after(trained(experiment, name, **variants[name]), 1) for name in variants}
    experiment.compare("table2", {**PREDEFINED, **arms})


def figure3(experiment: Experiment) -> None:
    """Accuracy by iteration. The same report has Figure 4's left half, uniformity by iteration."""
    variants = {"cmad": {}, "no-diversity": ABLATIONS["no-diversity"]}
    runs = {
        name: trained(experiment, name, iterations=ITERATIONS, **variants[name])
        for name in variants
    }
    arms = {f"{name}-{n}": after(runs[name], n) for name in runs for n in range(1, ITERATIONS + 1)}
    experiment.compare("figure3", {**PREDEFINED, **arms}, *runs.values())


def figure4(experiment: Experiment) -> None:
    """The right half: accuracy by τ."""
    sweep = trained(experiment, "sweep", tau_sweep=TAUS)
    experiment.compare("figure4", {f"tau-{t:g}": using(sweep / f"tau-{t:g}") for t in TAUS}, sweep)


if __name__ == "__main__":
    recipes = {"table1": (table1, DATA), "table2": (table2, DATA)}
    main(recipes | {"figure3": (figure3, ["math"]), "figure4": (figure4, ["math"])}, test_size=None)
