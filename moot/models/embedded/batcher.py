"""Running the jobs that are waiting as one `generate` batch."""

import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import torch
from transformers import GenerationConfig

from moot.errors import ModelSetupError, require
from moot.models.embedded.jobs import Adapter, Job, Weights
from moot.models.embedded.loading import load, pack_weights
from moot.models.embedded.rows import Row

MAX_ROWS = 16
GATHER_SECONDS = 0.02
"""A round's calls arrive a moment apart, and belong in one batch."""


class Batcher:
    def __init__(
        self, weights: Weights, jobs: SimpleQueue[Job | None], stopping: threading.Event
    ) -> None:
        self.model, self.tokenizer = load(weights)
        pack_weights(self.model)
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
        self._adapters: set[str] = set()

    def run(self, first: Job) -> None:
        """Answer a job, together with those that are waiting."""
        jobs = [first]
        with suppress(Empty):
            while len(jobs) < MAX_ROWS and (job := self._jobs.get(timeout=GATHER_SECONDS)):
                jobs.append(job)
        rows = [row for job in jobs if (row := self._admit(job))]
        try:
            if rows:
                self._generate(rows)
        except Exception as error:
            for row in rows:
                row.job.finish(error)
        for row in rows:
            row.job.future.cancel()

    def _admit(self, job: Job) -> Row | None:
        try:
            if job.adapter and job.adapter.name not in self._adapters:
                self._load_adapter(job.adapter)
            row = Row(job, self.tokenizer, self._stops, self._window)
        except Exception as error:
            job.finish(error)
            return None
        return None if row.done else row

    def _load_adapter(self, adapter: Adapter) -> None:
        require("local", "peft")
        from peft import PeftModel

        folder = str(adapter.folder)
        if not (adapter.folder / "adapter_model.safetensors").exists():
            raise ModelSetupError(f"{folder} holds no adapter_model.safetensors.")
        if self._adapters:
            self.model.load_adapter(folder, adapter.name)
        else:
            self.model = PeftModel.from_pretrained(self.model, folder, adapter.name)
        self.model.eval()
        self._adapters.add(adapter.name)

    def _generate(self, rows: list[Row]) -> None:
        def sample(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            tokens = [0 if row.done else row.advance(scores[i]) for i, row in enumerate(rows)]
            chosen = torch.tensor(tokens, device=scores.device)[:, None]
            return torch.zeros_like(scores).scatter(1, chosen, 1.0)

        def finished(tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            over = self._stopping.is_set() or all(row.done for row in rows)
            return torch.full((len(rows),), over, device=tokens.device)

        prompts = {"input_ids": [row.prompt for row in rows]}
        batch = self.tokenizer.pad(prompts, padding_side="left", return_tensors="pt")
        adapters = [row.job.adapter.name if row.job.adapter else "__base__" for row in rows]
        self.model.generate(
            **batch.to(self.model.device),
            **({"adapter_names": adapters} if self._adapters else {}),
            max_new_tokens=max(row.room for row in rows),
            do_sample=False,
            logits_processor=[sample],
            stopping_criteria=[finished],
        )
