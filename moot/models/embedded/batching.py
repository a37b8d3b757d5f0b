"""The two ways of decoding a batch, and finding the fastest that is right for a model."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from operator import eq
from typing import Any

import torch
from transformers import PreTrainedModel

from moot.models.embedded.attention import PagePool, Pass, RowCache, use_pages
from moot.models.embedded.jobs import Job
from moot.models.embedded.rows import BatchRow

CHUNK = 256
"""A prompt is read in equal parts of at most this many tokens, which bounds attention's memory."""

PROBED_DEPTH = 11 / 16
"""How deep a reply's hidden state is taken. Shallower layers say less of whether it is right."""

TRIAL_TEXT = "One morning the baker counted her rolls, and found that there were twelve."
TRIAL_STEPS = 2
TOLERANCE = {torch.float32: 0.001, torch.float16: 0.02, torch.bfloat16: 0.1, torch.int8: 0.2}
"""How far rounding may move the scores, as a share of their spread."""

Way = Callable[[Sequence[BatchRow]], None]


def step(model: Any, pool: PagePool, rows: Sequence[BatchRow]) -> None:
    """Decode one token in each row, first reading the prompt of any row that has no cache."""
    for row in rows:
        if not row.cache.length and not row.done:
            _read_prompt(model, pool, row, rows)
            if row.job.reply is not None:
                row.finish(row.job.reply)
    if rows := [row for row in rows if not row.done]:
        scores = _forward(model, pool, rows, [(row.written or row.prompt)[-1:] for row in rows])
        for row, its_scores in zip(rows, scores, strict=True):
            row.advance(its_scores)


def generate(
    model: Any, rows: Sequence[BatchRow], stopping: Callable[[], bool] = lambda: False
) -> None:
    """Decode the rows to their end as one padded batch, which no new row can join."""

    def sample(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        tokens = [0 if row.done else row.advance(scores[i]) for i, row in enumerate(rows)]
        chosen = torch.tensor(tokens, device=scores.device)[:, None]
        return torch.zeros_like(scores).scatter(1, chosen, 1.0)

    def finished(tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        over = stopping() or all(row.done for row in rows)
        return torch.full((len(rows),), over, device=tokens.device)

    prompts = {"input_ids": [row.tokens for row in rows]}
    batch = rows[0].tokenizer.pad(prompts, padding_side="left", return_tensors="pt")
    model.generate(
        **batch.to(model.device),
        **_adapters(model, rows),
        max_new_tokens=max(row.room for row in rows),
        do_sample=False,
        logits_processor=[sample],
        stopping_criteria=[finished],
    )


@torch.inference_mode()
def read(model: Any, row: BatchRow) -> None:
    """Read a given reply in one plain pass."""
    tokens = torch.tensor([row.tokens[:-1]], device=model.device)
    output = model(tokens, output_hidden_states=True, use_cache=False, **_adapters(model, [row]))
    row.gather(_probed(output)[0], 0)
    row.finish(str(row.job.reply))


def _probed(output: Any) -> torch.Tensor:
    """The hidden states of the layer that a probe reads. The first are the embeddings."""
    states: torch.Tensor = output.hidden_states[
        round(PROBED_DEPTH * (len(output.hidden_states) - 1))
    ]
    return states


def _read_prompt(model: Any, pool: PagePool, row: BatchRow, batch: Sequence[BatchRow]) -> None:
    """Prefill all but a row's last token, reusing the longest prefix that a peer has cached."""
    wanted = row.tokens[:-1]
    common = wanted if row.job.reply is None else row.prompt  # A cache has no hidden states.
    shared = {
        sum(takewhile(bool, map(eq, common, peer.tokens[: peer.cache.length]))): peer.cache
        for peer in batch
        if peer.job.adapter == row.job.adapter
    }
    row.cache = pool.prefix(shared[max(shared)], max(shared))
    rest = torch.tensor(wanted[row.cache.length :])
    chunks = rest.tensor_split(math.ceil(len(rest) / CHUNK)) if len(rest) else ()
    for chunk in chunks:
        scores = _forward(model, pool, [row], [chunk.tolist()])
        if row.fail_on_overflow(scores[0]):
            row.cache = RowCache()  # The overflow may have spread to tokens that a peer shares.
            return


@torch.inference_mode()
def _forward(
    model: Any, pool: PagePool, rows: Sequence[BatchRow], tokens: list[list[int]]
) -> torch.Tensor:
    """Run one forward pass on equally many tokens a row, and return the next token's scores."""
    count, gathers = len(tokens[0]), any(row.job.gathers for row in rows)
    paged = Pass(pool, [row.cache for row in rows], count, model.device)
    output = model(
        input_ids=torch.tensor(tokens, device=model.device),
        position_ids=paged.positions,
        paged=paged,
        use_cache=False,
        logits_to_keep=1,
        output_hidden_states=gathers,
        **_adapters(model, rows),
    )
    for position, row in enumerate(rows):
        if row.job.gathers:
            row.gather(_probed(output)[position], row.cache.length)
        row.cache.length += count
    scores: torch.Tensor = output.logits[:, -1].cpu()
    return scores


def _adapters(model: Any, rows: Sequence[BatchRow]) -> dict[str, list[str]]:
    """Return the argument that names each row's adapter, if the model is a PEFT wrapper."""
    names = [row.job.adapter.name if row.job.adapter else "__base__" for row in rows]
    return {} if isinstance(model, PreTrainedModel) else {"adapter_names": names}


class Batching:
    """Decodes rows with paged attention if it can, else as a padded batch, else one by one."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        precision: torch.dtype,
        window: int,
        stopping: Callable[[], bool],
    ) -> None:
        self._stopping = stopping
        switch = _rope_switch(model.config.get_text_config())
        self._padded_limit = min(window, switch)
        agrees = _trial(model, tokenizer, TOLERANCE[precision])
        self.paged = switch >= window and use_pages(model)
        if self.paged and not agrees(partial(_step_through, model)):
            model.set_attn_implementation("sdpa")
            self.paged = False
        self.padded = not self.paged and agrees(partial(generate, model))

    def advance(self, model: Any, pool: PagePool, rows: Sequence[BatchRow]) -> None:
        """With pages, write one token in each row. Otherwise, finish them all."""
        if self.paged:
            step(model, pool, rows)
            return
        for row in rows:
            if row.job.reply is not None and not row.done:
                read(model, row)
        if not (rows := [row for row in rows if row.job.reply is None]):
            return
        # A row that has ended is still fed until the whole batch has.
        length = max(len(row.prompt) for row in rows) + max(row.room for row in rows)
        together = self.padded and length <= self._padded_limit
        for batch in [rows] if together else [[row] for row in rows]:
            if not self._stopping():
                generate(model, batch, self._stopping)


def _rope_switch(config: Any) -> float:
    """The length past which LongRoPE encodes every position anew, in all rows of a batch.

    No short trial shows this. Dynamic RoPE does the same, but only past the context window.
    """
    rope = getattr(config, "rope_parameters", None) or {}
    by_layer_type = [value for value in rope.values() if isinstance(value, dict)]
    switches = [
        each["original_max_position_embeddings"]
        for each in by_layer_type or [rope]
        if each.get("rope_type") == "longrope"
    ]
    return float(min(switches, default=math.inf))


class _TrialRow(BatchRow):
    """A row that records its scores, and always writes tokens from its own prompt."""

    def __init__(self, prompt: list[int], tokenizer: Any) -> None:
        job = Job([{"role": "user", "content": "?"}], 0, 0.0, 1.0, TRIAL_STEPS)
        super().__init__(job, tokenizer, stops=set(), window=2**17)
        self.prompt = prompt
        self.scores: list[torch.Tensor] = []

    def _draw(self, scores: torch.Tensor) -> int:
        self.scores.append(scores.nan_to_num(neginf=0))
        return self.prompt[len(self.scores)]


def _trial(model: Any, tokenizer: Any, tolerance: float) -> Callable[[Way], bool]:
    """Return a test of whether a way of batching matches transformers' unbatched scores."""
    tokens = tokenizer.encode(TRIAL_TEXT)[:12]
    prompts = [tokens, tokens[:4] + tokens[-3:]]  # Unequal, and with a prefix to share.

    def scores(way: Way) -> torch.Tensor | None:
        try:
            rows = [_TrialRow(prompt, tokenizer) for prompt in prompts]
            way(rows)
            return torch.stack([torch.stack(row.scores) for row in rows])
        except Exception:  # An architecture that cannot be run this way may raise anything.
            return None

    def one_by_one(rows: Sequence[BatchRow]) -> None:
        for row in rows:
            generate(model, [row])

    expected = scores(one_by_one)

    def agrees(way: Way) -> bool:
        found = scores(way)
        if expected is None or found is None or found.shape != expected.shape:
            return False
        error = (found - expected).std(-1) / expected.std(-1)
        return bool(error.max() <= tolerance)

    return agrees


def _step_through(model: Any, rows: Sequence[BatchRow]) -> None:
    pool = PagePool()
    for _ in range(TRIAL_STEPS):
        step(model, pool, rows)
