"""What a policy reads and gives back: the transcript, its seats, a verdict and a user's check."""

import asyncio
import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

from moot.errors import InputError
from moot.forms import Form, form_for
from moot.records import Aside, NoteCode, Turn, Usage, by_round
from moot.settings import MethodSettings

Check = Callable[[Turn], Any]


@dataclass
class Seat:
    """What one agent is given in one round."""

    agent: int
    model: str
    """The name of a bound model."""
    strategy: str | None = None
    role: str | None = None
    role_prompt: str | None = None
    candidates: int = 1
    prompt: str | None = None
    """A template to use instead of `solve`, or of `revise` for a seat that hears others."""
    variables: dict[str, Any] = field(default_factory=dict)
    hears: list[int] | None = None
    """The agents whose replies from the round before it is shown. By default, all."""
    relay: bool = False
    """Whether it is shown their replies from this round instead, where they have given one."""
    revise_with: str = "revise"
    """The template for when it hears others. It is told if it continues a chat."""


def plain_seat(agent: int, models: Sequence[str], strategies: Sequence[str]) -> Seat:
    """An agent's default seat. The models and the fixed strategies take seats in turn."""
    strategy = strategies[(agent - 1) % len(strategies)] if strategies else None
    return Seat(agent, models[(agent - 1) % len(models)], strategy or None)


@dataclass(frozen=True)
class Transcript:
    """A debate so far, whether from a graph's state or from a stored row."""

    task: Mapping[str, Any]
    """The `question`, with its `choices` and the rest of the input."""
    settings: MethodSettings
    models: Sequence[str]
    """The names of the agents' models."""
    turns: Sequence[Turn] = ()
    """The agents' chosen replies, by round and then by agent."""
    usage: Usage = field(default_factory=Usage)
    round: int = 1
    """The round in progress."""
    roster: Sequence[int] | None = None
    """The agents that the method seats in this round. By default, all."""
    stop_reason: str | None = None
    """Why the debate ended, once it has."""
    asides: Sequence[Aside] = ()
    """What was written between the rounds."""

    @cached_property
    def form(self) -> Form:
        task = self.task
        return form_for(
            self.settings, task.get("choices", ()), task.get("output_schema"), task.get("reader")
        )

    @property
    def current(self) -> list[Turn]:
        """The turns of the round in progress."""
        return [turn for turn in self.turns if turn.round == self.round]

    @property
    def seated(self) -> Sequence[int]:
        return range(1, self.settings.agents + 1) if self.roster is None else self.roster

    @property
    def waiting(self) -> list[int]:
        """The agents yet to speak in this round."""
        spoken = {turn.agent for turn in self.current}
        return [agent for agent in self.seated if agent not in spoken]

    @property
    def is_last_round(self) -> bool:
        return self.round >= self.settings.rounds

    @property
    def is_unanimous(self) -> bool:
        """Whether all who have spoken in this round gave one answer."""
        groups = {turn.group for turn in self.current}
        return len(groups) == 1 and None not in groups

    @property
    def out_of_budget(self) -> bool:
        return (self.stop_reason or "").startswith("budget")

    def rounds(self) -> list[list[Turn]]:
        return by_round(self.turns)

    def seat(self, agent: int) -> Seat:
        return plain_seat(agent, self.models, self.settings.strategy)

    def next_seats(self) -> list[Seat]:
        """The rest of this round; or else the whole of the next, if there is one."""
        everyone = () if self.is_last_round else range(1, self.settings.agents + 1)
        return [self.seat(agent) for agent in self.waiting or everyone]

    def heard_by(self, seat: Seat) -> list[Turn]:
        """The replies that a seat of this round is shown. Only its author sees a rejected one."""
        rounds = (self.round - 1, self.round) if seat.relay else (self.round - 1,)
        latest = {
            turn.agent: turn
            for turn in self.turns
            if turn.round in rounds
            and turn.text
            and (seat.hears is None or turn.agent in seat.hears)
            and (turn.agent == seat.agent or not turn.rejected)
        }
        return [latest[agent] for agent in sorted(latest)]


@dataclass(frozen=True)
class Verdict:
    """An answer, and how it was reached. A rule of your own need only give the answer."""

    answer: str | None = None
    scores: Mapping[str, float] = field(default_factory=dict)
    """Each answer's weight, highest first."""
    supporters: Sequence[Turn] = ()
    ballots: Sequence[Turn] = ()
    """Every turn that had a say, whether or not it cast a vote."""
    margin: float = 0.0
    """By how much the answer is ahead of the next."""
    tie: bool = False
    confidence: float | None = None
    deferred: bool = False
    is_unsettled: bool = False
    """Whether it should have been escalated, and that gave no answer."""
    reply: str | None = None
    """The words to answer with. By default a supporter's."""
    stop_reason: str | None = None
    """Replaces the debate's own, as when it was escalated."""
    notes: Sequence[str] = ()
    note_code: NoteCode = "decision"
    fields: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For an object, each field's `value` and `agreement`."""
    spread: float | None = None
    sources: Sequence[Turn] = ()
    """The turns that the reply may come from. By default any that gave the answer."""

    @property
    def agreement(self) -> float:
        """The share of ballots behind the answer, or behind an object's least agreed field."""
        if voted := [one["agreement"] for one in self.fields.values() if one.get("voted", True)]:
            return float(min(voted))
        return len(self.supporters) / max(1, len(self.ballots))


class Consult(Protocol):
    """The counted model calls that a rule may make. A replay looks them up instead."""

    async def __call__(self, prompt: str, **variables: Any) -> str | None:
        """The judge's reply to a prompt, or to a template's name; None if it gave none."""

    async def escalate(self) -> list[Turn]:
        """The turns of whatever `escalate` names, grouped with the agents' own."""


Plan = Callable[[Transcript], list[Seat]]
"""The next wave. An empty one ends the debate."""
Stop = Callable[[Transcript, Verdict], str | None]
"""A reason to end the debate now, given the tally so far."""
Rule = Callable[[Transcript, Consult], Awaitable[Verdict]]
"""The verdict. It runs once, at the end."""


async def checked(check: Check, turn: Turn) -> str | None:
    """Why a user's check rejects a reply, if it does. One that it cannot check does not pass."""
    try:
        reason = await asyncio.to_thread(check, turn.model_copy())
        reason = await reason if inspect.isawaitable(reason) else reason
    except Exception as error:  # A user's function may raise anything.
        return f"The check raised {type(error).__name__}: {error}"
    if not isinstance(reason, str | None):
        raise InputError(f"A check returns None, or why the reply is rejected: not {reason!r:.60}.")
    return reason or None


def merge_seats(wave: Sequence[Seat], roster: Sequence[Seat], transcript: Transcript) -> list[Seat]:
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


def sample_indices(
    wave: Sequence[Seat], roster: Sequence[Seat], transcript: Transcript
) -> dict[int, int]:
    """For each agent, which sample of its member it takes. That, not the seat, seeds its calls.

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
    """How many seats this seat's member already has. A further call takes the next sample."""
    seats = map(transcript.seat, range(1, transcript.settings.agents + 1))
    return sum((other.model, other.strategy) == (seat.model, seat.strategy) for other in seats)
