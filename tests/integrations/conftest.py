import threading

import openai
import pytest

from moot.integrations.server.app import Service
from moot.settings import ServeSettings


@pytest.fixture
def serving(monkeypatch):
    """Starts `moot serve` in a thread with these settings, and gives OpenAI's client for it."""
    monkeypatch.delenv("MOOT_API_KEY", raising=False)
    running = []

    def start(method="self-consistency", **settings):
        named = {} if settings.keys() & {"methods", "policy"} else {"method": method}
        service = Service(ServeSettings.parse({"port": 0, **named, **settings}))
        thread = threading.Thread(target=service.run, daemon=True)
        thread.start()
        client = openai.OpenAI(base_url=service.url, api_key="none", max_retries=0, timeout=120)
        running.append((service, thread, client))
        return client

    yield start
    for service, thread, client in running:
        client.close()
        service.stop()
        thread.join(30)
