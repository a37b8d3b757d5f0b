"""The sections on what happened inside the debates."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from moot.report import plots
from moot.report.outcomes import Move, Outcome
from moot.report.page import Block, Section, Table, Terms, percent

Outcomes = Mapping[str, Sequence[Outcome]]
"""Each arm's debates, by its label."""

_AGREEMENTS: dict[str, Callable[[float], bool]] = {
    "Half or fewer": lambda share: share <= 0.5,
    "A majority": lambda share: 0.5 < share < 1,
    "All": lambda share: share >= 1,
}

_MOVES = {
    "Right to wrong": "Of the right answers that an agent revised, those that became wrong.",
    "Wrong to right": "Of the wrong answers that an agent revised, those that became right.",
    "Yielded to a wrong majority": (
        "Of the times that an agent was right while more than half of the replies before it, its "
        "own among them, gave one wrong answer, those when it took that answer."
    ),
}


def sections(outcomes: Outcomes) -> list[Section]:
    styles = {label: position for position, label in enumerate(outcomes)}
    graded = {
        label: debates
        for label, debates in outcomes.items()
        if debates and all(debate.votes for debate in debates)
    }
    revised = {label: debates for label, debates in graded.items() if _rounds(debates) > 1}
    return [
        Section(
            "Accuracy by round",
            "How often the vote would have been right after each round. The last round counts "
            "the method's own answer, which may be a judge's. In round 1 no agent has read "
            "another's reply, unless they speak in turn, as in judged-debate. A debate that "
            "stopped early keeps its answer.",
            _by_round(revised, styles) if revised else [],
        ),
        Section(
            "Fixed and spoiled",
            "An answer was fixed if the first round's vote was wrong and the final answer right, "
            "and spoiled if it went the other way. Each seed's debate counts once.",
            _changes(revised) if revised else [],
        ),
        Section(
            "What the rounds did",
            "Each agent's answer, against its own in the round before. Giving no answer counts "
            "as wrong, and a call that failed is left out.",
            _moves(revised) if revised else [],
        ),
        Section(
            "Accuracy by agreement",
            "Answers, grouped by how many of the agents were behind them. If accuracy rises with "
            "agreement, then agreement tells you which answers to trust.",
            _by_agreement(outcomes, styles),
        ),
        Section(
            "Any agent right",
            "How often some agent wrote the right answer, in any round, even in a reply that it "
            "passed over. No way of choosing among these replies could score more. With many "
            "replies, some are right by luck.",
            _any_agent_right(graded) if graded else [],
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


def _moves(outcomes: Outcomes) -> list[Block]:
    rows = []
    for label, debates in outcomes.items():
        moves = sum((debate.moves for debate in debates), Counter[Move]())
        lost, gained = moves[Move.RIGHT_TO_WRONG], moves[Move.WRONG_TO_RIGHT]
        rows.append(
            [
                label,
                _out_of(lost, lost + moves[Move.STAYED_RIGHT]),
                _out_of(gained, gained + moves[Move.STAYED_WRONG]),
                _out_of(moves[Move.YIELDED], moves[Move.OUTNUMBERED]),
            ]
        )
    return [Table(["Method", *_MOVES], rows), Terms(_MOVES)]


def _out_of(count: int, total: int) -> str | None:
    return f"{count:,} of {total:,} ({count / total:.0%})" if total else None


def _by_agreement(outcomes: Outcomes, styles: Mapping[str, int]) -> list[Block]:
    series, rows = [], []
    for label, debates in outcomes.items():
        voted = [(one.agreement, bool(one.right)) for one in debates if one.agreement is not None]
        if not voted:
            continue
        groups = [
            [right for share, right in voted if holds(share)] for holds in _AGREEMENTS.values()
        ]
        shares = {name: fmean(one) for name, one in zip(_AGREEMENTS, groups, strict=True) if one}
        series.append(plots.Series(label, [*shares], [*shares.values()], style=styles[label]))
        cells = [f"{fmean(group):.0%} of {len(group):,}" if group else None for group in groups]
        rows.append([label, *cells])
    if not rows:
        return []
    figure = plots.bars(
        series,
        "Agents behind the answer",
        "Accuracy",
        percent=True,
        caption="A group with no debates has no bar. A stub is 0%.",
        order=list(_AGREEMENTS),
    )
    return [figure, Table(["Method", *_AGREEMENTS], rows)]


def _any_agent_right(outcomes: Outcomes) -> list[Block]:
    rows = [
        [
            label,
            percent(fmean(debate.anyone_right for debate in debates)),
            percent(fmean(debate.anyone_right_at_first for debate in debates)),
            percent(fmean(debate.votes[-1] for debate in debates)),
            f"{sum(debate.anyone_right and not debate.right for debate in debates):,}",
        ]
        for label, debates in outcomes.items()
    ]
    headers = ["Method", "Any agent right", "In round 1", "Final answer right", "Found, then lost"]
    return [Table(headers, rows)]
