"""The MLC paper's Tables 1 to 4, and its mixed team. See README.md."""

from typing import Any

from recipe import Experiment, main

import moot

DATA = ("gsm8k", "math", "asdiv", "svamp", "multiarith", "singleeq", "addsub")
ABLATIONS = {
    "no-role-prompt": {"role_prompts": False},
    "no-mixer": {"mixer": "none"},
    "no-differentiation": {"differentiation": False},
}


def trained(experiment: Experiment, name: str, **changes: Any) -> dict[str, Any]:
    return {"method": "mlc", "team": experiment.train(moot.train_mlc, f"team-{name}", **changes)}


def table1(experiment: Experiment) -> None:
    arms = {method: {"method": method} for method in ("cot", "agora", "debate")}
    experiment.compare("table1", {**arms, "mlc": trained(experiment, "mlc")})


def ablations(experiment: Experiment) -> None:
    """Table 2 is this on Llama-2-7B-chat, and Table 4 on the other base models."""
    variants = {"mlc": {}, **ABLATIONS}
    arms = {name: trained(experiment, name, **variants[name]) for name in variants}
    experiment.compare("ablations", arms)


def table3(experiment: Experiment) -> None:
    arms = {f"agora-{rounds}": {"method": "agora", "rounds": rounds} for rounds in (2, 3)}
    arms["mlc-2"] = trained(experiment, "mlc")
    arms["mlc-3"] = {**trained(experiment, "three-rounds", rounds=3), "rounds": 3}
    experiment.compare("table3", arms)


def mixed(experiment: Experiment) -> None:
    """With a config that names three models."""
    experiment.compare("mixed", {"debate": {"method": "debate"}, "mlc": trained(experiment, "mlc")})


if __name__ == "__main__":
    recipes = {"table1": (table1, DATA), "table2": (ablations, DATA), "table4": (ablations, DATA)}
    main(recipes | {"table3": (table3, ["gsm8k"]), "mixed": (mixed, ["gsm8k"])}, test_size=100)
