"""The sections on a tuned policy."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from moot.report import plots
from moot.report.page import Block, Caution, Section, Table, Terms, percent
from moot.report.plots import Series
from moot.report.tables import amount
from moot.tuning import sentences
from moot.tuning.findings import Figures, Tuning

PLANS = {
    "member": "One model, with its strategy if it has one. The best is the baseline's.",
    "cheap": "A member or team that costs clearly less than the best member.",
    "affordable": "Within the ceiling on cost.",
    "lead": "Replies are asked for in turn, until one answer is that many votes ahead.",
    "team": "The members that are nearly as good as the best take turns, and their votes are "
    "weighted. A long team may make twice the calls of a short one.",
    "cascade": "Unless two first replies agree, a stronger model or a debate decides.",
}
"""What the words in the candidates' names mean."""
MATCHING = "On the grey line, answers with a confidence of 80% are right 80% of the time."
LEFT = "The error that is left if only the surest answers are kept, and the rest deferred."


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
    names = " ".join(one.description for one in by_cost)
    return Section(
        f"{height} against cost",
        "Each candidate is a plan that tuning tried on the recorded replies. Higher and further "
        "left is better. The chosen policy's point includes the risk of choosing badly, so it need "
        "not sit on any one candidate.",
        [
            plots.scatter(drawn, unit, height, percent=True, x_from_zero=True),
            _table(
                tuning, {one.description[:1].upper() + one.description[1:]: one for one in by_cost}
            ),
            Terms({word.capitalize(): PLANS[word] for word in PLANS if word in names}),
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
        " ".join(_on_confidence(tuning)),
        [
            plots.lines(reliability, "Confidence, %", "Accuracy", percent=True, caption=MATCHING),
            plots.lines(
                risks, "Coverage: answers kept, %", "Error among them", percent=True, caption=LEFT
            ),
        ],
    )


def _on_confidence(tuning: Tuning) -> Iterator[str]:
    """Whether the confidence can be believed, whether it sorts the answers, and what is kept."""
    if points := tuning.reliability:
        gaps = [abs(point.confidence - point.accuracy) for point in points]
        gap = fmean(gaps, [point.share for point in points])
        yield f"The stated confidence is off by {100 * gap:.0f} points on average."
    surer, everything = min(tuning.risks, key=lambda one: abs(one.share - 0.5)), tuning.risks[-1]
    if surer is everything:
        yield "Nearly every answer has the same confidence, so it cannot tell which to trust."
    else:
        yield (
            f"Of the surest {surer.share:.0%} of answers, {1 - surer.accuracy:.0%} are wrong, "
            f"against {1 - everything.accuracy:.0%} of all."
        )
    if tuning.auc is not None:
        yield f"A right answer is surer than a wrong one {tuning.auc:.0%} of the time (the AUC)."
    if tuning.embedders:
        yield f"It also reads each reply's hidden state in {' and '.join(tuning.embedders)}."
    if deferral := tuning.deferral:
        yield sentences.on_deferring(**deferral.model_dump(exclude={"error"}))


def _table(tuning: Tuning, rows: dict[str, Figures]) -> Table:
    def cells(one: Figures) -> list[str | None]:
        cost = f"{one.cost:,.0f}" if tuning.unit == "tokens" else amount(1000 * one.cost)
        interval = one.interval and "{:.0%} to {:.0%}".format(*one.interval)
        quality = [percent(one.accuracy), interval] if interval else [percent(one.agreement)]
        return [*quality, f"{one.calls:.1f}", cost]

    quality = ["Accuracy", "95% interval"] if tuning.policy.interval else ["Same answer"]
    cost = "Tokens" if tuning.unit == "tokens" else "Cost per 1,000"
    return Table(["Plan", *quality, "Calls", cost], [[name, *cells(rows[name])] for name in rows])
