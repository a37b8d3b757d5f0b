"""The sections on what happened inside the debates."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from moot.report import plots
from moot.report.outcomes import Outcome
from moot.report.page import Block, Section, Table, percent

Outcomes = Mapping[str, Sequence[Outcome]]
"""By the arm's label."""

AGREEMENTS: dict[str, Callable[[float], bool]] = {
    "Half or fewer": lambda share: share <= 0.5,
    "A majority": lambda share: 0.5 < share < 1,
    "All": lambda share: share >= 1,
}


def sections(outcomes: Outcomes) -> list[Section]:
    styles = {label: position for position, label in enumerate(outcomes)}
    traced = {
        label: debates
        for label, debates in outcomes.items()
        if debates and all(debate.votes for debate in debates)
    }
    revised = {label: debates for label, debates in traced.items() if _rounds(debates) > 1}
    return [
        Section(
            "Accuracy by round",
            "How often the vote would have been right after each round. In round 1 no agent has "
            "read another's reply. A debate that stopped early keeps its answer.",
            _by_round(revised, styles) if revised else [],
        ),
        Section(
            "Fixed and spoiled",
            "An answer was fixed if the first round's vote was wrong and the final answer right, "
            "and spoiled if it went the other way. Each seed's debate counts once.",
            _changes(revised) if revised else [],
        ),
        Section(
            "Accuracy by agreement",
            "Answers, grouped by how many of the agents were behind them. If accuracy rises with "
            "agreement, then agreement tells you which answers to trust.",
            _by_agreement(outcomes, styles),
        ),
        Section(
            "Any agent right",
            "How often some agent gave the right answer, in any round. No way of choosing among "
            "these replies could score more. With many replies, some are right by luck.",
            _ceilings(traced) if traced else [],
        ),
    ]


def _rounds(debates: Sequence[Outcome]) -> int:
    return max(len(debate.votes) for debate in debates)


def _by_round(outcomes: Outcomes, styles: Mapping[str, int]) -> list[Block]:
    series = []
    for label, debates in outcomes.items():
        rounds = range(1, _rounds(debates) + 1)
        shares = [fmean(debate.right_after(n) for debate in debates) for n in rounds]
        series.append(plots.Series(label, rounds, shares, style=styles[label]))
    most = max(len(line.x) for line in series)
    table = Table(
        ["Method", *(f"Round {n + 1}" for n in range(most))],
        [[line.label, *map(percent, line.y), *[None] * (most - len(line.y))] for line in series],
    )
    return [plots.lines(series, "Round", "Accuracy of the vote", percent=True), table]


def _changes(outcomes: Outcomes) -> list[Block]:
    rows = []
    for label, debates in outcomes.items():
        fixed = sum(debate.fixed for debate in debates)
        spoiled = sum(debate.spoiled for debate in debates)
        stayed_right = sum(debate.votes[-1] for debate in debates) - fixed
        stayed_wrong = len(debates) - fixed - spoiled - stayed_right
        counts = [f"{count:,}" for count in (fixed, spoiled, stayed_right, stayed_wrong)]
        rows.append([label, *counts[:2], f"{fixed - spoiled:+,}", *counts[2:]])
    return [Table(["Method", "Fixed", "Spoiled", "Net", "Stayed right", "Stayed wrong"], rows)]


def _by_agreement(outcomes: Outcomes, styles: Mapping[str, int]) -> list[Block]:
    series, rows = [], []
    for label, debates in outcomes.items():
        voted = [(one.agreement, bool(one.right)) for one in debates if one.agreement is not None]
        if not voted:
            continue
        groups = [
            [right for share, right in voted if holds(share)] for holds in AGREEMENTS.values()
        ]
        shares = [fmean(group) if group else 0.0 for group in groups]
        series.append(plots.Series(label, list(AGREEMENTS), shares, style=styles[label]))
        cells = [f"{fmean(group):.0%} of {len(group):,}" if group else None for group in groups]
        rows.append([label, *cells])
    if not rows:
        return []
    figure = plots.bars(series, "Agents behind the answer", "Accuracy", percent=True)
    return [figure, Table(["Method", *AGREEMENTS], rows)]


def _ceilings(outcomes: Outcomes) -> list[Block]:
    rows = [
        [
            label,
            percent(fmean(debate.anyone_right for debate in debates)),
            percent(fmean(debate.votes[-1] for debate in debates)),
            f"{sum(debate.anyone_right and not debate.right for debate in debates):,}",
        ]
        for label, debates in outcomes.items()
    ]
    return [Table(["Method", "Any agent right", "Final answer right", "Found, then lost"], rows)]
