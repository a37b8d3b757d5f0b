"""The keys and values of a batch's rows, in pages that rows with a common prefix share.

transformers' caches hold one padded tensor for the whole batch. With pages, rows join and leave at
any step, and nothing is copied as a row grows.
"""

from dataclasses import dataclass, field
from itertools import count
from weakref import WeakValueDictionary

import torch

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


class Pool:
    def __init__(self) -> None:
        self._taken: WeakValueDictionary[int, Page] = WeakValueDictionary()
        self._layers: dict[int, Layer] = {}
        self._size = 0

    def make_room(self, cache: RowCache, tokens: int) -> None:
        while len(cache.pages) * PAGE < cache.length + tokens:
            cache.pages.append(self._take())

    @torch.inference_mode()
    def prefix(self, cache: RowCache, length: int) -> RowCache:
        """The start of a cache. Its full pages are shared, since no row writes in one again."""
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
