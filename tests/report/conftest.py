"""A comparison whose every outcome is known, and ways to read a report."""

import re
import shutil
from dataclasses import dataclass, field
from html import unescape

import pytest

import moot
from moot.testing import ScriptedModel

# Each agent's answer, round by round. 1 is right, "-" is no answer, and "!" is a failed call.
PLAYS = {
    "steady": ("111", "111"),
    "rescued": ("122", "112"),
    "converted": ("231", "111"),
    "misled": ("112", "222"),
    "outvoted": ("212", "212"),
    "hopeless": ("234", "234"),
    "silent": ("---", "---"),
    "broken": ("111", "!!!"),
}
FLAGS = [
    *("--disable-background-networking", "--disable-component-update"),
    *("--disable-sync", "--no-first-run"),
]


def play(call):
    name = re.search(r"Case (\w+)", " ".join(message.text for message in call.messages))[1]
    answer = PLAYS[name][call.round - 1][(call.agent - 1) % 3]
    if answer == "!":
        return ValueError("the server fell over")
    if answer == "-":
        return "I cannot tell."
    return rf"Thinking of {name[::-1]} & co, $\frac{{a}}{{b}}$. The answer is {answer}."


@pytest.fixture(scope="session")
def known():
    """Keywords for a run that follows `PLAYS`."""
    return {
        "data": [{"id": name, "question": f"Case {name}?", "gold": "1"} for name in PLAYS],
        "model": ScriptedModel(play),
        "agents": 3,
        "rounds": 2,
        "retries": 0,
        "progress": False,
    }


@pytest.fixture(scope="session")
def compared(known, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    moot.compare(methods="cot,debate", out=folder, **known)
    return folder


@dataclass
class Report:
    html: str
    sections: dict[str, str] = field(init=False)

    def __post_init__(self):
        self.sections = dict(re.findall(r"<h2>(.*?)</h2>(.*?)</section>", self.html, re.DOTALL))

    def table(self, title):
        """A section's table, as {first cell: {header: cell}}."""
        headers, *rows = (
            [unescape(cell) for cell in re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row)]
            for row in re.findall(r"<tr>(.*?)</tr>", self.sections[title], re.DOTALL)
        )
        return {row[0]: dict(zip(headers[1:], row[1:], strict=True)) for row in rows}


@pytest.fixture
def report(tmp_path):
    def read(*folders):
        return Report(moot.write_report(*folders, out=tmp_path / "page.html").read_text("utf-8"))

    return read


@pytest.fixture(scope="module")
def browser():
    # Playwright keeps an event loop running in this thread, so it must not outlive the module.
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test if it makes a request or logs an error."""
    page, faults = browser.new_page(), []
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))

    def open_page(path):
        page.goto(path.as_uri())
        page.wait_for_selector("#transcripts[aria-busy=false]")
        return page

    yield open_page
    page.close()
    assert faults == []
