"""The README's picture: accuracy against tokens, for plain votes and for a team with a lead.

python -m benchmarks.picture POOL docs/accuracy.png

It replays the pool as benchmarks/policies.py does.
"""

import asyncio
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.policies import replayed, with_calls
from benchmarks.tuning import read_pool
from moot.learned.tuned_policy import Design

VOTES = (1, 3, 6)
LEADS = (2, 3)
STYLES = [
    ("#3d444d", "s--", (-14, 7)),
    ("#868e99", "D--", (16, -15)),
    ("#b26b00", "^", (0, 7)),
    ("#2f7ed8", "o-", (0, 8)),
]
"""Each line's colour and marks, and its labels' offset from them."""


def draw(pool_path: Path, picture: Path) -> None:
    pool = read_pool(pool_path)
    lines = {
        f"{member.model.split('-')[0]} alone": {
            f"vote of {calls}": Design(members=(with_calls(member, calls),)) for calls in VOTES
        }
        for member in pool.members
    }
    halves = tuple(with_calls(member, 3) for member in pool.members)
    lines["Both"] = {"vote of 6": Design(members=halves)}
    lines["Both, asked while they disagree"] = {
        f"lead of {lead}": Design(members=tuple(pool.members), lead=lead) for lead in LEADS
    }
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for (name, designs), (colour, marks, offset) in zip(lines.items(), STYLES, strict=True):
        records = asyncio.run(replayed(pool, designs))
        points = {label: (r.mean("cost"), r.mean("is_right")) for label, r in records.items()}
        print(name, points)
        axes.plot(*zip(*points.values(), strict=True), marks, color=colour, label=name)
        for label, point in points.items():
            axes.annotate(
                label, point, offset, textcoords="offset points", ha="center", color=colour
            )
    axes.set(xlabel="Tokens for a question", ylabel="Accuracy")
    axes.margins(0.12)
    axes.set_xlim(left=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left", reverse=True)
    figure.savefig(picture, dpi=120)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    draw(Path(sys.argv[1]), Path(sys.argv[2]))
