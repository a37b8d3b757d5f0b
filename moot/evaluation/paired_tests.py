"""A comparison's arms, and the paired tests between them."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from moot.evaluation import statistics
from moot.evaluation.results import Evaluation
from moot.files import digest
from moot.records import Usage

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
    """Whether its baseline has yet to be run."""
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


def paired_tests(arms: Sequence[Arm], scores: Mapping[str, list[int]]) -> list[PairedTest]:
    """Test every pair of arms, with Holm's correction.

    The planned pairs (each arm with its baselines, and the arms that were asked for) are corrected
    among themselves, so that adding a baseline costs them no power. The rest are corrected over
    all pairs.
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


def question_key(row: Mapping[str, object]) -> str:
    """Identify a question across runs. Its id alone would pair the rows of unrelated files."""
    return digest([row["id"], row["question"], row["choices"], row["gold"]])[:24]
