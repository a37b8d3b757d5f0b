"""One HTML page on any runs, which works offline."""

from importlib import import_module
from pathlib import Path

from moot.report.page import Section, write_page

TRAINING_REPORTS = {"train cmad": "moot.report.cmad", "train mlc": "moot.report.mlc"}
"""For a kind of run, the module whose `sections(folders)` describes it."""


def write(folders: list[Path], page: Path) -> None:
    """Report on evaluations and comparisons together, and then on each kind of training."""
    # Imported here, since showing one result in a notebook needs neither SciPy nor Matplotlib.
    from moot.report import comparison, transcripts
    from moot.runs.comparison import Comparison
    from moot.runs.folder import read_run

    title = ", ".join(folder.resolve().name for folder in folders)
    kinds = {folder: read_run(folder)["kind"] for folder in folders}
    training: list[Section] = []
    for kind, module in TRAINING_REPORTS.items():
        if trained := [folder for folder in kinds if kinds[folder] == kind]:
            training += import_module(module).sections(trained)
    if compared := [folder for folder in kinds if kinds[folder] not in TRAINING_REPORTS]:
        found = Comparison.open(*compared)
        write_page(page, title, comparison.sections(found) + training, transcripts.data(found.arms))
    else:
        write_page(page, title, training)
