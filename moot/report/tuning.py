"""The sections on a tuned policy."""

from collections.abc import Sequence
from pathlib import Path

from moot.report import plots
from moot.report.page import Block, Caution, Section, Table, percent
from moot.report.plots import Series
from moot.report.tables import amount
from moot.tuning.findings import Figures, Tuning


def sections(folders: Sequence[Path]) -> list[Section]:
    found = []
    for folder in folders:
        tuning = Tuning.open(folder)
        title = "Tuned policy" + (f": {folder.name}" if folders[1:] else "")
        found += [Section(title, tuning.verdict, summary(tuning), finding=True), _choices(tuning)]
        if tuning.risks:
            found.append(_confidence(tuning))
    return found


def summary(tuning: Tuning) -> list[Block]:
    held_out = (
        f"The figures are for one question, cross-validated on {tuning.n:,}: each question was "
        "answered by a policy, and a baseline, that were chosen without it."
    )
    return [
        f"The policy: {tuning.policy.description}",
        f"The baseline: {tuning.baseline.description}",
        _table(tuning, {"The policy": tuning.policy, "The baseline": tuning.baseline}),
        held_out,
        *map(Caution, tuning.warnings),
    ]


def _choices(tuning: Tuning) -> Section:
    def series(label: str, figures: Sequence[Figures], faint: bool = False) -> Series:
        heights = [one.agreement if one.accuracy is None else one.accuracy for one in figures]
        return Series(label, [scale * one.cost for one in figures], heights, faint=faint)

    in_tokens = tuning.unit == "tokens"
    scale, unit = (1, "Tokens for one question") if in_tokens else (1000, "Cost of 1,000")
    drawn = [
        series("Other candidates", tuning.candidates, faint=True),
        series("The baseline", [tuning.baseline]),
        series("The chosen policy", [tuning.policy]),
    ]
    height = "Accuracy" if tuning.difference is not None else "Same answer as the full vote"
    by_cost = sorted(tuning.candidates, key=lambda one: one.cost)
    return Section(
        f"{height} against cost",
        "Higher and further left is better. The chosen policy's point includes the risk of "
        "choosing badly, so it need not sit on any one candidate.",
        [
            plots.scatter(drawn, unit, height, percent=True, x_from_zero=True),
            _table(
                tuning, {one.description[:1].upper() + one.description[1:]: one for one in by_cost}
            ),
        ],
    )


def _confidence(tuning: Tuning) -> Section:
    stated = [100 * point.confidence for point in tuning.reliability]
    span = [min([*stated, 50]), 100]
    reliability = [
        Series("Perfect", span, [end / 100 for end in span], reference=True),
        Series("The policy", stated, [point.accuracy for point in tuning.reliability], style=2),
    ]
    shares = [100 * point.share for point in tuning.risks]
    risks = [Series("The policy", shares, [1 - point.accuracy for point in tuning.risks], style=2)]
    if deferral := tuning.deferral:
        limit = [deferral.max_error] * 2
        risks.append(Series("The error allowed", [0, 100], limit, reference=True))
    return Section(
        "Confidence",
        "First, whether answers given a confidence of 80% are right 80% of the time. Second, the "
        "error that is left if only the surest answers are kept, and the rest deferred.",
        [
            plots.lines(reliability, "Confidence, %", "Accuracy", percent=True),
            plots.lines(risks, "Coverage: answers kept, %", "Error among them", percent=True),
        ],
    )


def _table(tuning: Tuning, rows: dict[str, Figures]) -> Table:
    def cells(one: Figures) -> list[str | None]:
        cost = f"{one.cost:,.0f}" if tuning.unit == "tokens" else amount(1000 * one.cost)
        interval = one.interval and "{:.0%} to {:.0%}".format(*one.interval)
        quality = [percent(one.accuracy), interval] if interval else [percent(one.agreement)]
        return [*quality, f"{one.calls:.1f}", cost]

    quality = ["Accuracy", "95% interval"] if tuning.policy.interval else ["Same answer"]
    cost = "Tokens" if tuning.unit == "tokens" else "Cost per 1,000"
    return Table(["Plan", *quality, "Calls", cost], [[name, *cells(rows[name])] for name in rows])
