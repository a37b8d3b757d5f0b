"""The README's picture: what training and tuning gained over a vote, from study/results.

python -m study.picture
"""

from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from moot.evaluation.statistics import difference_interval
from study import records

PICTURE = Path(__file__).parents[1] / "docs" / "gains.png"
ROWS = {
    "CMAD, on sums": ("sums", "library", "vote"),
    "CMAD, on bank tickets": ("banking77", "library", "vote"),
    "MLC, on SVAMP, two rounds": ("svamp", "mlc", "vote"),
    "MLC, on SVAMP, one round": ("svamp", "mlc-one-round", "vote"),
    "That team's adapter alone": ("svamp", "adapters-vote", "vote"),
    "Tuning, on GSM8K": ("votes", "policy", "olmo-vote"),
}
"""Each row's step, its arm, and the vote that it is set against."""
INK, CLEAR, UNCLEAR = "#3d444d", "#2f7ed8", "#868e99"
BLANK = {"color": "white", "pad": 0}


def draw(picture: Path = PICTURE) -> None:
    figure = Figure(figsize=(7.2, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color=INK, linewidth=0.8)
    for height, (step, *names) in enumerate(ROWS.values()):
        arm, vote = (records.read(records.path_of(step, name)) for name in names)
        shared = arm.keys() & vote.keys()
        gaps = [arm[id].outcome.correct - vote[id].outcome.correct for id in shared]
        gain, low, high = (100 * share for share in (fmean(gaps), *difference_interval(gaps)))
        colour = CLEAR if low > 0 or high < 0 else UNCLEAR
        axes.errorbar(gain, height, xerr=[[gain - low], [high - gain]], fmt="o", color=colour)
        spent = sum(arm[id].tokens for id in shared) / sum(vote[id].tokens for id in shared)
        label = f"{gain:+.1f}, for {spent:.0%} of the tokens"
        axes.annotate(
            label, (gain, height), (0, 8), textcoords="offset points", ha="center", bbox=BLANK
        )
    axes.set_yticks(range(len(ROWS)), list(ROWS))
    axes.set(
        ylim=(len(ROWS) - 0.5, -0.7), xlabel="Points of accuracy over a vote, with 95% interval"
    )
    axes.margins(x=0.4)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    figure.savefig(picture, dpi=120)


if __name__ == "__main__":
    draw()
