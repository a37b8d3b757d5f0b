"""Parting answers that are equal in short form, but were given in different words."""

import re
from collections.abc import Hashable, Sequence

from moot.answers.equivalence import Groups, cluster, numbered
from moot.answers.numbers import NUMERAL
from moot.answers.text import as_code, fold
from moot.answers.units import unit_at

_FILLER = {"the", "an", "of", "is", "are", "was", "were", "has", "have", "so", "there", "therefore"}


def split_by_wording(groups: Groups, wordings: Sequence[str | None]) -> Groups:
    """Part equal answers that were given in different words, as `8 pears` and `8 plums` are."""
    parts: dict[int, Hashable] = {}
    for group in set(groups) - {None}:
        places = [n for n, one in enumerate(groups) if one == group]
        within = cluster([wordings[n] or "" for n in places], _same_wording, _same_wording)
        parts |= {n: (group, part) for n, part in zip(places, within, strict=True)}
    return numbered(map(parts.get, range(len(groups))))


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
