import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from moot.evaluation import statistics

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
counts = st.integers(0, 300)


@quick
@given(counts, st.integers(1, 300))
def test_the_interval_is_wilsons(right, wrong):
    expected = proportion_confint(right, right + wrong, method="wilson")
    ours = statistics.accuracy_interval(right / (right + wrong), right + wrong)
    assert ours == pytest.approx(expected, abs=1e-9)


@quick
@given(counts, counts)
def test_with_one_seed_the_test_is_mcnemars(wins, losses):
    ours = statistics.paired_p_value([1] * wins + [-1] * losses + [0] * 5)
    assert ours == pytest.approx(mcnemar([[5, wins], [losses, 0]], exact=True).pvalue)


@quick
@given(st.lists(st.integers(-3, 3), min_size=2, max_size=9))
def test_with_several_seeds_it_is_the_permutation_test(differences):
    exact = stats.permutation_test((differences,), np.sum, permutation_type="samples")
    assert statistics.paired_p_value(differences) == pytest.approx(exact.pvalue)


@quick
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_the_correction_is_holms(p_values):
    with patch("gc.collect"):  # statsmodels calls it each time, which is slow beside torch.
        expected = multipletests(p_values, method="holm")[1]
    assert statistics.holm(p_values) == pytest.approx(expected)


def test_the_difference_interval_is_bonett_and_prices():
    win, loss = 13 / 102, 6 / 102
    error = math.sqrt((win + loss - (win - loss) ** 2) / 102)
    ours = statistics.difference_interval([1] * 12 + [-1] * 5 + [0] * 83)
    assert ours == pytest.approx(stats.norm.interval(0.95, win - loss, error))
