"""CMAD's diversity metric and selection (Eq. 5 to 7), on unit vectors.

The threshold τ is on the log scale of the kernel: two vectors are apart if t·‖u-v‖² > τ.
"""

import re

import numpy as np

from moot.similarity.embedding import Vectors
from moot.similarity.index import flat_index, squared_distances

T = 2.0
BLOCK = 1024


def uniformity(vectors: Vectors) -> float | None:
    """Eq. 6: the log of the mean Gaussian potential of distinct pairs. Lower is more diverse."""
    count = len(vectors)
    if count < 2:
        return None
    potential = 0.0
    for start in range(0, count, BLOCK):
        kernel = np.exp(-T * squared_distances(vectors[start : start + BLOCK], vectors[start:]))
        potential += float(np.triu(kernel, 1).sum(dtype=np.float64))
    return float(np.log(potential / (count * (count - 1) / 2)))


def select_diverse(vectors: Vectors, tau: float, block: int = BLOCK) -> list[int]:
    """Eq. 7: keep the first vector, then each that is apart from all kept so far.

    A block is checked against earlier picks in one search, and then against itself in
    order, so the picks are those of checking one vector at a time.
    """
    index, picks = flat_index(vectors.shape[1], len(vectors)), list[int]()
    for start in range(0, len(vectors), block):
        candidates = np.ascontiguousarray(vectors[start : start + block])
        alive = np.ones(len(candidates), bool)
        if picks:
            alive = T * index.search(candidates, 1)[0][:, 0] > tau
        close = np.triu(T * squared_distances(candidates, candidates) <= tau, 1)
        for row in np.flatnonzero(close.any(axis=1)):
            if alive[row]:
                alive &= ~close[row]
        index.add(candidates[alive])
        picks += (start + np.flatnonzero(alive)).tolist()
    return picks


def without_words_of(question: str, text: str) -> str:
    """Repeating the question makes different approaches look alike, so its words are masked."""
    asked = {word.rstrip("s") for word in re.findall(r"\w{4,}|\d+", question.lower())}
    kept = re.sub(r"\w+", lambda word: word[0] * (word[0].lower().rstrip("s") not in asked), text)
    return " ".join(kept.split()) if re.search(r"\w", kept) else text
