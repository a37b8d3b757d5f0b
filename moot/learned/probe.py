"""A linear probe: from a language model's hidden state to the chance that a reply is right."""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from moot.learned.regression import Array, fit_logistic, folds_of

RIDGE = 500.0
"""Strong, since a hidden state has more features than there are replies to learn from."""
SUREST = 1e-4

Vectors = Mapping[str, str]
"""A reply's hidden state as Base64 of float16, by the model that it is from."""


class Head(BaseModel):
    """A logistic regression on one model's hidden states."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    weights: str
    """Base64 of float32."""
    bias: float

    def chances(self, states: Array) -> Array:
        log_odds = states @ np.frombuffer(b64decode(self.weights), "<f4") + self.bias
        return np.asarray(np.clip(0.5 + 0.5 * np.tanh(log_odds / 2), SUREST, 1 - SUREST).round(4))


class Probe(BaseModel):
    heads: dict[str, Head]
    """By model: its Hub id, or the digest of a folder's weights. No path is stored."""
    reads_all: bool
    """Whether its one model reads every reply. If not, each model reads only its own."""

    def chance(self, vectors: Vectors) -> float | None:
        for space, head in self.heads.items():
            if space in vectors:
                return float(head.chances(_unpacked(vectors[space])))
        return None


class Graded(NamedTuple):
    """A reply to learn from."""

    question: str
    vectors: Vectors
    is_right: bool


def fit_probe(replies: Sequence[Graded], reads_all: bool) -> tuple[Probe, list[float | None]]:
    """A probe fitted to these replies, and each one's chance by a fit that lacked its question."""
    all_folds = np.array(folds_of([reply.question for reply in replies]))
    heads, chances = {}, dict[int, float]()
    for space in sorted({space for reply in replies for space in reply.vectors}):
        places = np.array([n for n, reply in enumerate(replies) if space in reply.vectors])
        states = np.array([_unpacked(replies[n].vectors[space]) for n in places])
        right = np.array([replies[n].is_right for n in places], float)
        folds = all_folds[places]
        heads[space] = _fit_head(states, right)
        for fold in set(folds):
            held = folds == fold
            head = _fit_head(states[~held], right[~held])
            chances.update(zip(places[held], head.chances(states[held]).tolist(), strict=True))
    return Probe(heads=heads, reads_all=reads_all), list(map(chances.get, range(len(replies))))


def _fit_head(states: Array, right: Array) -> Head:
    """Ridge logistic regression on standardised features. The scaling goes into the weights."""
    if not len(states):  # Its only question was held out.
        return _head(np.zeros(states.shape[1]), 0.0)
    centre, scale = states.mean(axis=0), states.std(axis=0) + 1e-6
    features = np.column_stack([(states - centre) / scale, np.ones(len(states))])
    ridge = np.append(np.full(len(centre), RIDGE), 0.1)
    found = fit_logistic(features, right, ridge, prior=np.zeros(len(ridge)))
    weights = found[:-1] / scale
    return _head(weights, found[-1] - weights @ centre)


def _head(weights: Array, bias: float) -> Head:
    return Head(weights=b64encode(weights.astype("<f4").tobytes()).decode(), bias=bias)


def _unpacked(vector: str) -> Array:
    return np.frombuffer(b64decode(vector), "<f2").astype(float)
