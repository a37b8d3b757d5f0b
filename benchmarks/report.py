"""How the report of 2,000 debates, and of 20,000, responds in Chromium.

python benchmarks/report.py

A debate has six scripted turns, with three formulas in each. Its words are drawn at random, since
a repeated sentence would compress far better than real replies do. Chromium must be on PATH.
"""

import random
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import sync_playwright

import moot
from moot.testing import ScriptedCall, ScriptedModel

WORKING = "Each box holds the same number of pens, so I count one box and then the rest."


def script(call: ScriptedCall) -> str:
    draw = random.Random(call.seed)
    a, b = draw.randrange(100), draw.randrange(100)
    formulas = (f"{a} + {b} = {a + b}", rf"\frac{{{a}}}{{{b}}}", f"x^{{{a}}} > {b}")
    steps = (f"{' '.join(draw.choices(WORKING.split(), k=34))} ${f}$." for f in formulas)
    return f"{' '.join(steps)} The answer is {a % 3}."


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def in_browser(path: Path) -> dict[str, float]:
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def until_shown(action: Callable[[], object]) -> float:
            shown = page.locator("#transcripts[aria-busy=false]")
            return seconds(action) + seconds(shown.wait_for)

        steps = {
            "Opening it": lambda: page.goto(path.as_uri()),
            "The next page": lambda: page.get_by_text("Next").first.click(),
            "A filter": lambda: page.select_option("[name=mark]", label="Wrong"),
            "Clearing it": lambda: page.select_option("[name=mark]", index=0),
            "A search of the questions": lambda: page.fill("[name=text]", "in no text"),
            "A search of every reply": lambda: page.select_option("[name=scope]", "replies"),
        }
        return {f"{name} (s)": until_shown(step) for name, step in steps.items()}


def measure(size: int) -> dict[str, float]:
    questions = [{"question": f"Ana has {n} boxes. How many?", "gold": "2"} for n in range(size)]
    with tempfile.TemporaryDirectory() as folder:
        model, path = ScriptedModel(script), Path(folder, "report.html")
        moot.evaluate(questions, method="debate", model=model, out=folder, progress=False)
        return {
            "Writing the page (s)": seconds(lambda: moot.write_report(folder, out=path)),
            "The page (MB)": path.stat().st_size / 1e6,
            **in_browser(path),
        }


if __name__ == "__main__":
    small, large = measure(2_000), measure(20_000)
    for name, figure in large.items():
        print(f"{name}: {small[name]:.2f}, then {figure:.2f} ({figure / small[name]:.1f} times)")
