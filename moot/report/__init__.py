"""Write one offline HTML page about any runs."""

from collections.abc import Callable, Mapping
from pathlib import Path

from moot.report.page import Section, write_page

Describe = Callable[[list[Path]], list[Section]]


def write(folders: list[Path], page: Path, trainers: Mapping[str, Describe]) -> None:
    """Report on evaluations and comparisons together, and then on each kind of training."""
    # Imported here, since showing one result in a notebook needs neither SciPy nor Matplotlib.
    from moot.evaluation.comparison import Comparison
    from moot.report import comparison, transcripts, tuning
    from moot.storage.manifests import read_run

    describers = {"tune": tuning.sections, **trainers}
    title = ", ".join(folder.resolve().name for folder in folders)
    kinds = {folder: read_run(folder).kind for folder in folders}
    sections: list[Section] = []
    for kind, describe in describers.items():
        if trained := [folder for folder in kinds if kinds[folder] == kind]:
            sections += describe(trained)
    if compared := [folder for folder in kinds if kinds[folder] not in describers]:
        found = Comparison.open(*compared)
        write_page(page, title, comparison.sections(found) + sections, transcripts.data(found.arms))
    else:
        write_page(page, title, sections)
