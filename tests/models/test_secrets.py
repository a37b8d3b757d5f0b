"""Secrets in addresses, headers and queries are never printed or stored."""

import logging
import traceback

import pytest

import moot
from moot.models.redaction import redact_address
from tests.models.services import NOVA, Service, chat
from tests.support import free_port, sums

SECRET = "hush1234"


def printed(error):
    return "".join(traceback.format_exception(type(error), error, None))


def tables(root):
    host = root.removeprefix("http://")
    return [
        {"model": "openai:x", "base_url": f"{root}/{SECRET}/v1"},
        {"model": "vllm:x", "base_url": f"{root}/v1?key={SECRET}"},
        {"model": "openai:x", "base_url": f"http://me:{SECRET}@{host}/v1"},
        {"model": "openai:x", "base_url": f"{root}/v1", "query": {"key": SECRET}},
        {"model": "openai:x", "base_url": f"{root}/v1", "headers": {"X": f"Bearer {SECRET}"}},
        {"model": "azure_openai:x", "base_url": f"{root}/{SECRET}"},
        {"model": NOVA, "base_url": f"{root}/{SECRET}"},
        {"model": NOVA, "base_url": root, "headers": {"X": SECRET}},
    ]


@pytest.fixture(autouse=True)
def azure_key(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")


def test_an_error_that_echoes_a_secret_is_redacted(server, caplog):
    caplog.set_level(logging.INFO, "moot")
    objects = [
        chat(server, base_url=f"{server.root}/{SECRET}/v1"),
        chat(server, api_key=SECRET).with_retry(stop_after_attempt=1),
        chat(server, default_headers={"X": SECRET}) | (lambda message: message),
    ]
    for table in [*tables(server.root), *({"model": model} for model in objects)]:
        service = Service(server, table, retries=1)
        for status in (400, 401, 503):
            service.always((status, f"{'x' * 370} /{SECRET}/v1 {SECRET} {SECRET}", {}))
            with pytest.raises(moot.MootError) as raised:
                service.call()
            assert SECRET[:4] not in printed(raised.value) + repr(service.model), table
    logged = [record.getMessage() for record in caplog.records if record.name == "moot"]
    assert logged and SECRET[:4] not in "".join(logged)


def test_an_absent_server_is_named_without_its_secrets(server):
    root = f"http://127.0.0.1:{free_port()}"
    for table in tables(root):
        with pytest.raises(moot.MootError, match=root) as raised:
            Service(server, table, retries=0).call()
        assert SECRET not in printed(raised.value)


@pytest.mark.parametrize(
    "table",
    [
        {"model": "openai:x", "base_url": f"htp:/{SECRET}"},
        {"model": NOVA, "base_url": f"127.0.0.1/{SECRET}"},
        {"model": "openai:x", "base_url": [SECRET]},
        {"model": "openai:x", "headers": f"X: {SECRET}"},
        {"model": "openai:x", "query": {"key": [SECRET]}},
    ],
)
def test_a_bad_value_is_not_echoed(table):
    with pytest.raises(moot.MootError) as raised:
        moot.build(model="m", models={"m": table})
    assert SECRET not in printed(raised.value)


def test_a_run_stores_no_secret(server, tmp_path):
    table = {"model": "openai:x", "base_url": f"{server.root}/{SECRET}/v1?k={SECRET}"}
    table |= {"headers": {"X": SECRET}, "query": {"q": SECRET}}
    server.fault = lambda body: "is 1" in str(body) and (400, f"No /{SECRET}", {})
    run = moot.evaluate(sums(3), method="cot", model="m", models={"m": table}, out=tmp_path)
    assert any("No /***" in (row["error"] or "") for row in run.rows())
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert SECRET.encode() not in b"".join(stored)


def test_a_plain_address_is_shown_whole():
    assert redact_address("https://example.com:8/openai/v1/") == "https://example.com:8/openai/v1/"
    assert redact_address("https://me:pw@example.com/k/v1?a=b") == "https://example.com/***/v1"
