"""The blocked diversity filter against a one-at-a-time FAISS loop, on two threads.

python benchmarks/diversity.py            # speed and picks, on 20,000 vectors
python benchmarks/diversity.py --memory   # peak memory, on 100,000
"""

import os
import resource
import sys
import time

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "2"

import faiss
import numpy as np

from moot.learned.cmad.diversity import T, select_diverse

TAU = 1.2


def vectors(count: int) -> np.ndarray:
    """Random directions, of which a tenth are noisy copies of others."""
    random = np.random.default_rng(0)
    points = random.standard_normal((count, 384), np.float32)
    copies = random.choice(count, count // 10, replace=False)
    points[copies] = points[random.choice(count, len(copies))] + 0.4 * points[copies]
    faiss.normalize_L2(points)
    return points


def one_at_a_time(points: np.ndarray) -> list[int]:
    index, picks = faiss.IndexFlatL2(points.shape[1]), []
    for number, point in enumerate(points[:, None]):
        if not picks or T * index.search(point, 1)[0][0, 0] > TAU:
            index.add(point)
            picks.append(number)
    return picks


if __name__ == "__main__":
    points = vectors(100_000 if "--memory" in sys.argv else 20_000)
    began = time.perf_counter()
    picks = select_diverse(points, TAU)
    blocked = time.perf_counter() - began
    print(f"Blocked: kept {len(picks):,} of {len(points):,} in {blocked:.1f} s")
    if "--memory" in sys.argv:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"Peak memory: {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB")
    else:
        began = time.perf_counter()
        same = one_at_a_time(points) == picks
        loop = time.perf_counter() - began
        print(
            f"One at a time: {loop:.1f} s, {loop / blocked:.1f} times as long. Same picks: {same}"
        )
