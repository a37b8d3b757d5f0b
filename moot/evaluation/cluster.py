"""Running a batch's debates on a Ray cluster.

Workers rebuild the graph from its settings, and ask the driver for every read and write of the
call store. So the run's folder keeps its one writer, and a worker that dies loses only its calls
in flight: Ray starts it again, and its debates replay from the store.
"""

import asyncio
import itertools
import logging
import os
import socket
import uuid
import warnings
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray import cloudpickle, exceptions

from moot.errors import InputError, MootError, StoreError
from moot.models import Caller, Reply
from moot.records import Problem
from moot.settings import ExecutionSettings, RunSettings

Work = Callable[[Problem], Awaitable[dict[str, Any]]]
StoreRequest = tuple[str, str, Reply | None]
"""A ticket, a key, and the reply to write, or None to read."""
RESTARTS = 5
TIMEOUT_SECONDS = 5


@asynccontextmanager
async def on_cluster(
    make_work: Callable[[Caller], Work], caller: Caller, settings: RunSettings
) -> AsyncIterator[Work]:
    """Start the workers, and yield a function that sends a problem to the least busy one."""
    try:
        pickled = cloudpickle.dumps(make_work)
    except Exception as error:  # Pickling raises whatever the object's own code does.
        raise InputError(
            f"Ray cannot send these settings to its workers ({error}). Give models as strings."
        ) from None
    workers = await asyncio.to_thread(_start_workers, pickled, settings)
    relays = [asyncio.create_task(_relay(worker, caller)) for worker in workers]
    busy = Counter(dict.fromkeys(range(len(workers)), 0))

    async def work(problem: Problem) -> Any:
        chosen = min(busy, key=busy.__getitem__)
        busy[chosen] += 1
        try:
            return await workers[chosen].work.remote(problem)
        except exceptions.RayTaskError as error:
            raise error.cause from None
        except exceptions.RayError as error:
            raise MootError(f"A Ray worker was lost. The same command resumes. {error}") from None
        finally:
            busy[chosen] -= 1

    try:
        yield work
        # Ray would report a relay's unanswered call as a failed task.
        endings = [asyncio.ensure_future(worker.end_requests.remote()) for worker in workers]
        await asyncio.wait([*endings, *relays], timeout=TIMEOUT_SECONDS)
    finally:
        for relay, worker in zip(relays, workers, strict=True):
            relay.cancel()
            ray.kill(worker)
        await asyncio.gather(*relays, return_exceptions=True)


class WorkerCaller(Caller):
    """Checks the run's ceiling again once a call has its slot, since it may have waited long."""

    async def _attempt(self, *arguments: Any) -> Any:
        assert self.store
        await self.store.get("")  # The driver answers a miss with the ceiling's error, if any.
        return await super()._attempt(*arguments)


class Worker:
    """The Ray actor. It also acts as its caller's store, by passing each request to the driver."""

    def __init__(self, pickled: bytes, settings: ExecutionSettings, folder: Path) -> None:
        with suppress(OSError):
            os.chdir(folder)  # So that relative paths mean what they mean to the driver.
        self._pickled, self._work = pickled, None
        self._caller = WorkerCaller(settings)
        self._caller.store = self
        self._requests: asyncio.Queue[StoreRequest | None] = asyncio.Queue()
        self._responses: dict[str, asyncio.Future[Any]] = {}

    async def work(self, problem: Problem) -> Any:
        work = self._work = self._work or cloudpickle.loads(self._pickled)(self._caller)
        return await work(problem)

    async def next_request(self) -> StoreRequest | None:
        return await self._requests.get()

    async def end_requests(self) -> None:
        self._requests.put_nowait(None)

    async def respond(self, ticket: str, response: Any) -> None:
        if (waiting := self._responses.pop(ticket, None)) and not waiting.done():
            waiting.set_result(response)

    async def get(self, key: str) -> Reply | None:
        return await self._ask_driver(key, None)

    async def put(self, key: str, reply: Reply) -> None:
        await self._ask_driver(key, reply)

    def close(self) -> None:
        pass

    async def _ask_driver(self, key: str, reply: Reply | None) -> Reply | None:
        ticket = uuid.uuid4().hex
        waiting = self._responses[ticket] = asyncio.get_running_loop().create_future()
        self._requests.put_nowait((ticket, key, reply))
        response: Reply | MootError | None = await waiting
        if isinstance(response, MootError):
            raise response
        return response


def _start_workers(pickled: bytes, settings: RunSettings) -> list[Any]:
    if settings.ray and not ray.is_initialized():
        _connect(settings.ray)
    nodes = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
    count = min(settings.ray_workers or max(nodes, 1), settings.concurrency)
    needed, gpus = count * settings.ray_gpus, ray.cluster_resources().get("GPU", 0)
    if needed > gpus:  # No error, since a cluster may grow on demand.
        warnings.warn(
            f"Waiting for GPUs: the workers need {needed:g}, and the cluster has {gpus:g}. "
            "If it cannot grow, lower --ray-gpus or --ray-workers.",
            stacklevel=1,
        )
    # Ray shows every GPU to a worker that reserved none, and all such workers would use the first.
    hidden = {} if settings.ray_gpus else {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}}
    actor = ray.remote(Worker).options(
        num_cpus=0,
        num_gpus=settings.ray_gpus,
        runtime_env=hidden,
        max_concurrency=10_000,
        max_restarts=RESTARTS,
        max_task_retries=RESTARTS,
        scheduling_strategy="SPREAD",
    )
    shares = Counter(itertools.islice(itertools.cycle(range(count)), settings.concurrency))
    execution = {"timeout": settings.timeout, "retries": settings.retries}
    return [
        actor.remote(pickled, ExecutionSettings(concurrency=share, **execution), Path.cwd())
        for share in shares.values()
    ]


def _connect(address: str) -> None:
    try:
        head = urlsplit("//" + address.removeprefix("ray://"))
        if head.port:  # Ray itself retries a wrong address for minutes, and cannot be interrupted.
            socket.create_connection((head.hostname, head.port), TIMEOUT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError) as error:
        raise MootError(f"Cannot reach Ray. Start it, or correct --ray. {error}") from None


async def _relay(worker: Any, caller: Caller) -> None:
    """Serve one worker's reads and writes, and hold it to the run's ceiling."""
    try:
        while request := await worker.next_request.remote():
            ticket, key, reply = request
            worker.respond.remote(ticket, await _serve(key, reply, caller))
    except Exception:
        ray.kill(worker)  # Or its debates would wait for ever.
        raise


async def _serve(key: str, reply: Reply | None, caller: Caller) -> Reply | MootError | None:
    """Read or write one call. A miss gives an error instead if the run's budget is spent."""
    assert caller.store
    try:
        if reply is None:
            return await caller.store.get(key) or caller.ceiling.reached(caller.paid, in_flight=0)
        await caller.store.put(key, reply)
    except StoreError as error:
        return error
    caller.paid.add(reply.tokens)
    return None
