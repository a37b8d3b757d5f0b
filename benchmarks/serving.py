"""Whether `moot serve` holds many clients: no request lost, flat memory, the limit on calls kept.

python -m benchmarks.serving [--clients 200] [--seconds 60] [--concurrency 16] [--largest]

A stub in another process takes 0.25 to 0.75 s a call, and repeats the number in the question. Each
client asks again as soon as it is answered, every other one as a stream, and never retries.
Half of the requests go to each route. A request is lost unless it gets a 200 with its own number.
The status is 1 if any of the three fails, or if the load never reached the limit on calls, which
was then not put to the test.

With --largest, it sends the heaviest bodies that the size limit admits instead, one at a time, and
times /health meanwhile. The status is 1 if that ever takes a second, or a body's status is wrong.
"""

import argparse
import asyncio
import io
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
import psutil

from benchmarks.stub import Stub
from moot.forms.actions import MOST_ACTIONS
from moot.integrations.server.requests import MAX_PARTS, MAX_VALUES

METHODS = ("self-consistency+lead", "debate")
ROUTES = (
    ("/chat/completions", "messages", "data: [DONE]\n\n"),
    ("/responses", "input", "event: response.completed\n"),
)
"""Each one's path, its field for the conversation, and how a whole stream ends."""
FLAT = 1.05
"""Memory is flat if its peak in the last third is within this factor of that in the second."""


def repeat(body: str, _: random.Random) -> str:
    number = re.search(r"Repeat (\d+)", body)[1]
    return f"The answer is {number}."


class Load:
    def __init__(self, url: str, server: psutil.Process, seconds: float) -> None:
        self.url, self.server = url, server
        self.deadline = time.monotonic() + seconds
        self.numbers = itertools.count(1)
        self.waits: list[float] = []
        self.losses: list[str] = []
        self.megabytes: list[float] = []

    async def run(self, clients: int) -> None:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            await asyncio.gather(self._watch(), *(self._client(http) for _ in range(clients)))

    async def _watch(self) -> None:
        while time.monotonic() < self.deadline:
            self.megabytes.append(self.server.memory_info().rss / 1e6)
            await asyncio.sleep(0.5)

    async def _client(self, http: aiohttp.ClientSession) -> None:
        while (began := time.monotonic()) < self.deadline:
            number = next(self.numbers)
            route, field, ending = ROUTES[number // 4 % 2]
            asked = {
                "model": METHODS[number // 2 % 2],
                field: [{"role": "user", "content": f"Repeat {number}."}],
                "stream": number % 2 == 0,
            }
            try:
                async with http.post(self.url + route, json=asked) as response:
                    response.raise_for_status()
                    text = await response.text()
            except (aiohttp.ClientError, TimeoutError) as error:
                text = repr(error)
            is_whole = ending in text or not asked["stream"]
            if is_whole and f': "The answer is {number}."' in text:
                self.waits.append(time.monotonic() - began)
            else:
                self.losses.append(text)


def with_image(size: int) -> dict:
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * size}}
    return {"role": "user", "content": [{"type": "text", "text": "Repeat 1."}, image]}


def largest() -> Iterator[tuple[str, int, dict]]:
    """Each body's name, the status that it should get, and its fields."""
    asked = {"role": "user", "content": "Repeat 1."}
    fields = {f"field_{n}": {"type": "string", "pattern": f"^a{n}+$"} for n in range(26)}
    tools = [
        {"function": {"name": f"f{n}", "parameters": {"title": f"f{n}", "properties": fields}}}
        for n in range(MOST_ACTIONS)
    ]
    history = [{"role": role, "content": "word " * 9} for role in ("user", "assistant")]
    history *= MAX_PARTS // 2 - 1
    messages = [*history, with_image(400_000)]
    padding = ["x" * 7_000_000, *[0] * (MAX_VALUES - 30_000)]
    yield "Near every limit", 200, {"messages": messages, "tools": tools, "metadata": padding}
    yield "An image that the stub refuses", 400, {"messages": [with_image(8_000_000)]}
    yield "Too many values", 400, {"messages": [asked], "metadata": [[]] * 2_000_000}
    yield "Bad parts", 400, {"messages": [{"role": "user", "content": ["a"] * 4000}] * 24}
    yield "Unknown fields", 400, {"messages": [asked], **{f"f{n}": 0 for n in range(99_000)}}
    call = {"id": "1", "function": {"name": "f", "arguments": json.dumps({"a": [[]] * 2_000_000})}}
    yield "Long arguments", 400, {"messages": [{"role": "assistant", "tool_calls": [call]}, asked]}
    numbers = {"function": {"name": "f", "parameters": {"enum": [10**4200] * 1900}}}
    yield "Long numbers", 400, {"messages": [asked], "tools": [numbers]}


async def health_holds(url: str) -> bool:
    holds = True
    async with aiohttp.ClientSession() as http:

        async def post(body: bytes) -> int:
            async with http.post(f"{url}/chat/completions", data=io.BytesIO(body)) as response:
                return response.status

        for name, expected, fields in largest():
            body, waits = json.dumps({"model": "debate", **fields}).encode(), []
            sent = asyncio.create_task(post(body))
            while not sent.done():
                began = time.monotonic()
                async with http.get(url.removesuffix("/v1") + "/health", raise_for_status=True):
                    waits.append(time.monotonic() - began)
                await asyncio.sleep(0.01)
            status, megabytes = sent.result(), len(body) / 1e6
            print(f"{name}, {megabytes:.1f} MB: status {status}, /health in {max(waits):.2f} s")
            holds &= status == expected and max(waits) < 1
    return holds


@contextmanager
def serving(stub: Stub, concurrency: int) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "moot", "serve", "--methods", ",".join(METHODS)]
    command += ["--model", "vllm:benchmark", "--base-url", stub.url, "--port", "0"]
    command += ["--concurrency", str(concurrency)]
    keyless = {**os.environ, "MOOT_API_KEY": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=keyless) as server:
        try:
            yield server.stderr.readline().split()[-1], psutil.Process(server.pid)
        finally:
            server.terminate()
        print(server.stderr.read(), end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--concurrency", type=int, default=16)
    parser.add_argument("--largest", action="store_true")
    options = parser.parse_args()
    stub = Stub(repeat)

    if options.largest:
        with serving(stub, options.concurrency) as (url, _):
            holds = asyncio.run(health_holds(url))
        sys.exit(not holds)
    with serving(stub, options.concurrency) as (url, server):
        load = Load(url, server, options.seconds)
        began, busy = time.monotonic(), sum(server.cpu_times()[:2])
        asyncio.run(load.run(options.clients))
        seconds, busy = time.monotonic() - began, sum(server.cpu_times()[:2]) - busy

    seen, waits, third = stub.seen(), load.waits, len(load.megabytes) // 3
    peaks = [max(load.megabytes[n * third : (n + 1) * third]) for n in range(3)]
    print(f"{len(waits)} answered and {len(load.losses)} lost in {seconds:.0f} s", *load.losses[:1])
    print(f"Wait: median {statistics.median(waits):.1f} s, longest {max(waits):.1f} s")
    print(f"{seen.calls} calls, at most {seen.peak} in flight of {options.concurrency}")
    print(f"Server's CPU: {1000 * busy / seen.calls:.1f} ms a call")
    print(f"Peak memory in each third: {', '.join(f'{peak:.0f}' for peak in peaks)} MB")
    sys.exit(bool(load.losses) or seen.peak != options.concurrency or peaks[2] > FLAT * peaks[1])


if __name__ == "__main__":
    main()
