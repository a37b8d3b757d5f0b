"""Who speaks next, and whom they hear."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from moot.policies.transcript import Plan, Seat, Transcript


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
