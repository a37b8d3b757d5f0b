"""The embedded model as a LangChain chat model, with its own thread. This imports no torch."""

import asyncio
import atexit
import os
import threading
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.utils import convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from moot.files import digest, weights_digest
from moot.models.embedded.jobs import Adapter, Completion, Job, Weights
from moot.models.model import Model, TokenSink
from moot.models.replies import VECTORS
from moot.settings import ModelSettings


class Worker:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="moot-model", daemon=True)
        self._thread.start()
        atexit.register(self.stop)  # Exiting in the middle of a torch call aborts the process.

    def submit(self, job: Job) -> None:
        self._jobs.put(job)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self._stopping.set()
        self._jobs.put(None)
        self._thread.join(timeout=30)

    def _serve(self) -> None:
        batcher = None
        while (job := self._jobs.get()) is not None:
            try:
                if batcher is None:
                    from moot.models.embedded.batcher import Batcher

                    batcher = Batcher(self._weights, self._jobs, self._stopping)
                batcher.run(job)
            except Exception as error:
                job.finish(error)
            if self._stopping.is_set():
                return


_workers: dict[Weights, Worker] = {}
_workers_lock = threading.Lock()


class EmbeddedChat(BaseChatModel):
    weights: Weights
    adapter: Adapter | None = None
    seed: int = 0
    temperature: float = 0.7
    top_p: float = 1.0
    max_tokens: int = 512
    one_of: Sequence[str] = ()
    gathers: bool = False

    @property
    def _llm_type(self) -> str:
        return "moot-embedded"

    async def read(self, prompt: Sequence[BaseMessage], reply: str) -> str:
        """The mean hidden state over a reply that is already written."""
        job = Job(
            convert_to_openai_messages(prompt), 0, 0, 1, 0, self.adapter, gathers=True, reply=reply
        )
        return str((await asyncio.wrap_future(self._queue(job).future)).vector)

    def _submit(self, messages: list[BaseMessage], on_text: TokenSink | None = None) -> Job:
        job = Job(
            convert_to_openai_messages(messages),
            self.seed,
            self.temperature,
            self.top_p,
            self.max_tokens,
            self.adapter,
            on_text,
            self.one_of,
            self.gathers,
        )
        return self._queue(job)

    def _queue(self, job: Job) -> Job:
        with _workers_lock:
            if self.weights not in _workers:
                _workers[self.weights] = Worker(self.weights)
            _workers[self.weights].submit(job)
        return job

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return self._result(self._submit(messages).future.result())

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return self._result(await asyncio.wrap_future(self._submit(messages).future))

    async def _astream(
        self, messages: list[BaseMessage], *_: Any, **__: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def put(piece: str | None) -> None:
            loop.call_soon_threadsafe(pieces.put_nowait, piece)

        future = self._submit(messages, put).future
        future.add_done_callback(lambda _: put(None))
        try:
            while (piece := await pieces.get()) is not None:
                yield ChatGenerationChunk(message=AIMessageChunk(content=piece))
        finally:
            future.cancel()
        yield ChatGenerationChunk(
            message=AIMessageChunk(content="", **self._metadata(future.result()))
        )

    def _metadata(self, completion: Completion) -> dict[str, Any]:
        read, written = completion.input_tokens, completion.output_tokens
        response: dict[str, Any] = {"finish_reason": "length" if completion.cut_off else "stop"}
        if completion.vector:
            response[VECTORS] = {self.weights.space: completion.vector}
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        return {"response_metadata": response, "usage_metadata": usage}

    def _result(self, completion: Completion) -> ChatResult:
        message = AIMessage(completion.text, **self._metadata(completion))
        return ChatResult(generations=[ChatGeneration(message=message)])


@dataclass
class EmbeddedModel(Model):
    chat: EmbeddedChat
    reads_only_text: bool = True

    @property
    def weights(self) -> str:
        return self.chat.weights.source

    @property
    def space(self) -> str:
        return self.chat.weights.space

    async def read(self, prompt: Sequence[BaseMessage], reply: str) -> str:
        return await self.chat.read(prompt, reply)

    def with_adapter(self, folder: Path, name: str) -> Model:
        content = weights_digest(folder)
        adapter = Adapter(f"moot_{content[:16]}", folder.resolve())
        chat = self.chat.model_copy(update={"adapter": adapter})
        return replace(self, name=name, chat=chat, identity=digest([self.identity, content]))


def connect(label: str, source: str, table: ModelSettings) -> Model:
    folder = Path(source).expanduser()
    content = weights_digest(folder) if folder.is_dir() else ""
    source = str(folder.resolve()) if content else source
    weights = Weights(source, table.dtype, table.load_in_4bit, table.chat_template, content)
    # Time in the queue is no sign of a fault, so there is no timeout unless one is set.
    return EmbeddedModel(label, EmbeddedChat(weights=weights), content, table, default_timeout=None)


def unload() -> None:
    """Free every embedded model's memory, for training. The next call loads its model again."""
    with _workers_lock:
        while _workers:
            _workers.popitem()[1].stop()


def _forget_workers() -> None:
    """Drop the workers after a fork. The child has none of their threads, and loads again."""
    global _workers_lock
    _workers_lock = threading.Lock()
    _workers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
