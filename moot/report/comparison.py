"""The report's sections on a comparison. A single evaluation is a comparison with one arm."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from moot.evaluation.comparison import Comparison
from moot.evaluation.paired_tests import ALPHA, MARGIN, Arm
from moot.evaluation.results import Breakdown
from moot.report import debates, plots
from moot.report.outcomes import shared_outcomes
from moot.report.page import Block, Caution, Section, Table, Terms, percent
from moot.report.tables import arms_table, tests_table

_FINDINGS = {
    "Clearly better or worse": "The gap is too large to put down to chance.",
    "Level": (
        f"The gap's whole 95% interval is within {100 * MARGIN:.0f} points of accuracy, either way."
    ),
    "Too few questions to tell": (
        "Neither is shown yet, even if the interval excludes zero: among many tests, some do by "
        "chance. The number that would settle it counts these questions too, and has a four in "
        "five chance of doing so if the gap seen here is the true one."
    ),
    "Cheapest": "In money if every method has a price, and otherwise in tokens.",
}

_MAX_CONFUSIONS = 10
_MAX_ROWS = 50


def sections(found: Comparison) -> list[Section]:
    """The verdict, and each other section that has something to show."""
    asked = [arm for arm in found.arms if not arm.added]
    ordered = [*asked, *(arm for arm in found.arms if arm.added)]
    possible = [_methods(found), _tests(found), _tokens(ordered)]
    possible += debates.sections(shared_outcomes(ordered))
    counted = {arm.label: _counted(arm) for arm in found.arms}
    possible += [_labels(counted), _fields(counted)]
    return [_verdict(found), *(section for section in possible if section.blocks)]


def _verdict(found: Comparison) -> Section:
    warnings = list(found.warnings)
    if found.n_errors:
        warnings.append(
            f"Debates that ended in an error: {found.n_errors:,}. The same command retries them."
        )
    terms = [Terms(_FINDINGS)] if found.tests else []
    return Section("Verdict", found.verdict, [*map(Caution, warnings), *found.findings, *terms])


def _methods(found: Comparison) -> Section:
    notes = []
    if found.n:
        notes.append(
            f"Accuracy is over the questions that every method graded, {found.n:,} in all. "
            "Giving no answer counts as wrong, and errors are left out."
        )
    notes.append("Calls and tokens are means for one question.")
    if any(arm.added for arm in found.arms):
        notes.append(
            "self-consistency@N is a vote among N independent replies, with N chosen to spend "
            "as much as another method: money where prices are known, and otherwise tokens."
        )
    if any(arm.usage.estimated for arm in found.arms):
        notes.append("Some tokens were estimated, since a model did not count them.")
    return Section("Methods", " ".join(notes), [arms_table(found)])


def _tests(found: Comparison) -> Section:
    return Section(
        "Paired tests",
        "Each row compares two methods question by question, in points of accuracy. A method is "
        f"called better or worse only if p stays under {ALPHA} after Holm's correction for the "
        "number of pairs. The intervals are not corrected.",
        [tests_table(found)] if found.tests else [],
    )


def _tokens(arms: Sequence[Arm]) -> Section:
    curves: dict[str, list[Arm]] = {}
    for arm in arms:
        # Baselines that differ in more than their number of samples have curves of their own.
        name = re.sub(r"@\d+", "@N", arm.label) if arm.added else arm.label
        curves.setdefault(name, []).append(arm)
    series = [_curve(name, members) for name, members in curves.items()]
    explanation = "Higher and further left is better. The vertical lines are 95% intervals."
    if any(curve.reference for curve in series):
        explanation += (
            " Grey is what the same tokens buy with no debate: a method pays only if it sits "
            "clearly above that."
        )
    blocks: list[Block] = []
    if any(curve.x for curve in series):
        labels = ("Tokens for one question", "Accuracy")
        blocks.append(plots.scatter(series, *labels, percent=True, x_from_zero=True))
        blocks += _gains_table(arms)
    return Section("Accuracy against tokens", explanation, blocks)


def _gains_table(arms: Sequence[Arm]) -> list[Block]:
    """Each arm's tokens and accuracy, relative to the arm that used the fewest tokens."""
    cheapest, *others = sorted((arm for arm in arms if arm.tokens), key=lambda arm: arm.tokens)
    rows = [
        [
            arm.label,
            f"{arm.tokens / cheapest.tokens:,.1f} times",
            f"{100 * ((arm.accuracy or 0) - (cheapest.accuracy or 0)):+.1f} points",
        ]
        for arm in others
    ]
    return [Table([f"Against {cheapest.label}", "Tokens", "Accuracy"], rows)] if rows else []


def _curve(name: str, arms: Sequence[Arm]) -> plots.Series:
    points = sorted(
        (arm.tokens, arm.accuracy, arm.interval)
        for arm in arms
        if arm.tokens and arm.accuracy is not None and arm.interval
    )
    x, y, intervals = zip(*points, strict=True) if points else ((), (), ())
    label = name if len(arms) > 1 else arms[0].label
    return plots.Series(label, x, y, intervals, reference=arms[0].added)


def _counted(arm: Arm) -> Breakdown:
    breakdown = Breakdown()
    for run in arm.runs:
        if run.labels or run.fields:
            for row in run.rows():
                breakdown.count(row)
    return breakdown


def _labels(counted: Mapping[str, Breakdown]) -> Section:
    scores = {
        arm: [
            [arm, label, score.n, percent(score.precision), percent(score.recall)]
            for label, score in breakdown.labels().items()
        ]
        for arm, breakdown in counted.items()
    }
    confusions = [
        [arm, one.gold, one.answer or "no answer", one.n]
        for arm, breakdown in counted.items()
        for one in breakdown.confusions()[:_MAX_CONFUSIONS]
    ]
    blocks = _shortened(["Method", "Label", "Questions", "Precision", "Recall"], scores, "labels")
    if blocks and confusions:
        table = Table(["Method", "Gold", "Taken for", "Questions"], confusions, text_columns=3)
        blocks += ["The commonest confusions:", table]
    explanation = (
        "Precision is how often a label was right when it was given. Recall is how often it was "
        "given when it was right. Repeats are counted together."
    )
    return Section("Labels", explanation, blocks)


def _fields(counted: Mapping[str, Breakdown]) -> Section:
    scores = {
        arm: [[arm, field, one.n, percent(one.accuracy)] for field, one in found.fields().items()]
        for arm, found in counted.items()
    }
    explanation = (
        "How often each field matched the gold's, the least accurate first. A list's own row is "
        "for having no extra item. A question is right only if all of its fields are."
    )
    headers = ["Method", "Field", "Marked", "Accuracy"]
    return Section("Fields", explanation, _shortened(headers, scores, "fields"))


def _shortened(headers: list[str], rows: dict[str, list[list[Any]]], key: str) -> list[Block]:
    """A table of each method's first rows, or nothing if there are none."""
    if not any(rows.values()):
        return []
    table = Table(headers, [row for arm in rows.values() for row in arm[:_MAX_ROWS]], 2)
    if max(map(len, rows.values())) <= _MAX_ROWS:
        return [table]
    return [table, f"These are each method's first {_MAX_ROWS}. Its evaluation's `{key}` has all."]
