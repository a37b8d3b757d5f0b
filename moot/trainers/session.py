"""What both trainers do around their loops: the questions, the folder, and the stages."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from moot.bridge import run_sync
from moot.data import BENCHMARKS
from moot.errors import InputError, TrainingError
from moot.files import read_lines
from moot.models import Caller
from moot.records import Problem
from moot.runs.batch import MakeWork, Row, had_fault, work_through, writing
from moot.runs.evaluation import load_problems
from moot.runs.folder import claim, locked, record, recorded
from moot.runtime.resources import Resources
from moot.settings.training import TrainingSettings
from moot.trainers.finetuning import FITTING

HELD_OUT_SHARE = 0.2


class StageOverError(Exception):
    """Not a fault: the next piece of work belongs to the stage that this command does not run."""

    def __init__(self, next_stage: str) -> None:
        self.next_stage = next_stage


@dataclass
class Session:
    """A training run in progress. Each piece of work is skipped if its files are there."""

    settings: TrainingSettings
    caller: Caller
    training: list[Problem]
    validation: list[Problem]

    def begin(self, stage: str) -> None:
        """Say that work of a stage, `collect` or `fit`, is next."""
        if self.settings.stage not in ("all", stage):
            raise StageOverError(stage)

    def collect(
        self, folder: Path, problems: Sequence[Problem], make_work: MakeWork, label: str
    ) -> list[Row]:
        """A row for each problem, in order. Those that the folder lacks are debated now."""
        rows = _finished(folder)
        if len(rows) < len(problems):
            self.begin("collect")
            run_sync(work_through(problems, make_work, self.caller, folder, self.settings, label))
            rows = _finished(folder)
        if faulty := [row for row in _rows(folder) if had_fault(row)]:
            row = faulty[0]
            causes = [
                row["error"],
                *(turn["error"] for turn in row["turns"]),
                *row.get("notes", ()),
            ]
            raise TrainingError(
                f"{label}: calls failed in {len(faulty)} of {len(problems)} debates. The same "
                f"command retries them. Question {row['id']}: {next(filter(None, causes), '')}"
            )
        return sorted(rows, key=lambda row: row["index"])


def split_problems(data: Any, settings: TrainingSettings) -> tuple[list[Problem], list[Problem]]:
    """The training and the held-out questions. Gold answers play no part in the division."""
    named = isinstance(data, str) and data in BENCHMARKS
    split = settings.split or ("train" if named else None)
    problems = load_problems(data, settings.replace(split=split))
    count = settings.validation
    count = int(len(problems) * HELD_OUT_SHARE) if count is None else count
    if not count:
        return problems, []
    if split == "train":
        return problems, load_problems(data, settings.replace(split="validation", limit=count))
    held_out = set(sorted({problem.key for problem in problems})[:count])
    training = [problem for problem in problems if problem.key not in held_out]
    if not training:
        raise InputError(
            f"Holding out {count} questions leaves none to train on. Lower --validation."
        )
    return training, [problem for problem in problems if problem.key in held_out]


@contextmanager
def training_session(
    kind: str,
    settings: TrainingSettings,
    training: list[Problem],
    validation: list[Problem],
    fitted: bool,
    shared: Caller | None = None,
) -> Iterator[tuple[Session, Resources]]:
    """Lock the folder, and check that it holds this run or none. `fitted`: it holds weights."""
    with ExitStack() as stack:
        if shared:
            stack.enter_context(locked(settings.out))
        caller = shared or stack.enter_context(writing(settings.out, settings))
        resources = Resources(settings, caller)
        values = recorded(settings)
        del values["iterations"]
        problems = training + validation
        free = () if fitted else FITTING  # They may change, say after running out of memory.
        manifest = claim(settings.out, kind, values, resources.fingerprints(), problems, free)
        record(settings.out, manifest)
        yield Session(settings, caller, training, validation), resources


def _rows(folder: Path) -> Iterator[Row]:
    return read_lines(folder / "results.jsonl")


def _finished(folder: Path) -> list[Row]:
    return [row for row in _rows(folder) if not had_fault(row)]
