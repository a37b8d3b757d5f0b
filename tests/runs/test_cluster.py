"""A real local Ray cluster, with two worker nodes."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from langchain_openai import ChatOpenAI

import moot
from moot.files import digest, read_lines
from tests.support import MOOT, free_port, sums, wait_until
from tests.support.server import STRATEGIES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    import ray
    from ray.cluster_utils import Cluster

    node = {"node_ip_address": "127.0.0.1", "object_store_memory": 80 * 2**20}
    cluster = Cluster()
    with pytest.MonkeyPatch.context() as patch:
        # Even with usage statistics off, Ray's API server asks which cloud it is on and calls home.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        cluster.add_node(num_cpus=0, include_dashboard=False, **node)
    for _ in range(2):
        cluster.add_node(num_cpus=1, **node)
    yield cluster.address
    ray.shutdown()
    cluster.shutdown()


@pytest.fixture
def by_seed(server, hosted):
    """A deterministic model whose replies differ from call to call."""
    server.reply = lambda body: f"{STRATEGIES}\n\nThe answer is {3 + body['seed'] % 2}."
    return {**hosted, "method": "cmad"}


def rows(folder):
    return sorted(read_lines(folder / "results.jsonl"), key=lambda row: row["index"])


def workers():
    family = psutil.Process().children(recursive=True)
    return [process for process in family if "ray::Worker" in process.name()]


def test_a_killed_worker_loses_nothing_and_counts_nothing_twice(cluster, server, by_seed, tmp_path):
    server.delay = lambda: 0.05
    with ThreadPoolExecutor(1) as thread:
        settings = {"out": tmp_path / "ray", "ray": cluster, "concurrency": 6, **by_seed}
        run = thread.submit(moot.evaluate, sums(30), **settings)
        wait_until(lambda: run.done() or len(server.requests) > 120)
        first, _ = workers()
        os.kill(first.pid, signal.SIGKILL)
        found = run.result()
    assert found.usage.calls == len(set(map(digest, server.requests))) == 30 * 7
    assert len(server.requests) <= 30 * 7 + 3 and server.peak <= 6

    moot.evaluate(sums(30), out=tmp_path / "alone", **by_seed)
    assert rows(tmp_path / "ray") == rows(tmp_path / "alone")


@pytest.mark.parametrize(
    ("train", "settings", "debates"),
    [
        (moot.train_cmad, {"credit": "consensus", "tau": 0}, "debates"),
        (moot.train_cmad, {"validation": 0}, "proposals-1"),
        (moot.train_mlc, {"updates": 2, "method": "mlc"}, "episodes"),
    ],
)
def test_the_trainers_debate_the_same_there(cluster, by_seed, tmp_path, train, settings, debates):
    for name, ray in (("ray", {"ray": cluster, "ray_workers": 1}), ("alone", {})):
        train(sums(3), out=tmp_path / name, iterations=2, **by_seed | settings, **ray)
    there, here = (rows(tmp_path / name / "iteration-2" / debates) for name in ("ray", "alone"))
    assert there == here and len(here) == 3


def test_faults_and_ceilings_reach_the_driver(cluster, server, hosted):
    settings = {"ray": cluster, "ray_workers": 1, **hosted}
    with pytest.raises(moot.BudgetError):
        moot.evaluate(sums(30), run_budget_calls=5, concurrency=4, **settings)
    assert len(server.requests) <= 5 + 4
    server.fault = lambda _: 401
    with pytest.raises(moot.ModelSetupError):
        moot.evaluate(sums(3), **settings)
    chat = ChatOpenAI(model="test", base_url=server.url, api_key="k")
    with pytest.raises(moot.InputError, match="as strings"):
        moot.evaluate(sums(3), ray=cluster, model=chat)


def run_command(address, server, folder):
    options = ["--model", "openai:test", "--base-url", server.url, "--ray", address, "--json"]
    command = [*MOOT, "eval", "example", "--limit", "2", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def test_a_healthy_run_prints_its_json_and_no_failure(cluster, server, tmp_path):
    done = run_command(cluster, server, tmp_path)
    assert json.loads(done.stdout)["n"] == 2 and "failed" not in done.stderr


def test_a_wrong_address_is_refused(server, tmp_path):
    done = run_command(f"127.0.0.1:{free_port()}", server, tmp_path)
    assert done.returncode == 1 and "Cannot reach Ray" in done.stderr


@pytest.mark.filterwarnings("error:Waiting for GPUs")
def test_a_wait_for_gpus_is_announced(cluster, hosted):
    with pytest.raises(UserWarning, match="need 128, and the cluster has"):
        moot.evaluate(sums(1), ray=cluster, ray_gpus=64, **hosted)


def test_tuning_records_on_the_workers(cluster, by_seed, server):
    settings = {**by_seed, "samples": 2}
    on_ray = moot.tune(sums(10), ray=cluster, **settings)
    assert len(server.requests) == 20 and on_ray.policy == moot.tune(sums(10), **settings).policy
