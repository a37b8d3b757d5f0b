"""Attention in which each row of a batch keeps its own keys and values.

transformers' caches hold one padded tensor for the whole batch. With a cache for each row, rows
join and leave at any step, no padding is read, and a row can start from another's prefix.
"""

import math
from typing import Any

import torch
from torch.nn.functional import pad
from transformers import AttentionInterface, DynamicCache, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward

BLOCK = 32
"""A cache grows by this many tokens at a time, so that it is seldom copied and has few shapes."""


class RowCache:
    def __init__(self) -> None:
        self.length = 0
        self._tensors: dict[tuple[int, str], torch.Tensor] = {}

    def prefix(self, length: int) -> "RowCache":
        """It shares this cache's memory, and has no room: so its first write makes a copy."""
        shorter = RowCache()
        shorter.length = length
        shorter._tensors = {name: held[:, :, :length] for name, held in self._tensors.items()}
        return shorter

    def extend(self, name: tuple[int, str], new: torch.Tensor) -> torch.Tensor:
        """Write a layer's keys or values after those held. Give all, with zeros to fill a block."""
        start, end = self.length, self.length + new.shape[2]
        held = self._tensors.get(name, new[:, :, :0])
        if held.shape[2] < end:
            room = math.ceil(end / BLOCK) * BLOCK - start
            held = self._tensors[name] = pad(held[:, :, :start], (0, 0, 0, room)).contiguous()
        held[:, :, start:end] = new
        return held


def use_row_caches(model: Any) -> bool:
    """Make a model take `row_caches`, if all of its layers are plain causal attention."""
    plain = all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)
    if not (
        plain and model.is_backend_compatible() and model.config._attn_implementation == "sdpa"
    ):
        return False
    AttentionInterface.register("moot_rows", _attend)
    model.set_attn_implementation("moot_rows")
    return True


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    row_caches: list[RowCache],
    **options: Any,
) -> tuple[torch.Tensor, None]:
    outputs, new = [], query.shape[2]
    by_matmul = new == 1 and query.is_cpu and query.dtype == torch.bfloat16
    for row, cache in enumerate(row_caches):
        asked, end = query[row, None], cache.length + new
        keys = cache.extend((module.layer_idx, "keys"), key[row, None])
        values = cache.extend((module.layer_idx, "values"), value[row, None])
        if by_matmul:
            outputs.append(_one_token(asked, keys, values, end, options.get("scaling")))
            continue
        mask = None
        if new > 1 and cache.length:  # SDPA's own causal mask assumes that nothing came before.
            mask = query.new_ones(1, 1, new, end, dtype=torch.bool).tril(cache.length)
        held = keys[:, :, :end], values[:, :, :end]
        outputs.append(sdpa_attention_forward(module, asked, *held, mask, **options)[0])
    return torch.cat(outputs), None


def _one_token(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, end: int, scaling: float | None
) -> torch.Tensor:
    """On a CPU in bfloat16, oneDNN's products over whole blocks take a third of SDPA's time."""
    _, heads, _, width = query.shape
    scores = query.reshape(1, keys.shape[1], -1, width) @ keys.mT * (scaling or width**-0.5)
    scores[..., end:] = -math.inf
    return (scores.softmax(-1) @ values).reshape(1, 1, heads, -1)
