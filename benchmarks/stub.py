"""A chat server in another process, which takes 0.25 to 0.75 s a call and counts what it holds."""

import asyncio
import json
import multiprocessing
import random
import socket
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from urllib.request import urlopen

from aiohttp import web

Reply = Callable[[str, random.Random], str]
"""Writes a reply from the request's body."""


@dataclass
class Seen:
    calls: int = 0
    in_flight: int = 0
    peak: int = 0
    busy: float = 0
    """The seconds for which calls were held, added up."""
    first: float = 0
    last: float = 0


class Stub:
    def __init__(self, reply: Reply) -> None:
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        multiprocessing.Process(target=_serve, args=(listener, reply), daemon=True).start()

    def seen(self) -> Seen:
        """What has happened since this was last asked."""
        with urlopen(f"{self.url}/seen") as response:
            return Seen(**json.load(response))


def _serve(listener: socket.socket, reply: Reply) -> None:
    seen, chance = Seen(), random.Random(0)

    async def complete(request: web.Request) -> web.Response:
        body = await request.text()
        began = time.monotonic()
        seen.first = seen.first or began
        seen.calls += 1
        seen.in_flight += 1
        seen.peak = max(seen.peak, seen.in_flight)
        await asyncio.sleep(chance.uniform(0.25, 0.75))
        seen.in_flight -= 1
        seen.last = time.monotonic()
        seen.busy += seen.last - began
        message = {"role": "assistant", "content": reply(body, chance)}
        choices = [{"message": message, "finish_reason": "stop"}]
        usage = {"prompt_tokens": 200, "completion_tokens": 30, "total_tokens": 230}
        return web.json_response({"choices": choices, "usage": usage})

    async def report(_: web.Request) -> web.Response:
        nonlocal seen
        so_far, seen = seen, Seen()
        return web.json_response(asdict(so_far))

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/seen", report)])
    web.run_app(app, sock=listener, print=None)
