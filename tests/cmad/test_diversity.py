import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moot.learned.cmad import diversity
from moot.learned.cmad import diversity as index
from moot.learned.cmad.diversity import select_diverse, uniformity, without_words_of

quick = settings(max_examples=50, deadline=None, derandomize=True, database=None)
needs_faiss = pytest.mark.skipif(not index.USE_FAISS, reason="FAISS is not loaded on macOS")


@st.composite
def unit_vectors(draw):
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    points = random.standard_normal((draw(st.integers(2, 40)), draw(st.integers(2, 6))))
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def distance(u, v):
    return 2 * float(((u - v) ** 2).sum())


@quick
@given(unit_vectors(), st.floats(0.01, 7.9), st.integers(1, 50))
def test_a_vector_is_kept_exactly_if_it_is_apart_from_all_kept_before(vectors, tau, block):
    picks = select_diverse(vectors, tau, block)
    assert picks[0] == 0 and picks == sorted(set(picks))
    for n in range(1, len(vectors)):
        nearest = min(distance(vectors[n], vectors[pick]) for pick in picks if pick < n)
        assert (n in picks) == (nearest > tau) or abs(nearest - tau) < 1e-4


def test_the_default_threshold_is_a_cosine_of_0_7():
    def pair(cosine):
        return np.array([[1, 0], [cosine, math.sqrt(1 - cosine**2)]], np.float32)

    assert [select_diverse(pair(cosine), 1.2) for cosine in (0.69, 0.71)] == [[0, 1], [0]]


@quick
@given(unit_vectors())
def test_uniformity_is_equation_6_in_any_order_and_blocking(vectors):
    potentials = [math.exp(-distance(u, v)) for u, v in itertools.combinations(vectors, 2)]
    expected = pytest.approx(math.log(sum(potentials) / len(potentials)), abs=1e-4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diversity, "BLOCK", 7)
        assert uniformity(vectors[::-1]) == expected
    assert uniformity(vectors) == expected


def test_uniformity_at_its_extremes():
    east = np.array([[1, 0]], np.float32)
    assert uniformity(east) is None
    assert uniformity(np.vstack([east, east])) == 0
    assert uniformity(np.vstack([east, -east])) == pytest.approx(-8)


@needs_faiss
@quick
@given(unit_vectors(), st.integers(1, 2))
def test_the_index_for_macos_finds_what_faiss_finds(vectors, count):
    queries = np.roll(vectors, 1, axis=1)
    indexes = index.flat_index(vectors.shape[1]), index.NumpyIndex(vectors.shape[1])
    for each in indexes:
        each.add(vectors[:1])
        each.add(vectors[1:])
    (expected, _), (distances, positions) = (each.search(queries, count) for each in indexes)
    assert distances == pytest.approx(expected, abs=1e-5)
    assert ((vectors[positions] - queries[:, None]) ** 2).sum(-1) == pytest.approx(
        expected, abs=1e-5
    )


def test_macos_selects_without_loading_faiss():
    code = """
import sys, numpy, safetensors.numpy, zoneinfo
sys.platform = "darwin"
from moot.learned.cmad import diversity, library
print(diversity.select_diverse(numpy.eye(2, dtype="float32")[[0, 0, 1]], 1.2, block=1))
print("faiss" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[0, 2]\nFalse\n"


def test_the_questions_words_are_masked():
    assert without_words_of("Mina has 5 apples.", "Draw each apple of Mina") == "Draw each of"
