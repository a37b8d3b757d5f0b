"""Keeping a batch filled with the jobs that are waiting."""

import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from transformers import GenerationConfig

from moot.models.embedded.adapters import Adapters
from moot.models.embedded.batching import Batching
from moot.models.embedded.jobs import Job, Weights
from moot.models.embedded.linears import speed_up
from moot.models.embedded.loading import load
from moot.models.embedded.pages import PAGE, Pool
from moot.models.embedded.rows import Row

BATCH_TOKENS = 32_768
"""A batch is full once its rows may reach this many tokens, which bounds its memory."""
GATHER_SECONDS = 0.02
"""A round's calls arrive a moment apart, and belong in one batch."""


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

    def run(self, first: Job) -> None:
        """Answer a job, and all that join its batch."""
        rows: list[Row] = []
        pool = Pool()
        self._admit(first, rows)
        self._fill(rows, GATHER_SECONDS)
        try:
            while rows and not self._stopping.is_set():
                for model, its_rows in self._adapters.passes(rows).items():
                    self.batching.advance(model, pool, its_rows)
                rows = [row for row in rows if not row.done]
                self._fill(rows, 0 if rows else GATHER_SECONDS)
        except Exception as error:
            for row in rows:
                row.job.finish(error)
        for row in rows:
            row.job.future.cancel()

    def _fill(self, rows: list[Row], patience: float) -> None:
        with suppress(Empty):
            while sum(max(len(row.prompt) + row.room, PAGE) for row in rows) < BATCH_TOKENS:
                if (job := self._jobs.get(timeout=patience)) is None:
                    return
                self._admit(job, rows)

    def _admit(self, job: Job, rows: list[Row]) -> None:
        try:
            if job.adapter:
                self._adapters.load(job.adapter)
            if not job.future.done():
                rows.append(Row(job, self.tokenizer, self._stops, self._window))
        except Exception as error:
            job.finish(error)
