"""What both trainers do around their loops: the questions, the folder, and the stages."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from moot.bridge import run_sync
from moot.data import BENCHMARKS
from moot.errors import InputError, TrainingError
from moot.evaluation.batch import MakeWork, work_through, writing
from moot.evaluation.evaluate import fingerprinted, load_problems
from moot.evaluation.statistics import Z
from moot.graphs.unused import warn_of_ignored
from moot.models import Caller
from moot.records import Problem
from moot.runtime.resources import Resources
from moot.settings import Tag, tagged
from moot.settings.commands import TrainingSettings
from moot.storage.manifests import RunManifest
from moot.storage.resume import RunFolder, recorded, with_run_defaults
from moot.storage.rows import Row, had_fault, read_rows

HELD_OUT_SHARE = 0.2
DISCORDANT = 0.3
"""About the share of questions on which one of two teams is right, and the other wrong."""
USUAL_GAIN = 0.15

T = TypeVar("T", bound=TrainingSettings)


class StageOverError(Exception):
    """Stops a run, with no fault, whose next work belongs to a stage that it does not run."""

    def __init__(self, next_stage: str) -> None:
        self.next_stage = next_stage


@dataclass
class Session:
    """A training run in progress. Each piece of work is skipped if its files are there."""

    settings: TrainingSettings
    caller: Caller
    training: list[Problem]
    validation: list[Problem]
    manifest: RunManifest
    warnings: list[str] = field(default_factory=list)

    def require_stage(self, stage: str) -> None:
        """Raise `StageOverError` unless this command runs the stage, `collect` or `fit`."""
        if self.settings.stage not in ("all", stage):
            raise StageOverError(stage)

    def collect(
        self, folder: Path, problems: Sequence[Problem], make_work: MakeWork, label: str
    ) -> list[Row]:
        """The rows of the problems, in order. Those that the folder lacks are debated now.

        A question that a service always refuses is left out, and `warnings` says so.
        """
        if sum(map(_is_settled, read_rows(folder))) < len(problems):
            self.require_stage("collect")
            run_sync(work_through(problems, make_work, self.caller, folder, self.settings, label))
        rows = sorted(read_rows(folder), key=lambda row: row["index"])
        refused = [row for row in rows if row.get("refused")]
        faulty = [row for row in rows if not _is_settled(row)]
        if faulty or (refused and len(refused) == len(rows)):
            row = (faulty or refused)[0]
            causes = [
                row["error"],
                *(turn["error"] for turn in row["turns"]),
                *row.get("notes", ()),
            ]
            cause = next(filter(None, causes), "")
            raise TrainingError(
                f"{label}: calls failed in {len(faulty or refused)} of {len(problems)} debates. "
                f"The same command retries them. Question {row['id']}: {cause}"
            )
        if refused:
            ids = ", ".join(row["id"] for row in refused)
            self.warn(f"{label}: left out the refused questions {ids:.200}. {refused[0]['error']}")
        return [row for row in rows if not row.get("refused")]

    def warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=1)
        self.warnings.append(text)


def for_training(settings: T) -> T:
    """The settings as this training began, less those that only a finished team can use."""
    warn_of_ignored(settings, settings.given().keys() - {"aligner", "team", "vote"})
    if settings.escalate is not None:
        warnings.warn(
            "Training learns from the agents alone, so `escalate` is not used.", stacklevel=1
        )
    return with_run_defaults(settings, settings.out).replace(escalate=None, policy=None)


def split_problems(data: Any, settings: TrainingSettings) -> tuple[list[Problem], list[Problem]]:
    """The training and the held-out questions. Gold answers play no part in the division."""
    named = isinstance(data, str) and data in BENCHMARKS
    split = settings.split or ("train" if named else None)
    problems = load_problems(data, settings.replace(split=split))
    count = settings.validation
    count = int(len(problems) * HELD_OUT_SHARE) if count is None else count
    if not count:
        return problems, []
    if named and split == "train":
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
    """Lock the folder, and check that it holds this run or none."""
    with writing(settings.out, settings, shared) as caller:
        resources = Resources(settings, caller)
        values = recorded(resources.settings)
        del values["iterations"]
        problems = training + validation
        # Until the folder has `fitted` weights, these may change, say if memory ran out.
        may_change = () if fitted else tagged(Tag.FIT)
        parts = fingerprinted(resources)
        claim = RunFolder(
            settings.out,
            kind,
            settings,
            problems,
            parts,
            recorded_settings=values,
            may_change=may_change,
        )
        claim.record()
        session = Session(settings, caller, training, validation, claim.manifest)
        _warn_if_too_few(session)
        try:
            yield session, resources
        finally:
            claim.record()


def _warn_if_too_few(session: Session) -> None:
    """Say, before any call, if validation could not show a gain of the usual size."""
    held_out = sum(one.gold is not None for one in session.validation) or len(session.validation)
    enough = math.ceil(DISCORDANT * (Z / USUAL_GAIN) ** 2)
    if 0 < held_out < enough:
        least = min(1, Z * math.sqrt(DISCORDANT / held_out))
        session.warn(
            f"Validation is too small to tell whether training helps: {held_out} questions can "
            f"show only a gain of about {100 * least:.0f} points or more. To see one of "
            f"{100 * USUAL_GAIN:.0f}, set `validation` to {enough}."
        )


def _is_settled(row: Row) -> bool:
    return bool(row.get("refused")) or not had_fault(row)
