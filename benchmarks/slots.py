"""How busy an evaluation keeps its slots, with storing and grading on.

python benchmarks/slots.py [--debates 300] [--concurrency 64]

A server in another process takes 0.25 to 0.75 s a call. The figure is the time that it spent
holding calls, over the slots times the time from its first call to its last.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import socket
import tempfile
import time
from urllib.request import urlopen

from aiohttp import web

import moot

REPLY = "1. Solve it with algebra.\n2. Solve it with a table.\n3. Solve it with a diagram.\n\n"


def serve(listener: socket.socket) -> None:
    seen = {"calls": 0, "in_flight": 0, "peak": 0, "busy": 0.0, "first": 0.0, "last": 0.0}
    delays = random.Random(0)

    async def complete(request: web.Request) -> web.Response:
        await request.read()
        began = time.monotonic()
        seen["first"] = seen["first"] or began
        seen["calls"] += 1
        seen["in_flight"] += 1
        seen["peak"] = max(seen["peak"], seen["in_flight"])
        await asyncio.sleep(delays.uniform(0.25, 0.75))
        seen["in_flight"] -= 1
        seen["last"] = time.monotonic()
        seen["busy"] += seen["last"] - began
        text = f"{REPLY}The answer is {delays.choice([3, 4, 4])}."
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 200, "completion_tokens": 30, "total_tokens": 230}
        return web.json_response({"choices": [choice], "usage": usage})

    async def figures(_: web.Request) -> web.Response:
        return web.json_response(seen)

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/figures", figures)])
    web.run_app(app, sock=listener, print=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--debates", type=int, default=300)
    parser.add_argument("--concurrency", type=int, default=64)
    options = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    root = f"http://127.0.0.1:{listener.getsockname()[1]}"
    multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()

    questions = [
        {"question": f"What is {n} - {n} + 4?", "gold": "4"} for n in range(options.debates)
    ]
    with tempfile.TemporaryDirectory() as folder:
        found = moot.evaluate(
            questions,
            model="vllm:benchmark",
            base_url=f"{root}/v1",
            concurrency=options.concurrency,
            out=folder,
        )
    seen = json.load(urlopen(f"{root}/figures"))
    seconds = seen["last"] - seen["first"]
    print(f"{found.n_graded} debates graded, {seen['calls']} calls in {seconds:.1f} s")
    print(f"Slots busy: {seen['busy'] / (options.concurrency * seconds):.1%}")
    print(f"Most calls in flight: {seen['peak']} of {options.concurrency}")


if __name__ == "__main__":
    main()
