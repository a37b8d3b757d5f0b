"""A loopback server that speaks OpenAI's and Bedrock's protocols, and fails on request."""

import asyncio
import json
import threading
import time

from aiohttp import web

STRATEGIES = "1. Solve it with algebra.\n2. Solve it with a table.\n3. Solve it by acting it out."


def solve(body):
    prompt = json.dumps(body["messages"][-1])
    return STRATEGIES if "techniques" in prompt else "Two and two make four. The answer is 4."


class Server:
    """`fault(body)` may give a status, a (status, message, headers) tuple, or "drop"."""

    def __init__(self):
        self.reply = solve
        self.fault = lambda body: None
        self.delay = lambda: 0
        self.requests, self.headers, self.times, self.answered = [], [], [], []
        self.adapters = {}
        self.in_flight = self.peak = self.abandoned = 0
        self._crowd = self._deadline = 0
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._run(self._start())

    def hold_until(self, in_flight):
        """Answer nothing until so many calls are open, so that `peak` does not depend on speed."""
        self.peak, self._crowd, self._deadline = 0, in_flight, time.monotonic() + 30

    def close(self):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self):
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._guarded(self._openai))
        app.router.add_post("/model/{model}/converse", self._guarded(self._bedrock))
        app.router.add_get("/v1/models", self._models)
        app.router.add_post("/v1/load_lora_adapter", self._load_adapter)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.root = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.root}/v1"

    def _guarded(self, answer):
        async def handle(request):
            body = await request.json()
            self.requests.append(body)
            self.headers.append(request.headers)
            self.times.append(time.monotonic())
            self.in_flight += 1
            self.peak = max(self.peak, self.in_flight)
            try:
                fault = self.fault(body)
                if body.get("model", "").startswith("moot-") and body["model"] not in self.adapters:
                    fault = 404
                if fault:
                    return self._fail(request, fault)
                while self.peak < self._crowd and time.monotonic() < self._deadline:
                    await asyncio.sleep(0.01)
                await asyncio.sleep(self.delay())
                self.answered.append(body)
                return await answer(request, body)
            except asyncio.CancelledError:
                self.abandoned += 1
                raise
            finally:
                self.in_flight -= 1

        return handle

    def _fail(self, request, fault):
        if fault == "drop":
            request.transport.abort()
            return web.Response()
        status, message, headers = fault if isinstance(fault, tuple) else (fault, "Fault", {})
        body = {"error": {"message": message}, "message": message}
        return web.json_response(body, status=status, headers=headers)

    async def _openai(self, request, body):
        reply = self.reply(body)
        reply = {"content": reply} if isinstance(reply, str) else dict(reply)
        finish = reply.pop("finish_reason", "stop")
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        head = {"id": "1", "created": 0, "model": body["model"]}
        if not body.get("stream"):
            choice = {
                "index": 0,
                "message": {"role": "assistant", **reply},
                "finish_reason": finish,
            }
            return web.json_response({**head, "choices": [choice], "usage": usage})
        deltas = [{"role": "assistant", "content": letter} for letter in reply["content"]]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
        chunks.append({"choices": [], "usage": usage})
        events = "".join(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks)
        return web.Response(text=events + "data: [DONE]\n\n", content_type="text/event-stream")

    async def _bedrock(self, request, body):
        thinking = {"reasoningContent": {"reasoningText": {"text": "The answer is 99."}}}
        message = {"role": "assistant", "content": [thinking, {"text": self.reply(body)}]}
        return web.json_response(
            {
                "output": {"message": message},
                "stopReason": "end_turn",
                "usage": {"inputTokens": 20, "outputTokens": 7, "totalTokens": 27},
                "metrics": {"latencyMs": 1},
            }
        )

    async def _models(self, request):
        return web.json_response({"data": [{"id": name} for name in self.adapters]})

    async def _load_adapter(self, request):
        body = await request.json()
        self.adapters[body["lora_name"]] = body["lora_path"]
        return web.Response(text="Success")
