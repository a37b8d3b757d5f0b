"""Weighing what a few questions show against what is known of a kind of design."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from moot.runs.tuning.trials import Array

SURPRISE = 0.05
"""The chance that a user's task is nothing like those that a belief comes from."""
WIDE = 0.15
"""The spread of gains on such tasks."""


@dataclass(frozen=True)
class Belief:
    """A gain in accuracy over the baseline, give or take its spread."""

    gain: float
    spread: float

    def after(self, gains: Array) -> "Belief":
        """Bayes's rule, given each question's gain. Only strong evidence moves a belief far."""
        # Half a win and half a loss are added, so that a few questions with neither prove nothing.
        seen, noise = float(gains.mean()), float(np.var([*gains, 0.5, -0.5])) / len(gains)
        spreads = np.array([self.spread, WIDE if self.spread else 0.0])
        fits = [NormalDist(self.gain, math.sqrt(s**2 + noise)).pdf(seen) for s in spreads]
        chances = np.array([1 - SURPRISE, SURPRISE]) * fits + [0, 1e-300]
        chances /= chances.sum()
        trust = spreads**2 / (spreads**2 + noise)
        means = self.gain + trust * (seen - self.gain)
        gain = float(chances @ means)
        return Belief(gain, math.sqrt(chances @ (trust * noise + (means - gain) ** 2)))
