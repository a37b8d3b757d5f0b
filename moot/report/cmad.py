"""The report on CMAD's training."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from moot.files import read_manifest
from moot.report import plots
from moot.report.page import Block, Quote, Section, Table, percent
from moot.report.plots import Series
from moot.runs.statistics import accuracy_interval

Data = dict[str, Any]
Runs = dict[str, Data]
"""Each run's training.json, by its label."""


def sections(folders: Sequence[Path]) -> list[Section]:
    runs = dict(run for folder in folders for run in _read(folder, alone=len(folders) == 1))
    found = [
        Section("CMAD training", _headline(runs), [_stages(runs)]),
        Section(
            "Held-out questions",
            "Iteration 0 is the untrained generator. Bars are 95% intervals. Uniformity is the "
            "magnitude of Eq. 6 over all strategies: larger is more diverse.",
            _held_out(runs),
        ),
        Section("By τ", "Each threshold's last iteration, on held-out questions.", _by_tau(runs)),
        Section("Loss", "Each iteration fits the base model afresh on all examples.", _loss(runs)),
        Section(
            "Was the vote right?",
            "Training takes a strict majority for the truth. Gold answers, which it never sees, "
            "show how often that held on the training questions.",
            _votes(runs),
        ),
        Section("Strategies before and after", "On the same questions.", _samples(runs)),
    ]
    return [section for section in found if section.blocks]


def _read(folder: Path, alone: bool) -> Iterator[tuple[str, Data]]:
    if not (folder / "training.json").exists():
        return
    run = read_manifest(folder / "training.json")
    for name in run["sweep"]:
        yield from _read(folder / name, alone)
    if not run["sweep"]:
        yield f"τ = {run['tau']:g}" + ("" if alone else f" ({folder})"), run


def _each(runs: Runs, part: str) -> Iterator[tuple[str, int, Data]]:
    for label, run in runs.items():
        for iteration in run["iterations"]:
            if iteration[part]:
                yield label, iteration["number"], iteration[part]


def _headline(runs: Runs) -> str:
    seen = [observed for _, _, observed in _each(runs, "held_out") if observed["n_graded"]]
    if len(runs) == 1 and len(seen) > 1:
        return (
            f"Of {seen[0]['n_graded']} held-out questions, CMAD got {seen[0]['n_correct']} right "
            f"before training and {seen[-1]['n_correct']} after."
        )
    fits = {label: fit["examples"] for label, _, fit in _each(runs, "fit")}
    sizes = ", ".join(f"{count} at {label}" for label, count in fits.items())
    return f"Examples trained on: {sizes}." if fits else "Nothing has been trained yet."


def _stages(runs: Runs) -> Table:
    kept = list(_each(runs, "kept"))
    stages = list(dict.fromkeys(stage for *_, counts in kept for stage in counts))
    fits = {(label, number): fit for label, number, fit in _each(runs, "fit")}
    rows = [
        [label, number, *map(counts.get, stages), fit.get("examples"), fit.get("too_long")]
        for label, number, counts in kept
        for fit in [fits.get((label, number), {})]
    ]
    names = ["Strategies" if stage == "proposed" else f"After {stage}" for stage in stages]
    return Table(["Run", "Iteration", *names, "Examples so far", "Too long"], rows)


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
        right = f"{seen['n_correct']} of {seen['n_graded']}" if seen["n_graded"] else None
        rows.append([label, number, right, f"{seen['n_whole']} of {seen['n']}"])
    table = Table(["Run", "Iteration", "Right", "Lists with no top-up"], rows)
    return [*_both_measures(points, plots.lines, "Iteration"), table] if rows else []


def _by_tau(runs: Runs) -> list[Block]:
    last = {runs[label]["tau"]: seen for label, number, seen in _each(runs, "held_out") if number}
    if len(last) < 2:
        return []
    return _both_measures({"Trained": sorted(last.items())}, plots.lines, "τ")


def _loss(runs: Runs) -> list[Block]:
    series, rows = [], []
    for label, number, fit in _each(runs, "fit"):
        if losses := fit["losses"]:
            series.append(Series(f"{label}, iteration {number}", range(1, len(losses) + 1), losses))
        if fit["held_out_loss"]:
            rows.append([label, number, *(f"{loss:.3f}" for loss in fit["held_out_loss"])])
    table = [Table(["Run", "Iteration", "Held-out loss before", "After"], rows)] if rows else []
    return [plots.lines(series, "Step", "Training loss"), *table] if series else []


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
    blocks: list[Block] = []
    for label, run in runs.items():
        # An iteration's own debates were made by the generator of the one before.
        seen = [(number, o) for _, number, o in _each({label: run}, "held_out")]
        seen = seen or [(number - 1, o) for _, number, o in _each({label: run}, "debates")]
        for question in seen[0][1]["samples"] if len(seen) > 1 else ():
            blocks.append(Quote("Question", question))
            for number, observed in (seen[0], seen[-1]):
                when = f"After iteration {number}, {label}" if number else "Before training"
                blocks.append(Quote(when, "\n".join(observed["samples"][question])))
    return blocks
