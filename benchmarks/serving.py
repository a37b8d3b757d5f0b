"""Whether `moot serve` holds many clients: no request lost, flat memory, the limit on calls kept.

python -m benchmarks.serving [--clients 200] [--seconds 60] [--concurrency 16]

A stub in another process takes 0.25 to 0.75 s a call, and repeats the number in the question. Each
client asks again as soon as it is answered, every other one as a stream, and never retries.
Half of the requests go to each route. A request is lost unless it gets a 200 with its own number.
The status is 1 if any of the three fails, or if the load never reached the limit on calls, which
was then not put to the test.
"""

import argparse
import asyncio
import itertools
import os
import random
import re
import statistics
import subprocess
import sys
import time

import aiohttp
import psutil

from benchmarks.stub import Stub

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--concurrency", type=int, default=16)
    options = parser.parse_args()
    stub = Stub(repeat)

    command = [sys.executable, "-m", "moot", "serve", "--methods", ",".join(METHODS)]
    command += ["--model", "vllm:benchmark", "--base-url", stub.url, "--port", "0"]
    command += ["--concurrency", str(options.concurrency)]
    keyless = {**os.environ, "MOOT_API_KEY": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=keyless) as server:
        try:
            url = server.stderr.readline().split()[-1]
            load = Load(url, psutil.Process(server.pid), options.seconds)
            began, busy = time.monotonic(), sum(load.server.cpu_times()[:2])
            asyncio.run(load.run(options.clients))
            seconds, busy = time.monotonic() - began, sum(load.server.cpu_times()[:2]) - busy
        finally:
            server.terminate()
        print(server.stderr.read(), end="")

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
