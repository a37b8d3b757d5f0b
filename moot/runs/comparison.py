"""What a comparison found: each arm's figures, the paired tests, and a verdict."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel

from moot.errors import InputError
from moot.files import digest, inside
from moot.records import Usage
from moot.runs import statistics
from moot.runs.folder import read_run
from moot.runs.results import Evaluation, Exportable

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
    matched_on: Literal["tokens", "cost"] = "tokens"
    unmatched: bool = False
    """Whether that arm has yet to be run."""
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

    @property
    def outcome(self) -> Literal["better", "worse", "level", "too few questions to tell"]:
        if self.p_corrected < ALPHA:
            return "better" if self.difference > 0 else "worse"
        return "level" if max(map(abs, self.interval)) <= MARGIN else "too few questions to tell"

    @property
    def finding(self) -> str:
        low, high = (f"{100 * bound:+.0f}" for bound in self.interval)
        gap = f"{100 * self.difference:+.1f} points, 95% interval {low} to {high}"
        link = {"better": "than", "worse": "than", "level": "with"}.get(self.outcome, "it from")
        return f"{self.outcome} {link} {self.against} ({gap})"


class Comparison(Exportable):
    n: int
    """Questions that every arm graded. Accuracies and tests are over these alone."""
    n_errors: int
    arms: list[Arm]
    tests: list[PairedTest]
    verdict: str
    findings: list[str]
    """A sentence on each arm, against its self-consistency match or else the most accurate arm."""
    warnings: list[str]

    @classmethod
    def open(cls, *folders: Path) -> Self:
        """Compare the evaluations and comparisons in these folders."""
        found = [(folder, _arms_in(folder)) for folder in dict.fromkeys(folders)]
        labels = [arm.label for _, arms in found for arm in arms]
        names = {folder.name for folder, _ in found}
        for folder, arms in found if len(set(labels)) < len(labels) else ():
            prefix = folder.name if len(names) == len(found) else str(folder)
            for arm in arms:
                says_it_all = len(arms) == 1 and arm.label in folder.name
                arm.label = prefix if says_it_all else f"{prefix}: {arm.label}"
                arm.baseline = arm.baseline and f"{prefix}: {arm.baseline}"
        return cls.of([arm for _, arms in found for arm in arms])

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
        return cls(
            n=len(shared),
            n_errors=sum(arm.n_errors for arm in arms),
            arms=arms,
            tests=tests,
            verdict=_verdict(arms, matched, tests, len(shared)),
            findings=[f"{test.arm}: {test.finding}." for test in matched or against_best],
            warnings=warnings,
        )

    def keeping(self, scratch: object) -> Self:
        for run in (run for arm in self.arms for run in arm.runs):
            run.keeping(scratch)
        return super().keeping(scratch)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each arm, seed and question."""
        import pandas as pd

        frames = {
            (arm.label, repeat): run.to_pandas()
            for arm in self.arms
            for repeat, run in enumerate(arm.runs, 1)
        }
        table = pd.concat(frames, names=["arm", "repeat"])
        return table.reset_index(["arm", "repeat"]).reset_index(drop=True)


def open_runs(folder: Path, *others: Path) -> Evaluation | Comparison:
    if not others and read_run(folder)["kind"] == "eval":
        return Evaluation.open(folder)
    return Comparison.open(folder, *others)


def question_key(row: Mapping[str, object]) -> str:
    """Ids alone would pair the first rows of two unrelated files."""
    return digest([row["id"], row["question"], row["choices"], row["gold"]])[:24]


def _arms_in(folder: Path) -> list[Arm]:
    run = read_run(folder)
    if run["kind"] == "eval":
        return [Arm(label=run["label"], runs=[Evaluation.open(folder)])]
    if run["kind"] != "compare" or not run["arms"]:
        raise InputError(f"{folder} holds no evaluation or comparison.")
    return [
        Arm(**{**arm, "runs": [Evaluation.open(inside(folder, path)) for path in arm["runs"]]})
        for arm in run["arms"]
    ]


def _tests(arms: Sequence[Arm], scores: Mapping[str, list[int]]) -> list[PairedTest]:
    """Each arm against its baseline, and each pair of the arms that were asked for."""
    seeds = {arm.label: len(arm.runs) for arm in arms}
    asked = [arm.label for arm in arms if not arm.added]
    pairs = [(arm.label, arm.baseline) for arm in arms if arm.baseline]
    pairs += [(later, earlier) for earlier, later in itertools.combinations(asked, 2)]
    tests = []
    for arm, against in pairs:
        both = zip(scores[arm], scores[against], strict=True)
        counts = [ours * seeds[against] - theirs * seeds[arm] for ours, theirs in both]
        shares = [count / (seeds[arm] * seeds[against]) for count in counts]
        tests.append(
            PairedTest(
                arm=arm,
                against=against,
                difference=sum(shares) / len(shares),
                interval=statistics.difference_interval(shares),
                p_value=statistics.paired_p_value(counts),
            )
        )
    for test, p in zip(tests, statistics.holm([test.p_value for test in tests]), strict=True):
        test.p_corrected = p
    return tests


def _verdict(
    arms: Sequence[Arm], matched: Sequence[PairedTest], tests: Sequence[PairedTest], n: int
) -> str:
    if not n:
        return "No question was graded" + (" for every method." if arms[1:] else ".")
    if not tests:
        return f"{arms[0].label} was right on {arms[0].accuracy:.0%} of {n} questions."
    units = " or ".join(sorted({arm.matched_on for arm in arms if arm.baseline}))
    vote = f"self-consistency at matching {units}"
    clear = [test for test in matched or tests if test.p_corrected < ALPHA]
    better = ", ".join(test.arm for test in clear if test.difference > 0)
    worse = ", ".join(test.arm for test in clear if test.difference < 0)
    if clear and matched:
        paid = f"{better} beat {vote}. " if better else ""
        lost = f"{worse} did worse than {vote}." if worse else ""
        return (paid + lost).strip()
    if clear:
        beaten: dict[str, list[str]] = {}
        for test in clear:
            pair = (test.arm, test.against)
            winner, loser = pair if test.difference > 0 else pair[::-1]
            beaten.setdefault(winner, []).append(loser)
        return " ".join(f"{winner} beat {', '.join(rest)}." for winner, rest in beaten.items())
    subject = f"any method and {vote}" if matched else "these methods"
    if all(test.outcome == "level" for test in matched or tests):
        return f"There is at most {100 * MARGIN:.0f} points between {subject}."
    return f"Too few questions to tell: these {n} show no clear difference between {subject}."
