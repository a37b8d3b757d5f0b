"""Time and peak memory of an evaluation of 2,000 questions, and of 20,000.

python benchmarks/scale.py

Each runs `cmad` on a scripted model that answers at once, in a fresh process, with storing and
grading on. So the time is all Moot's and LangGraph's own.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import moot
from moot.testing import ScriptedCall, ScriptedModel

STRATEGIES = "1. Solve it with algebra.\n2. Solve it with a table.\n3. Solve it with a diagram."
WORKING = "Each box holds the same number of pens, so I count one box and then the rest. " * 5


def measure(size: int) -> tuple[float, float]:
    def script(call: ScriptedCall) -> str:
        model.calls.clear()  # Or the model's own log would grow.
        if call.template == "strategies":
            return STRATEGIES
        return f"{WORKING}The answer is {(call.seed or 0) % 3}."

    model = ScriptedModel(script)
    questions = [
        {"question": f"Ana has {n + 2} boxes of pens and gives {n} away. How many?", "gold": "2"}
        for n in range(size)
    ]
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        found = moot.evaluate(
            questions, method="cmad", model=model, concurrency=64, out=folder, progress=False
        )
        seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"{found.n_graded:,} questions: {seconds:.0f} s, {megabytes:.0f} MB", flush=True)
    return seconds, megabytes


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        small, large = fresh.map(measure, (2_000, 20_000))
    print(f"Time: {large[0] / small[0]:.1f} times. Peak memory: {large[1] / small[1] - 1:+.0%}")
