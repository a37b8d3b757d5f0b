import gc
import os
import sys
from dataclasses import dataclass

import pytest

# Without these, the libraries call out by themselves.
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGSMITH_TRACING="false",
    LANGGRAPH_CLI_NO_ANALYTICS="1",
    LANGGRAPH_NO_VERSION_CHECK="true",
    LANGGRAPH_STRICT_MSGPACK="true",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Keeps Ray on loopback, on Linux too.
    RAY_USAGE_STATS_ENABLED="0",
)
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112  Or other tests starve Ray's workers.
gc.set_threshold(10_000)  # Imports make many objects, and little garbage.
for variable in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "VLLM_API_KEY", "MOOT_CONFIG"):
    os.environ.pop(variable, None)


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """Spare the garbage collector the millions of objects that imported libraries hold."""
    gc.freeze()


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A local model of two random layers, for tests of the machinery."""
    from tests.support.models import TEACHABLE, small_model

    folder = tmp_path_factory.mktemp("small")
    small_model(folder, **TEACHABLE)
    return f"local:{folder}"


@pytest.fixture(scope="session")
def embedder(tmp_path_factory):
    """An embedder of two random layers, for tests in which meaning plays no part."""
    from tests.support.models import small_embedder

    return small_embedder(tmp_path_factory.mktemp("embedder"))


@pytest.fixture
def server():
    from tests.support.server import Server

    server = Server()
    yield server
    server.close()


@pytest.fixture
def hosted(server):
    """The settings of a model on the loopback server."""
    return {"model": "openai:test", "base_url": server.url}


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr("moot.models.caller.FIRST_BACKOFF", 0.002)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, in an empty folder."""
    from moot.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["moot", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main()
        return Outcome(exit.value.code, *capsys.readouterr())

    return run
