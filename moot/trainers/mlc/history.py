"""What a training run did and what it gained, as history.json stores it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Self

from pydantic import BaseModel

from moot.records import Usage
from moot.storage.rows import Row
from moot.trainers.finetuning import Fit
from moot.trainers.gains import Difference


class Gain(BaseModel):
    reward: Difference | None
    accuracy: Difference | None

    @classmethod
    def of(cls, trained: Sequence[Row], untrained: Sequence[Row]) -> Self:
        """Pair the debates by question. One that was refused in either is left out of both."""
        before = {row["id"]: row for row in untrained}
        pairs = [(row, before[row["id"]]) for row in trained if row["id"] in before]
        rewards = [(sum(ours["rewards"]), sum(theirs["rewards"])) for ours, theirs in pairs]
        grades = [(ours["correct"], theirs["correct"]) for ours, theirs in pairs]
        graded = [pair for pair in grades if None not in pair]
        return cls(reward=Difference.of(rewards), accuracy=Difference.of(graded))


def finding(gain: Gain | None, reward: str) -> str:
    """How a validated team did against the untrained one. Only accuracy shows that it helped."""
    if not (gain and gain.reward):
        return "This run has no debates of the untrained team to compare it with."
    earned = f"{reward} reward went from {gain.reward.untrained:.2f} to {gain.reward.trained:.2f}"
    if not (accuracy := gain.accuracy):
        return (
            f"On {gain.reward.questions} held-out questions the {earned}, a gain of "
            f"{gain.reward.written()} with its 95% interval. Only gold answers could tell whether "
            "training helped."
        )
    return (
        f"On {accuracy.questions} held-out questions, accuracy went from {accuracy.untrained:.0%} "
        f"to {accuracy.trained:.0%}. The gain in points, with its 95% interval, is "
        f"{accuracy.written(100, 0)}, so {accuracy.verdict()}. The {earned}."
    )


def merit(play: "Play | None") -> tuple[float, float]:
    """What teams are ranked by: accuracy wherever there are golds, and then the reward."""
    return (play.accuracy or 0, play.reward) if play else (-1, 0)


class Play(BaseModel):
    """How a set of debates went."""

    debates: int
    reward: float
    accuracy: float | None
    roles: list[list[dict[str, int]]]
    """By round and agent, how often each role was taken."""
    usage: Usage

    @classmethod
    def of(cls, rows: Sequence[Row], rounds: int, agents: int) -> Self:
        roles: list[list[Counter[str]]] = [
            [Counter() for _ in range(agents)] for _ in range(rounds)
        ]
        for turn in (turn for row in rows for turn in row["turns"] if turn["chosen"]):
            roles[turn["round"] - 1][turn["agent"] - 1][turn["role"]] += 1
        grades = [row["correct"] for row in rows if row["correct"] is not None]
        return cls(
            debates=len(rows),
            reward=fmean(sum(row["rewards"]) for row in rows),
            accuracy=fmean(grades) if grades else None,
            roles=[[dict(counts) for counts in by_agent] for by_agent in roles],
            usage=Usage.total(Usage(**row["usage"]) for row in rows),
        )


class Learning(BaseModel):
    """How the controller's fit went."""

    losses: list[dict[str, float]]
    """Each term, as its mean over the few updates up to `update`."""
    latents: list[list[list[float]]]
    """Each agent's latent at the start of the latest debates: [debate, agent, feature]."""
    right_if_positive: float | None
    """Of the replayed replies of positive advantage, the share that are right."""
    right_otherwise: float | None
    probe_auc: float | None = None
    """How often the probe ranks a right reply above a wrong one, on questions it has not seen."""


class Iteration(BaseModel):
    number: int
    training: Play
    learning: Learning | None = None
    adapters: dict[int, Fit] = {}
    learned_from: str = "own"
    """Whose replies those learned: own, or team."""
    tried: dict[str, Play] = {}
    """If adapters were fitted both ways, how each did on validation."""
    validation: Play | None = None
    gain: Gain | None = None
    """Over the untrained team, on the validation questions."""


class MlcTraining(BaseModel):
    folder: Path
    reward: str
    """Its name."""
    untrained: Play | None = None
    """The team before any training, on the validation questions."""
    history: list[Iteration] = []
    kept: int | None = None
    """The iteration whose team the folder serves, or 0 for the untrained team."""
    next_stage: str | None = None
    """Set if `stage` stopped the run: the stage to run next."""
    warnings: list[str] = []

    def summary(self) -> str:
        lines = [_line(iteration) for iteration in self.history]
        validated = (it.tried.values() or [it.validation] for it in self.history)
        plays = [it.training for it in self.history]
        plays += [play for tried in validated for play in tried if play]
        if self.untrained:
            plays.append(self.untrained)
            lines.insert(0, f"Untrained: {_validated(self.untrained)}.")
        debates, calls = sum(p.debates for p in plays), sum(p.usage.calls for p in plays)
        lines.append(f"{debates:,} debates, {calls:,} calls.")
        if self.kept is not None:
            fitted = [iteration for iteration in self.history if iteration.learning]
            best = max(reversed(fitted), key=lambda iteration: merit(iteration.validation))
            why = "the best on validation" if best.validation else "the latest, not validated"
            kept = f"the team of iteration {self.kept}, {why}"
            if not self.kept:
                kept = "the untrained team, since no trained one did as well on validation"
            lines += [finding(best.gain, self.reward)] if best.validation else []
            lines.append(f"Kept {kept}. Use it with --method mlc --team {self.folder}")
        return "\n".join(lines)


def _validated(play: Play) -> str:
    right = "" if play.accuracy is None else f"{play.accuracy:.0%} right and "
    return f"{right}reward {play.reward:.3f} on validation (n = {play.debates})"


def _line(iteration: Iteration) -> str:
    parts = [f"reward {iteration.training.reward:.3f} while exploring"]
    if held_out := iteration.validation:
        parts.append(_validated(held_out))
    if fits := iteration.adapters.values():
        whose = "their own" if iteration.learned_from == "own" else "the team's"
        counts = " + ".join(str(fit.examples) for fit in fits)
        parts.append(f"adapters on {counts} of {whose} replies")
    if iteration.learning and iteration.learning.probe_auc:
        parts.append(f"probe's AUC {iteration.learning.probe_auc:.2f}")
    return f"Iteration {iteration.number}: {', '.join(parts)}."
