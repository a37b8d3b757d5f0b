"""The report on MLC's training."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from moot.files import read_manifest
from moot.report import plots
from moot.report.page import Block, Section, Table, percent
from moot.report.plots import Series

Data = dict[str, Any]

TERMS = {
    "td": "TD loss",
    "role_value": "Role-value loss",
    "confidence": "Vote-weight loss",
    "differentiation": "Differentiation loss",
    "mi": "Bound on MI(latent, action)",
    "kl": "KL to the shared prior",
    "dissimilarity": "Dissimilarity",
    "entropy": "Entropy",
}


def sections(folders: Sequence[Path]) -> list[Section]:
    found = []
    for folder in folders:
        file, name = folder / "history.json", f" ({folder})" if len(folders) > 1 else ""
        if not file.exists():
            found.append(Section(f"MLC training{name}", "No iteration's debates have finished."))
            continue
        run = read_manifest(file)
        history = run["history"]
        found.append(Section(f"MLC training{name}", _headline(run), _rewards(history)))
        if not run["kept"]:
            continue
        fits = {it["number"]: it["learning"] for it in history if it["learning"]}
        losses = [point for fit in fits.values() for point in fit["losses"]]
        found += [
            _roles(history[run["kept"] - 1], name),
            Section(
                f"Losses{name}",
                "The first four are minimised. The rest are the differentiation's terms, "
                "unweighted: the objective wants all but the KL large.",
                [_curve(losses, term, label) for term, label in TERMS.items()],
            ),
            Section(
                f"Latents{name}",
                "The distance between two agents' latents, and where the kept team's lie at the "
                "start of a debate, on their two main axes.",
                [
                    _curve(losses, "latent_distance", "Mean distance"),
                    _latents(fits[run["kept"]]["latents"]),
                ],
            ),
            Section(
                f"Advantage{name}",
                "Adapters learn from replies of positive advantage, which should be right more "
                "often than the others. These are the training episodes.",
                _advantage(history),
            ),
        ]
    return found


def _headline(run: Data) -> str:
    if not run["kept"]:
        return "The first debates are collected, and no team has been fitted yet."
    kept = f"The team of iteration {run['kept']} is kept"
    if not (seen := run["history"][run["kept"] - 1]["validation"]):
        return f"{kept}. It has not been validated."
    return f"{kept}: it earns {seen['reward']:.2f} on validation (n = {seen['debates']})."


def _rewards(history: list[Data]) -> list[Block]:
    series = [
        Series(label, [it["number"] for it in seen], [it[part]["reward"] for it in seen])
        for part, label in (("training", "Training, exploring"), ("validation", "Validation"))
        if (seen := [it for it in history if it[part]])
    ]
    rows = [
        [it["number"], part, play["debates"], f"{play['reward']:.3f}", percent(play["accuracy"], 0)]
        for it in history
        for part in ("training", "validation")
        if (play := it[part])
    ]
    table = Table(["Iteration", "Questions", "Debates", "Reward", "Vote right"], rows, 2)
    return [plots.lines(series, "Iteration", "Reward"), table]


def _roles(iteration: Data, name: str) -> Section:
    play = iteration["validation"] or iteration["training"]
    names = sorted({role for agents in play["roles"] for counts in agents for role in counts})
    blocks: list[Block] = []
    for number, agents in enumerate(play["roles"], 1):
        series = [
            Series(f"Agent {n}", names, [counts.get(role, 0) / play["debates"] for role in names])
            for n, counts in enumerate(agents, 1)
        ]
        blocks.append(plots.bars(series, f"Role in round {number}", "Debates", percent=True))
    explanation = (
        "What the kept team chose on the validation questions."
        if iteration["validation"]
        else "What was chosen, partly at random, in the last episodes before the kept team's fit."
    )
    return Section(f"Roles by round{name}", explanation, blocks)


def _curve(losses: list[Data], term: str, label: str) -> Block:
    updates, values = ([point[key] for point in losses] for key in ("update", term))
    return plots.lines([Series(label, updates, values)], "Update", label)


def _latents(latents: list[list[list[float]]]) -> Block:
    points = np.array(latents) - np.mean(latents, axis=(0, 1))
    axes = np.linalg.svd(points.reshape(-1, points.shape[-1]))[2][:2]
    by_agent = (points @ axes.T).transpose(1, 2, 0).tolist()
    series = [Series(f"Agent {n}", x, y) for n, (x, y) in enumerate(by_agent, 1)]
    return plots.scatter(series, "First axis", "Second axis")


def _advantage(history: list[Data]) -> list[Block]:
    shares = [
        [it["number"], percent(fit["right_if_positive"], 0), percent(fit["right_otherwise"], 0)]
        for it in history
        if (fit := it["learning"])
    ]
    adapters = [
        [it["number"], agent, fit["examples"], fit["too_long"], f"{fmean(fit['losses']):.3f}"]
        for it in history
        for agent, fit in it["adapters"].items()
    ]
    tables = [
        Table(["Iteration", "Right if positive", "Right otherwise"], shares),
        Table(["Iteration", "Adapter of agent", "Examples", "Too long", "Mean loss"], adapters),
    ]
    return [table for table in tables if table.rows]
