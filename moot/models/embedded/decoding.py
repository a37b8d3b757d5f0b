"""The two ways of taking a batch of rows forward."""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile
from operator import eq
from typing import Any

import torch
from transformers import PreTrainedModel

from moot.models.embedded.attention import Pass
from moot.models.embedded.pages import Pool, RowCache
from moot.models.embedded.rows import Row

CHUNK = 256
"""A prompt is read in equal parts of at most this many tokens, which bounds attention's memory."""


def step(model: Any, pool: Pool, rows: Sequence[Row]) -> None:
    """Write one more token in each row, after reading the tokens of those that have no cache."""
    for row in rows:
        if not row.cache.length and not row.done:
            _read_prompt(model, pool, row, rows)
    if rows := [row for row in rows if not row.done]:
        scores = _forward(model, pool, rows, [(row.written or row.prompt)[-1:] for row in rows])
        for row, its_scores in zip(rows, scores, strict=True):
            row.advance(its_scores)


def generate(model: Any, rows: Sequence[Row], stopping: Callable[[], bool] = lambda: False) -> None:
    """Finish the rows as one padded batch, which none can join."""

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


def _read_prompt(model: Any, pool: Pool, row: Row, batch: Sequence[Row]) -> None:
    """Read all but the last token, which goes with the batch. What a peer has read is reused."""
    wanted = row.tokens[:-1]
    shared = {
        sum(takewhile(bool, map(eq, wanted, peer.tokens[: peer.cache.length]))): peer.cache
        for peer in batch
        if peer.job.adapter == row.job.adapter
    }
    row.cache = pool.prefix(shared[max(shared)], max(shared))
    rest = torch.tensor(wanted[row.cache.length :])
    for chunk in rest.tensor_split(math.ceil(len(rest) / CHUNK)) if len(rest) else ():
        scores = _forward(model, pool, [row], [chunk.tolist()])
        if row.fail_on_overflow(scores[0]):
            row.cache = RowCache()  # The overflow may have spread to tokens that a peer shares.
            return


@torch.inference_mode()
def _forward(model: Any, pool: Pool, rows: Sequence[Row], tokens: list[list[int]]) -> torch.Tensor:
    """Feed each row as many tokens as the others, and give the scores of the next."""
    count = len(tokens[0])
    paged = Pass(pool, [row.cache for row in rows], count, model.device)
    output = model(
        input_ids=torch.tensor(tokens, device=model.device),
        position_ids=paged.positions,
        paged=paged,
        use_cache=False,
        logits_to_keep=1,
        **_adapters(model, rows),
    )
    for row in rows:
        row.cache.length += count
    scores: torch.Tensor = output.logits[:, -1].cpu()
    return scores


def _adapters(model: Any, rows: Sequence[Row]) -> dict[str, list[str]]:
    """PEFT's wrapper takes an adapter for each row. A bare model has one at most."""
    names = [row.job.adapter.name if row.job.adapter else "__base__" for row in rows]
    return {} if isinstance(model, PreTrainedModel) else {"adapter_names": names}
