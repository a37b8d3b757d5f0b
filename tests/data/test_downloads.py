import hashlib
import json
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import pandas as pd
import pytest

from moot.data import benchmarks as downloads
from moot.data import load
from moot.data.benchmarks import CATALOGUE, Benchmark
from moot.errors import MootError

CONTENT = json.dumps([{"ID": "x", "Body": "Ana has 2.", "Question": "How many?", "Answer": 2}])


@pytest.fixture
def published(tmp_path, monkeypatch):
    """SVAMP's file, as a loopback server publishes it."""
    source = replace(CATALOGUE["svamp"].pool, sha256=hashlib.sha256(CONTENT.encode()).hexdigest())
    path = tmp_path / source.remote
    path.parent.mkdir(parents=True)
    path.write_text(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setitem(CATALOGUE, "svamp", Benchmark(source))
        monkeypatch.setattr(downloads, "GITHUB", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MOOT_DATA_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield path
        server.shutdown()


@pytest.fixture
def hub(monkeypatch):
    client = pytest.importorskip("huggingface_hub")
    monkeypatch.setattr(client, "hf_hub_download", Mock())
    return client.hf_hub_download


def test_a_file_is_downloaded_once(published):
    [problem] = load("svamp", split="all")
    published.unlink()
    assert load("svamp", split="all") == [problem]


def test_a_damaged_cache_is_mended(published, tmp_path):
    problems = load("svamp", split="all")
    (tmp_path / "cache" / "svamp" / "SVAMP.json").write_text("[")
    assert load("svamp", split="all") == problems


def test_a_changed_file_is_refused(published, tmp_path):
    published.write_text(CONTENT + " ")
    with pytest.raises(MootError, match="checksum"):
        load("svamp")
    assert not (tmp_path / "cache" / "svamp" / "SVAMP.json").exists()


def test_a_failed_download_names_the_way_round(published):
    published.unlink()
    with pytest.raises(MootError, match=r"404.*svamp/SVAMP\.json.*--data-dir"):
        load("svamp")


def test_the_math_training_set_joins_its_subjects(hub, tmp_path):
    def parquet(repository, path, **options):
        file = tmp_path / path.replace("/", "-")
        rows = [{"problem": f"{path} {n}?", "solution": rf"\boxed{{{n}}}"} for n in range(5)]
        pd.DataFrame(rows).to_parquet(file)
        return str(file)

    hub.side_effect = parquet
    problems = load("math", split="train") + load("math", split="validation")
    assert len({problem.id for problem in problems}) == 35
    assert {problem.gold for problem in problems} == set("01234")


def test_gated_data_says_how_to_get_in(hub):
    from huggingface_hub.errors import GatedRepoError

    hub.side_effect = GatedRepoError("401", response=Mock(headers={}))
    with pytest.raises(MootError, match="Accept its terms"):
        load("gpqa")
