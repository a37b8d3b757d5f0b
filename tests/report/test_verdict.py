"""Which method the verdict names, and how many questions it asks for."""

import numpy as np
import pytest

from moot.evaluation import statistics
from moot.evaluation.comparison import Comparison
from moot.evaluation.paired_tests import Arm
from moot.evaluation.results import Evaluation
from moot.records import Usage


@pytest.fixture
def compare(monkeypatch, tmp_path):
    """Each arm is (right, tokens, cost), and is right on the first questions."""

    def run(n, **arms):
        def wins(arm):
            return {str(q): int(q < arms[arm.label][0]) for q in range(n)}

        monkeypatch.setattr(Arm, "wins", wins)
        made = []
        for label, (_, tokens, cost) in arms.items():
            spent = {"usage": Usage(output_tokens=tokens), "cost": cost}
            run = Evaluation(folder=tmp_path, label=label, questions=n, n=n, **spent)
            baseline = "vote" if label == "debate" else None
            made.append(Arm(label=label, runs=[run], added=label == "vote", baseline=baseline))
        return Comparison.of(made)

    return run


def test_an_added_vote_is_tested_against_one_call_and_named(compare):
    found = compare(100, cot=(60, 1, None), debate=(74, 7, None), vote=(76, 6, None))
    assert found.recommended == "vote" and "Use vote for now, the cheapest" in found.verdict
    assert "vote: better than cot (+16.0 points" in found.findings[-1]
    planned = found.tests[:2]
    assert [test.p_corrected for test in planned] == statistics.holm([t.p_value for t in planned])


def test_an_unproven_lead_is_named_with_the_questions_that_would_settle_it(compare):
    found = compare(30, one=(20, 1, None), many=(23, 6, None))
    needed = found.tests[0].questions_needed
    assert found.recommended == "one" and needed > 30
    assert f"many scored 10.0 points more, which about {needed} questions" in found.verdict
    assert f"About {needed} questions would settle it" in found.findings[0]


def test_of_level_methods_the_cheaper_in_money_is_named(compare):
    found = compare(500, short=(401, 1, 9.0), long=(400, 6, 1.0))
    assert found.verdict.endswith("Use long, the cheapest that no other clearly beat.")
    assert "within 3 points of each other" in found.findings[0]


def test_no_method_is_called_cheap_or_named_without_grounds(compare):
    assert "Use b for now, which scored" in compare(9, a=(4, 0, None), b=(5, 3, None)).verdict
    assert compare(9, a=(0, 1, None), b=(0, 2, None)).recommended is None


@pytest.mark.parametrize(("wins", "losses"), [(15, 7), (8, 1), (10, 10)])
def test_that_many_questions_settle_it_about_four_times_in_five(wins, losses):
    seen = [1] * wins + [-1] * losses + [0] * (100 - wins - losses)
    needed = statistics.questions_needed(seen, 0.05, 0.03)
    settled = [
        statistics.paired_p_value(drawn.tolist()) < 0.05
        or max(map(abs, statistics.difference_interval(drawn))) <= 0.03
        for drawn in np.random.default_rng(0).choice(seen, (150, needed))
    ]
    assert 0.72 < np.mean(settled) < 0.96
