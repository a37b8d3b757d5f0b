"""Comparing JSON values, and pairing off the items of lists."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from itertools import combinations
from typing import Any

ABSENT: Any = type("Absent", (), {})()
"""Stands for a key that an object lacks. It is the same answer as null."""

Slot = dict[int, int]
"""The items that stand for one thing: by list, the item's position in it."""
Leaves = frozenset[Hashable]


class Figure(str):
    """A number that is written as text, as a Decimal is."""


def identity(value: Any) -> Hashable:
    """The same for any case and spacing of text, and any order of keys and a list's items."""
    if isinstance(value, dict):
        given = ((key, identity(part)) for key, part in value.items() if part is not None)
        return "object", frozenset(given)
    if isinstance(value, list):
        return "list", frozenset(Counter(map(identity, value)).items())
    if isinstance(value, tuple):
        return "row", tuple(map(identity, value))
    if isinstance(value, Figure | float | int) and not isinstance(value, bool):
        return "number", Decimal(str(value))
    if isinstance(value, str):
        return "text", " ".join(value.casefold().split())
    return None if value is None or value is ABSENT else ("truth", value)


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each plain value, with the keys that lead to it."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from leaves(part, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    elif isinstance(value, tuple):
        for position, item in enumerate(value):
            yield from leaves(item, (*path, str(position)))
    elif value is not None:
        yield path, value


def depth(value: Any) -> int:
    level, levels = [value], 0
    while level := [one for one in level if isinstance(one, dict | list)]:
        level = [part for one in level for part in (one.values() if isinstance(one, dict) else one)]
        levels += 1
    return levels


def align(lists: Sequence[list[Any]]) -> list[Slot]:
    """Sort several lists' items into slots, by what they hold and not by where they are.

    Equal items go together first. Then the likest slots are joined, if no list is in both.
    """
    slots = _equal_items(lists)
    held = [[_held(item) for item in items] for items in lists]
    counts = [Counter(leaf for item in items for leaf in item) for items in held]
    # A value that recurs within a list, such as a currency, does not tell its items apart.
    common = frozenset(leaf for count in counts for leaf, times in count.items() if times > 1)
    unfilled = {
        place: held[min(slot)][slot[min(slot)]]
        for place, slot in enumerate(slots)
        if len(slot) < len(lists)
    }

    def promise(a: int, b: int) -> tuple[float, int, int, float]:
        """A slip in one reply is likelier than the same invention in two."""
        shared = unfilled[a] & unfilled[b]
        share = len(shared) / max(len(unfilled[a]), len(unfilled[b]), 1)
        distance = abs(_position(slots[a]) - _position(slots[b]))
        return share, len(slots[a]) + len(slots[b]), len(shared - common), -distance

    pairs = [
        (a, b)
        for a, b in combinations(unfilled, 2)
        if _may_be_one(unfilled[a], unfilled[b], common)
    ]
    home = list(range(len(slots)))
    for a, b in sorted(pairs, key=lambda pair: promise(*pair), reverse=True):
        kept, joining = home[a], home[b]
        if slots[kept].keys().isdisjoint(slots[joining]):
            slots[kept], slots[joining] = slots[kept] | slots[joining], {}
            home = [kept if place == joining else place for place in home]
    everywhere = common.intersection(*(item for items in held for item in items))
    parted = (part for slot in slots for part in _without_strangers(slot, lists, everywhere))
    return sorted(filter(None, parted), key=_position)


def _without_strangers(slot: Slot, lists: Sequence[list[Any]], everywhere: Leaves) -> list[Slot]:
    """An item that only happens to share a value, such as a count of 1, gets a slot of its own."""
    items = {n: lists[n][position] for n, position in slot.items()}
    held = {n: _held(item) for n, item in items.items()}
    counts = Counter(leaf for values in held.values() for leaf in values)
    shared = frozenset(leaf for leaf, times in counts.items() if times > 1)

    def belongs(n: int) -> bool:
        telling = held[n] - everywhere
        texts = [(path, identity(leaf)) for path, leaf in leaves(items[n]) if type(leaf) is str]
        name = next((text for text in texts if text in telling), None)
        is_alike = 2 * len(telling & shared) >= len(telling)
        if name is None:
            return is_alike or 2 * len(held[n] & shared) > len(held[n])
        return name in shared or (is_alike and 2 * len(held[n] & shared) > len(held[n]))

    kept = {n: position for n, position in slot.items() if belongs(n)}
    return [kept, *({n: position} for n, position in slot.items() if n not in kept)]


def _equal_items(lists: Sequence[list[Any]]) -> list[Slot]:
    slots: dict[Hashable, Slot] = {}
    for n, items in enumerate(lists):
        copies: Counter[Hashable] = Counter()
        for position, item in enumerate(map(identity, items)):
            copies[item] += 1
            slots.setdefault((item, copies[item]), {})[n] = position
    return list(slots.values())


def _position(slot: Slot) -> float:
    return sum(slot.values()) / len(slot)


def _held(item: Any) -> Leaves:
    return frozenset((path, identity(leaf)) for path, leaf in leaves(item))


def _may_be_one(a: Leaves, b: Leaves, common: Leaves) -> bool:
    """They share most of their values, or one that no other item has."""
    shared = a & b
    return 2 * len(shared) > max(len(a), len(b)) or not shared <= common
