"""The triage, extraction and council examples, against the loopback server."""

import json
import runpy
import sys

import pytest

from tests.support import ROOT


@pytest.fixture
def run(server, monkeypatch, capsys):
    def example(name, reply):
        path = ROOT / "examples" / name
        assert len(path.read_text("utf-8").splitlines()) < 50
        server.reply = lambda body: reply(body["messages"][-1]["content"])
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setattr(sys, "argv", [name, "openai:test"])
        runpy.run_path(str(path), run_name="__main__")
        return capsys.readouterr().out

    return example


def test_triage(run, server):
    out = run("triage.py", lambda prompt: "WRONG_ITEM" if "toaster" in prompt else "Billing.")
    assert "toaster.\n  -> wrong item" in out and len(server.requests) == 6


def test_extraction(run):
    invoice = {"vendor": "Harbour", "invoice_number": "1", "total": 43, "currency": "EUR"}
    out = run("extraction.py", lambda prompt: json.dumps(invoice | {"products": ["saw"]}))
    assert "products[0]: saw (100% agree)" in out and "Invoice(vendor='Harbour'" in out


def test_council(run):
    def reply(prompt):
        return (
            "[[1, 2, 3]]" if "Sort the" in prompt else "Do not." if "Combine" in prompt else "No."
        )

    out = run("council.py", reply)
    assert "As an accountant: No." in out and out.endswith("\nDo not.\n")
