"""Ridge logistic regression, and the folds that keep a fit off the questions that score it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from moot.files import digest

FOLDS = 5

Array = NDArray[np.float64]


def folds_of(keys: Sequence[str]) -> list[int]:
    """Assign each question to a fold, evenly, and whatever the data's order."""
    places = {key: place for place, key in enumerate(sorted(set(keys), key=digest))}
    return [places[key] % FOLDS for key in keys]


def fit_logistic(
    features: Array,
    right: Array,
    ridge: Array,
    prior: Array,
    weights: Array | float = 1.0,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
) -> Array:
    """The coefficients that best predict `right`, each pulled to its prior by its ridge."""
    from scipy import optimize, special

    def loss(curve: Array) -> tuple[float, Array]:
        log_odds = features @ curve
        misfit = np.sum(weights * (np.logaddexp(0, log_odds) - right * log_odds))
        slope = features.T @ (weights * (special.expit(log_odds) - right))
        penalty = ridge @ (curve - prior) ** 2 / 2
        return float(misfit + penalty), slope + ridge * (curve - prior)

    return np.asarray(optimize.minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x)
