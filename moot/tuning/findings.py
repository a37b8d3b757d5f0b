"""What tuning found. Every figure is held out."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from moot import display
from moot.errors import InputError
from moot.evaluation import statistics
from moot.evaluation.results import StoredResult
from moot.learned.regression import Array
from moot.learned.tuned_policy import Design
from moot.policies.calibration import Calibration
from moot.storage.manifests import read_manifest, write_manifest
from moot.tuning import confidence, sentences
from moot.tuning.choice import Validation, same_answers
from moot.tuning.pool import Pool
from moot.tuning.trials import TrialSet

FILE = "tuning.json"
BINS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 1.01)
FEWEST_IN_A_BIN = 5
COVERAGES = np.linspace(0.1, 1, 10)


class Figures(BaseModel):
    """Means for one question."""

    description: str
    accuracy: float | None
    """None with no gold answers."""
    interval: tuple[float, float] | None
    agreement: float
    """How often its answer is the baseline's."""
    cost: float
    calls: float

    @classmethod
    def of(cls, description: str, record: TrialSet, baseline: TrialSet, has_golds: bool) -> Self:
        accuracy, count = record.mean("is_right"), len(record.trials)
        return cls(
            description=description,
            accuracy=accuracy if has_golds else None,
            interval=statistics.accuracy_interval(accuracy, count) if has_golds else None,
            agreement=float(same_answers(record, baseline).mean()),
            cost=record.mean("cost"),
            calls=record.mean("calls"),
        )


class Point(BaseModel):
    """A point of a chart: the answers of about one confidence, or all those above one."""

    confidence: float
    accuracy: float
    share: float


class Deferral(BaseModel):
    max_error: float
    threshold: float | None
    """None if the questions support none. Every result is then deferred."""
    coverage: float
    error: float | None
    """Among the answers that are not deferred."""
    labels_needed: int | None = None


class Tuning(StoredResult):
    """The outcome of `moot.tune`. Give its `folder` as `policy`."""

    folder: Path
    n: int
    unit: Literal["tokens", "cost"]
    """What each `cost` is in. It is money if every model has a price."""
    policy: Figures
    baseline: Figures
    difference: float | None
    interval: tuple[float, float] | None
    verdict: str
    design: Design
    candidates: list[Figures]
    reliability: list[Point] = Field([])
    risks: list[Point] = Field([])
    auc: float | None = None
    """How often a right answer has more confidence than a wrong one."""
    embedders: list[str] = Field([])
    """The models whose hidden states the confidence reads, and which the policy needs."""
    deferral: Deferral | None = None
    warnings: list[str] = Field([])

    def save(self) -> None:
        write_manifest(self.folder / FILE, self.model_dump(mode="json", exclude={"folder"}))

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / FILE).exists():
            raise InputError(f"The tuning in {folder} is unfinished. The same command resumes it.")
        return read_manifest(folder / FILE, cls, folder=folder)

    def _repr_html_(self) -> str | None:
        return display.draw(self)


def calibrate(found: Validation, max_error: float | None) -> tuple[Calibration, Deferral | None]:
    """Fit the confidence and, with `max_error`, the threshold under which to defer."""
    record = found.chosen_kind
    calibration = confidence.fit(record.trials)
    if max_error is None:
        return calibration, None
    sure = np.array([confidence.confidences(calibration, orders) for orders in record.trials])
    is_wrong = 1 - record.each("is_right")
    threshold = confidence.learn_then_test(sure, is_wrong, max_error)
    kept = sure >= threshold.value
    deferral = Deferral(
        max_error=max_error,
        threshold=threshold.value if threshold.was_found else None,
        coverage=float(kept.mean()),
        error=float(is_wrong[kept].mean()) if kept.any() else None,
        labels_needed=threshold.labels_needed,
    )
    return calibration.model_copy(update={"threshold": threshold.value}), deferral


def findings(
    found: Validation,
    pool: Pool,
    unit: Literal["tokens", "cost"],
    deferral: Deferral | None,
    folder: Path,
) -> Tuning:
    choice, base, has_golds = found.choice, found.baseline, pool.has_golds
    policy = Figures.of(sentences.plan(choice.chosen.design), found.tuned, base, has_golds)
    baseline = Figures.of(sentences.plan(choice.baseline.design), base, base, has_golds)
    gains = found.tuned.of("is_right") - base.of("is_right")
    distinct = {one.design.model_dump_json(): name for name, one in reversed(choice.tried.items())}
    tuning = Tuning(
        folder=folder,
        n=len(gains),
        unit=unit,
        policy=policy,
        baseline=baseline,
        difference=float(gains.mean()) if has_golds else None,
        interval=statistics.difference_interval(gains.tolist()) if has_golds else None,
        verdict=_verdict(found, pool, gains, deferral),
        design=choice.chosen.design,
        candidates=[
            Figures.of(name, record, base, has_golds)
            for name, record in found.kinds.items()
            if name in distinct.values() and name != choice.baseline.name
        ],
        deferral=deferral,
    )
    if has_golds:
        record = found.chosen_kind
        sure = confidence.cross_fitted(record, found.folds)
        right = record.each("is_right")
        tuning.reliability, tuning.risks = _reliability(sure, right), _risks(sure, right)
        tuning.auc = statistics.auc(sure, right)
    return tuning


def _verdict(found: Validation, pool: Pool, gains: Array, deferral: Deferral | None) -> str:
    """The verdict, which opens with any reason not to rely on the policy."""
    tuned, base, parts = found.tuned, found.baseline, []
    share = tuned.mean("cost") / base.mean("cost") if base.mean("cost") else 1.0
    deferring = sentences.on_deferring(**deferral.model_dump(exclude={"error"})) if deferral else ""
    if pool.has_golds:
        if missed := _missed_classes(pool, tuned):
            parts.append(sentences.on_missed(missed))
        if deferral and deferral.threshold is None:
            parts.append(deferring)
        if not parts:
            parts.append(sentences.advice(found.choice.chosen.design))
        parts.append(sentences.against_the_baseline(found.choice, gains, share))
    else:
        parts.append(sentences.against_the_full_vote(same_answers(tuned, base).mean(), share))
    if found.dissent:
        parts.append(sentences.on_dissent(found.dissent))
    if pool.has_golds and not (tuned.mean("is_right") or base.mean("is_right")):
        parts = ["No plan was ever right, so this policy means nothing."]
    if deferral and deferral.threshold is not None:
        parts.append(deferring)
    return " ".join(parts)


def _missed_classes(pool: Pool, record: TrialSet) -> dict[str, int]:
    """Where the golds are a few classes, those that the policy never gave, with their counts."""
    golds = [(question.gold or "").strip().casefold() for question in pool.questions]
    counts = Counter(golds)
    is_few = len(counts) * FEWEST_IN_A_BIN <= len(golds)
    if not (is_few or pool.settings.labels):
        return {}
    found = {gold for gold, right in zip(golds, record.of("is_right"), strict=True) if right}
    spelt = dict(zip(golds, (question.gold or "" for question in pool.questions), strict=True))
    missed = {gold: count for gold, count in counts.most_common() if gold and gold not in found}
    return {spelt[gold]: count for gold, count in missed.items() if is_few or count > 1}


def _reliability(sure: Array, right: Array) -> list[Point]:
    places = np.digitize(sure, BINS)
    bins = (places == place for place in np.unique(places))
    return _points([one for one in bins if one.mean() * len(sure) >= FEWEST_IN_A_BIN], sure, right)


def _risks(sure: Array, right: Array) -> list[Point]:
    thresholds = np.unique(np.quantile(sure, 1 - COVERAGES, method="lower"))[::-1]
    return _points([sure >= threshold for threshold in thresholds], sure, right)


def _points(groups: Sequence[NDArray[np.bool_]], sure: Array, right: Array) -> list[Point]:
    return [
        Point(confidence=sure[one].mean(), accuracy=right[one].mean(), share=one.mean())
        for one in groups
    ]
