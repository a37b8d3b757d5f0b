"""MLC and its three ablations on two scripted games: python -m benchmarks.mlc_ablations"""

import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.mlc_games import GAMES, HELD_OUT

SEEDS = range(5)
VARIANTS = {
    "MLC": {},
    "No mixer": {"mixer": "none"},
    "No differentiation": {"differentiation": False},
    "No role prompt": {"role_prompts": False},
}


def trained_reward(name: str, variant: str, seed: int) -> float:
    with TemporaryDirectory() as out:
        GAMES[name].train(Path(out), seed, **VARIANTS[variant])
        reward = GAMES[name].earned(HELD_OUT, team=out)
    print(f"{variant}, {name}, seed {seed}: {reward:.3f}", file=sys.stderr, flush=True)
    return reward


def spread(rewards: list[float]) -> str:
    return f"{fmean(rewards):.2f} ({min(rewards):.2f} to {max(rewards):.2f})"


def main() -> None:
    games = GAMES.values()
    rows = {
        "Best possible": [f"{game.worth(HELD_OUT, game.best):.2f}" for game in games],
        "Best fixed assignment": [f"{game.best_fixed(HELD_OUT):.2f}" for game in games],
        "Best single role for all": [f"{game.best_shared_role(HELD_OUT):.2f}" for game in games],
        "Untrained": [f"{game.earned(HELD_OUT):.2f}" for game in games],
    }
    for variant in VARIANTS:
        rows[variant] = [
            spread([trained_reward(name, variant, seed) for seed in SEEDS]) for name in GAMES
        ]
    print(f"| Held-out reward | {' | '.join(GAMES)} |\n|{' --- |' * (1 + len(GAMES))}")
    for label, cells in rows.items():
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
