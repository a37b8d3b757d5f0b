"""What a grid's folder records of its cells, and each run's accuracy as read from there."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, Field

from moot.errors import InputError, unknown
from moot.evaluation.results import Evaluation
from moot.files import inside, write_text
from moot.records import FORMAT_VERSION
from moot.storage.manifests import MANIFEST, TABLES, ArmRecord, read_run


class PlannedCell(BaseModel):
    folder: str
    """Its comparison, within the grid's folder."""
    data: str
    labels: dict[str, str]
    """Its place on the axes other than the data and the seed."""
    seeds: list[int] = Field(min_length=1)
    questions: int
    rows: dict[str, str] = Field(min_length=1)
    """Each arm's name in the table, by its label."""
    trained: list[str]
    unseated: dict[str, str] = {}
    """For each arm that leaves out some of a mixed team's models, why."""
    error: str | None = None

    @property
    def place(self) -> str:
        return place_of(self.data, self.labels, self.seeds[0])


class GridManifest(BaseModel):
    format_version: int = FORMAT_VERSION
    cells: list[PlannedCell] = Field(min_length=1)
    matched: bool
    """Whether matched baselines were asked for."""

    def save(self, folder: Path, table: str) -> None:
        save_file(folder, f"{table}.json", self.model_dump_json(indent=2) + "\n")


def place_of(data: str, labels: Mapping[str, str], seed: int) -> str:
    return ", ".join([data, *(f"{axis} {label}" for axis, label in labels.items()), f"seed {seed}"])


def find_table(folder: Path, name: str | None) -> str:
    names = sorted(path.stem for path in (folder / TABLES).glob("*.json"))
    if not names:
        raise InputError(f"{folder} is not a grid's folder. To run a config, give it as --config.")
    if name is None and len(names) > 1:
        raise InputError(f"{folder} has several tables. Give --table one of: {', '.join(names)}.")
    if name is not None and name not in names:
        raise unknown("table", name, names)
    return name or names[0]


def save_file(folder: Path, name: str, text: str) -> None:
    """Write one of a table's files under a lock, since several processes may share a grid."""
    (folder / TABLES).mkdir(parents=True, exist_ok=True)
    with FileLock(folder / TABLES / ".lock"):
        write_text(folder / TABLES / name, text)


class Score(BaseModel):
    """One row of the table, on one data set, with one seed."""

    method: str
    data: str
    seed: int
    labels: dict[str, str]
    """Its place on the other axes."""
    matched: bool = False
    """Whether it is a baseline that the comparison added."""
    accuracy: float | None = None
    """None unless the run went through all of its questions."""
    finished: bool = False
    """Whether running the grid again would leave it as it is."""
    note: str | None = None
    questions: int
    calls: float | None = None
    """For one question, as are the tokens and the cost."""
    tokens: float | None = None
    cost: float | None = None
    folder: Path | None = None
    warnings: list[str] = Field([], exclude=True)


def scores_of(cell: PlannedCell, grid: Path, matched: bool) -> Iterator[Score]:
    """A score for each of a cell's rows and seeds, and for their baselines if `matched`."""
    folder = inside(grid, cell.folder)
    listed = read_run(folder).arms if (folder / MANIFEST).exists() else []
    arms = {arm.label: arm for arm in listed}
    for label, name in cell.rows.items():
        # After an error, a trained arm's results may be those of an earlier training.
        arm = None if cell.error and label in cell.trained else arms.get(label)
        yield from _arm_scores(arm, name, cell, folder)
        if not (matched and arm):
            continue
        for what, other in (("self-consistency", arm.baseline), ("best member", arm.best_member)):
            if other or (what == "self-consistency" and arm.unmatched):
                match = arms.get(other or "")
                for score in _arm_scores(match, f"{what}, matched to {name}", cell, folder):
                    yield score.model_copy(update={"matched": True})


def _arm_scores(
    arm: ArmRecord | None, name: str, cell: PlannedCell, folder: Path
) -> Iterator[Score]:
    paths = dict(zip(cell.seeds, arm.runs if arm else (), strict=False))
    for seed in cell.seeds:
        score = Score(
            method=name, data=cell.data, seed=seed, labels=cell.labels, questions=cell.questions
        )
        if arm and seed in paths:
            _fill(score, Evaluation.open(inside(folder, paths[seed])), cell.unseated.get(arm.label))
        if cell.error and not score.finished:
            score.note = f"failed: {cell.error}"
        elif seed not in paths:
            score.note = "not run"
        yield score


def _fill(score: Score, run: Evaluation, unseated: str | None) -> None:
    score.folder, score.warnings = run.folder, run.warnings
    faults = [row for row in run.rows() if row["error"]] if run.n_errors else []
    retried = [row for row in faults if not row.get("refused")]
    if run.n < score.questions:
        score.note = f"unfinished, with {run.n} of {score.questions} questions done"
    elif retried:
        score.note = f"{len(retried)} of {run.n} questions ended in an error"
    elif run.accuracy is None:
        score.note, score.finished = "no question was graded", True
    else:
        debates = run.n - run.n_errors
        score.accuracy, score.finished = run.accuracy, not run.n_degraded
        score.calls, score.tokens = run.usage.calls / debates, run.usage.total_tokens / debates
        score.cost = None if run.cost is None else run.cost / debates
        notes = []
        if faults:
            notes.append(f"without its {len(faults)} refused questions")
        if ungraded := debates - run.n_graded:
            notes.append(f"without its {ungraded} questions with no gold")
        if unseated:
            notes.append(f"though of the team's models, {unseated}")
        if run.n_degraded:
            notes.append(f"though {run.n_degraded} debates went on without a call that failed")
        if read_run(run.folder).seen:
            notes.append("though it was trained or tuned on some of these questions")
        score.note = f"counted, {', and '.join(notes)}" if notes else None
