"""Paged attention for a whole batch. Rows with a common prefix share their keys and values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch.nn.functional import embedding_bag
from transformers import AttentionInterface, DynamicCache, DynamicLayer

PAGE = 64
"""Tokens in a page."""
SPARE = 1.5
"""The pool grows to this many times what it needs, so that it is seldom copied."""


@dataclass(frozen=True)
class Page:
    """A place in the pool, which is free again once no row refers to it."""

    number: int


@dataclass
class RowCache:
    pages: list[Page] = field(default_factory=list)
    length: int = 0


@dataclass(frozen=True)
class Layer:
    keys: torch.Tensor
    """(page, head, feature, token). In float32, since scores come out in the keys' dtype."""
    values: torch.Tensor
    """(page, head, token, feature)"""


class PagePool:
    def __init__(self) -> None:
        self._taken: WeakValueDictionary[int, Page] = WeakValueDictionary()
        self._layers: dict[int, Layer] = {}
        self._size = 0

    def make_room(self, cache: RowCache, tokens: int) -> None:
        while len(cache.pages) * PAGE < cache.length + tokens:
            cache.pages.append(self._take())

    @torch.inference_mode()
    def prefix(self, cache: RowCache, length: int) -> RowCache:
        """Return a cache of the first `length` tokens. Full pages never change, so are shared."""
        full, rest = divmod(length, PAGE)
        pages = cache.pages[:full]
        if rest:
            pages.append(self._take())
            for layer in self._layers.values():
                for held in (layer.keys, layer.values):
                    held[pages[-1].number] = held[cache.pages[full].number]
        return RowCache(pages, length)

    def layer(self, index: int, key: torch.Tensor, value: torch.Tensor) -> Layer:
        """A layer's pages, made on first use to suit its keys and values."""
        if index not in self._layers:
            self._layers[index] = Layer(
                key.float().new_empty(self._size, key.shape[1], key.shape[3], PAGE),
                value.new_empty(self._size, value.shape[1], PAGE, value.shape[3]),
            )
        return self._layers[index]

    def _take(self) -> Page:
        page = Page(next(number for number in count() if number not in self._taken))
        self._taken[page.number] = page
        if page.number >= self._size:
            self._size = int((page.number + 1) * SPARE)
            for index, layer in self._layers.items():
                self._layers[index] = Layer(self._grown(layer.keys), self._grown(layer.values))
        return page

    @torch.inference_mode()
    def _grown(self, held: torch.Tensor) -> torch.Tensor:
        grown = held.new_empty(self._size, *held.shape[1:])
        grown[: len(held)] = held
        return grown


def use_pages(model: Any) -> bool:
    """Switch a model to paged attention, if all of its layers are plain causal attention."""
    plain = all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)
    if not (
        plain and model.is_backend_compatible() and model.config._attn_implementation == "sdpa"
    ):
        return False
    AttentionInterface.register("moot_pages", _attend)
    model.set_attn_implementation("moot_pages")
    return True


@dataclass(frozen=True)
class _Bags:
    """The indices and offsets for one `embedding_bag` call."""

    lines: torch.Tensor
    starts: torch.Tensor

    @classmethod
    def of(cls, lines: torch.Tensor, sizes: torch.Tensor) -> "_Bags":
        sizes = sizes.flatten()
        return cls(lines.flatten(), sizes.cumsum(0) - sizes)

    def sums(self, pages: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        table = pages.flatten(0, -2)
        return embedding_bag(
            self.lines, table, self.starts, mode="sum", per_sample_weights=weights.flatten()
        )


@dataclass(frozen=True)
class _Lookup:
    keys: _Bags
    """A bag for each row, page and head. It is empty past the row's last page."""
    values: _Bags
    """A bag for each row and head."""
    held: torch.Tensor
    """Which of the padded scores belong to tokens."""


class Pass:
    """The pages that one forward pass reads and writes, computed once for all the layers."""

    def __init__(self, pool: PagePool, caches: Sequence[RowCache], new: int, device: Any) -> None:
        for cache in caches:
            pool.make_room(cache, new)
        most = max(len(cache.pages) for cache in caches)
        numbers = [[page.number for page in cache.pages] for cache in caches]
        lengths = torch.tensor([cache.length for cache in caches], device=device)
        self.positions = lengths[:, None] + torch.arange(new, device=device)
        self._pool = pool
        self._caches = caches
        self._pages = torch.tensor([n + [-1] * (most - len(n)) for n in numbers], device=device)
        self._written = self._pages.gather(1, self.positions // PAGE), self.positions % PAGE
        self._row_of_page = (self._pages >= 0).nonzero()[:, 0]
        self._beyond = torch.arange(most * PAGE, device=device) > self.positions[:, -1:]
        self._lookups: dict[Any, _Lookup] = {}

    def write(self, index: int, key: torch.Tensor, value: torch.Tensor) -> Layer:
        layer = self._pool.layer(index, key, value)
        page, place = self._written
        layer.keys[page, :, :, place] = key.transpose(1, 2).float()
        layer.values[page, :, place] = value.transpose(1, 2)
        return layer

    def next_tokens(self, layer: Layer, query: torch.Tensor) -> torch.Tensor:
        """Attention for one token in each row."""
        rows, heads = query.shape[:2]
        shape = heads, layer.keys.shape
        if shape not in self._lookups:
            self._lookups[shape] = self._lookup(layer, heads)
        lookup = self._lookups[shape]
        by_page = lookup.keys.sums(layer.keys, query.flatten(1)[self._row_of_page])
        scores = by_page.view(rows, -1, heads, PAGE).transpose(1, 2).reshape(rows, heads, -1)
        shares = scores.masked_fill_(self._beyond[:, None], -math.inf).softmax(-1)
        held = shares.take(lookup.held).to(layer.values.dtype)
        return lookup.values.sums(layer.values, held).view(rows, 1, heads, -1)

    def prompts(self, layer: Layer, query: torch.Tensor) -> torch.Tensor:
        """Attention for several tokens in each row, which must be equally long."""
        end = self._caches[0].length + query.shape[2]
        keys = layer.keys[self._pages].permute(0, 2, 3, 1, 4).flatten(3)[..., :end]
        values = layer.values[self._pages].transpose(1, 2).flatten(2, 3)[:, :, :end]
        later = torch.arange(end, device=query.device) > self.positions[:, None, :, None]
        grouped = query.reshape(*keys.shape[:2], -1, query.shape[3])  # Heads that share keys.
        scores = (grouped @ keys).view(*query.shape[:3], end)
        scores += scores.new_zeros(later.shape).masked_fill_(later, -math.inf)
        attended = scores.softmax(-1).to(values.dtype).view(*grouped.shape[:3], end) @ values
        return attended.view(*query.shape[:3], -1).transpose(1, 2).contiguous()

    def _lookup(self, layer: Layer, heads: int) -> _Lookup:
        _, key_heads, width, _ = layer.keys.shape
        device, in_use = self._pages.device, self._pages >= 0
        key_head = torch.arange(heads, device=device) // (heads // key_heads)
        blocks = self._pages[:, :, None] * key_heads + key_head  # (row, page, head)
        key_lines = blocks[in_use][..., None] * width + torch.arange(width, device=device)
        value_lines = blocks.mT[..., None] * PAGE + torch.arange(PAGE, device=device)
        is_token = ~self._beyond[:, None].expand(-1, heads, -1)
        held = is_token.flatten().nonzero()[:, 0]
        return _Lookup(
            keys=_Bags.of(key_lines, in_use[..., None].expand_as(blocks) * width),
            values=_Bags.of(value_lines.take(held), (self.positions + 1).expand(-1, heads)),
            held=held,
        )


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    paged: Pass,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    layer = paged.write(module.layer_idx, key, value)
    # Some models' scores are so large that 16 bits blur them, or overflow.
    scaled = query.float() * (options.get("scaling") or query.shape[3] ** -0.5)
    attend = paged.next_tokens if query.shape[2] == 1 else paged.prompts
    return attend(layer, scaled), None
