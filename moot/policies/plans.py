"""Who speaks next, whom they hear, and when to stop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from moot.policies.tally import ROUNDING, Tally
from moot.policies.transcript import Plan, Seat, Stop, Transcript, Verdict
from moot.records import Turn

NEARLY = 0.25
"""A weighted lead may fall short by this much of a vote, or two of weight 0.95 would never do."""

NO_SHORT_ANSWER = "no_short_answer"
"""Why a chat ends at a message such as a greeting, where there is nothing to settle."""


def whole_rounds(transcript: Transcript) -> list[Seat]:
    return transcript.next_seats()


Topology = Callable[[list[Seat], int], list[Seat]]
"""Says whom a wave's seats hear, given the number of agents."""


def full(wave: list[Seat], agents: int) -> list[Seat]:
    return wave


def ring(wave: list[Seat], agents: int) -> list[Seat]:
    """Each hears itself and its two neighbours."""

    def around(agent: int) -> list[int]:
        return [(agent - 2) % agents + 1, agent, agent % agents + 1]

    return [replace(seat, hears=around(seat.agent)) for seat in wave]


def star(wave: list[Seat], agents: int) -> list[Seat]:
    """The first agent hears everyone. The others hear it, and themselves."""
    return [seat if seat.agent == 1 else replace(seat, hears=[1, seat.agent]) for seat in wave]


def relay(wave: list[Seat], agents: int) -> list[Seat]:
    """One speaks at a time, and hears the latest from everyone."""
    return [replace(seat, relay=True) for seat in wave[:1]]


TOPOLOGIES: dict[str, Topology] = {"full": full, "ring": ring, "star": star, "relay": relay}


@dataclass(frozen=True)
class Arranged:
    """A plan, with its seats in a topology."""

    plan: Plan
    topology: Topology

    def __call__(self, transcript: Transcript) -> list[Seat]:
        return self.topology(self.plan(transcript), transcript.settings.agents)


@dataclass(frozen=True)
class Lead:
    """Asks as few agents as could settle the vote, and stops once one answer is far ahead."""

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


def unanimous(transcript: Transcript, tally: Verdict) -> str | None:
    """Stop if a whole round agrees, and later rounds remain."""
    saves_a_round = not transcript.waiting and not transcript.is_last_round
    return "unanimous" if saves_a_round and transcript.is_unanimous else None


def nothing_to_vote_on(transcript: Transcript, tally: Verdict) -> str | None:
    """Stop if most of the first agents to speak gave no short answer."""
    opening = transcript.rounds()[0]
    is_most = transcript.round == 1 and 2 * len(unanswered(opening)) > len(opening)
    return NO_SHORT_ANSWER if is_most and not transcript.task["choices"] else None


def unanswered(turns: Sequence[Turn]) -> list[Turn]:
    """The whole replies that gave no answer. One that was cut off or rejected might have."""
    finished = (turn for turn in turns if turn.text and not (turn.cut_off or turn.rejected))
    return [turn for turn in finished if turn.group is None]


@dataclass(frozen=True)
class FirstOf:
    stops: tuple[Stop, ...] = ()

    def __call__(self, transcript: Transcript, tally: Verdict) -> str | None:
        return next(filter(None, (stop(transcript, tally) for stop in self.stops)), None)
