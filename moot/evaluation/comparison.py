"""What a comparison found: each arm's figures, the paired tests, and a verdict."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

from moot.errors import InputError
from moot.evaluation import statistics, verdicts
from moot.evaluation.frames import Unit
from moot.evaluation.paired_tests import Arm, PairedTest, paired_tests
from moot.evaluation.results import Evaluation, Exportable
from moot.files import inside
from moot.storage.manifests import read_run

if TYPE_CHECKING:
    import pandas as pd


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
        found = {folder: _arms_in(folder) for folder in folders}
        labels = [arm.label for arms in found.values() for arm in arms]
        if len(set(labels)) < len(labels):
            _prefix_labels(found)
        comparison = cls.of([arm for arms in found.values() for arm in arms])
        comparison._add_caveats()
        return comparison

    @classmethod
    def of(cls, arms: list[Arm]) -> Self:
        wins = {arm.label: arm.wins() for arm in arms}
        shared = sorted(set.intersection(*map(set, wins.values())))
        scores = {label: [marks[key] for key in shared] for label, marks in wins.items()}
        tests = []
        if shared:
            for arm in arms:
                arm.accuracy = sum(scores[arm.label]) / (len(shared) * len(arm.runs))
                arm.interval = statistics.accuracy_interval(arm.accuracy, len(shared))
            tests = paired_tests(arms, scores)
        runs = [run for arm in arms for run in arm.runs]
        warnings = list(dict.fromkeys(warning for run in runs for warning in run.warnings))
        if left_out := len(set().union(*wins.values())) - len(shared):
            warnings.append(f"Questions left out, since not every method graded them: {left_out}.")
        if len({run.reader for run in runs}) > 1:
            warnings.append(
                "These runs' answers were read by different versions of Moot. `moot replay` "
                "reads a run's answers again, with no calls."
            )
        if any(run.n < run.questions for run in runs) or any(arm.unmatched for arm in arms):
            warnings.append("The run is unfinished. The same command resumes it.")
        baselines = {arm.label: arm.baseline for arm in arms}
        matched = [test for test in tests if test.against == baselines[test.arm]]
        best = max(arms, key=lambda arm: arm.accuracy or 0).label
        against_best = [test for test in tests if best in (test.arm, test.against)]
        chosen = verdicts.recommended(arms, tests)
        reported = list(matched or against_best)
        verdict = verdicts.summary(arms, matched, tests, len(shared))
        if chosen:
            reported += [one for one in tests if one.winner == chosen.label and one not in reported]
            verdict += f" {verdicts.advice(chosen, arms, tests)}"
        return cls(
            n=len(shared),
            n_errors=sum(arm.n_errors for arm in arms),
            arms=arms,
            tests=tests,
            verdict=verdict,
            recommended=chosen.label if chosen else None,
            findings=[f"{test.arm}: {test.finding}." for test in reported],
            warnings=warnings,
        )

    def _add_caveats(self) -> None:
        """Add how mixed teams and trained arms fared, and what was left unmatched."""
        best = {arm.label: arm.best_member for arm in self.arms}
        for test in (test for test in self.tests if test.against == best[test.arm]):
            if (finding := f"{test.arm}: {test.finding}.") not in self.findings:
                self.findings.append(finding)
            self.verdict += f" {test.arm} against a vote of its best member: {test.outcome}."
        if self.tests:
            caveats = verdicts.caveats(self.arms)
            training = verdicts.on_training(self.arms, self.tests)
            self.warnings += caveats
            self.verdict = " ".join([self.verdict, *training, *caveats])
        if alone := [arm.label for arm in self.arms if arm.matching_off]:
            whose = f" for {', '.join(alone)}" if len(alone) < len(self.arms) else ""
            self.verdict += f" No matched baseline ran{whose}, so spending may explain a lead."

    def keep_alive(self, scratch: object) -> Self:
        for run in (run for arm in self.arms for run in arm.runs):
            run.keep_alive(scratch)
        return super().keep_alive(scratch)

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
    """Open one stored evaluation as it is, and anything else as a comparison."""
    if not others and read_run(folder).kind == "eval":
        return Evaluation.open(folder)
    return Comparison.open(folder, *others)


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


def _prefix_labels(found: Mapping[Path, list[Arm]]) -> None:
    """Put each arm's folder before its label, to tell apart arms with the same label."""
    names_differ = len({folder.name for folder in found}) == len(found)
    for folder, arms in found.items():
        prefix = folder.name if names_differ else str(folder)
        for arm in arms:
            folder_names_it = len(arms) == 1 and arm.label in folder.name
            arm.label = prefix if folder_names_it else f"{prefix}: {arm.label}"
            arm.baseline = arm.baseline and f"{prefix}: {arm.baseline}"
            arm.best_member = arm.best_member and f"{prefix}: {arm.best_member}"
