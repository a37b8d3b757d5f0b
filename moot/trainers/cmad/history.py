"""What happened in each iteration of CMAD's training, for the terminal and the report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Self

from pydantic import BaseModel

from moot.learned.cmad.diversity import uniformity
from moot.learned.cmad.library import Strategy
from moot.learned.embedding import embed
from moot.records import Usage
from moot.storage.manifests import read_manifest, write_manifest
from moot.storage.rows import Row
from moot.trainers.finetuning import Fit
from moot.trainers.gains import Difference

HISTORY = "training.json"
SAMPLES = 5
PLAIN_TEAM, UNTRAINED_TEAM = "the plain prompt", "the untrained generator"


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


class Record(BaseModel):
    """How a strategy did against the plain prompt, on the training questions that it reached."""

    strategy: Strategy
    origin: str
    """generator, solution or neighbours."""
    gain: Difference
    served: bool


class TeamScore(BaseModel):
    score: float
    tokens: float
    """For one question, on average."""


def best_of(teams: Sequence[str], grades: Mapping[str, Sequence[bool]]) -> str:
    """The team with most right answers. Of those that tie, the last."""
    return max(reversed(teams), key=lambda team: sum(grades[team]))


class Validation(BaseModel):
    """How the teams did on the held-out questions."""

    teams: dict[str, TeamScore]
    by_gold: bool
    """If not, a score is how often the team's answer won the vote of all the teams."""
    baseline: str
    """The better of the teams that had no training."""
    trained: str | None
    """The best of the others, if there are any."""
    gain: Difference | None

    @classmethod
    def of(
        cls, grades: Mapping[str, Sequence[bool]], by_gold: bool, rows: Mapping[str, Sequence[Row]]
    ) -> Self | None:
        if not all(grades.values()):
            return None
        tokens = {team: [Usage(**row["usage"]).total_tokens for row in rows[team]] for team in rows}
        teams = {t: TeamScore(score=fmean(grades[t]), tokens=fmean(tokens[t])) for t in grades}
        trainings = [team for team in teams if team not in (PLAIN_TEAM, UNTRAINED_TEAM)]
        trained = best_of(trainings, grades) if trainings else None
        baseline = best_of([team for team in teams if team not in trainings], grades)
        pairs = list(zip(grades[trained], grades[baseline], strict=True)) if trained else []
        gain = Difference.of(pairs)
        return cls(teams=teams, by_gold=by_gold, baseline=baseline, trained=trained, gain=gain)

    def finding(self) -> str:
        """Whether training helped."""
        if not (gain := self.gain):
            return "No strategy did better than the plain prompt, so training did not help."
        measure = "gets {:.0%} right" if self.by_gold else "agrees with the vote on {:.0%}"
        verdict = f"so {gain.verdict()}"
        if not self.by_gold:
            verdict = "but only gold answers could tell whether training helped"
        return (
            f"On {gain.questions} held-out questions, {self.trained} "
            f"{measure.format(gain.trained)}, against {gain.untrained:.0%} for {self.baseline}. "
            f"The gain in points, with its 95% interval, is {gain.written(100, 0)}, {verdict}."
        )


class Iteration(BaseModel):
    number: int = 0
    """0 is the generator before training."""
    debates: Observed | None = None
    """On the training questions, with the previous iteration's generator."""
    kept: dict[str, int] = {}
    """Strategies left after each stage."""
    records: list[Record] = []
    """The strategies that were tried against the plain prompt."""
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
        chosen = [one.strategy for one in self.records if one.served]
        if chosen and not any(strategy.text for strategy in chosen):
            parts.append("export/ is empty, since no chosen strategy is text")
        if (seen := self.held_out) and seen.n_whole < seen.n:
            parts.append(f"held out, {seen.n - seen.n_whole} of {seen.n} lists were topped up")
        name = f"Iteration {self.number}" if self.number else "Untrained"
        lines = [f"{name}: {'; '.join(filter(None, parts))}"] if any(parts) else []
        lines += [
            f"  {one.gain.written(100, 0)} points on {one.gain.questions} questions: {one.strategy}"
            for one in self.records
            if one.served
        ]
        return "\n".join(lines)


class CmadTraining(BaseModel):
    """The outcome of `moot.train_cmad`. Give its `folder` as `generator`."""

    folder: Path
    tau: float
    credit: str = "consensus"
    iterations: list[Iteration] = []
    validation: Validation | None = None
    kept: str | None = None
    """The team that the folder serves."""
    sweep: list["CmadTraining"] = []
    """In a sweep, the run of each τ."""
    next_stage: str | None = None
    """The stage to run next, if `stage` stopped the training short."""
    warnings: list[str] = []

    @classmethod
    def read(cls, folder: Path) -> Self:
        """What a run has saved, less the runs of a sweep."""
        return read_manifest(folder / HISTORY, cls, folder=folder, sweep=[])

    def save(self) -> None:
        runs = [run.folder.name for run in self.sweep]
        content = self.model_dump(
            mode="json", exclude={"folder", "sweep", "next_stage", "warnings"}
        )
        write_manifest(self.folder / HISTORY, {**content, "sweep": runs})

    def summary(self) -> str:
        if self.sweep:
            return "\n".join(f"τ = {run.tau:g}\n{run.summary()}" for run in self.sweep)
        lines = [iteration.summary() for iteration in self.iterations]
        if self.kept:
            lines += [self.finding(), f"Use it with --generator {self.folder}"]
        return "\n".join(filter(None, lines))

    def finding(self) -> str:
        """Whether training helped, and which team is served."""
        if not self.validation:
            untested = "No question was held out, so nothing shows whether training helped."
            return f"{untested} Kept {self.kept}."
        why, teams = "the latest", self.validation.teams
        if self.credit == "gain":
            why = "the best on validation"
            if teams[UNTRAINED_TEAM].score > teams[str(self.kept)].score:
                why = "since a folder cannot name a service. The untrained generator did better: "
                why += "to use it, give its model as the generator"
        return f"{self.validation.finding()} Kept {self.kept}, {why}."
