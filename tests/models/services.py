"""Calling the loopback server through the model layer alone."""

import asyncio

from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI

from moot.bridge import run_sync
from moot.models import Caller, Request, resolve
from moot.settings import Settings

ANSWER = "Two and two make four. The answer is 4."
NOVA = "bedrock:amazon.nova-micro-v1:0"


class Service:
    def __init__(self, server, model, streamed=False, **settings):
        self.server, self.streamed = server, streamed
        self.settings = Settings.parse({"models": {"m": model}, **settings})
        self.model, self.caller = resolve("m", self.settings), Caller(self.settings)

    @classmethod
    def of(cls, server, kind, name="test", **settings):
        table = {"model": f"openai:{name}", "base_url": server.url}
        if kind.startswith("object"):
            table = {"model": chat(server, model=name)}
        if kind.startswith("bedrock"):
            table = {"model": NOVA, "base_url": server.root}
        return cls(server, table, kind.endswith("streamed"), **settings)

    async def acall(self, prompt="?", **fields):
        messages = [HumanMessage(prompt)] if isinstance(prompt, str) else prompt
        request = Request(messages, **{"seed": 7, "temperature": 0.5, "max_tokens": 512, **fields})
        sink = (lambda _: None) if self.streamed else None
        return await self.caller.call(self.model, request, {}, sink)

    def call(self, prompt="?", **fields):
        return run_sync(self.acall(prompt, **fields))

    def together(self, count, **fields):
        async def gather():
            calls = (self.acall(f"{n}?", **fields) for n in range(count))
            return await asyncio.gather(*calls, return_exceptions=True)

        return run_sync(gather())

    def fail_first(self, fault, count=1):
        self.server.fault = lambda _: len(self.server.requests) <= count and fault

    def always(self, fault):
        self.server.fault = lambda _: fault


def chat(server, **fields):
    client = {"base_url": server.url, "api_key": "k", "max_retries": 0, "stream_usage": True}
    return ChatOpenAI(**{"model": "test", **client, **fields})


def cap_of(body):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    return next((body[name] for name in names if name in body), None)
