"""Fitting a confidence to out-of-fold verdicts, and a threshold that bounds the error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from moot.learned.regression import Array, fit_logistic
from moot.policies.calibration import Calibration
from moot.tuning.trials import Trial, TrialSet

RISK = 0.1
"""The chance that the promise of `max_error` is allowed to fail."""
DEFER_ALL = 1.0001
RIDGE = np.array([0.1, 2.0, 2.0, 1.0, 1.0])
PRIOR = np.array([0.0, 0.5, 0.5, 0.0, 0.0])
"""Before any question is seen, more support means more often right."""
SMALLEST_SHARE = 0.25
"""The first threshold to be tested keeps at least this share of the questions."""


def fit(trials: Sequence[Sequence[Trial]]) -> Calibration:
    """Fit the confidence by ridge logistic regression. Each question counts once in all."""
    answered = [(t, 1 / len(orders)) for orders in trials for t in orders if t.evidence]
    signs = np.array([(1.0, *(trial.evidence or ())) for trial, _ in answered]).reshape(-1, 5)
    right = np.array([trial.is_right for trial, _ in answered], float)
    weights = np.array([weight for _, weight in answered])
    free, rising = (None, None), (0, None)
    found = fit_logistic(signs, right, RIDGE, PRIOR, weights, [free, rising, rising, free, rising])
    intercept, first, second, third, probed = (round(float(value), 4) for value in found)
    return Calibration(intercept=intercept, slopes=(first, second, third), probe_slope=probed)


def confidences(calibration: Calibration, trials: Sequence[Trial]) -> Array:
    return np.array([calibration.given(trial.evidence) for trial in trials])


def cross_fitted(record: TrialSet, folds: Sequence[int]) -> Array:
    """Each trial's confidence, by a curve that was fitted without its question."""
    pairs = list(zip(record.trials, folds, strict=True))
    curves = {fold: fit([orders for orders, its in pairs if its != fold]) for fold in set(folds)}
    return np.array([confidences(curves[fold], orders) for orders, fold in pairs])


@dataclass(frozen=True)
class Threshold:
    value: float
    labels_needed: int | None = None
    """If none could be found: about how many questions might give one, if any number might."""

    @property
    def was_found(self) -> bool:
        return self.value != DEFER_ALL


def learn_then_test(confidence: Array, is_wrong: Array, max_error: float) -> Threshold:
    """The lowest threshold whose error is shown to be under `max_error` (Angelopoulos et al. 2021).

    Thresholds are tested from the highest down, each by a binomial test, until one fails.
    That sequence is fixed without the labels, so it needs no correction for being many tests.
    A row has one question's trials. Together they count as one, which varies less than any alone.
    """
    orders = confidence.size // len(confidence)
    fewest = max(math.log(RISK) / math.log(1 - max_error), SMALLEST_SHARE * len(confidence))
    found = DEFER_ALL
    for threshold in np.unique(confidence[confidence > 0])[::-1]:
        kept = confidence >= threshold
        questions, errors = kept.sum() // orders, math.ceil(is_wrong[kept].sum() / orders)
        if questions < fewest:
            continue
        if stats.binom.cdf(errors, questions, max_error) > RISK:
            break
        found = float(threshold)
    if found != DEFER_ALL:
        return Threshold(found)
    return Threshold(DEFER_ALL, _labels_needed(confidence, is_wrong, max_error))


def _labels_needed(confidence: Array, is_wrong: Array, max_error: float) -> int | None:
    """How many questions would pass the test half of the time, at the error rate seen so far."""
    needs, orders = [], confidence.size // len(confidence)
    for threshold in np.unique(confidence[confidence > 0]):
        kept = confidence >= threshold
        error = (is_wrong[kept].sum() + orders * max_error / 2) / (kept.sum() + orders)
        if error < max_error and kept.mean() >= SMALLEST_SHARE:
            gap = max_error - error
            count = stats.norm.ppf(1 - RISK) ** 2 * max_error * (1 - max_error) / gap**2 + 1 / gap
            needs.append(count / kept.mean())
    return max(math.ceil(min(needs)), len(confidence) * 3 // 2) if needs else None
