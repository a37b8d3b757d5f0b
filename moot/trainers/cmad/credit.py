"""Crediting strategies for what they add to the plain prompt, and choosing those to serve."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from moot.learned.cmad.diversity import select_diverse
from moot.learned.cmad.library import PLAIN, Strategy
from moot.learned.embedding import embed
from moot.settings import CmadSettings
from moot.storage.rows import Row
from moot.trainers.gains import Difference

FEWEST_SURVIVORS = 3
SURVIVING_SHARE = 1 / 3


def with_the_vote(groups: Sequence[int | None], ballots: Iterable[int | None]) -> list[bool]:
    """Which groups are the ballots' winner. A tie has none, and nor has a single vote."""
    votes = Counter(group for group in ballots if group is not None)
    first, second, *_ = [*sorted(votes.values(), reverse=True), 1, 1]
    return [group is not None and votes[group] == first > second for group in groups]


def right_replies(row: Row) -> list[bool]:
    """Which of a question's replies are right: by its gold answer, or else by their vote."""
    grades = [turn.get("correct") for turn in row["turns"]]
    groups = [turn["group"] for turn in row["turns"]]
    return with_the_vote(groups, groups) if None in grades else grades


class Scores:
    """On which questions each strategy's reply was right."""

    def __init__(self) -> None:
        self._right: dict[Strategy, dict[str, bool]] = defaultdict(dict)

    def add(self, strategies: Sequence[Strategy], rows: Iterable[Row]) -> None:
        """Count rows in which each strategy had one seat, in this order."""
        for row in rows:
            for strategy, is_right in zip(strategies, right_replies(row), strict=True):
                self._right[strategy][row["id"]] = is_right

    def gain(self, strategy: Strategy, over: Strategy = PLAIN) -> Difference | None:
        """The paired difference, on the questions that both were tried on."""
        ours, theirs = self._right[strategy], self._right[over]
        return Difference.of([(ours[id], theirs[id]) for id in ours if id in theirs])

    def beats(self, strategy: Strategy, other: Strategy) -> bool:
        """Whether it is ahead by a standard error, which is a quarter of the 95% interval."""
        if not (gain := self.gain(strategy, other)):
            return False
        low, high = gain.interval
        return low + (high - low) / 4 > 0

    def ranked(self, strategies: Sequence[Strategy]) -> list[Strategy]:
        """The best first, by the questions that all were tried on."""
        shared = self._shared(strategies)
        return sorted(strategies, key=lambda one: -len(self._solved(one) & shared))

    def survivors(self, strategies: Sequence[Strategy]) -> list[Strategy]:
        count = max(FEWEST_SURVIVORS, math.ceil(len(strategies) * SURVIVING_SHARE))
        return self.ranked(strategies)[:count]

    def complementary(self, strategies: Sequence[Strategy], count: int) -> list[Strategy]:
        """Up to `count`, each in turn the one that solves most of what those before it missed."""
        chosen: list[Strategy] = []
        missed, left = self._shared(strategies), list(strategies)
        while left and len(chosen) < count:
            best = max(left, key=lambda one: len(self._solved(one) & missed))
            if chosen and not self._solved(best) & missed:
                break
            chosen.append(best)
            left.remove(best)
            missed -= self._solved(best)
        return chosen

    def _solved(self, strategy: Strategy) -> set[str]:
        return {id for id, is_right in self._right[strategy].items() if is_right}

    def _shared(self, strategies: Sequence[Strategy]) -> set[str]:
        return set(self._right[PLAIN]).intersection(*(self._right[one] for one in strategies))


def to_serve(helpful: Sequence[Strategy], scores: Scores, settings: CmadSettings) -> list[Strategy]:
    """A few of the strategies that help: as good as the best, far apart, and complementary."""
    ranked = scores.ranked(helpful)
    # A weaker strategy would take a seat from the best, which may sit more than once.
    level = [one for one in ranked if not scores.beats(ranked[0], one)]
    if settings.diversity_selection and len(level) > 1:
        vectors = embed(list(map(str, level)), settings.sentence_embedder)
        level = [level[position] for position in select_diverse(vectors, settings.tau)]
    return scores.complementary(level, settings.for_method().agents)
