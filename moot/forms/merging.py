"""A vote on each field of several objects."""

import json
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from moot.forms.values import ABSENT, align, identity

Given = Mapping[int, Any]
"""By voter, its value at one place."""


@dataclass
class Field:
    """How the vote went at one place in an object."""

    path: str
    """Such as `items[0].price`."""
    value: Any
    backers: set[int]
    """For a list, those who gave one and added no item to it."""
    margin: float
    parts: list["Field"] = field(default_factory=list)

    def walk(self) -> list["Field"]:
        """Itself, and every field within it."""
        return [self, *(inner for part in self.parts for inner in part.walk())]


def merge(objects: Sequence[Any], weights: Sequence[float]) -> Field:
    """The object that wins field by field. A tie goes to the earlier voter."""
    return _vote("", dict(enumerate(objects)), weights)


def backing_of(chosen: Any, objects: Sequence[Any]) -> Field:
    """The fields of `chosen`, each with those of the objects that have the same value there."""
    whole = _vote("", dict(enumerate([chosen, *objects], -1)), [*[0.0] * len(objects), 1.0])
    for part in whole.walk():
        part.backers.discard(-1)
    return whole


def _vote(path: str, given: Given, weights: Sequence[float]) -> Field:
    camps: dict[Hashable, list[int]] = {}
    for voter, value in given.items():
        camps.setdefault(_kind(value), []).append(voter)
    ranked = sorted(camps.values(), key=lambda camp: -_weight(camp, weights))
    margin = _weight(ranked[0], weights) - _weight(ranked[1] if ranked[1:] else [], weights)
    winners = {voter: given[voter] for voter in ranked[0]}
    won = Field(path, winners[ranked[0][0]], set(winners), margin)
    if isinstance(won.value, dict):
        _vote_on_keys(won, winners, weights)
    elif isinstance(won.value, list):
        _vote_on_items(won, winners, weights)
    elif isinstance(won.value, tuple):
        _vote_on_positions(won, winners, weights)
    else:
        won.value = _commonest_spelling(winners, weights)
    return won


def _kind(value: Any) -> Hashable:
    """Values of one kind are equal, or can be voted on part by part."""
    if isinstance(value, tuple):
        return tuple, len(value)
    return type(value) if isinstance(value, dict | list) else identity(value)


def _vote_on_positions(won: Field, rows: Given, weights: Sequence[float]) -> None:
    for n in range(len(won.value)):
        given = {voter: row[n] for voter, row in rows.items()}
        won.parts.append(_vote(f"{won.path}[{n}]", given, weights))
    won.value = tuple(part.value for part in won.parts)


def _vote_on_keys(won: Field, objects: Given, weights: Sequence[float]) -> None:
    won.value = {}
    for key in dict.fromkeys(key for one in objects.values() for key in one):
        given = {voter: one.get(key, ABSENT) for voter, one in objects.items()}
        won.parts.append(part := _vote(f"{won.path}.{key}" if won.path else key, given, weights))
        if part.value is not ABSENT:
            won.value[key] = part.value


def _vote_on_items(won: Field, lists: Given, weights: Sequence[float]) -> None:
    """An item stays if most of the lists have it. Rather than be emptied, one list stands."""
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
            place = sum(weights[voter] * at for voter, at in positions.items()) / weight
            kept.append((place, {voter: lists[voter][at] for voter, at in positions.items()}))
        else:
            won.backers -= positions.keys()
    if not kept and all(lists.values()):
        best = max(voters, key=lambda voter: round(support[voter], 9))
        kept = [(at, {best: item}) for at, item in enumerate(lists[best])]
        won.backers, won.margin = {best}, 0.0
    kept.sort(key=lambda item: item[0])
    won.parts = [_vote(f"{won.path}[{n}]", given, weights) for n, (_, given) in enumerate(kept)]
    won.value = [part.value for part in won.parts]


def _commonest_spelling(given: Given, weights: Sequence[float]) -> Any:
    spelt = {voter: json.dumps(value, default=repr) for voter, value in given.items()}
    totals: dict[str, float] = defaultdict(float)
    for voter, spelling in spelt.items():
        totals[spelling] += weights[voter]
    return given[max(given, key=lambda voter: totals[spelt[voter]])]


def _weight(voters: Sequence[int], weights: Sequence[float]) -> float:
    return round(sum(weights[voter] for voter in voters), 9)
