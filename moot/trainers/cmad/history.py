"""What happened in each iteration of CMAD's training, for the terminal and the report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from moot.learned.embedding import embed
from moot.storage.manifests import write_manifest
from moot.storage.rows import Row
from moot.trainers.finetuning import Fit

SAMPLES = 5


class Observed(BaseModel):
    """What one generator did on one set of questions."""

    n: int
    n_graded: int
    n_correct: int
    majorities: int
    """Graded votes that had a strict majority, and so could give examples."""
    majorities_right: int
    n_whole: int
    """Questions whose strategies needed no top-up."""
    uniformity: float | None
    """The magnitude of Eq. 6 over all the strategies. Larger is more diverse."""
    samples: dict[str, list[str]]

    @classmethod
    def of(cls, rows: Sequence[Row], embedder: str) -> Self | None:
        from moot.learned.cmad.diversity import uniformity

        if not rows:
            return None
        graded = [row for row in rows if row["correct"] is not None]
        majorities = [row["correct"] for row in graded if row["agreement"] > 0.5]
        spread = uniformity(embed([text for row in rows for text in row["strategies"]], embedder))
        return cls(
            n=len(rows),
            n_graded=len(graded),
            n_correct=sum(row["correct"] for row in graded),
            majorities=len(majorities),
            majorities_right=sum(majorities),
            n_whole=sum("strategies_topped_up" not in row["note_codes"].values() for row in rows),
            uniformity=None if spread is None else abs(spread),
            samples={row["question"]: row["strategies"] for row in rows[:SAMPLES]},
        )


class Iteration(BaseModel):
    number: int
    """0 is the generator before training."""
    debates: Observed | None = None
    """On the training questions, with the previous iteration's generator."""
    kept: dict[str, int] = {}
    """Strategies left after each stage."""
    echoes: int = 0
    """Proposed strategies that were stock ones, or copies of a prompt's examples."""
    unexported: int = 0
    """Examples so far that the exports lack, since no whole list could be made of them."""
    fit: Fit | None = None
    held_out: Observed | None = None
    """On the held-out questions, with this iteration's generator."""

    def summary(self) -> str:
        parts = [", ".join(f"{stage} {count}" for stage, count in self.kept.items())]
        if self.echoes:
            parts.append(f"set aside {self.echoes} stock or copied strategies")
        if self.fit:
            parts.append(f"fitted on {self.fit.examples} examples ({self.fit.too_long} too long)")
        if self.unexported:
            parts.append(f"export/ lacks {self.unexported}, whose lists could not be filled up")
        if seen := self.held_out:
            parts.append(f"held out: {seen.n_whole} of {seen.n} lists whole")
            parts[-1] += f", {seen.n_correct} of {seen.n_graded} right" if seen.n_graded else ""
        name = f"Iteration {self.number}" if self.number else "Untrained"
        return f"{name}: {'; '.join(filter(None, parts))}" if any(parts) else ""


class CmadTraining(BaseModel):
    """The outcome of `moot.train_cmad`. Give its `folder` as `generator`."""

    folder: Path
    tau: float
    iterations: list[Iteration] = []
    sweep: list["CmadTraining"] = []
    """In a sweep, the run of each τ."""
    next_stage: str | None = None
    """The stage to run next, if `stage` stopped the training short."""
    warnings: list[str] = []

    def save(self) -> None:
        runs = [run.folder.name for run in self.sweep]
        content = self.model_dump(mode="json", include={"tau", "iterations"})
        write_manifest(self.folder / "training.json", {**content, "sweep": runs})

    def summary(self) -> str:
        if self.sweep:
            return "\n".join(f"τ = {run.tau:g}\n{run.summary()}" for run in self.sweep)
        lines = [iteration.summary() for iteration in self.iterations]
        if any(iteration.fit for iteration in self.iterations):
            lines.append(f"Use it with --generator {self.folder}")
        return "\n".join(filter(None, lines))
