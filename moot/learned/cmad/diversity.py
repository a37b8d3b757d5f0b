"""CMAD's diversity metric and selection (Eq. 5 to 7), on unit vectors in a FAISS index.

The threshold τ is on the log scale of the kernel: two vectors are apart if t·‖u-v‖² > τ.
"""

import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moot.learned.embedding import Vectors

T = 2.0
BLOCK = 1024

# There the wheels of torch and FAISS each bundle libomp, and two copies are reported to crash.
USE_FAISS = sys.platform != "darwin"
MOST_ON_CPU = 1024
"""A GPU index reserves up to 1.5 GiB, which so few vectors do not repay."""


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
    """Remove the question's words from a text, since they make unlike approaches look alike."""
    asked = {word.rstrip("s") for word in re.findall(r"\w{4,}|\d+", question.lower())}
    kept = re.sub(r"\w+", lambda word: word[0] * (word[0].lower().rstrip("s") not in asked), text)
    return " ".join(kept.split()) if re.search(r"\w", kept) else text


def flat_index(dimensions: int, size: int = 0) -> Any:
    """An index for up to `size` vectors. A large one is on a GPU, if faiss-gpu finds one."""
    if not USE_FAISS:
        return NumpyIndex(dimensions)
    import faiss

    index = faiss.IndexFlatL2(dimensions)
    on_gpu = size > MOST_ON_CPU and faiss.get_num_gpus()
    return faiss.index_cpu_to_all_gpus(index, ngpu=1) if on_gpu else index


class NumpyIndex:
    """As much of FAISS's interface as Moot uses, for unit vectors."""

    def __init__(self, dimensions: int) -> None:
        self._vectors = np.zeros((0, dimensions), np.float32)

    def add(self, vectors: Vectors) -> None:
        self._vectors = np.concatenate([self._vectors, vectors])

    def search(self, queries: Vectors, count: int) -> tuple[Vectors, NDArray[np.intp]]:
        """The distances and positions of each query's nearest vectors, the nearest first."""
        distances = squared_distances(queries, self._vectors)
        if count == 1:  # Selection asks this of thousands of queries, and needs no sort.
            nearest = distances.argmin(axis=1, keepdims=True)
        else:
            nearest = distances.argsort(axis=1, kind="stable")[:, :count]
        return np.take_along_axis(distances, nearest, axis=1), nearest


def squared_distances(a: Vectors, b: Vectors) -> Vectors:
    distances: Vectors = np.maximum(2 - 2 * (a @ b.T), 0)
    return distances
