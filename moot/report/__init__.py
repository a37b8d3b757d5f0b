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
    runs, packed = [folder for folder in kinds if kinds[folder] in describers], None
    if compared := [folder for folder in kinds if folder not in runs]:
        found = Comparison.open(*compared)
        sections, packed = comparison.sections(found) + sections, transcripts.data(found.arms)
        runs += [arm.runs[0].folder for arm in found.arms]
    write_page(page, title, sections, packed or (), _subject(runs))


def _subject(folders: list[Path]) -> dict[str, str]:
    """The models that these runs asked, and the questions that they asked them."""
    from moot.evaluation.replay.stored import model_name
    from moot.storage.manifests import read_run

    models, data = list[str](), list[str]()
    for folder in folders:
        run = read_run(folder)
        data.append(f"{run.data or 'unnamed'} ({run.questions:,} questions)")
        # A tuning's members are each a run of their own.
        for part in [run, *(read_run(one.parent) for one in folder.glob("members/*/run.json"))]:
            for name in map(model_name, part.fingerprints.get("model", ())):
                models.append(f"{name} ({part.aliases[name]})" if name in part.aliases else name)
    named = {"Models": models, "Data": data}
    return {label: ", ".join(dict.fromkeys(names)) for label, names in named.items() if names}
