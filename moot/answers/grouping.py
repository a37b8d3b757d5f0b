"""Sorting answers into the groups that vote together, whatever order they come in."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations

from moot.answers.numbers import NUMERAL
from moot.answers.text import fold
from moot.answers.units import unit_at

Same = Callable[[str, str], bool]
Groups = list[int | None]
_FILLER = {"the", "an", "of", "is", "are", "was", "were", "has", "have", "so", "there", "therefore"}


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


def split_by_wording(groups: Groups, wordings: Sequence[str | None]) -> Groups:
    """Part equal answers that were given in different words, as `8 pears` and `8 plums` are."""
    parts: dict[int, Hashable] = {}
    for group in set(groups) - {None}:
        places = [n for n, one in enumerate(groups) if one == group]
        within = cluster([wordings[n] or "" for n in places], _same_wording, _same_wording)
        parts |= {n: (group, part) for n, part in zip(places, within, strict=True)}
    return numbered(map(parts.get, range(len(groups))))


def numbered(identities: Iterable[Hashable | None]) -> Groups:
    """A number for each identity, counted from 0 as they appear."""
    numbers: dict[Hashable, int] = {}
    return [None if one is None else numbers.setdefault(one, len(numbers)) for one in identities]


def as_code(text: str) -> list[str]:
    """Its lines, less the blank ones, trailing spaces and a last semicolon."""
    return [line.rstrip() for line in text.strip("`").rstrip("; \n").splitlines() if line.strip()]


def _same_wording(a: str, b: str) -> bool:
    """Words on one side only may be dropped. Different words on both sides may not."""
    if a.startswith("```") and b.startswith("```"):
        return a[3] in "{[" or as_code(a) == as_code(b)  # JSON has been compared by its values.
    fewer, more = sorted([_words(a), _words(b)], key=len)
    remaining = iter(more)  # The order counts: "Ana owes Ben" is not "Ben owes Ana".
    return all(word in remaining for word in fewer)


def _words(phrase: str) -> list[str]:
    """Those that are no number, no unit of one, and no filler."""
    before, *afters = NUMERAL.split(phrase)
    rest = " ".join([before, *(after.replace(unit_at(after).text, "", 1) for after in afters)])
    words = re.findall(r"\w\w+", fold(rest))
    return [re.sub("e?s$|e$", "", word) for word in words if word not in _FILLER]
