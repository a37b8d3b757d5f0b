"""The command line that both papers' recipes share."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import moot


@dataclass
class Experiment:
    """One data set, with the folder and settings that all of its runs share."""

    data: str
    out: Path
    train_size: int
    test_size: int | None
    settings: dict[str, Any]

    def train(self, trainer: Callable[..., Any], name: str, **changes: Any) -> Path:
        settings = {**self.settings, **changes, "limit": self.train_size, "out": self.out / name}
        return trainer(self.data, **settings).folder

    def compare(self, name: str, arms: Mapping[str, Mapping[str, Any]], *trained: Path) -> None:
        settings = {**self.settings, "limit": self.test_size, "out": self.out / name}
        print(self.data, name, moot.compare(self.data, list(arms), arms=arms, **settings).verdict)
        print(moot.write_report(self.out / name, *trained))


Recipe = tuple[Callable[[Experiment], None], Sequence[str]]
"""What to run, and the paper's data sets for it."""


def main(recipes: Mapping[str, Recipe], test_size: int | None) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("experiment", choices=recipes)
    parser.add_argument("--config", required=True, help="a TOML file that names the models")
    parser.add_argument("--out", type=Path, required=True, help="one folder for each config")
    parser.add_argument("--data", nargs="+", help="instead of the paper's data sets")
    parser.add_argument("--train-size", type=int, default=500)
    parser.add_argument("--test-size", type=int, default=test_size)
    options = parser.parse_args()
    run, datasets = recipes[options.experiment]
    settings = {"config": options.config, "preset": "paper", "cache": options.out / "calls"}
    try:
        for data in options.data or datasets:
            folder = options.out / Path(data).stem
            run(Experiment(data, folder, options.train_size, options.test_size, settings))
    except moot.MootError as error:
        parser.exit(1, f"{error}\n")
