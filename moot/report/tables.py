"""A comparison's two tables, for the page and for notebooks."""

from collections.abc import Callable

from moot.evaluation.comparison import Comparison
from moot.evaluation.paired_tests import Arm
from moot.report.page import Table, percent


def arms_table(found: Comparison) -> Table:
    """A row for each arm. A column that no arm has a value for is left out."""
    uneven = any(run.n_graded != found.n for arm in found.arms for run in arm.runs)
    seeded = any(len(arm.runs) > 1 for arm in found.arms)
    columns: dict[str, Callable[[Arm], object]] = {
        "Method": lambda arm: arm.label,
        "Accuracy": lambda arm: percent(arm.accuracy),
        "95% interval": lambda arm: arm.interval and "{:.0%} to {:.0%}".format(*arm.interval),
        "Seeds": lambda arm: len(arm.runs) if seeded else None,
        "Calls": lambda arm: f"{arm.calls:,.1f}" if arm.calls else None,
        "Tokens": lambda arm: f"{arm.tokens:,.0f}" if arm.tokens else None,
        "Cost per 1,000": lambda arm: None if arm.cost is None else amount(1000 * arm.cost),
        "Errors": lambda arm: f"{arm.n_errors:,}",
        "No answer": lambda arm: f"{sum(run.n_unanswered for run in arm.runs):,}",
        "Not deferred": _coverage,
        "Right, of all it graded": lambda arm: _own_accuracy(arm) if uneven else None,
    }
    cells = {header: list(map(cell, found.arms)) for header, cell in columns.items()}
    filled = {header: column for header, column in cells.items() if set(column) != {None}}
    return Table(list(filled), list(zip(*filled.values(), strict=True)))


def tests_table(found: Comparison) -> Table:
    rows = [
        [
            test.arm,
            test.against,
            test.outcome.capitalize(),
            f"{100 * test.difference:+.1f}",
            "{:+.1f} to {:+.1f}".format(*(100 * bound for bound in test.interval)),
            _p_value(test.p_value),
            _p_value(test.p_corrected),
            test.questions_needed and f"{test.questions_needed:,}",
        ]
        for test in found.tests
    ]
    headers = ["Method", "Against", "Finding", "Points", "95% interval", "p", "Corrected p"]
    return Table([*headers, "Questions to settle it"], rows, text_columns=3)


def _own_accuracy(arm: Arm) -> str | None:
    graded = sum(run.n_graded for run in arm.runs)
    right = sum(run.n_correct for run in arm.runs)
    return f"{right / graded:.1%} of {graded:,}" if graded else None


def _coverage(arm: Arm) -> str | None:
    if not any(run.n_deferred for run in arm.runs):
        return None
    covered = sum(run.coverage or 0 for run in arm.runs) / len(arm.runs)
    graded = sum(run.n_graded_kept for run in arm.runs)
    right = sum(run.n_correct_kept for run in arm.runs)
    return f"{covered:.0%}, of which {right / graded:.1%} right" if graded else f"{covered:.0%}"


def amount(cost: float) -> str:
    return f"{cost:,.2f}" if cost >= 0.1 else f"{cost:.4f}"


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
