"""Intervals and paired tests. The unit is the question, however many seeds were run on it."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

Z = float(stats.norm.ppf(0.975))
POWER = 0.8


def accuracy_interval(accuracy: float, questions: int) -> tuple[float, float]:
    """Wilson's 95% interval. For a mean over seeds, whose variance is lower, it errs wide."""
    centre = accuracy + Z**2 / (2 * questions)
    half = Z * math.sqrt(accuracy * (1 - accuracy) / questions + Z**2 / (4 * questions**2))
    scale = 1 + Z**2 / questions
    return max(0.0, (centre - half) / scale), min(1.0, (centre + half) / scale)


def difference_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Bonett and Price's 95% interval for a paired difference in accuracy.

    It adds a win and a loss, so that a few questions with no disagreement prove nothing.
    """
    padded = np.array([*differences, 1.0, -1.0])
    half = Z * padded.std() / math.sqrt(len(padded))
    return max(-1.0, float(padded.mean() - half)), min(1.0, float(padded.mean() + half))


def paired_p_value(differences: Sequence[int]) -> float:
    """The exact two-sided sign-flip test. With one seed, this is McNemar's exact test."""
    sizes = Counter(abs(difference) for difference in differences if difference)
    chances = np.ones(1)  # Of each total of the differences that fall on the positive side.
    for size, count in sizes.items():
        term = np.zeros(size * count + 1)
        term[::size] = stats.binom.pmf(np.arange(count + 1), count, 0.5)
        chances = np.convolve(chances, term)
    positive = sum(difference for difference in differences if difference > 0)
    smaller_side = min(positive, len(chances) - 1 - positive)
    return min(1.0, 2 * float(chances[: smaller_side + 1].sum()))


def questions_needed(differences: Sequence[float], alpha: float, margin: float) -> int:
    """About how many questions in all would settle a paired difference, four times in five.

    It is settled once it is significant at `alpha`, or its interval lies within the margin.
    This takes the gap and the spread seen so far for the true ones.
    """
    gap, spread = abs(float(np.mean(differences))), float(np.std([*differences, 1.0, -1.0]))
    power, sizes = stats.norm.ppf(POWER), []
    if gap:  # The last term allows for the exact test, which is stricter than the normal one.
        sizes.append(((stats.norm.isf(alpha / 2) + power) * spread / gap) ** 2 + 2 / gap)
    if gap < margin:  # Either end of the interval may pass the margin.
        sizes.append(((Z + stats.norm.ppf((1 + POWER) / 2)) * spread / (margin - gap)) ** 2)
    size = max(math.ceil(min(sizes)), len(differences) + 1)
    step = int(10 ** max(0, len(str(size)) - 2))
    return step * math.ceil(size / step)


def auc(scores: ArrayLike, right: ArrayLike) -> float | None:
    """How often a right answer scores above a wrong one. None unless there are both."""
    is_right = np.ravel(right).astype(bool)
    hits, misses = is_right.sum(), (~is_right).sum()
    if not (hits and misses):
        return None
    ranks = stats.rankdata(np.ravel(scores))[is_right].sum()
    return float((ranks - hits * (hits + 1) / 2) / (hits * misses))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction, which bounds the chance of any false finding among them all."""
    corrected, floor = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
        corrected[index] = floor
    return corrected
