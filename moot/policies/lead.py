"""Spending calls only while they could change the answer: a plan with its stop."""

import math
from dataclasses import dataclass, replace

from moot.policies.tally import ROUNDING, Tally
from moot.policies.transcript import Seat, Transcript, Verdict

NEARLY = 0.25
"""A weighted lead may fall short by this much of a vote, or two of weight 0.95 would never do."""


@dataclass(frozen=True)
class Lead:
    votes: int
    """In a weighted vote, average votes."""
    tally: Tally
    insists: bool = False
    """Whether nothing less will do, as when a smaller lead would be escalated."""

    def wave(self, transcript: Transcript) -> list[Seat]:
        """The fewest seats that would settle it, if all of them sided with the leader."""
        seats = transcript.next_seats()
        if seats and not transcript.waiting:
            transcript = replace(transcript, round=transcript.round + 1, roster=None)
        margin, to_come = self.tally(transcript).margin, self._to_come(transcript)
        for size, seat in enumerate(seats, 1):
            weight = self.tally.weight(seat.agent)
            margin, to_come = margin + weight, to_come - weight
            if self._settles(margin, to_come):
                return seats[:size]
        return seats

    def stop(self, transcript: Transcript, tally: Verdict) -> str | None:
        if self.is_held(transcript, tally):
            return "lead"
        # With nobody left to ask, the debate has run its course, and no lead has ended it.
        ends_early = transcript.waiting and self._settles(tally.margin, self._to_come(transcript))
        return "lead" if ends_early else None

    def is_held(self, transcript: Transcript, tally: Verdict) -> bool:
        return self._is_enough(tally.margin)

    def _is_enough(self, margin: float) -> bool:
        return margin > (self.votes - NEARLY) * self.tally.average

    def _settles(self, margin: float, to_come: float) -> bool:
        cannot_be_caught = margin > to_come + ROUNDING
        return self._is_enough(margin) or (cannot_be_caught and not self.insists)

    def _to_come(self, transcript: Transcript) -> float:
        """The weight that has yet to vote. While another round may follow, anything can change."""
        if not transcript.is_last_round:
            return math.inf
        return sum(map(self.tally.weight, transcript.waiting))
