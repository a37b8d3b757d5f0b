"""Line, bar and scatter plots, as SVG that sits inside a page and follows its theme."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from io import StringIO
from typing import Any

from markupsafe import Markup
from matplotlib import figure, ticker
from matplotlib.axes import Axes
from matplotlib.text import Text

from moot.report.page import Figure

_INK = "#010203"
"""A placeholder for the page's text colour, replaced by `currentColor` in the SVG."""
_COLOURS = ("#2f7ed8", "#e07b1a", "#1a9e77", "#c8508f", "#8468d6", "#b39a12", "#27a5bd", "#d1493f")
_GREY = "#868e99"
_MARKERS = {"o": "●", "s": "■", "D": "◆", "^": "▲", "v": "▼"}
_INCHES = (5.0, 3.2)
"""A plot's size: small, so that the labels can still be read on a phone."""
_DENSE = 30
"""A line with more points than this has no markers."""


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[Any]
    """Numbers, or the names of the categories in a bar plot."""
    y: Sequence[float]
    intervals: Sequence[tuple[float, float]] = ()
    """The low and high end for each y."""
    style: int | None = None
    """Picks the colour and marker, to keep them across plots. By default, the series' position."""
    reference: bool = False
    """A baseline: grey, and joined by a dashed line."""
    faint: bool = False
    """Background: grey, and not joined."""


def lines(
    series: Sequence[Series], x_label: str, y_label: str, percent: bool = False, caption: str = ""
) -> Figure:
    """A line plot. In every plot, `percent` means that y values are shares from 0 to 1.

    Without `percent`, the y axis reaches zero, so that a flat line looks flat.
    """
    axes = _axes(x_label, y_label, percent)
    for position, one in enumerate(series):
        _draw(axes, one, position, joined=True)
    if len(places := {x for one in series for x in one.x}) == 1:
        axes.set_xticks(list(places))
    if not percent:
        axes.update_datalim([(0, 0)], updatex=False)
        axes.autoscale_view()
    return _figure(axes, series, percent, caption)


def scatter(
    series: Sequence[Series],
    x_label: str,
    y_label: str,
    percent: bool = False,
    caption: str = "",
    x_from_zero: bool = False,
) -> Figure:
    axes = _axes(x_label, y_label, percent)
    for position, one in enumerate(series):
        _draw(axes, one, position, joined=one.reference)
    if x_from_zero:
        axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    return _figure(axes, series, percent, caption)


def bars(
    series: Sequence[Series],
    x_label: str,
    y_label: str,
    percent: bool = False,
    caption: str = "",
    order: Sequence[str] = (),
) -> Figure:
    """A bar plot, with a group for each category. Those in `order` are shown even if empty."""
    axes = _axes(x_label, y_label, percent)
    longest_first = sorted(series, key=lambda one: -len(one.x))
    categories = list(dict.fromkeys([*order, *(name for one in longest_first for name in one.x)]))
    width = 0.75 / max(2, len(series))
    for position, one in enumerate(series):
        shift = (position - (len(series) - 1) / 2) * width
        x = [categories.index(name) + shift for name in one.x]
        colour = _colour_and_marker(one, position)[0]
        # The outline leaves a stub at zero, which tells it from a bar that is left out.
        axes.bar(x, one.y, width * 0.8, color=colour, ec=colour, linewidth=2, clip_on=False)
        _draw_intervals(axes, x, one, _INK)
    names = [str(name) for name in categories]
    crowded = len(names) * max(map(len, names), default=0) > 50
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if crowded else {}
    labels = [name if len(name) <= 22 else name[:21] + "…" for name in names]
    axes.set_xticks(range(len(names)), labels, **slant)
    axes.set_xlim(-0.5, max(1, len(names)) - 0.5)
    return _figure(axes, series, percent, caption, swatch="■")


def _axes(x_label: str, y_label: str, percent: bool) -> Axes:
    axes = figure.Figure(_INCHES, layout="constrained").add_subplot()
    axes.set_xlabel(x_label, color=_INK, fontsize=10, labelpad=6)
    axes.set_ylabel(y_label, color=_INK, fontsize=10, labelpad=6)
    axes.tick_params(length=0, pad=5, labelcolor=_INK, labelsize=10)
    axes.spines[:].set_visible(False)
    axes.grid(axis="y", color=_INK, alpha=0.18, linewidth=0.6)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        whole = axis is axes.xaxis or not percent
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    if percent:
        axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")
    return axes


def _colour_and_marker(series: Series, position: int) -> tuple[str, str]:
    style = position if series.style is None else series.style
    colour = _GREY if series.reference or series.faint else _COLOURS[style % len(_COLOURS)]
    return colour, list(_MARKERS)[style % len(_MARKERS)]


def _draw(axes: Axes, series: Series, position: int, joined: bool) -> None:
    colour, marker = _colour_and_marker(series, position)
    dense = len(series.x) > _DENSE
    axes.plot(
        series.x,
        series.y,
        color=colour,
        marker="" if joined and dense else marker,
        markersize=3 if dense else 6,
        linestyle=("--" if series.reference else "-") if joined else "",
        linewidth=1.5,
        clip_on=False,
        zorder=2 if series.reference else 3,
    )
    _draw_intervals(axes, series.x, series, colour)


def _draw_intervals(axes: Axes, x: Sequence[float], series: Series, colour: str) -> None:
    if series.intervals:
        lows, highs = zip(*series.intervals, strict=True)
        axes.vlines(x, lows, highs, color=colour, alpha=0.5, linewidth=1.2)


def _figure(
    axes: Axes, series: Sequence[Series], percent: bool, caption: str, swatch: str = ""
) -> Figure:
    if percent:
        low, high = axes.get_ylim()
        padding = max(0.0, 0.1 - (high - low)) / 2  # Or a gap of one point would fill the plot.
        axes.set_ylim(max(0.0, low - padding), min(1.0, high + padding))
    # The legend is HTML, so that a label wraps, and may be in any script.
    legend = []
    for position, one in enumerate(series):
        colour, marker = _colour_and_marker(one, position)
        mark = Markup('<span style="color:{}">{}</span>').format(colour, swatch or _MARKERS[marker])
        legend.append((mark, one.label))
    return Figure(_svg(axes), legend, caption)


def _svg(axes: Axes) -> Markup:
    canvas = axes.figure
    assert isinstance(canvas, figure.Figure)
    for text in canvas.findobj(Text):
        text.set(parse_math=False, usetex=False)
    file = StringIO()
    canvas.savefig(file, format="svg", transparent=True)
    svg = file.getvalue()
    svg = svg[svg.index("<svg") :].replace(_INK, "currentColor")
    svg = re.sub(r"<!--.*?-->|<(metadata|style)\b.*?</\1>", "", svg, flags=re.DOTALL)
    # A page's plots share one space of ids.
    prefix = sha256(svg.encode()).hexdigest()[:6]
    svg = re.sub(r'( id="|href="#|url\(#)', rf"\1p{prefix}-", " ".join(svg.split()))
    described = Markup('<svg role="img" aria-label="{} by {}"')
    return described.format(axes.get_ylabel(), axes.get_xlabel()) + Markup(svg.removeprefix("<svg"))
