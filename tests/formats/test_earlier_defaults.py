"""What began under earlier defaults goes on with them."""

import json

import pytest

import moot
from moot.settings import DEFAULT_MODEL, EvalSettings
from moot.storage.resume import with_run_defaults
from tests.support import sums


def make_older(folder):
    """Rewrite the folder's records as a Moot whose default was cmad, with a cap, wrote them."""
    for file in (*folder.rglob("begun.json"), *folder.rglob("run.json")):
        record = json.loads(file.read_text())
        record["format_version"] = 1
        values = record.get("defaults") or record["settings"]
        for name in ("cap_hosted", "model", "reader"):
            values.pop(name, None)
        values.update({"method": "cmad"} if "defaults" in record else {})
        file.write_text(json.dumps(record))


def caps(server):
    return {body.get("max_tokens") for body in server.requests}


def test_a_run_keeps_its_method_model_and_cap(cli, server, hosted, tmp_path):
    (tmp_path / "q.json").write_text(json.dumps(sums(3)))
    folder = tmp_path / "runs/q-cmad"
    moot.evaluate("q.json", method="cmad", limit=1, out=folder, **hosted)
    make_older(folder)
    server.requests.clear()
    flags = ("--model", "openai:test", "--base-url", server.url, "--limit", 2, "--json")
    assert json.loads(cli("eval", "q.json", *flags).out)["label"] == "cmad"
    assert (len(server.requests), caps(server)) == (7, {512})
    (model,) = with_run_defaults(EvalSettings(), folder).model
    assert model != DEFAULT_MODEL and "SmolLM2-1.7B" in model


@pytest.mark.parametrize("seeds", [[0, 1], [1, 0]])
def test_a_grids_new_cells_run_as_its_first_did(server, hosted, tmp_path, seeds):
    axes, shared = {"data": ["example"], "method": ["cot"]}, {"limit": 1, "out": tmp_path, **hosted}
    moot.grid(axes, matched_baselines=False, **shared)
    make_older(tmp_path)
    server.requests.clear()
    for _ in range(2):
        moot.grid(axes | {"seed": seeds}, matched_baselines=False, **shared)
    assert (len(server.requests), caps(server)) == (1, {512})
