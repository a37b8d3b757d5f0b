"""One HTML page on any runs, which works offline."""

from importlib import import_module
from pathlib import Path

from moot.report.page import Section, write_page

TRAINING_REPORTS = {"train cmad": "moot.report.cmad", "train mlc": "moot.report.mlc"}
"""For a kind of run, the module whose `sections(folders)` describes it."""


def write(folders: list[Path], page: Path) -> None:
    """Report on evaluations and comparisons together, and then on each kind of training."""
    # Imported here, since showing one result in a notebook needs neither SciPy nor Matplotlib.
    from moot.runs.folder import read_run

    kinds = {folder: read_run(folder)["kind"] for folder in folders}
    sections: list[Section] = []
    for kind, module in TRAINING_REPORTS.items():
        if trained := [folder for folder in kinds if kinds[folder] == kind]:
            sections += import_module(module).sections(trained)
    write_page(page, ", ".join(folder.resolve().name for folder in kinds), sections)
