"""What happened in each debate, read from its row: votes by round, changed answers, agreement."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import chain, pairwise
from typing import Any, Self

from moot.evaluation.paired_tests import Arm, question_key
from moot.policies.tally import after_each_round
from moot.records import Turn, by_round


class Move(Enum):
    """How an agent's answer changed. The first four values are (was right, is right)."""

    STAYED_RIGHT = (True, True)
    RIGHT_TO_WRONG = (True, False)
    WRONG_TO_RIGHT = (False, True)
    STAYED_WRONG = (False, False)
    OUTNUMBERED = "outnumbered"
    """It was right, against a majority for one wrong answer. Counted as well as one above."""
    YIELDED = "yielded"
    """It was outnumbered, and then gave the majority's answer."""


@dataclass(frozen=True, slots=True)
class Outcome:
    right: bool | None
    """None for an error, or a question that was not graded."""
    votes: tuple[bool, ...] = ()
    """Whether the vote after each round was right. Empty if the turns were not graded."""
    anyone_right: bool = False
    agreement: float | None = None
    """The share of agents behind the answer. None unless several were asked."""
    anyone_right_at_first: bool = False
    moves: Counter[Move] = field(default_factory=Counter)

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        turns = [Turn(**turn) for turn in row["turns"]]
        right, rounds = row["correct"], by_round(turns)
        agreement = row["agreement"] if any(len(replies) > 1 for replies in rounds) else None
        grades = {turn["answer"]: turn.get("correct") for turn in row["turns"]}
        if right is None or not rounds or None in grades.values():
            return cls(right, agreement=agreement)
        history = list(chain(*rounds))
        if all(turn["group"] is None for turn in row["turns"]):  # A user's graph may set no groups.
            for turn in history:
                turn.group = None if turn.answer is None else list(grades).index(turn.answer)
        leaders = (vote.answer for vote in after_each_round(rounds))
        votes = [bool(answer is not None and grades[answer]) for answer in leaders]
        votes[-1] = right  # The method's own last vote may be weighted, or cut short by a budget.
        # An agent had the answer even if it picked another of its candidates.
        found = [
            turn.round
            for turn in turns
            if grades[turn.answer] and turn.attempt == history[0].attempt and not turn.escalated
        ]
        return cls(
            right,
            tuple(votes),
            anyone_right=bool(found),
            agreement=agreement,
            anyone_right_at_first=history[0].round in found,
            moves=_count_moves(rounds, lambda turn: bool(grades[turn.answer])),
        )

    @property
    def fixed(self) -> bool:
        return bool(self.votes) and self.votes[-1] and not self.votes[0]

    @property
    def spoiled(self) -> bool:
        return bool(self.votes) and self.votes[0] and not self.votes[-1]

    def right_after(self, round: int) -> bool:
        """Whether the vote was right after a round. A debate that ended earlier keeps its last."""
        return self.votes[min(round, len(self.votes)) - 1]


def shared_outcomes(arms: Sequence[Arm]) -> dict[str, list[Outcome]]:
    """Each arm's debates on the questions that every run graded, as the accuracies count them."""
    graded = []
    for arm in arms:
        for run in arm.runs:
            rows = (row for row in run.rows() if row["correct"] is not None)
            graded.append((arm.label, {question_key(row): Outcome.of(row) for row in rows}))
    shared = set.intersection(*(set(outcomes) for _, outcomes in graded))
    found: dict[str, list[Outcome]] = {arm.label: [] for arm in arms}
    for label, outcomes in graded:
        found[label] += (outcomes[key] for key in shared)
    return found


def _count_moves(
    rounds: Sequence[Sequence[Turn]], is_right: Callable[[Turn], bool]
) -> Counter[Move]:
    """Count how the agents' answers changed between rounds. Failed calls are left out."""
    counts: Counter[Move] = Counter()
    replies = [{turn.agent: turn for turn in turns if not turn.error} for turns in rounds]
    for before, after in pairwise(replies):
        for agent in before.keys() & after.keys():
            old, new = before[agent], after[agent]
            counts[Move((is_right(old), is_right(new)))] += 1
            majority = _majority([old, *_peers_shown(new, before, after)])
            if is_right(old) and majority and not is_right(majority):
                counts[Move.OUTNUMBERED] += 1
                if new.group == majority.group:
                    counts[Move.YIELDED] += 1
    return counts


def _peers_shown(turn: Turn, before: dict[int, Turn], after: dict[int, Turn]) -> list[Turn]:
    latest = dict(before)
    if turn.relay:
        latest |= {agent: peer for agent, peer in after.items() if peer.wave < turn.wave}
    heard = turn.heard if turn.wave else before  # A user's graph may not record who was heard.
    return [latest[agent] for agent in heard if agent != turn.agent and agent in latest]


def _majority(turns: Sequence[Turn]) -> Turn | None:
    """A turn whose answer more than half of these gave."""
    sizes = Counter[int | None](turn.group for turn in turns if turn.group is not None)
    return next((turn for turn in turns if 2 * sizes[turn.group] > len(turns)), None)
