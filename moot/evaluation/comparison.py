"""What a comparison found: each arm's figures, the paired tests, and a verdict."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel

from moot.errors import InputError
from moot.evaluation import statistics, verdicts
from moot.evaluation.results import Evaluation, Exportable, Unit
from moot.evaluation.verdicts import caveats
from moot.files import digest, inside
from moot.records import Usage
from moot.storage.manifests import read_run

if TYPE_CHECKING:
    import pandas as pd

ALPHA = 0.05
MARGIN = 0.03
"""Two arms are called level only if the whole interval of their difference is within this."""


class Arm(BaseModel):
    """One method with its settings. Calls, tokens and cost are means for one question."""

    label: str
    runs: list[Evaluation]
    """One for each seed."""
    baseline: str | None = None
    """The self-consistency arm whose spending matches this one's."""
    best_member: str | None = None
    """For a mixed team, the same for a vote of its most accurate model alone."""
    matched_on: Literal["tokens", "cost"] = "tokens"
    unmatched: bool = False
    """Whether that arm has yet to be run."""
    matching_off: bool = False
    """Whether it ran with matched baselines switched off."""
    added: bool = False
    """Whether this is a matched self-consistency arm, which the comparison added."""
    accuracy: float | None = None
    interval: tuple[float, float] | None = None
    n_errors: int = 0
    calls: float = 0
    tokens: float = 0
    cost: float | None = None
    usage: Usage = Usage()

    def model_post_init(self, _: object) -> None:
        self.usage = Usage.total(run.usage for run in self.runs)
        self.n_errors = sum(run.n_errors for run in self.runs)
        debates = max(1, sum(run.n for run in self.runs) - self.n_errors)
        self.calls, self.tokens = self.usage.calls / debates, self.usage.total_tokens / debates
        costs = [run.cost for run in self.runs if run.cost is not None]
        self.cost = sum(costs) / debates if len(costs) == len(self.runs) else None

    def wins(self) -> dict[str, int]:
        """For each question that every seed graded, how many of the seeds were right."""
        grades: dict[str, list[bool]] = {}
        for row in (row for run in self.runs for row in run.rows()):
            if row["correct"] is not None:
                grades.setdefault(question_key(row), []).append(row["correct"])
        return {key: sum(marks) for key, marks in grades.items() if len(marks) == len(self.runs)}


class PairedTest(BaseModel):
    arm: str
    against: str
    difference: float
    interval: tuple[float, float]
    p_value: float
    p_corrected: float = 1.0
    questions_needed: int | None = None
    """With too few questions to tell: about how many in all would settle it, at this gap."""

    @property
    def outcome(self) -> Literal["better", "worse", "level", "too few questions to tell"]:
        if self.p_corrected < ALPHA:
            return "better" if self.difference > 0 else "worse"
        return "level" if max(map(abs, self.interval)) <= MARGIN else "too few questions to tell"

    @property
    def winner(self) -> str | None:
        return {"better": self.arm, "worse": self.against}.get(self.outcome)

    @property
    def finding(self) -> str:
        low, high = (f"{100 * bound:+.0f}" for bound in self.interval)
        gap = f"{100 * self.difference:+.1f} points, 95% interval {low} to {high}"
        link = {"better": "than", "worse": "than", "level": "with"}.get(self.outcome, "it from")
        found = f"{self.outcome} {link} {self.against} ({gap})"
        if self.outcome == "level":
            return f"{found}: they are within {100 * MARGIN:.0f} points of each other"
        if self.questions_needed:
            return f"{found}. About {self.questions_needed:,} questions would settle it"
        return found


class Comparison(Exportable):
    n: int
    """Questions that every arm graded. Accuracies and tests are over these alone."""
    n_errors: int
    arms: list[Arm]
    tests: list[PairedTest]
    verdict: str
    """What was found, and which method to use."""
    recommended: str | None = None
    """That method's label: the cheapest that no other clearly beat."""
    findings: list[str]
    """A sentence on each arm, against its self-consistency match or else the most accurate arm.

    Then one on each other arm that the recommended one clearly beat.
    """
    warnings: list[str]

    @classmethod
    def open(cls, *folders: Path) -> Self:
        """Compare the evaluations and comparisons in these folders."""
        found = [(folder, _arms_in(folder)) for folder in dict.fromkeys(folders)]
        labels = [arm.label for _, arms in found for arm in arms]
        names = {folder.name for folder, _ in found}
        if len(set(labels)) == len(labels):
            return cls.of([arm for _, arms in found for arm in arms])._qualified()
        for folder, arms in found:  # Labels clash, so each is prefixed with its folder.
            prefix = folder.name if len(names) == len(found) else str(folder)
            for arm in arms:
                says_it_all = len(arms) == 1 and arm.label in folder.name
                arm.label = prefix if says_it_all else f"{prefix}: {arm.label}"
                arm.baseline = arm.baseline and f"{prefix}: {arm.baseline}"
                arm.best_member = arm.best_member and f"{prefix}: {arm.best_member}"
        return cls.of([arm for _, arms in found for arm in arms])._qualified()

    @classmethod
    def of(cls, arms: list[Arm]) -> Self:
        wins = {arm.label: arm.wins() for arm in arms}
        shared = sorted(set.intersection(*map(set, wins.values())))
        scores = {label: [marks[key] for key in shared] for label, marks in wins.items()}
        for arm in arms if shared else ():
            arm.accuracy = sum(scores[arm.label]) / (len(shared) * len(arm.runs))
            arm.interval = statistics.accuracy_interval(arm.accuracy, len(shared))
        tests = _tests(arms, scores) if shared else []
        runs = [run for arm in arms for run in arm.runs]
        warnings = list(dict.fromkeys(warning for run in runs for warning in run.warnings))
        if left_out := len(set().union(*wins.values())) - len(shared):
            warnings.append(f"Questions left out, since not every method graded them: {left_out}.")
        if len({run.reader for run in runs}) > 1:
            warnings.append(
                "These runs' answers were read by different versions of Moot. `moot replay` "
                "reads an older run's again, with no calls."
            )
        if any(run.n < run.questions for run in runs) or any(arm.unmatched for arm in arms):
            warnings.append("The run is unfinished. The same command resumes it.")
        baselines = {arm.label: arm.baseline for arm in arms}
        matched = [test for test in tests if test.against == baselines[test.arm]]
        best = max(arms, key=lambda arm: arm.accuracy or 0).label
        against_best = [test for test in tests if best in (test.arm, test.against)]
        chosen = verdicts.recommended(arms, tests)
        reported = list(matched or against_best)
        reported += [
            test
            for test in tests
            if chosen and test.winner == chosen.label and test not in reported
        ]
        found = verdicts.summary(arms, matched, tests, len(shared), MARGIN)
        return cls(
            n=len(shared),
            n_errors=sum(arm.n_errors for arm in arms),
            arms=arms,
            tests=tests,
            verdict=f"{found} {verdicts.advice(chosen, arms, tests)}" if chosen else found,
            recommended=chosen.label if chosen else None,
            findings=[f"{test.arm}: {test.finding}." for test in reported],
            warnings=warnings,
        )

    def _qualified(self) -> Self:
        """Add how each mixed team fared against its best member, and what was left unmatched."""
        best = {arm.label: arm.best_member for arm in self.arms}
        for test in (test for test in self.tests if test.against == best[test.arm]):
            if (finding := f"{test.arm}: {test.finding}.") not in self.findings:
                self.findings.append(finding)
            self.verdict += f" {test.arm} against a vote of its best member: {test.outcome}."
        for caveat in caveats(self.arms) if self.tests else ():
            self.warnings.append(caveat)
            self.verdict += f" {caveat}"
        if alone := [arm.label for arm in self.arms if arm.matching_off]:
            whose = f" for {', '.join(alone)}" if len(alone) < len(self.arms) else ""
            self.verdict += f" No matched baseline ran{whose}, so spending may explain a lead."
        return self

    def keeping(self, scratch: object) -> Self:
        for run in (run for arm in self.arms for run in arm.runs):
            run.keeping(scratch)
        return super().keeping(scratch)

    def to_pandas(self, by: Unit = "question") -> "pd.DataFrame":
        """A row for each arm, seed and question, or `by` turn."""
        import pandas as pd

        frames = {
            (arm.label, repeat): run.to_pandas(by)
            for arm in self.arms
            for repeat, run in enumerate(arm.runs, 1)
        }
        table = pd.concat(frames, names=["arm", "repeat"])
        return table.reset_index(["arm", "repeat"]).reset_index(drop=True)


def open_runs(folder: Path, *others: Path) -> Evaluation | Comparison:
    if not others and read_run(folder).kind == "eval":
        return Evaluation.open(folder)
    return Comparison.open(folder, *others)


def question_key(row: Mapping[str, object]) -> str:
    """Ids alone would pair the first rows of two unrelated files."""
    return digest([row["id"], row["question"], row["choices"], row["gold"]])[:24]


def _arms_in(folder: Path) -> list[Arm]:
    run = read_run(folder)
    if run.kind == "eval":
        return [Arm(label=run.label, runs=[Evaluation.open(folder)])]
    if run.kind != "compare" or not run.arms:
        raise InputError(f"{folder} holds no evaluation or comparison.")
    return [
        Arm(**dict(arm) | {"runs": [Evaluation.open(inside(folder, path)) for path in arm.runs]})
        for arm in run.arms
    ]


def _tests(arms: Sequence[Arm], scores: Mapping[str, list[int]]) -> list[PairedTest]:
    """Every pair. First come each arm with its baseline, and the arms that were asked for.

    Those are corrected among themselves, so that adding a baseline costs them no power. The rest
    are corrected over all pairs.
    """
    seeds = {arm.label: len(arm.runs) for arm in arms}
    asked = [arm.label for arm in arms if not arm.added]
    pairs = [(arm.label, arm.baseline) for arm in arms if arm.baseline]
    pairs += [(arm.label, arm.best_member) for arm in arms if arm.best_member]
    pairs += [(later, earlier) for earlier, later in itertools.combinations(asked, 2)]
    planned, taken = len(pairs), set(map(frozenset, pairs))
    every = itertools.combinations(seeds, 2)
    pairs += [(later, earlier) for earlier, later in every if {earlier, later} not in taken]
    tests, shares_of = [], []
    for arm, against in pairs:
        both = zip(scores[arm], scores[against], strict=True)
        counts = [ours * seeds[against] - theirs * seeds[arm] for ours, theirs in both]
        shares = [count / (seeds[arm] * seeds[against]) for count in counts]
        shares_of.append(shares)
        tests.append(
            PairedTest(
                arm=arm,
                against=against,
                difference=sum(shares) / len(shares),
                interval=statistics.difference_interval(shares),
                p_value=statistics.paired_p_value(counts),
            )
        )
    p_values = [test.p_value for test in tests]
    corrected = statistics.holm(p_values[:planned]) + statistics.holm(p_values)[planned:]
    for position, test in enumerate(tests):
        test.p_corrected = corrected[position]
        if test.outcome == "too few questions to tell":
            alpha = ALPHA / (planned if position < planned else len(tests))
            test.questions_needed = statistics.questions_needed(shares_of[position], alpha, MARGIN)
    return tests
