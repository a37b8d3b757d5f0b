"""What each agent did with its answer from one round to the next."""

from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto
from itertools import pairwise

from moot.records import Turn


class Move(Enum):
    STAYED_RIGHT = auto()
    RIGHT_TO_WRONG = auto()
    WRONG_TO_RIGHT = auto()
    STAYED_WRONG = auto()
    OUTNUMBERED = auto()
    """It was right, against a majority for one wrong answer. Counted as well as one above."""
    YIELDED = auto()
    """And then it gave that answer."""


BY_GRADES = {
    (True, True): Move.STAYED_RIGHT,
    (True, False): Move.RIGHT_TO_WRONG,
    (False, True): Move.WRONG_TO_RIGHT,
    (False, False): Move.STAYED_WRONG,
}


def moves(rounds: Sequence[Sequence[Turn]], is_right: Callable[[Turn], bool]) -> Counter[Move]:
    """A call that failed is no reply, so no move starts or ends with one."""
    counts: Counter[Move] = Counter()
    replies = [{turn.agent: turn for turn in turns if not turn.error} for turns in rounds]
    for before, after in pairwise(replies):
        for agent in before.keys() & after.keys():
            old, new = before[agent], after[agent]
            counts[BY_GRADES[is_right(old), is_right(new)]] += 1
            majority = _majority([old, *_peers_shown(new, before, after)])
            if is_right(old) and majority and not is_right(majority):
                counts[Move.OUTNUMBERED] += 1
                counts[Move.YIELDED] += new.group == majority.group
    return counts


def _peers_shown(turn: Turn, before: dict[int, Turn], after: dict[int, Turn]) -> list[Turn]:
    latest = dict(before)
    if turn.relay:
        latest |= {agent: peer for agent, peer in after.items() if peer.wave < turn.wave}
    heard = turn.heard if turn.wave else before  # Where it was not recorded, it was everyone.
    return [latest[agent] for agent in heard if agent != turn.agent and agent in latest]


def _majority(turns: Sequence[Turn]) -> Turn | None:
    """A turn whose answer more than half of these gave."""
    sizes = Counter[int | None](turn.group for turn in turns if turn.group is not None)
    return next((turn for turn in turns if 2 * sizes[turn.group] > len(turns)), None)
