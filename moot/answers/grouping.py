"""Sorting answers into the groups that vote together, whatever order they come in."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations

Same = Callable[[str, str], bool]
Groups = list[int | None]


def cluster(texts: Sequence[str | None], same: Same, quick: Callable[[str, str], object]) -> Groups:
    """One that fits two different ones, as `5` fits `5 km` and `5 m`, sides with neither.

    `quick` is all of `same` that needs no waiting, and gives True or False where it can tell.
    """
    distinct = sorted({text for text in texts if text is not None})

    def is_vague(text: str) -> bool:
        fits = [other for other in distinct if quick(text, other) is True]
        return any(quick(*pair) is False for pair in combinations(fits, 2))

    vague = {text: is_vague(text) for text in distinct}
    groups: dict[str, list[str]] = {}
    for text in distinct:
        fitting = (
            first
            for first, members in groups.items()
            if all(vague[other] == vague[text] and same(other, text) for other in members)
        )
        groups.setdefault(next(fitting, text), []).append(text)
    firsts = {text: first for first, members in groups.items() for text in members}
    return numbered(None if text is None else firsts[text] for text in texts)


def numbered(identities: Iterable[Hashable | None]) -> Groups:
    """A number for each identity, counted from 0 as they appear."""
    numbers: dict[Hashable, int] = {}
    return [None if one is None else numbers.setdefault(one, len(numbers)) for one in identities]
