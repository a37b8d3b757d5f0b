"""The report on CMAD's training."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from moot.evaluation.statistics import accuracy_interval
from moot.report import plots
from moot.report.page import Block, Quote, Section, Table, Terms, names_of, percent
from moot.report.plots import Series
from moot.storage.manifests import read_entries
from moot.trainers.cmad.history import HISTORY, CmadTraining, Validation

TAU = (
    "The threshold of diversity. The larger it is, the more a strategy must differ from those "
    "already kept."
)
STAGES = {
    "proposed": "Ways to solve a question, which the generator wrote: one for each agent.",
    "correctness": "Those whose agent ended with the majority's answer.",
    "diversity": "Those that differ enough from the others kept for their question. Any whose "
    "agent had the majority's answer in round 1 comes first.",
    "selector": "Those that your selector kept.",
    "alignment": "Those left once each was rewritten to match its solution, giving no answer away.",
    "pool": "Those that are not near-copies of one kept for any question.",
}
TRAINING = {
    "Generator": "The model that writes the strategies. It alone is trained.",
    "Iteration": "One pass of debating the training questions and learning from them.",
    "τ": TAU,
}
EXAMPLES = {
    "Examples so far": "What the generator learned from: each is a question with its strategies.",
    "Too long": "Examples left out of fine-tuning for their length.",
}
HELD_OUT = {
    "Uniformity": "How far apart the strategies are in meaning. Larger is more varied.",
    "Complete lists": "Questions where the generator wrote every strategy, with none from stock.",
}

TRIED = {
    "From": "The generator proposed it, the aligner described a right solution, or it shows the "
    "agent similar training questions with their gold answers.",
    "Questions": "How many training questions it reached before it was dropped.",
    "Gain": "In points, over the plain prompt on those questions, with its 95% interval. The best "
    "of many is flattered by chance, so trust the held-out figure.",
    "Chosen": "Whether it is in the library: level with the best, and unlike the others.",
}

Data = dict[str, Any]
Runs = dict[str, Data]
"""Each run's training.json, by its label."""


def sections(folders: Sequence[Path]) -> list[Section]:
    names = names_of(folders)
    saved = {one: read_entries(one / HISTORY) for one in folders if (one / HISTORY).exists()}
    searches = {one: CmadTraining.read(one) for one in saved if saved[one].get("credit") == "gain"}
    found = [
        section
        for folder, training in searches.items()
        for section in _of_a_search(training, f" ({names[folder]})" if len(names) > 1 else "")
    ]
    others = {folder: name for folder, name in names.items() if folder not in searches}
    return found + (_of_algorithm_1(others) if others else [])


def _of_a_search(training: CmadTraining, suffix: str) -> list[Section]:
    blocks: list[Block] = []
    if validation := training.validation:
        rows = [
            [
                name,
                percent(team.score, 0),
                f"{team.tokens:,.0f}",
                "kept" if name == training.kept else "",
            ]
            for name, team in validation.teams.items()
        ]
        measure = "Right" if validation.by_gold else "With the vote"
        blocks = [Table(["Team, on held-out questions", measure, "Tokens a question", ""], rows)]
    tried = [
        [
            *(str(one.strategy), one.origin, iteration.number, one.gain.questions),
            *(percent(one.gain.trained, 0), one.gain.written(100, 0), "yes" if one.served else ""),
        ]
        for iteration in training.iterations
        for one in iteration.records
    ]
    headers = ["Strategy", "From", "Iteration", "Questions", "Right", "Gain", "Chosen"]
    curves = [
        Series(f"Iteration {one.number}", range(1, len(one.fit.losses) + 1), one.fit.losses)
        for one in training.iterations
        if one.fit
    ]
    found = [
        Section(f"CMAD training{suffix}", training.finding(), blocks, finding=True),
        Section(
            f"Strategies tried{suffix}",
            "Each answered the same training questions as the plain prompt, and the best third "
            "went on to more. Where a question has no gold answer, the vote counts as right.",
            [Table(headers, tried, text_columns=2), Terms(TRIED)],
        ),
    ]
    if curves:
        loss = "How badly the generator predicts the strategies that helped: lower is better."
        found.append(Section(f"Loss{suffix}", loss, [plots.lines(curves, "Step", "Training loss")]))
    return found


def _of_algorithm_1(names: dict[Path, str]) -> list[Section]:
    by_folder = {
        name: dict(_read(folder, f" ({name})" if len(names) > 1 else ""))
        for folder, name in names.items()
    }
    runs = {label: run for runs in by_folder.values() for label, run in runs.items()}
    found = [
        Section("CMAD training", _headline(runs), _stages(runs), finding=True),
        Section(
            "Held-out questions",
            "These were never trained on. Iteration 0 is the untrained generator. The vertical "
            "lines are 95% intervals: where they overlap widely, a change may be chance.",
            _held_out(runs),
        ),
        Section(
            "By τ",
            f"Each run's last iteration, on held-out questions. τ: {TAU}",
            _by_tau(by_folder),
        ),
        Section(
            "Loss",
            "How badly the generator predicts the strategies that were kept: lower is better. "
            "Each iteration starts afresh from the base model, and a step is a batch of examples. "
            "The held-out loss is on the untrained generator's strategies, so it may rise as the "
            "generator learns aligned ones.",
            _loss(runs),
        ),
        Section(
            "Was the vote right?",
            "Training takes a strict majority, more than half of the agents, for the truth. Gold "
            "answers, which it never sees, show how often that held on the training questions.",
            _votes(runs),
        ),
        Section("Strategies before and after", "On the same questions.", _samples(runs)),
    ]
    return [section for section in found if section.blocks]


def _read(folder: Path, suffix: str) -> Iterator[tuple[str, Data]]:
    if not (folder / HISTORY).exists():
        return
    run = read_entries(folder / HISTORY)
    for name in run["sweep"]:
        yield from _read(folder / name, suffix)
    if not run["sweep"]:
        yield f"τ = {run['tau']:g}{suffix}", run


def _each(runs: Runs, part: str) -> Iterator[tuple[str, int, Data]]:
    for label, run in runs.items():
        for iteration in run["iterations"]:
            if iteration[part]:
                yield label, iteration["number"], iteration[part]


def _headline(runs: Runs) -> str:
    """Every run's finding."""
    changes: dict[str, tuple[str | None, str | None]] = {}
    sizes: dict[str, int] = {}
    for label, run in runs.items():
        seen = [one for *_, one in _each({label: run}, "held_out") if one["n_graded"]]
        if len(seen) > 1:
            changes[label] = (_right(seen[0]), _right(seen[-1]))
        elif fits := [fit for *_, fit in _each({label: run}, "fit")]:
            sizes[label] = fits[-1]["examples"]
    sentences = []
    if changes:
        listed = "; ".join(
            f"from {old} to {new} at {label}" for label, (old, new) in changes.items()
        )
        sentences.append(f"With training, held-out questions right went {listed}.")
    validated = [run["validation"] for run in runs.values() if run.get("validation")]
    if len(runs) == 1 and validated:
        sentences = [Validation(**validated[0]).finding()]
    if sizes:
        listed = ", ".join(f"{count} at {label}" for label, count in sizes.items())
        sentences.append(f"Examples trained on, with no held-out score: {listed}.")
    return " ".join(sentences) or "Nothing has been trained yet."


def _right(seen: Data) -> str | None:
    return f"{seen['n_correct']} of {seen['n_graded']}" if seen["n_graded"] else None


def _stages(runs: Runs) -> list[Block]:
    kept = list(_each(runs, "kept"))
    stages = list(dict.fromkeys(stage for *_, counts in kept for stage in counts))
    fits = {(label, number): fit for label, number, fit in _each(runs, "fit")}
    rows = [
        [label, number, *map(counts.get, stages), fit.get("examples"), fit.get("too_long")]
        for label, number, counts in kept
        for fit in [fits.get((label, number), {})]
    ]
    names = {stage: "Strategies" if stage == "proposed" else f"After {stage}" for stage in stages}
    meanings = {name: STAGES[stage] for stage, name in names.items() if stage in STAGES}
    table = Table(["Run", "Iteration", *names.values(), *EXAMPLES], rows)
    return [table, Terms(TRAINING | meanings | EXAMPLES), *_set_aside(runs)]


def _set_aside(runs: Runs) -> list[Block]:
    counts = [
        f"{count} in iteration {iteration['number']} at {label}"
        for label, run in runs.items()
        for iteration in run["iterations"]
        if (count := iteration["echoes"])
    ]
    what = "Strategies set aside before any stage, as stock ones or copies of the prompt's examples"
    return [f"{what}: {'; '.join(counts)}."] if counts else []


def _accuracy(label: str, points: Sequence[tuple[float, Data]]) -> Series:
    graded = [(x, seen["n_correct"] / n, n) for x, seen in points if (n := seen["n_graded"])]
    intervals = [accuracy_interval(share, n) for _, share, n in graded]
    return Series(label, [x for x, *_ in graded], [share for _, share, _ in graded], intervals)


def _uniformity(label: str, points: Sequence[tuple[float, Data]]) -> Series:
    known = [(x, seen["uniformity"]) for x, seen in points if seen["uniformity"] is not None]
    return Series(label, [x for x, _ in known], [y for _, y in known])


def _both_measures(
    points: dict[str, list[tuple[float, Data]]], plot: Callable[..., Block], x_label: str
) -> list[Block]:
    blocks = []
    for measure, name in ((_accuracy, "Accuracy"), (_uniformity, "Uniformity")):
        if series := [one for label in points if (one := measure(label, points[label])).x]:
            blocks.append(plot(series, x_label, name, percent=measure is _accuracy))
    return blocks


def _held_out(runs: Runs) -> list[Block]:
    points: dict[str, list[tuple[float, Data]]] = {}
    rows = []
    for label, number, seen in _each(runs, "held_out"):
        points.setdefault(label, []).append((number, seen))
        rows.append([label, number, _right(seen), f"{seen['n_whole']} of {seen['n']}"])
    table = Table(["Run", "Iteration", "Right", "Complete lists"], rows)
    figures = _both_measures(points, plots.lines, "Iteration")
    return [*figures, table, Terms(HELD_OUT)] if rows else []


def _by_tau(by_folder: dict[str, Runs]) -> list[Block]:
    """A line for each folder, since two folders may share a τ."""
    points = {}
    for name, runs in by_folder.items():
        last = {runs[label]["tau"]: seen for label, n, seen in _each(runs, "held_out") if n}
        points[name] = sorted(last.items())
    taus = {tau for line in points.values() for tau, _ in line}
    return _both_measures(points, plots.lines, "τ") if len(taus) > 1 else []


def _loss(runs: Runs) -> list[Block]:
    curves: dict[str, list[Series]] = {}
    rows = []
    for label, number, fit in _each(runs, "fit"):
        if losses := fit["losses"]:
            curve = Series(f"Iteration {number}", range(1, len(losses) + 1), losses)
            curves.setdefault(label, []).append(curve)
        if fit["held_out_loss"]:
            rows.append([label, number, *(f"{loss:.3f}" for loss in fit["held_out_loss"])])
    figures = [
        plots.lines(one, "Step", "Training loss", caption=run) for run, one in curves.items()
    ]
    table = [Table(["Run", "Iteration", "Held-out loss before", "After"], rows)] if rows else []
    return [*figures, *table] if figures else []


def _votes(runs: Runs) -> list[Block]:
    rows = [
        [
            *(label, number, seen["n_graded"], percent(seen["n_correct"] / seen["n_graded"], 0)),
            seen["majorities"],
            percent(seen["majorities_right"] / seen["majorities"], 0)
            if seen["majorities"]
            else None,
        ]
        for label, number, seen in _each(runs, "debates")
        if seen["n_graded"]
    ]
    headers = ["Run", "Iteration", "Votes", "Right", "Strict majorities", "Right among those"]
    return [Table(headers, rows)] if rows else []


def _samples(runs: Runs) -> list[Block]:
    """Each question once, with what every run made of it."""
    quotes: dict[str, list[Quote]] = {}
    for label, run in runs.items():
        # An iteration's own debates were made by the generator of the one before.
        seen = [(number, o) for _, number, o in _each({label: run}, "held_out")]
        seen = seen or [(number - 1, o) for _, number, o in _each({label: run}, "debates")]
        if len(seen) < 2:
            continue
        for question in seen[0][1]["samples"]:
            shown = quotes.setdefault(question, [Quote("Question", question)])
            for number, observed in (seen[0], seen[-1]):
                when = f"After iteration {number}, {label}" if number else "Before training"
                if strategies := observed["samples"].get(question):
                    shown.append(Quote(when, "\n".join(strategies)))
    return [quote for shown in quotes.values() for quote in dict.fromkeys(shown)]
