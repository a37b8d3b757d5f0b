"""A real `langgraph dev` server, through the SDK that Studio's requests mirror."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_sync_client

from moot.graphs import METHODS
from tests.support import ROOT, free_port, wait_until
from tests.support.server import Server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def studio(small, tmp_path_factory):
    folder, server, port = tmp_path_factory.mktemp("studio"), Server(), free_port()
    (folder / "langgraph.json").write_text((ROOT / "langgraph.json").read_text())
    (folder / "moot.toml").write_text(
        f'model = "openai:test"\nbase_url = "{server.url}"\n[models.tiny]\nmodel = "{small}"'
    )
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    environment = {**os.environ, "MOOT_CONFIG": "moot.toml"}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "--port", str(port)], cwd=folder, env=environment, stdout=log, stderr=log
        )

    def is_up():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/ok").is_success

    try:
        wait_until(is_up)
        yield get_sync_client(url=f"http://127.0.0.1:{port}")
    finally:
        process.terminate()
        process.wait()
        server.close()


def assistant(studio, graph):
    return studio.assistants.search(graph_id=graph)[0]["assistant_id"]


def test_every_graph_is_offered(studio):
    offered = {found["graph_id"] for found in studio.assistants.search(limit=100)}
    assert offered == {*METHODS, "policy", "cmad-examples"}


def test_settings_are_described_and_hold_no_address_or_path(studio):
    schemas = studio.assistants.get_schemas(assistant(studio, "cmad"))
    fields = schemas["context_schema"]["properties"]
    assert all(field["description"] for field in fields.values())
    assert fields["model"]["items"]["enum"] == ["openai:test", "tiny"]
    assert not {"base_url", "generator", "team", "prompts", "cache"} & set(fields)
    assert "127.0.0.1" not in json.dumps(schemas)
    assert {"question", "messages"} <= set(schemas["input_schema"]["properties"])
    assert {"answer", "turns"} <= set(schemas["output_schema"]["properties"])
    for part in ("input_schema", "output_schema"):
        assert all(field["description"] for field in schemas[part]["properties"].values())


def test_a_graph_shows_only_what_its_method_uses(studio):
    cot = assistant(studio, "cot")
    shown = set(studio.assistants.get_schemas(cot)["context_schema"]["properties"])
    assert {"model", "temperature", "budget_calls"} <= shown
    assert not {"agents", "lead", "samples", "review_below", "stored_quorum"} & shown
    assert "review" not in {node["id"] for node in studio.assistants.get_graph(cot)["nodes"]}


def test_the_policy_graph_says_that_it_has_no_policy(studio):
    with pytest.raises(Exception, match="There is no policy"):
        studio.runs.wait(None, "policy", input={"question": "?"})


def test_the_drawn_graph_is_the_algorithm(studio):
    drawn = studio.assistants.get_graph(assistant(studio, "cmad-examples"))
    edges = {(edge["source"], edge["target"]) for edge in drawn["edges"]}
    path = "begin strategies assign speak choose decide respond correctness diversity alignment"
    assert set(zip(path.split(), path.split()[1:], strict=False)) <= edges
    assert {("choose", "summarise"), ("summarise", "assign")} <= edges


def test_a_run_streams_with_its_own_settings(studio):
    options = {"context": {"agents": 2}, "stream_mode": ["custom", "values"]}
    parts = list(studio.runs.stream(None, "cmad", input={"question": "2 + 2?"}, **options))
    events = [part.data["event"] for part in parts if part.event == "custom"]
    assert events == ["strategies", *["turn"] * 4, "decision"]
    assert parts[-1].data["answer"] == "4"


def test_a_thread_takes_messages_and_a_bound_local_model(studio):
    thread, given = studio.threads.create()["thread_id"], {"messages": [("user", "2 + 2?")]}
    studio.runs.wait(thread, "debate", input=given)
    output = studio.runs.wait(
        thread, "cot", input=given, context={"model": ["tiny"], "max_tokens": 4}
    )
    assert len(output["messages"]) == 4 and list(output["usage"]["by_model"]) == ["tiny"]


def test_the_training_graph_runs(studio):
    output = studio.runs.wait(
        None, "cmad-examples", input={"question": "2 + 2?"}, context={"tau": 8}
    )
    assert output["kept"] == {"proposed": 3, "correctness": 3, "diversity": 1, "alignment": 1}


def test_a_request_cannot_name_a_model_of_its_own(studio):
    with pytest.raises(Exception, match="model"):
        studio.runs.wait(None, "cot", input={"question": "?"}, context={"model": ["local:/etc"]})
