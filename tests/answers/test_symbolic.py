import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from moot.answers import equivalent, group, symbolic
from moot.errors import MootError

TOWER = "9^{9^{9^9}}"


def test_a_hopeless_answer_is_given_up_on_once(monkeypatch):
    monkeypatch.setattr(symbolic, "DEADLINE_SECONDS", 1.5)
    assert not equivalent(TOWER, "9")
    assert equivalent(r"\sqrt{81}", "9")
    process = symbolic._worker._process
    assert group([TOWER, r"\sqrt{81}", "10", TOWER]) == [0, 1, 2, 0]
    assert symbolic._worker._process is process


def test_threads_get_their_own_verdicts():
    with ThreadPoolExecutor(8) as pool:
        verdicts = pool.map(lambda n: equivalent(f"{n}^2", str(n * n + n % 2)), range(20, 44))
    assert list(verdicts) == [True, False] * 12


def test_the_worker_ends_when_its_parent_lets_go_and_is_replaced():
    assert equivalent("3^3", "27")
    process = symbolic._worker._process
    process.stdin.close()
    assert process.wait(timeout=60) == 0
    assert equivalent("3^4", "81")


def test_a_worker_that_cannot_start_is_an_error_not_a_wrong_answer(monkeypatch, tmp_path):
    symbolic._worker.stop()
    monkeypatch.setattr(symbolic, "__file__", str(tmp_path / "symbolic.py"))
    with pytest.raises(MootError, match="did not start"):
        equivalent("3^5", "243")


def test_an_answer_is_never_run_as_code(tmp_path):
    trace = tmp_path / "trace"
    code = f"open({json.dumps(str(trace))}, 'w')"
    for latex in [code, rf"\{{{code}\}}", rf"\begin{{pmatrix}} {code} \end{{pmatrix}}"]:
        assert not symbolic.same_maths(latex, "1")
    assert not trace.exists()


def test_the_worker_takes_eval_away_from_sympy():
    script = """
import sympy
from moot.answers.worker import refuse_code
refuse_code()
print(sympy.sympify("2.5") * 2 == 5.0)
sympy.sympify("print('ran')")
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["True"]
    assert "Only names and numerals" in result.stderr
