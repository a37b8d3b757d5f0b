"""An exact index of squared distances: FAISS's, except on macOS."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moot.similarity.embedding import Vectors

# There the wheels of torch and FAISS each bundle libomp, and two copies are reported to crash.
USE_FAISS = sys.platform != "darwin"
MOST_ON_CPU = 1024
"""A GPU index reserves up to 1.5 GiB, which so few vectors do not repay."""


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
