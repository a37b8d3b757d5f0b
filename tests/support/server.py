"""A loopback server that speaks the providers' protocols, and fails on request."""

import asyncio
import json
import threading
import time
import zlib
from dataclasses import dataclass, field

from aiohttp import web

STRATEGIES = "1. Solve it with algebra.\n2. Solve it with a table.\n3. Solve it by acting it out."


def solve(body):
    prompt = json.dumps((body.get("messages") or body.get("contents") or body["input"])[-1])
    asks_for_strategies = "different methods" in prompt or "techniques" in prompt
    return STRATEGIES if asks_for_strategies else "Two and two make four. The answer is 4."


@dataclass
class Raw:
    """A response exactly as given. A body that is no string or bytes is sent as JSON."""

    status: int
    body: object
    kind: str = "application/json"
    headers: dict = field(default_factory=dict)

    def response(self):
        body = self.body if isinstance(self.body, str | bytes) else json.dumps(self.body)
        headers = {"Content-Type": self.kind, **self.headers}
        return web.Response(status=self.status, body=body, headers=headers)


def events(*chunks):
    """A stream in OpenAI's protocol."""
    return Raw(200, "".join(f"data: {json.dumps(c)}\n\n" for c in chunks), "text/event-stream")


def aws_events(*named):
    """A stream in Bedrock's protocol, from each event's name and payload."""
    return Raw(200, b"".join(_aws_frame(*e) for e in named), "application/vnd.amazon.eventstream")


def _aws_frame(name, payload):
    kind = "exception" if name.endswith("Exception") else "event"
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + b"\x07" + len(value).to_bytes(2) + value.encode()
        for key, value in fields.items()
    )
    rest = headers + json.dumps(payload).encode()
    prelude = (len(rest) + 16).to_bytes(4) + len(headers).to_bytes(4)
    frame = prelude + zlib.crc32(prelude).to_bytes(4) + rest
    return frame + zlib.crc32(frame).to_bytes(4)


class Server:
    """`fault(body)` may give a status, a (status, message, headers) tuple, a `Raw`, or "drop".

    `reply(body)` gives a text, or a message's fields with any `finish_reason` and `usage`.
    """

    def __init__(self):
        self.reply = solve
        self.fault = lambda body: None
        self.delay = lambda: 0
        self.requests, self.headers, self.times, self.answered = [], [], [], []
        self.urls, self.ports = [], []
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
        app.router.add_post("/{base:.+}/chat/completions", self._guarded(self._openai))
        app.router.add_post("/v1/responses", self._guarded(self._responses))
        app.router.add_post("/model/{model}/converse-stream", self._guarded(self._bedrock_stream))
        app.router.add_post("/model/{model}/converse", self._guarded(self._bedrock))
        app.router.add_post("/v1/messages", self._guarded(self._anthropic))
        app.router.add_post("/v1beta/models/{call}", self._guarded(self._gemini))
        app.router.add_post("/api/chat", self._guarded(self._ollama))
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
            self.urls.append(request.rel_url)
            self.ports.append(request.transport.get_extra_info("peername")[1])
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
        if isinstance(fault, Raw):
            return fault.response()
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
        usage = reply.pop("usage", usage)
        head = {"id": "1", "created": 0, "model": body["model"]}
        if not body.get("stream"):
            choice = {
                "index": 0,
                "message": {"role": "assistant", **reply},
                "finish_reason": finish,
            }
            return web.json_response({**head, "choices": [choice], "usage": usage})
        letters = reply.pop("content", None) or ""
        deltas = [{"role": "assistant", **reply}, *({"content": letter} for letter in letters)]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
        chunks.append({"choices": [], "usage": usage})
        text = events(*(head | chunk for chunk in chunks)).body
        return web.Response(text=text + "data: [DONE]\n\n", content_type="text/event-stream")

    async def _responses(self, request, body):
        reply = self.reply(body)
        letters = reply if isinstance(reply, str) else ""
        text = {"type": "output_text", "text": letters, "annotations": []}
        message = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        whole = {"id": "resp_1", "object": "response", "created_at": 0, "model": body["model"]}
        whole |= {"status": "completed", "output": [message], "usage": usage}
        whole |= reply if isinstance(reply, dict) else {}
        if not body.get("stream"):
            return web.json_response(whole)
        place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
        deltas = [{"type": "response.output_text.delta", "delta": d, **place} for d in letters]
        last = {"type": f"response.{whole['status']}", "response": whole}
        return events(*deltas, last).response()

    async def _bedrock_stream(self, request, body):
        return aws_events(
            ("messageStart", {"role": "assistant"}),
            ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": self.reply(body)}}),
            ("messageStop", {"stopReason": "end_turn"}),
            ("metadata", {"usage": {"inputTokens": 20, "outputTokens": 7, "totalTokens": 27}}),
        ).response()

    async def _bedrock(self, request, body):
        thinking = {"reasoningContent": {"reasoningText": {"text": "The answer is 99."}}}
        reply = self.reply(body)
        reply = {"content": [thinking, {"text": reply}]} if isinstance(reply, str) else reply
        message = {"role": "assistant", "content": reply["content"]}
        return web.json_response(
            {
                "output": {"message": message},
                "stopReason": reply.get("finish_reason", "end_turn"),
                "usage": {"inputTokens": 20, "outputTokens": 7, "totalTokens": 27},
                "metrics": {"latencyMs": 1},
            }
        )

    async def _anthropic(self, request, body):
        text = {"type": "text", "text": self.reply(body)}
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
        usage = {"input_tokens": 10, "output_tokens": 5}
        return web.json_response(
            head | {"content": [text], "stop_reason": "end_turn", "usage": usage}
        )

    async def _gemini(self, request, body):
        content = {"role": "model", "parts": [{"text": self.reply(body)}]}
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
        whole = {
            "candidates": [{"content": content, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
        return events(whole).response() if "alt" in request.query else web.json_response(whole)

    async def _ollama(self, request, body):
        message = {"role": "assistant", "content": self.reply(body)}
        ending = {"done": True, "done_reason": "stop", "prompt_eval_count": 10, "eval_count": 5}
        return web.json_response({"model": body["model"], "message": message, **ending})

    async def _models(self, request):
        return web.json_response({"data": [{"id": name} for name in self.adapters]})

    async def _load_adapter(self, request):
        body = await request.json()
        self.adapters[body["lora_name"]] = body["lora_path"]
        return web.Response(text="Success")
