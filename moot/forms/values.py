"""Comparing JSON values, and pairing off the items of lists."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

ABSENT: Any = type("Absent", (), {})()
"""Stands for a key that an object lacks. It is the same answer as null."""

Slot = dict[int, int]
"""The items that stand for one thing: by list, the item's position in it."""
Leaves = frozenset[Hashable]


def identity(value: Any) -> Hashable:
    """The same for any case and spacing of text, and any order of keys and items."""
    if isinstance(value, dict):
        given = ((key, identity(part)) for key, part in value.items() if part is not None)
        return "object", frozenset(given)
    if isinstance(value, list):
        return "list", frozenset(Counter(map(identity, value)).items())
    if isinstance(value, str):
        return "text", " ".join(value.casefold().split())
    return None if value is None or value is ABSENT else (isinstance(value, bool), value)


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each plain value, with the keys that lead to it."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from leaves(part, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    elif value is not None:
        yield path, value


def depth(value: Any) -> int:
    level, levels = [value], 0
    while level := [one for one in level if isinstance(one, dict | list)]:
        level = [part for one in level for part in (one.values() if isinstance(one, dict) else one)]
        levels += 1
    return levels


def align(lists: Sequence[list[Any]]) -> list[Slot]:
    """Sort several lists' items into slots, by what they hold and not by where they are."""
    held = [[_held(item) for item in items] for items in lists]
    counts = [Counter(leaf for item in items for leaf in item) for items in held]
    # A value that recurs within a list, such as a currency, does not tell its items apart.
    common = frozenset(leaf for count in counts for leaf, times in count.items() if times > 1)

    def typicality(n: int) -> int:
        return sum((counts[n] & other).total() for other in counts)

    slots: list[Slot] = []
    for n in sorted(range(len(lists)), key=typicality, reverse=True):
        pairs = [
            (-likeness, abs(position - at), position, place)
            for place, slot in enumerate(slots)
            for other, at in slot.items()
            for position, item in enumerate(held[n])
            if (likeness := _likeness(item, held[other][at], common))
        ]
        unplaced = dict.fromkeys(range(len(held[n])))
        for *_, position, place in sorted(pairs):
            if position in unplaced and n not in slots[place]:
                slots[place][n] = position
                del unplaced[position]
        slots += [{n: position} for position in unplaced]
    return sorted(slots, key=lambda slot: (sum(slot.values()) / len(slot), slot[min(slot)]))


def _held(item: Any) -> Leaves:
    """The whole is among them, so that only equal items are wholly alike."""
    return frozenset([identity(item), *((path, identity(leaf)) for path, leaf in leaves(item))])


def _likeness(a: Leaves, b: Leaves, common: Leaves) -> float:
    if a == b:
        return 2
    shared = a & b
    share = len(shared) / max(len(a) - 1, len(b) - 1, 1)
    return share if share > 0.5 or not shared <= common else 0
