"""LangChain's own tests for chat models, over agents on the loopback server."""

import json
from types import SimpleNamespace

import pytest
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests

import moot
from moot.testing import ScriptedModel
from tests.support.server import Server

ARGUMENTS = {
    "magic_function": {"input": 3},
    "magic_function_no_args": {},
    "greeting_generator": {"answer_style": "pirate"},
    "get_weather": {"location": "San Francisco"},
    "my_adder_tool": {"a": 3, "b": 4},
}


def competent(body):
    """Calls the first tool that it is offered until it has a result, and knows one joke."""
    prompt = json.dumps(body["messages"], ensure_ascii=False)
    if "punchline" in prompt and "schema" in prompt:
        return json.dumps({"setup": "Why did the cat nap?", "punchline": "It was dog-tired."})
    if not body.get("tools") or ("Tool:" in prompt and body.get("tool_choice") in (None, "auto")):
        return "Hello! How can I help you?"
    name = body["tools"][0]["function"]["name"]
    customer = {
        "customer_name": "你好" if "你好" in prompt else "こんにちは",
        "description": "A firm",
    }
    function = {"name": name, "arguments": json.dumps(ARGUMENTS.get(name, customer))}
    return {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}


class TestUnit(ChatModelUnitTests):
    debate = moot.as_model(model=ScriptedModel())
    chat_model_class = type(debate)

    @property
    def chat_model_params(self):
        return {"chat": self.debate.chat}


@pytest.fixture(scope="module")
def debate():
    server = Server()
    server.reply = competent
    yield moot.as_model("self-consistency", model="openai:test", base_url=server.url, lead=2)
    server.close()


class TestIntegration(ChatModelIntegrationTests):
    chat_model_class = TestUnit.chat_model_class
    supports_json_mode = True
    supports_anthropic_inputs = True
    supports_image_inputs = supports_image_tool_message = True
    supports_pdf_inputs = supports_pdf_tool_message = True
    supports_model_override = False

    @pytest.fixture(autouse=True)
    def _offline(self, monkeypatch):
        """The tests of images and files would download their samples."""
        stand_in = SimpleNamespace(get=lambda *_, **__: SimpleNamespace(content=b"sample"))
        monkeypatch.setattr("langchain_tests.integration_tests.chat_models.httpx", stand_in)

    @pytest.fixture(autouse=True)
    def _built(self, debate):
        self.chat = debate.chat

    @property
    def chat_model_params(self):
        return {"chat": self.chat}
