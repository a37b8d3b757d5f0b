"""Merge several objects by voting on each field."""

import json
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from moot.forms.values import ABSENT, Figure, Slot, Unordered, align, folded_keys, identity

ByVoter = Mapping[int, Any]
"""Each voter's value at one place in the object."""


@dataclass
class Field:
    """The result of the vote at one place in an object."""

    path: str
    """Such as `items[0].price`."""
    value: Any
    backers: set[int]
    """The voters who gave this value. For a list: in this order, and with no extra item."""
    margin: float
    parts: list["Field"] = field(default_factory=list)
    is_prose: bool = False
    """Whether it is free text, which follows the other fields and does not count in agreement."""

    def walk(self) -> list["Field"]:
        """Itself, and every field within it."""
        return [self, *(inner for part in self.parts for inner in part.walk())]

    def voted(self) -> list["Field"]:
        return [one for one in self.walk() if not one.is_prose]


def merge(objects: Sequence[Any], weights: Sequence[float]) -> Field:
    """Vote field by field, and return the winning object's root field."""
    return _vote("", dict(enumerate(objects)), weights)


def backing_of(chosen: Any, objects: Sequence[Any]) -> Field:
    """The fields of `chosen`, each backed by the objects that have the same value there."""
    whole = _vote("", dict(enumerate([chosen, *objects], -1)), [*[0.0] * len(objects), 1.0])
    for part in whole.walk():
        part.backers.discard(-1)
    return whole


def _vote(path: str, given: ByVoter, weights: Sequence[float]) -> Field:
    ranked = _groups({voter: _kind(value) for voter, value in given.items()}, weights)
    margin = _margin(ranked, weights)
    winners = {voter: given[voter] for voter in ranked[0]}
    won = Field(path, winners[ranked[0][0]], set(winners), margin)
    if isinstance(won.value, dict):
        _vote_on_keys(won, winners, weights)
    elif isinstance(won.value, list):
        _vote_on_list(won, winners, weights)
    elif isinstance(won.value, tuple):
        _vote_on_positions(won, winners, weights)
    else:
        won.value = _commonest_spelling(winners, weights)
    return won


def _kind(value: Any) -> Hashable:
    """A key shared by values that are equal, or that can be voted on part by part."""
    if isinstance(value, tuple):
        return tuple, len(value)
    if isinstance(value, dict):
        return dict, getattr(value, "variant", None)
    return list if isinstance(value, list) else identity(value)


def _vote_on_positions(won: Field, rows: ByVoter, weights: Sequence[float]) -> None:
    for n in range(len(won.value)):
        given = {voter: row[n] for voter, row in rows.items()}
        won.parts.append(_vote(f"{won.path}[{n}]", given, weights))
    won.value = tuple(part.value for part in won.parts)


def _vote_on_keys(won: Field, objects: ByVoter, weights: Sequence[float]) -> None:
    """Vote on each key. Ties and prose go to the voter who agrees most on the other keys."""
    folded = folded_keys(objects.values())
    spellings: dict[str, dict[int, str]] = {}
    for voter, one in objects.items():
        for key in one:
            spellings.setdefault(folded[key], {})[voter] = key
    keys = {_commonest_spelling(spelt, weights): spelt for spelt in spellings.values()}
    prose = keys.keys() & {key for one in objects.values() for key in getattr(one, "prose", ())}

    def vote(key: str, voters: Sequence[int]) -> Field:
        given = {voter: objects[voter].get(keys[key].get(voter), ABSENT) for voter in voters}
        return _vote(f"{won.path}.{key}" if won.path else key, given, weights)

    def support(voter: int) -> int:
        return sum(voter in one.backers for part in parts.values() for one in part.voted())

    parts = {key: vote(key, list(objects)) for key in keys if key not in prose}
    tied = [key for key, part in parts.items() if not part.margin and not part.parts]
    parts = {key: part for key, part in parts.items() if key not in tied}
    ranked = sorted(objects, key=lambda voter: -support(voter))
    parts |= {key: vote(key, ranked) for key in tied}
    best = [voter for voter in ranked if support(voter) == max(map(support, ranked))]
    parts |= {key: replace(vote(key, best), is_prose=True) for key in prose}
    won.parts = [parts[key] for key in keys]
    values = {key: parts[key].value for key in keys if parts[key].value is not ABSENT}
    won.value = copy(won.value)  # A copy keeps the `variant` and `prose` attributes.
    won.value.clear()
    won.value.update(values)


def _vote_on_list(won: Field, lists: ByVoter, weights: Sequence[float]) -> None:
    kind, half = type(won.value), _weight(list(lists), weights) / 2
    alike = _groups({voter: len(items) for voter, items in lists.items()}, weights)
    items = [item for one in lists.values() for item in one]
    is_series = kind is not Unordered and all(type(item) in (int, float, Figure) for item in items)
    if is_series and _weight(alike[0], weights) > half:  # Numbers are matched by position.
        won.backers, won.margin = set(alike[0]), min(won.margin, _margin(alike, weights))
        won.value = lists[alike[0][0]]
        _vote_on_positions(won, {voter: lists[voter] for voter in alike[0]}, weights)
    else:
        _vote_on_items(won, lists, weights)
    won.value = kind(won.value)


def _vote_on_items(won: Field, lists: ByVoter, weights: Sequence[float]) -> None:
    """Keep the items that most lists have. If there are none, keep the best supported list."""
    voters, kept = list(lists), []
    support = dict.fromkeys(voters, 0.0)
    heaviest = max(voters, key=weights.__getitem__)
    for slot in align(list(lists.values())):
        positions = {voters[n]: slot[n] for n in sorted(slot)}
        weight = _weight(list(positions), weights)
        for voter in positions:
            support[voter] += weight / len(lists[voter])
        lead = round(2 * weight - _weight(voters, weights), 9)
        won.margin = min(won.margin, abs(lead))
        if lead > 0 or (lead == 0 and heaviest in positions):
            kept.append(positions)
        else:
            won.backers -= positions.keys()
    if not kept and all(lists.values()):
        best = max(voters, key=lambda voter: round(support[voter], 9))
        kept = [{best: at} for at in range(len(lists[best]))]
        won.backers, won.margin = {best}, 0.0
    for n, positions in enumerate(_vote_on_order(won, kept, lists, weights)):
        given = {voter: lists[voter][at] for voter, at in positions.items()}
        won.parts.append(_vote(f"{won.path}[{n}]", given, weights))
    won.value = [part.value for part in won.parts]


def _vote_on_order(
    won: Field, kept: list[Slot], lists: ByVoter, weights: Sequence[float]
) -> list[Slot]:
    """Sort the kept items into the order that most voters gave. Orders are never averaged."""
    orders = {}
    for voter in lists:
        held = {slot[voter]: n for n, slot in enumerate(kept) if voter in slot}
        orders[voter] = tuple(held[at] for at in sorted(held))

    def followers(order: Sequence[int]) -> list[int]:
        places = {n: place for place, n in enumerate(order)}
        shared = {v: [places[n] for n in own if n in places] for v, own in orders.items()}
        return [voter for voter in lists if shared[voter] == sorted(shared[voter])]

    longest = max(map(len, orders.values()))
    fullest = {voter: order for voter, order in orders.items() if len(order) == longest}
    order = list(orders[_groups(fullest, weights)[0][0]])
    for n in sorted(set(range(len(kept))) - set(order)):  # Each goes after its predecessor.
        own = orders[next(iter(kept[n]))]
        before = [other for other in own[: own.index(n)] if other in order]
        order.insert(order.index(before[-1]) + 1 if before else 0, n)
    if not isinstance(won.value, Unordered):
        agreeing = followers(order)
        others = _groups({v: own for v, own in orders.items() if v not in agreeing}, weights)
        won.backers &= set(agreeing)
        won.margin = min(won.margin, max(0.0, _margin([agreeing, *others], weights)))
    return [kept[n] for n in order]


def _groups(kinds: Mapping[int, Hashable], weights: Sequence[float]) -> list[list[int]]:
    """Group the voters by kind, with the heaviest group first."""
    groups: dict[Hashable, list[int]] = {}
    for voter, kind in kinds.items():
        groups.setdefault(kind, []).append(voter)
    return sorted(groups.values(), key=lambda group: -_weight(group, weights))


def _margin(groups: Sequence[list[int]], weights: Sequence[float]) -> float:
    return _weight(groups[0], weights) - _weight(groups[1] if groups[1:] else [], weights)


def _commonest_spelling(given: ByVoter, weights: Sequence[float]) -> Any:
    spelt = {voter: json.dumps(value, default=repr) for voter, value in given.items()}
    return given[_groups(spelt, weights)[0][0]]


def _weight(voters: Sequence[int], weights: Sequence[float]) -> float:
    return round(sum(weights[voter] for voter in voters), 9)
