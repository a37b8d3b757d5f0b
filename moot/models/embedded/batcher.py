"""Keeping a batch filled with the waiting jobs, each under its LoRA adapter."""

import copy
import logging
import math
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import torch
from transformers import GenerationConfig

from moot.errors import CallError, ModelSetupError, require
from moot.models.embedded.attention import PAGE, PagePool, Pass, RowCache
from moot.models.embedded.batching import Batching
from moot.models.embedded.jobs import Adapter, Job, Weights
from moot.models.embedded.linears import speed_up
from moot.models.embedded.loading import is_out_of_memory, load, release
from moot.models.embedded.rows import BatchRow

BATCH_TOKENS = 32_768
"""A batch is full once its rows may reach this many tokens, which bounds its memory."""
GATHER_SECONDS = 0.02
"""How long a new batch waits for more calls, since a round's calls arrive a moment apart."""
TOO_LARGE = (
    "The device ran out of memory, even for this call alone. Free some, lower --max-tokens, or "
    "use a smaller model or load_in_4bit."
)

log = logging.getLogger("moot")


class Adapters:
    """A model's loaded LoRA adapters, which share one PEFT wrapper that picks one for each row.

    An adapter on a layer that pools the rows, as experts do, gets a model to itself.
    """

    def __init__(self, model: Any, paged: bool) -> None:
        self._base = model
        self._paged = paged
        self._shared: Any = None
        self._models: dict[str, Any] = {}

    def load(self, adapter: Adapter) -> None:
        if adapter.name in self._models:
            return
        require("local", "peft")
        if not (adapter.folder / "adapter_model.safetensors").exists():
            raise ModelSetupError(f"{adapter.folder} holds no adapter_model.safetensors.")
        try:
            self._models[adapter.name] = self._model_with(adapter)
        except (RuntimeError, ValueError) as error:
            if is_out_of_memory(error):
                raise
            raise ModelSetupError(
                f"Cannot serve the adapter in {adapter.folder}. Use the model that it was trained "
                f"on. {' '.join(str(error).split())[:300]}"
            ) from None

    def passes(self, rows: Sequence[BatchRow]) -> dict[Any, list[BatchRow]]:
        """Each model that these rows need, with its rows."""
        groups = defaultdict(list)
        for row in rows:
            adapter = row.job.adapter
            groups[self._models[adapter.name] if adapter else self._shared or self._base].append(
                row
            )
        return groups

    def _model_with(self, adapter: Adapter) -> Any:
        from peft import PeftModel

        # By default PEFT only warns of weights that it finds no place for, and leaves them out.
        source = {"model_id": str(adapter.folder), "strict_adapter_check": "error"}
        wrapper = PeftModel.from_pretrained(_twin(self._base), adapter_name=adapter.name, **source)
        if not self._keeps_rows_apart(wrapper):
            return wrapper.get_base_model()
        if self._shared is None:
            self._shared = wrapper
        else:
            self._shared.load_adapter(adapter_name=adapter.name, **source)
        return self._shared.eval()

    @torch.inference_mode()
    def _keeps_rows_apart(self, wrapper: Any) -> bool:
        from peft.tuners.lora import LoraLayer, ParamWrapper

        layers = [layer for layer in wrapper.modules() if isinstance(layer, LoraLayer)]
        if any(isinstance(layer, ParamWrapper) for layer in layers):
            return False
        shapes: list[torch.Size] = []
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape))
            for layer in layers
        ]
        tokens = torch.zeros((2, 3), dtype=torch.long, device=self._base.device)
        paged = Pass(PagePool(), [RowCache(), RowCache()], tokens.shape[1], tokens.device)
        wrapper(input_ids=tokens, use_cache=False, **({"paged": paged} if self._paged else {}))
        for hook in hooks:
            hook.remove()
        return all(shape[:-1] == tokens.shape for shape in shapes)


def _twin(model: Any) -> Any:
    """A copy that shares the weights, for PEFT to put its layers in."""
    return copy.deepcopy(model, memo={id(weight): weight for weight in model.parameters()})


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
        self._waiting: deque[BatchRow] = deque()
        self._most_tokens = math.inf
        """What a batch may hold, once the device has run out of memory."""

    def run(self, first: Job) -> None:
        """Answer a job, and all that join its batch."""
        rows: list[BatchRow] = []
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

    def _run_in_memory(self, rows: list[BatchRow]) -> bool:
        """Decode until no job is left. Return False if the device's memory runs out first."""
        pool = PagePool()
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

    def _shrink(self, rows: list[BatchRow]) -> None:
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

    def _fill(self, rows: list[BatchRow], patience: float) -> None:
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
            self._waiting.append(BatchRow(job, self.tokenizer, self._stops, self._window))
        except Exception as error:
            job.finish(error)

    def _seat(self, row: BatchRow, rows: list[BatchRow]) -> None:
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


def _size(rows: list[BatchRow]) -> int:
    return sum(max(len(row.prompt) + row.room, PAGE) for row in rows)
