"""The report on MLC's training."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from moot.learned.mlc.team import MANIFEST as TEAM
from moot.report import plots
from moot.report.page import Block, Section, Table, Terms, names_of, percent
from moot.report.plots import Series
from moot.storage.manifests import MANIFEST, read_entries, read_run
from moot.trainers.gains import Difference
from moot.trainers.mlc.history import Gain, Play, finding, merit
from moot.trainers.mlc.rewards import reward_name

Data = dict[str, Any]

TRAINING = {
    "Team": "The agents, each with a small network that picks its role and one of its replies.",
    "Iteration": "One pass of debating the training questions and learning from them.",
    "Reward": "A debate's score, from --reward. By default, the share of agents that end right.",
    "Exploring": "In training, some roles and replies are picked at random, which lowers reward.",
    "Validation": "Questions never trained on, with no exploring. The team that is most often "
    "right on them is kept, or with no gold answers the one that earns most.",
}
GAINS = {
    "Untrained": "The same agents before any learning, each keeping one role throughout.",
    "Gain": "Trained less untrained, on the same validation questions, with its 95% interval. "
    "The kept team is the best on those questions, which flatters its gain.",
}
LOSSES = {
    "td": ("TD loss", "The error in predicting the team's reward (temporal difference)."),
    "role_value": ("Role-value loss", "The error in predicting what a role is worth."),
    "confidence": ("Vote-weight loss", "The error in predicting whether a reply is right."),
    "differentiation": (
        "Differentiation loss",
        "The four below, weighted and summed. It falls as the agents grow distinct.",
    ),
    "mi": (
        "Bound on MI(latent, action)",
        "Mutual information: how much an agent's latent says of what it does. Higher is better.",
    ),
    "kl": (
        "KL to the shared prior",
        "Kullback-Leibler divergence: how far latents stray from what all agents share. Lower is "
        "better.",
    ),
    "dissimilarity": ("Dissimilarity", "How unlike the agents' latents are. Higher is better."),
    "entropy": ("Entropy", "How widely each agent's latent varies. Higher is better."),
}
LATENT = (
    "A latent is a short list of numbers that an agent's network learns, to stand for its role."
)
ADVANTAGE = {
    "Advantage": "How much more the networks expect from a reply than from its role as a rule.",
    "Probe's AUC": "How often a right reply's hidden state outscores a wrong one's. 0.5 is blind.",
    "Learned from": "The agent's own best replies, or the whole team's right ones.",
    "Adapter": "A small set of weights (LoRA) that fine-tunes one agent's model.",
    "Too long": "Examples left out of fine-tuning for their length.",
    "Mean loss": "How badly the adapter predicted its examples. Lower is better.",
}


def sections(folders: Sequence[Path]) -> list[Section]:
    names = names_of(folders)
    runs = {name: _read(folder) for folder, name in names.items()}
    if len(runs) == 1:
        [run] = runs.values()
        return _sections_of(run, "")
    headline = " ".join(f"{name}: {_headline(run)}" for name, run in runs.items())
    found = [Section("MLC training", headline, finding=True)]
    for name, run in runs.items():
        found += _sections_of(run, f" ({name})")
    return found


def _read(folder: Path) -> Data | None:
    """A run's history, with the name of its reward and the prompt of each role."""
    if not (folder / "history.json").exists():
        return None
    reward = read_run(folder).settings["reward"] if (folder / MANIFEST).exists() else None
    roles = read_entries(folder / TEAM)["roles"] if (folder / TEAM).exists() else {}
    run = read_entries(folder / "history.json")
    run.update(reward=reward_name(reward), roles=roles)
    return run


def _sections_of(run: Data | None, name: str) -> list[Section]:
    history = run["history"] if run else []
    untrained = run["untrained"] if run else None
    terms = Terms(TRAINING | GAINS if untrained else TRAINING)
    rewards = [*_rewards(history, untrained), *_gains(history), terms] if history else []
    opening = Section(f"MLC training{name}", _headline(run), rewards, finding=True)
    if not run or run["kept"] is None:
        return [opening]
    shown = _shown(run)
    fits = {it["number"]: it["learning"] for it in history if it["learning"]}
    losses = [point for fit in fits.values() for point in fit["losses"]]
    return [
        opening,
        _roles(shown, run["roles"], name),
        Section(
            f"Losses{name}",
            "The first four should fall as the agents' networks learn. An update is one step of "
            f"that learning, counted across iterations. {LATENT}",
            [_curve(losses, term, *words) for term, words in LOSSES.items()],
        ),
        Section(
            f"Latents{name}",
            f"{LATENT} Agents whose latents lie apart have learned different roles.",
            [
                _curve(losses, "latent_distance", "Mean distance", "Between two agents' latents."),
                _latents(fits[shown["number"]]["latents"]),
            ],
        ),
        Section(
            f"Advantage{name}",
            "Replies of positive advantage should be right more often than the others. Adapters "
            "learn from them, or from the right replies where the reward uses gold answers. "
            "These are the training debates.",
            [*_advantage(history), Terms(ADVANTAGE)],
        ),
    ]


def _headline(run: Data | None) -> str:
    if not run:
        return "No iteration's debates have finished."
    if run["kept"] is None:
        return "The first debates are collected, and no team has been fitted yet."
    shown, kept = _shown(run), f"The team of iteration {run['kept']} is kept"
    if not shown["validation"]:
        return f"{kept}. It has not been validated, or compared with the untrained team."
    if not run["kept"]:
        kept = (
            f"The untrained team is kept, since even that of iteration {shown['number']} is worse"
        )
    return f"{kept}. {finding(_gain_of(shown), run['reward'])}"


def _shown(run: Data) -> Data:
    """The iteration that is kept or, if none beat the untrained team, that came nearest."""
    if run["kept"]:
        return dict(run["history"][run["kept"] - 1])
    validated = [it for it in run["history"] if it["validation"]]
    return dict(max(reversed(validated), key=lambda it: merit(Play(**it["validation"]))))


def _gain_of(iteration: Data) -> Gain | None:
    return Gain.model_validate(iteration["gain"]) if iteration["gain"] else None


def _gains(history: list[Data]) -> list[Block]:
    def shown(difference: Difference | None, scale: int, digits: int) -> str:
        return difference.written(scale, digits) if difference else ""

    rows = [
        [it["number"], shown(gain.reward, 1, 2), shown(gain.accuracy, 100, 0)]
        for it in history
        if (gain := _gain_of(it))
    ]
    headers = ["Iteration", "Gain in reward", "Gain in votes right, points"]
    return [Table(headers, rows)] if rows else []


def _rewards(history: list[Data], untrained: Data | None) -> list[Block]:
    numbers = [it["number"] for it in history]
    series = [
        Series(label, [it["number"] for it in seen], [it[part]["reward"] for it in seen])
        for part, label in (("training", "Training, exploring"), ("validation", "Validation"))
        if (seen := [it for it in history if it[part]])
    ]
    plays = [
        (it["number"], part, it[part]) for it in history for part in ("training", "validation")
    ]
    if untrained:
        series.append(
            Series("Validation, untrained", numbers, [untrained["reward"]] * len(numbers))
        )
        plays.insert(0, ("Untrained", "validation", untrained))
    rows = [
        [when, part, play["debates"], f"{play['reward']:.3f}", percent(play["accuracy"], 0)]
        for when, part, play in plays
        if play
    ]
    table = Table(["Iteration", "Questions", "Debates", "Reward", "Vote right"], rows, 2)
    return [plots.lines(series, "Iteration", "Reward"), table]


def _roles(iteration: Data, prompts: dict[str, str], name: str) -> Section:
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
        f"What the team of iteration {iteration['number']} chose on the validation questions."
        if iteration["validation"]
        else "What was chosen, partly at random, in the last debates before the kept team's fit."
    )
    meanings = {role: prompts[role] for role in names if prompts.get(role)}
    explanation += " A role is a line of instruction that is added to the agent's prompt."
    return Section(f"Roles by round{name}", explanation, [*blocks, Terms(meanings)])


def _curve(losses: list[Data], term: str, label: str, meaning: str) -> Block:
    updates, values = ([point[key] for point in losses] for key in ("update", term))
    return plots.lines([Series("", updates, values)], "Update", label, caption=meaning)


def _latents(latents: list[list[list[float]]]) -> Block:
    points = np.array(latents) - np.mean(latents, axis=(0, 1))
    axes = np.linalg.svd(points.reshape(-1, points.shape[-1]))[2][:2]
    by_agent = (points @ axes.T).transpose(1, 2, 0).tolist()
    series = [Series(f"Agent {n}", x, y) for n, (x, y) in enumerate(by_agent, 1)]
    caption = "The team's latents as a debate starts, on the two axes where they vary most."
    return plots.scatter(series, "First axis", "Second axis", caption=caption)


def _advantage(history: list[Data]) -> list[Block]:
    shares = [
        [
            *(it["number"], percent(fit["right_if_positive"], 0)),
            *(
                percent(fit["right_otherwise"], 0),
                fit.get("probe_auc") and f"{fit['probe_auc']:.2f}",
            ),
        ]
        for it in history
        if (fit := it["learning"])
    ]
    adapters = [
        [
            *(it["number"], agent, it.get("learned_from", "own")),
            *(fit["examples"], fit["too_long"], f"{fmean(fit['losses']):.3f}"),
        ]
        for it in history
        for agent, fit in it["adapters"].items()
    ]
    tables = [
        Table(
            ["Iteration", "Right, of positive advantage", "Right, of the others", "Probe's AUC"],
            shares,
        ),
        Table(
            ["Iteration", "Adapter of agent", "Learned from", "Examples", "Too long", "Mean loss"],
            adapters,
        ),
    ]
    return [table for table in tables if table.rows]
