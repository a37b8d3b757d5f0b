"""The sections on labels and fields, for runs that have them."""

from collections.abc import Sequence
from typing import Any

from moot.report.page import Block, Section, Table, percent
from moot.runs.breakdown import Breakdown
from moot.runs.comparison import Arm

MOST_CONFUSIONS = 10
MOST_ROWS = 50

Counted = dict[str, Breakdown]


def sections(arms: Sequence[Arm]) -> list[Section]:
    counted = {arm.label: _counted(arm) for arm in arms}
    return [*_labels(counted), *_fields(counted)]


def _counted(arm: Arm) -> Breakdown:
    breakdown = Breakdown()
    for run in arm.runs:
        for row in run.rows() if run.labels or run.fields else ():
            breakdown.count(row)
    return breakdown


def _labels(counted: Counted) -> list[Section]:
    scores = {
        arm: [
            [arm, label, score.n, percent(score.precision), percent(score.recall)]
            for label, score in breakdown.labels().items()
        ]
        for arm, breakdown in counted.items()
    }
    if not any(scores.values()):
        return []
    confusions = [
        [arm, one.gold, one.answer or "no answer", one.n]
        for arm, breakdown in counted.items()
        for one in breakdown.confusions()[:MOST_CONFUSIONS]
    ]
    blocks = _shortened(["Method", "Label", "Questions", "Precision", "Recall"], scores, "labels")
    if confusions:
        table = Table(["Method", "Gold", "Taken for", "Questions"], confusions, text_columns=3)
        blocks += ["The commonest confusions:", table]
    explanation = (
        "Precision is how often a label was right when it was given. Recall is how often it was "
        "given when it was right. Repeats are counted together."
    )
    return [Section("Labels", explanation, blocks)]


def _fields(counted: Counted) -> list[Section]:
    scores = {
        arm: [[arm, field, one.n, percent(one.accuracy)] for field, one in found.fields().items()]
        for arm, found in counted.items()
    }
    if not any(scores.values()):
        return []
    explanation = (
        "How often each field matched the gold's, the least accurate first. A list's own row is "
        "for having no extra item. A question is right only if all of its fields are."
    )
    headers = ["Method", "Field", "Marked", "Accuracy"]
    return [Section("Fields", explanation, _shortened(headers, scores, "fields"))]


def _shortened(headers: list[str], rows: dict[str, list[list[Any]]], key: str) -> list[Block]:
    table = Table(headers, [row for arm in rows.values() for row in arm[:MOST_ROWS]], 2)
    if max(map(len, rows.values())) <= MOST_ROWS:
        return [table]
    return [table, f"These are each method's first {MOST_ROWS}. Its evaluation's `{key}` has all."]
