"""How each debate went, read from its row: by round, by agent, by agreement, and at best."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, pairwise
from typing import Any, Self

from moot.evaluation.paired_tests import Arm, question_key
from moot.policies.tally import after_each_round
from moot.records import Turn, by_round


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


@dataclass(frozen=True, slots=True)
class Outcome:
    right: bool | None
    """None for an error, or a question that was not graded."""
    votes: tuple[bool, ...] = ()
    """Whether the vote after each round was right. Empty if the turns were not graded."""
    anyone_right: bool = False
    agreement: float | None = None
    """None unless several agents were asked."""
    anyone_right_at_first: bool = False
    moves: Counter[Move] = field(default_factory=Counter)

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        right, rounds = row["correct"], by_round(Turn(**turn) for turn in row["turns"])
        agreement = row["agreement"] if any(len(turns) > 1 for turns in rounds) else None
        grades = {turn["answer"]: turn.get("correct") for turn in row["turns"]}
        if right is None or not rounds or None in grades.values():
            return cls(right, agreement=agreement)
        if all(turn["group"] is None for turn in row["turns"]):  # As a user's graph may leave them.
            for turn in chain(*rounds):
                turn.group = None if turn.answer is None else list(grades).index(turn.answer)
        history = list(chain(*rounds))
        leaders = (vote.answer for vote in after_each_round(rounds))
        votes = [bool(answer is not None and grades[answer]) for answer in leaders]
        votes[-1] = right  # The method's own last vote may be weighted, or cut short by a budget.
        return cls(
            right,
            tuple(votes),
            anyone_right=any(grades[turn.answer] for turn in history),
            agreement=agreement,
            anyone_right_at_first=any(grades[turn.answer] for turn in rounds[0]),
            moves=moves(rounds, lambda turn: bool(grades[turn.answer])),
        )

    @property
    def fixed(self) -> bool:
        return bool(self.votes) and self.votes[-1] and not self.votes[0]

    @property
    def spoiled(self) -> bool:
        return bool(self.votes) and self.votes[0] and not self.votes[-1]

    def right_after(self, round: int) -> bool:
        """A debate that stopped early keeps its answer."""
        return self.votes[min(round, len(self.votes)) - 1]


def shared_outcomes(arms: Sequence[Arm]) -> dict[str, list[Outcome]]:
    """Each arm's debates on the questions that every run graded, as the accuracies count them."""
    graded = [
        (arm.label, {question_key(row): Outcome.of(row) for row in run.rows() if _graded(row)})
        for arm in arms
        for run in arm.runs
    ]
    shared = set.intersection(*(set(outcomes) for _, outcomes in graded))
    found: dict[str, list[Outcome]] = {arm.label: [] for arm in arms}
    for label, outcomes in graded:
        found[label] += (outcomes[key] for key in shared)
    return found


def _graded(row: Mapping[str, Any]) -> bool:
    return row["correct"] is not None
