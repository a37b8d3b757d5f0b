"""Compare JSON values, and match up the items of several lists."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence, Set
from decimal import Decimal
from typing import Any

from moot.answers.text import is_code

ABSENT: Any = type("Absent", (), {})()
"""Stands for a key that an object lacks. It is the same answer as null."""

_MAX_NEIGHBOURS = 16

Slot = dict[int, int]
"""Matching items of several lists, as {list number: position in that list}."""
Leaves = frozenset[Hashable]


class Figure(str):
    """A number that is written as text, as a Decimal is."""


class LongNumber(float):
    """A JSON number that has more digits than a float holds."""

    digits: str


class Unordered(list[Any]):
    """A list that the schema says is a set."""


class Object(dict[str, Any]):
    variant: Hashable = None
    """Which of a union's objects it is."""
    prose: Set[str] = frozenset()
    """Its keys that only explain the others, and are not voted on."""


def number_of(digits: str) -> float:
    """Parse a JSON number. `2.0` becomes 2, and one too long for a float keeps its digits."""
    number = float(digits)
    if Decimal(repr(number)) == Decimal(digits):
        return int(number) if number.is_integer() else number
    long = LongNumber(number)
    long.digits = digits
    return long


def identity(value: Any, ordered: bool = True) -> Hashable:
    """A key to compare a value by. It ignores case, spacing, the order of keys, and prose."""
    if isinstance(value, dict):
        prose, keys = getattr(value, "prose", ()), folded_keys([value])
        given = (key for key, part in value.items() if part is not None and key not in prose)
        return "object", frozenset((keys[key], identity(value[key], ordered)) for key in given)
    if isinstance(value, list | tuple):
        items = [identity(item, ordered) for item in value]
        if isinstance(value, Unordered) or not (ordered or isinstance(value, tuple)):
            return "set", frozenset(Counter(items).items())
        return "list", tuple(items)
    if isinstance(value, Figure | float | int) and not isinstance(value, bool):
        return "number", Decimal(str(value))
    if isinstance(value, str):
        return "text", value.strip() if is_code(value.strip()) else _folded(value)
    return None if value is None or value is ABSENT else ("truth", value)


def folded_keys(objects: Collection[Mapping[str, Any]]) -> dict[str, str]:
    """Map each key to its form without case or spacing, unless two of one object would clash."""
    is_safe = all(len(set(map(_folded, one))) == len(one) for one in objects)
    return {key: _folded(key) if is_safe else key for one in objects for key in one}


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

    Equal items go together first. Then the most similar slots are joined, if no list is in both.
    """
    slots = _equal_items(lists)
    held = [[_leaf_set(item) for item in items] for items in lists]
    counts = [Counter(leaf for item in items for leaf in item) for items in held]
    # A value that recurs within a list, such as a currency, does not tell its items apart.
    common = frozenset(leaf for count in counts for leaf, times in count.items() if times > 1)
    unfilled = {
        place: held[min(slot)][slot[min(slot)]]
        for place, slot in enumerate(slots)
        if len(slot) < len(lists)
    }

    def likeness(a: int, b: int) -> tuple[float, int, int, float]:
        """Rank a pair for joining. Fuller slots win ties: one slip is likelier than two."""
        shared = unfilled[a] & unfilled[b]
        share = len(shared) / max(len(unfilled[a]), len(unfilled[b]), 1)
        distance = abs(_position(slots[a]) - _position(slots[b]))
        return share, len(slots[a]) + len(slots[b]), len(shared - common), -distance

    neighbours = _neighbours(unfilled, slots)
    pairs = [(a, b) for a, b in neighbours if _may_match(unfilled[a], unfilled[b], common)]
    home = {place: [place] for place in unfilled}  # The slots that have been joined share a list.
    for a, b in sorted(pairs, key=lambda pair: likeness(*pair), reverse=True):
        kept, joining = home[a][0], home[b][0]
        if slots[kept].keys().isdisjoint(slots[joining]):
            slots[kept], slots[joining] = slots[kept] | slots[joining], {}
            home[a] += home[b]
            home |= dict.fromkeys(home[b], home[a])
    everywhere = common.intersection(*(item for items in held for item in items))
    parted = (part for slot in slots for part in _split_unrelated(slot, lists, everywhere))
    return sorted(filter(None, parted), key=_position)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _neighbours(unfilled: Mapping[int, Leaves], slots: Sequence[Slot]) -> list[tuple[int, int]]:
    """The pairs of slots that share a value. For a widely shared value, only the nearest pairs."""
    holders: dict[Hashable, list[int]] = {}
    for place in sorted(unfilled, key=lambda place: _position(slots[place])):
        for leaf in unfilled[place]:
            holders.setdefault(leaf, []).append(place)
    return sorted(
        {
            (min(a, b), max(a, b))
            for places in holders.values()
            for n, a in enumerate(places, 1)
            for b in places[n : n + _MAX_NEIGHBOURS]
        }
    )


def _split_unrelated(slot: Slot, lists: Sequence[list[Any]], everywhere: Leaves) -> list[Slot]:
    """Move an item that shares a value only by chance, such as a count of 1, to its own slot."""
    items = {n: lists[n][position] for n, position in slot.items()}
    held = {n: _leaf_set(item) for n, item in items.items()}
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
        for position, item in enumerate(identity(item, ordered=False) for item in items):
            copies[item] += 1
            slots.setdefault((item, copies[item]), {})[n] = position
    return list(slots.values())


def _position(slot: Slot) -> float:
    return sum(slot.values()) / len(slot)


def _leaf_set(item: Any) -> Leaves:
    return frozenset((path, identity(leaf)) for path, leaf in leaves(item))


def _may_match(a: Leaves, b: Leaves, common: Leaves) -> bool:
    """Whether two items share most of their values, or one value that no other item has."""
    shared = a & b
    return 2 * len(shared) > max(len(a), len(b)) or not shared <= common
