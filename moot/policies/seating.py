"""Where a plan, which says who speaks, meets a method, which says what each is given."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from moot.policies.transcript import Seat, Transcript


def dressed(wave: Sequence[Seat], roster: Sequence[Seat], transcript: Transcript) -> list[Seat]:
    """The method's seats for a wave's agents, with whatever the plan changed in them."""
    by_agent = {seat.agent: seat for seat in roster}
    seats = []
    for planned in wave:
        if planned.agent in by_agent:
            plain = vars(transcript.seat(planned.agent))
            changes = {key: value for key, value in vars(planned).items() if value != plain[key]}
            seats.append(replace(by_agent[planned.agent], **changes))
        elif planned.agent > transcript.settings.agents:  # One that the plan brought in.
            seats.append(planned)
    return seats


def draws(wave: Sequence[Seat], roster: Sequence[Seat], transcript: Transcript) -> dict[int, int]:
    """By agent, which of its member's samples it takes. That, not the seat, seeds its calls.

    A member is a model with its fixed strategy. So the second model of a team makes the very
    calls that it makes alone, and finds them in the store.
    """
    if transcript.settings.seed_by_seat:
        return {seat.agent: seat.agent for seat in wave}
    models = {seat.agent: seat.model for seat in roster}
    models |= {turn.agent: turn.model for turn in transcript.current}
    models |= {seat.agent: seat.model for seat in wave}
    taken: Counter[tuple[str, str | None]] = Counter()
    numbers = {}
    for agent in range(1, max(models, default=0) + 1):
        plain = transcript.seat(agent)
        member = (models.get(agent, plain.model), plain.strategy)
        taken[member] += 1
        numbers[agent] = taken[member]
    return numbers


def times_seated(seat: Seat, transcript: Transcript) -> int:
    """How many of the agents' seats its member has. A further call must take a fresh draw."""
    seats = map(transcript.seat, range(1, transcript.settings.agents + 1))
    return sum((other.model, other.strategy) == (seat.model, seat.strategy) for other in seats)
