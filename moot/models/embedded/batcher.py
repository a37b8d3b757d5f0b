"""Keeping a batch filled with the jobs that are waiting."""

import logging
import math
import threading
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue

from transformers import GenerationConfig

from moot.errors import CallError
from moot.models.embedded.adapters import Adapters
from moot.models.embedded.batching import Batching
from moot.models.embedded.jobs import Job, Weights
from moot.models.embedded.linears import speed_up
from moot.models.embedded.loading import load
from moot.models.embedded.memory import is_out_of_memory, release
from moot.models.embedded.pages import PAGE, Pool, RowCache
from moot.models.embedded.rows import Row

BATCH_TOKENS = 32_768
"""A batch is full once its rows may reach this many tokens, which bounds its memory."""
GATHER_SECONDS = 0.02
"""A round's calls arrive a moment apart, and belong in one batch."""
TOO_LARGE = (
    "The device ran out of memory, even for this call alone. Free some, lower --max-tokens, or "
    "use a smaller model or load_in_4bit."
)

log = logging.getLogger("moot")


class Batcher:
    def __init__(
        self, weights: Weights, jobs: SimpleQueue[Job | None], stopping: threading.Event
    ) -> None:
        self.model, self.tokenizer = load(weights, to_pack=True)
        self.precision = speed_up(self.model, weights)
        stops = self.model.generation_config.eos_token_id
        self._stops = {
            self.tokenizer.eos_token_id,
            *(stops if isinstance(stops, list) else [stops]),
        }
        self._window = getattr(
            self.model.config.get_text_config(), "max_position_embeddings", 2**17
        )
        self.model.generation_config = GenerationConfig()  # Rows sample and stop by themselves.
        self._jobs = jobs
        self._stopping = stopping
        self.batching = Batching(
            self.model, self.tokenizer, self.precision, self._window, stopping.is_set
        )
        self._adapters = Adapters(self.model, self.batching.paged)
        self._waiting: deque[Row] = deque()
        self._most_tokens = math.inf
        """What a batch may hold, once the device has run out of memory."""

    def run(self, first: Job) -> None:
        """Answer a job, and all that join its batch."""
        rows: list[Row] = []
        self._admit(first)
        try:
            while not self._run_in_memory(rows):
                release()
                self._shrink(rows)
        except Exception as error:
            for row in (*rows, *self._waiting):
                row.job.finish(error)
        for row in (*rows, *self._waiting):
            row.job.future.cancel()
        self._waiting.clear()

    def _run_in_memory(self, rows: list[Row]) -> bool:
        """Go on until no job is left. Gives False if the device's memory runs out first."""
        pool = Pool()
        try:
            self._fill(rows, GATHER_SECONDS)
            while rows and not self._stopping.is_set():
                for model, its_rows in self._adapters.passes(rows).items():
                    self.batching.advance(model, pool, its_rows)
                rows[:] = [row for row in rows if not row.done]
                self._fill(rows, 0 if rows else GATHER_SECONDS)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            return False
        return True

    def _shrink(self, rows: list[Row]) -> None:
        """Send the rows back to wait for a smaller batch. They keep what they have written."""
        if len(rows) == 1:
            rows[0].job.finish(CallError(TOO_LARGE))
        else:
            self._most_tokens = _size(rows) // 2
            log.warning("The device ran out of memory, so the batch is halved.")
        for row in rows:
            row.cache = RowCache()
        self._waiting.extendleft(reversed(rows))
        rows.clear()

    def _fill(self, rows: list[Row], patience: float) -> None:
        with suppress(Empty):
            while _size(rows) < BATCH_TOKENS:
                if self._waiting:
                    if rows and _size([*rows, self._waiting[0]]) > self._most_tokens:
                        return
                    self._seat(self._waiting.popleft(), rows)
                elif (job := self._jobs.get(timeout=patience)) is not None:
                    self._admit(job)
                else:
                    return

    def _admit(self, job: Job) -> None:
        try:
            self._waiting.append(Row(job, self.tokenizer, self._stops, self._window))
        except Exception as error:
            job.finish(error)

    def _seat(self, row: Row, rows: list[Row]) -> None:
        if row.done:
            return
        rows.append(row)
        try:
            if row.job.adapter:
                self._adapters.load(row.job.adapter)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            rows.pop().job.finish(error)


def _size(rows: list[Row]) -> int:
    return sum(max(len(row.prompt) + row.room, PAGE) for row in rows)
