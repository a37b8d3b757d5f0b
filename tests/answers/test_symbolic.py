import asyncio
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from moot.answers import symbolic
from moot.answers.equivalence import agroup, are_correct
from moot.errors import MootError
from tests.support.answers import equivalent

TOWER = "9^{9^{9^9}}"


class Refusing(ThreadPoolExecutor):
    def submit(self, *args, **kwargs):
        raise AssertionError("The host's executor was used.")


def test_a_hopeless_answer_holds_up_nothing_else_and_is_given_up_on_once(monkeypatch):
    assert equivalent(r"\sqrt{64}", "8")

    async def debates():
        asyncio.get_running_loop().set_default_executor(Refusing())
        assert await agroup([TOWER, "9", "9.0"], seconds=0.05) == ([0, 1, 1], [TOWER])
        assert await agroup([r"\sqrt{81}", "9"]) == ([0, 0], [])
        assert not symbolic.ask(TOWER).done()

    monkeypatch.setattr(symbolic, "DEADLINE_SECONDS", 600)
    asyncio.run(debates())
    for worker in symbolic._pool.workers:  # As its deadline would, without the wait.
        if worker.is_running and worker not in symbolic._pool._idle.queue:
            worker._process.kill()
    assert asyncio.run(agroup([TOWER, r"\sqrt{81}", "9", TOWER])) == ([0, 1, 1, 0], [TOWER])
    assert not equivalent(TOWER, "9")


def test_an_expression_ends_at_its_deadline(monkeypatch):
    monkeypatch.setattr(symbolic, "DEADLINE_SECONDS", 0.2)
    assert asyncio.run(agroup(["8^{9^{9^9}}", "1"])) == ([0, 1], ["8^{9^{9^9}}"])


def test_plain_answers_start_no_thread(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", None)
    assert asyncio.run(agroup(["1/2", None, "0.5", "Lima"])) == ([0, None, 0, 1], [])


def test_any_one_gold_is_enough():
    verdicts = asyncio.run(are_correct(["2^3", "holland", "7", None], ["8", "Holland"]))
    assert verdicts == {"2^3": True, "holland": True, "7": False, None: False}


def test_threads_and_their_loops_get_their_own_verdicts():
    def groups(n):
        return asyncio.run(agroup([f"{n}^2", str(n * n + n % 2)]))[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(groups, range(20, 44))) == [[0, 0], [0, 1]] * 12


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_has_workers_of_its_own():
    assert equivalent("5^2", "25")
    if (child := os.fork()) == 0:
        try:
            os._exit(asyncio.run(agroup(["5^3", "125"], seconds=60)) != ([0, 0], []))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert equivalent("5^4", "625")


def test_a_worker_ends_when_its_parent_lets_go_and_is_replaced():
    assert equivalent("3^3", "27")
    for worker in symbolic._pool.workers:
        if worker.is_running:
            worker._process.stdin.close()
            assert worker._process.wait(timeout=60) == 0
    assert equivalent("3^4", "81")


def test_a_worker_that_cannot_start_is_an_error_not_a_wrong_answer(monkeypatch, tmp_path):
    monkeypatch.setattr(symbolic, "ask", symbolic._Pool().ask)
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
