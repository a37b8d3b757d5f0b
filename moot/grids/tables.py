"""A grid's table as Markdown and as LaTeX. Users' text is escaped in both."""

import itertools
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

AVERAGE = "Average"
NOTED = "†"
LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # After a row's end, LaTeX would take a bracket or a star for an option.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    NOTED: r"$^\dagger$",
}


@dataclass(frozen=True)
class Entry:
    mean: float | None
    spread: float | None
    """The sample standard deviation across seeds."""
    seeds: int
    noted: bool
    """Whether a seed is missing from it, or has a note."""

    @classmethod
    def of(cls, values: Sequence[float], noted: bool) -> Self:
        mean = statistics.fmean(values) if values else None
        return cls(mean, statistics.stdev(values) if len(values) > 1 else None, len(values), noted)

    def __str__(self) -> str:
        figures = [f"{100 * share:.1f}" for share in (self.mean, self.spread) if share is not None]
        return (" ± ".join(figures) or "n/a") + (NOTED if self.noted else "")


@dataclass(frozen=True)
class TableRow:
    labels: tuple[str, ...]
    entries: list[Entry]


@dataclass(frozen=True)
class Table:
    headers: list[str]
    """The headings of the columns that name a row."""
    columns: list[str]
    rows: list[TableRow]
    has_blocks: bool
    """Whether the first column is the model, which is named once for its block of rows."""
    seeds: int
    notes: list[str]

    @property
    def caption(self) -> str:
        over = f": mean ± standard deviation over {self.seeds} seeds"
        text = f"Accuracy in %{over if self.seeds > 1 else ', from one seed'}."
        if self.notes:
            text += f" {NOTED} See the notes. A run is left out unless its note says counted."
        return text

    def blocks(self, escape: Callable[[str], str]) -> list[list[list[str]]]:
        """The heading, and then each model's rows."""
        heading = [name.replace("_", " ").capitalize() for name in self.headers] + self.columns
        blocks = [[heading]]
        lines = [[*row.labels, *map(str, row.entries)] for row in self.rows]
        if self.has_blocks:
            for _, (first, *rest) in itertools.groupby(lines, lambda line: line[0]):
                blocks.append([first, *(["", *line[1:]] for line in rest)])
        else:
            blocks.append(lines)
        return [[list(map(escape, line)) for line in block] for block in blocks]


def markdown(table: Table) -> str:
    heading, *body = itertools.chain(*table.blocks(_for_markdown))
    widths = [max(3, *map(len, column)) for column in zip(heading, *body, strict=True)]
    words = len(table.headers)
    rule = ["-" * (width - 1) + ("-" if n < words else ":") for n, width in enumerate(widths)]
    lines = []
    for line in (heading, rule, *body):
        padded = (
            text.ljust(widths[n]) if n < words else text.rjust(widths[n])
            for n, text in enumerate(line)
        )
        lines.append(f"| {' | '.join(padded)} |")
    lines += ["", table.caption]
    if table.notes:
        lines += ["", *(f"- {_for_markdown(note)}" for note in table.notes)]
    return "\n".join(lines) + "\n"


def latex(table: Table) -> str:
    blocks = [
        "\n".join(" & ".join(line) + r" \\" for line in block) for block in table.blocks(_for_latex)
    ]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_for_latex(table.caption)}}}",
        rf"\begin{{tabular}}{{{'l' * len(table.headers)}{'r' * len(table.columns)}}}",
        r"\toprule",
        "\n\\midrule\n".join(blocks),
        r"\bottomrule",
        r"\end{tabular}",
        *(rf"\par{{\footnotesize {_for_latex(note)}}}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _one_line(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)


def _for_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _one_line(text))


def _for_latex(text: str) -> str:
    return "".join(LATEX.get(sign, sign) for sign in _one_line(text))
