"""Find which request options a service refuses, and drop only those."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations

from moot.models.services import OPTIONS

CAPS = frozenset({"max_tokens", "max_completion_tokens"})

OptionNames = frozenset[str]


@dataclass
class Refusals:
    """The options that a service refuses or accepts. Updated only after a call succeeds."""

    refused: OptionNames = frozenset()
    accepted: OptionNames = frozenset()
    suspects: OptionNames = frozenset()
    """Left out together in a call that then worked. The next call finds which of them matter."""
    values: dict[str, float | None] = field(default_factory=dict)
    """The values that were refused. Another may be in range, so it is still sent."""


class OptionSearch:
    """One call's search for a set of options that the service accepts."""

    def __init__(
        self, known: Refusals, offered: OptionNames, values: Mapping[str, float | None]
    ) -> None:
        self._known, self._offered, self._values = known, offered, values
        self._first = known.refused & offered
        for name in self._lost(self._first) & values.keys():
            if values[name] != known.values.get(name):
                self._first -= CAPS if name in CAPS else {name}
        self.without = self._first
        """What to leave out of the next try."""
        self._tried = {self.without}
        self._guessed = False

    @property
    def losses(self) -> list[str]:
        return sorted(self._lost(self.without))

    def try_another(self, rejection: str) -> bool:
        """Choose another set of options to leave out. Return False if all have been tried."""
        for without, guessed in self._candidates(rejection):
            if without not in self._tried:
                self._tried.add(without)
                self.without, self._guessed = without, guessed
                return True
        return False

    def succeeded(self) -> None:
        known = self._known
        known.accepted |= self._offered - self.without
        if self._guessed:
            known.suspects = self.without - self._first
            return
        known.refused = (known.refused - self._offered) | self.without
        known.suspects -= self._offered
        known.values |= {name: self._values.get(name) for name in self.losses}

    def _candidates(self, rejection: str) -> Iterator[tuple[OptionNames, bool]]:
        """Yield sets of options to leave out, least loss first, and whether each is a guess."""
        for name in named_in(rejection):
            if name in CAPS & self._offered:  # Either of its names may be the one that works.
                for caps in ({name}, CAPS - {name}, CAPS):
                    yield (self.without - CAPS) | (self._offered & caps), self._guessed
            elif name in self._offered:
                yield self.without | {name}, self._guessed
        suspects = [name for name in OPTIONS if name in self._known.suspects & self._offered]
        for size in range(1, len(suspects) + 1):
            for some in combinations(suspects, size):
                yield self._first | set(some), False
        unproven = self._offered - self._known.accepted
        yield self.without | unproven - {"max_tokens"}, True
        yield self.without | unproven, True

    def _lost(self, without: OptionNames) -> OptionNames:
        """Return the options really given up. A cap sent under its other name is not."""
        uncapped = without & CAPS and not self._offered & CAPS - without
        return without - CAPS - {"stream_options"} | ({"max_tokens"} if uncapped else set())


def named_in(rejection: str) -> list[str]:
    """The options that a rejection mentions, in its order."""
    mentions = {name: words.search(rejection) for name, words in OPTIONS.items()}
    starts = {name: found.start() for name, found in mentions.items() if found}
    return sorted(starts, key=starts.__getitem__)
