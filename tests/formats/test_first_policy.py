"""The first policy folder, in version-1-policy.zip, which never changes. See `store_a_policy`."""

import shutil
from pathlib import Path

import pytest

import moot
from moot.prompts import library
from moot.storage.manifests import read_entries
from tests.formats.make import TUNING, by_seed
from tests.support import sums


@pytest.fixture
def policy(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version-1-policy.zip"), tmp_path)
    return tmp_path / "policy"


def test_it_follows_its_plan_and_is_as_sure_as_it_was(policy, server):
    server.reply = by_seed
    result = moot.ask("What is 77 plus 2?", policy=policy, base_url=server.url)
    assert (result.answer, result.stop_reason, result.usage.calls) == ("79", "lead", 4)
    assert (round(result.confidence, 2), result.deferred) == (0.96, False)


def test_it_is_tuned_again_with_no_call_after_every_prompt_has_changed(policy, server, monkeypatch):
    edited = {name: f"Now: {text}" for name, text in library._built_in().items()}
    monkeypatch.setattr(library, "_built_in", lambda: edited)
    before, manifest = moot.load_run(policy), read_entries(policy / "policy.json")
    after = moot.tune(sums(20), out=policy, base_url=server.url, **TUNING)
    assert (server.requests, after.baseline) == ([], before.baseline)
    prints = read_entries(policy / "policy.json")["fingerprints"]
    assert (
        "restate" not in prints["prompts"]
        and prints["models"] == manifest["fingerprints"]["models"]
    )
