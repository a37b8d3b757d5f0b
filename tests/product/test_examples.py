"""Every example, notebook and Python block of the docs, at a tiny size."""

import json
import re
import runpy
import sys

import nbformat
import pytest
from nbclient import NotebookClient

import moot
from tests.support import ROOT
from tests.support.server import solve

PAGES = [ROOT / "README.md", ROOT / "recipes/README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def any_model(server, monkeypatch, tmp_path):
    """Whatever model a page names, the loopback server answers."""
    from moot.models import providers

    def on_loopback(label, name, table, settings):
        table = table.replace(model=f"openai:{name}", base_url=server.url, api_key_env=None)
        return providers._served(label, name, table, settings)

    for provider in providers.PROVIDERS:
        monkeypatch.setitem(providers._CONNECTORS, provider, on_loopback)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    monkeypatch.chdir(tmp_path)


def run_example(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "openai:test"])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_support_agent(any_model, server, monkeypatch, capsys):
    assert "Passed to a person: False" in run_example("support_agent.py", monkeypatch, capsys)
    assert len(server.requests) == 2 and "restocking fee" in str(server.requests[0])


def test_debate_as_a_tool(any_model, server, monkeypatch, capsys):
    function = {"name": "debate", "arguments": json.dumps({"question": "2 + 2?"})}
    request = {"content": "", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
    server.reply = lambda body: request if len(server.requests) == 1 else solve(body)
    assert "Agreement: 100%" in run_example("debate_as_tool.py", monkeypatch, capsys)


def test_a_method_of_ones_own(hosted):
    result = moot.ask("?", method=f"{ROOT}/examples/own_method.py:build", **hosted)
    assert (result.usage.calls, result.turns[-1].role) == (7, "devil's advocate")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_python_in_a_page_runs(page, any_model):
    names = {"__name__": "page"}
    for block in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(block, f"<{page.name}>", "exec"), names)
    assert "moot" in names


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_a_notebook_runs_and_shows_a_result(path, hosted, small, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    at = next(
        n for n, cell in enumerate(notebook.cells) if "parameters" in cell.metadata.get("tags", [])
    )
    trainable = {"generator": small, "epochs": 1, "max_tokens": 16} if "cmad" in path.stem else {}
    model = {**hosted, "models": {"base": {"model": small}}}  # Or the generator cannot use it.
    tiny = f"MODEL = {model!r}\nDATA = 'example'\nLIMIT = 5\nTRAINING = {trainable!r}"
    notebook.cells.insert(at + 1, nbformat.v4.new_code_cell(tiny))
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("text/html" in output.get("data", {}) for output in outputs)
