import matplotlib as mpl
import pytest

from moot.report import plots
from moot.report.page import Caution, Quote, Section, Table, write_page

TRICKY = r"--></script><b>$\nosuch{$ & $"


@pytest.mark.parametrize("plot", [plots.lines, plots.scatter, plots.bars])
def test_every_block_keeps_text_as_text(plot, tmp_path):
    x = [TRICKY, r"$\nosuch$"] if plot is plots.bars else [1, 2]
    series = plots.Series(TRICKY, x, [0.2, 0.4], [(0.1, 0.3), (0.3, 0.5)])
    blocks = [
        plot([series], r"$\nosuch$", TRICKY, percent=True, caption=TRICKY),
        Table([TRICKY], [[TRICKY]]),
        Quote(TRICKY, "</script><b> \ud83d"),
        Caution(TRICKY),
        TRICKY,
    ]
    write_page(tmp_path / "page.html", TRICKY, [Section(TRICKY, TRICKY, blocks)])
    html = (tmp_path / "page.html").read_text("utf-8")
    assert "<b>" not in html
    assert "</script>" not in html
    assert html.count("&lt;/script&gt;&lt;b&gt;") == 13


@pytest.mark.parametrize("plot", [plots.lines, plots.scatter, plots.bars])
def test_a_plot_of_nothing_leaves_matplotlib_as_it_was(plot):
    before = mpl.rcParams.copy()
    assert plot([plots.Series("none", [], [])], "x", "y").svg.endswith("</svg>")
    assert mpl.rcParams.copy() == before


def test_a_series_keeps_its_look_across_plots():
    first, second = plots.Series("a", [1], [1]), plots.Series("b", [1], [2], style=1)
    both, alone = plots.lines([first, second], "x", "y"), plots.scatter([second], "x", "y")
    assert both.legend[0][0] != both.legend[1][0] == alone.legend[0][0]


def test_a_flat_loss_is_drawn_flat(monkeypatch):
    monkeypatch.setattr(plots, "_svg", lambda axes: axes.get_ylim())
    low, high = plots.lines([plots.Series("", [1, 2], [14.1956, 14.1961])], "x", "y").svg
    assert low <= 0 and high > 14.1961
