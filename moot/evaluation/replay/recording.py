"""One stored debate as a source of replies for a policy, and what those replies cost."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from moot.graphs.method import Method
from moot.nodes.decision import as_template, subject_of
from moot.nodes.grouping import renumber_escalated
from moot.policies import Seat, Transcript
from moot.policies.policy import NotRecordedError
from moot.policies.transcript import times_seated
from moot.records import Aside, Tokens, Turn, Usage

BY_POLICY = ("rounds", "quorum", "unanimous", "lead", "escalated")
"""Any other stop reason came from a budget or from the user's own code, and still holds."""


class Recording:
    """Serves a policy the turns of one stored debate, in place of calls.

    Any seat of the same model can take a first-round turn. A later turn needs the same peers.
    """

    def __init__(
        self,
        turns: Sequence[Turn],
        ledger: "Ledger",
        stored: Transcript,
        method: Method | None,
        rechecked: Collection[tuple[int, int]],
    ) -> None:
        """`rechecked` has the round and agent of each turn that a new check judges otherwise."""
        self.taken: list[Turn] = []
        """What the replay has used, passed-over candidates and escalations included."""
        self.ledger = ledger
        self.transcript = stored
        """The debate as far as it has been replayed."""
        self._stored, self._method = stored, method
        self._agents = [turn for turn in turns if not turn.escalated]
        self._escalated = [turn for turn in turns if turn.escalated]
        self._rechecked = rechecked
        self._is_unchanged = True
        """Whether each turn so far is in its own seat, and counts as it did."""
        self._weights: dict[tuple[int, int], float | None] = {}

    @property
    def is_whole(self) -> bool:
        """Whether the replay has taken every agent's turn."""
        return sum(not turn.escalated for turn in self.taken) == len(self._agents)

    @property
    def has_weights(self) -> bool:
        return any(turn.weight is not None for turn in self._agents)

    async def speak(self, wave: list[Seat], transcript: Transcript) -> Transcript:
        transcript = replace(transcript, roster=self._roster(transcript))
        brought_in = transcript.settings.agents
        wave = [seat for seat in wave if seat.agent in transcript.seated or seat.agent > brought_in]
        number = 1 + max((turn.wave for turn in self.taken), default=0)
        stop_reason = None
        for seat in wave:
            try:
                self._take(self._find(seat, transcript), seat.agent, wave=number)
            except NotRecordedError:
                if not self.is_whole or self._stored.stop_reason in BY_POLICY:
                    raise
                stop_reason = self._stored.stop_reason
        return await self._with_taken(replace(transcript, stop_reason=stop_reason))

    async def whole(self, transcript: Transcript) -> Transcript:
        """Take every stored turn, whatever plan the debate followed."""
        for turn in self._agents:
            self._take([turn], turn.agent)
        stored, reason = self._stored, self._stored.stop_reason
        ended = "rounds" if reason == "escalated" else reason
        return await self._with_taken(replace(transcript, round=stored.round, stop_reason=ended))

    def restore_weights(self, ballots: Sequence[Turn]) -> None:
        """Give ballots the weights that the method gave them."""
        for turn in ballots:
            turn.weight = self._weights[turn.round, turn.agent]
            if turn.weight is None:
                raise NotRecordedError("the weights that the method gives these replies")

    async def __call__(self, prompt: str, **variables: Any) -> str | None:
        template, variables = as_template(prompt, variables)
        aside = self.ledger.consulted(subject_of(template, variables))
        if aside is None:
            raise NotRecordedError(f"a reply to the {template} prompt")
        return aside.text

    async def escalate(self) -> list[Turn]:
        transcript, wanted = self.transcript, self.transcript.settings.escalate
        seat = Seat(0, str(wanted))
        index = times_seated(seat, transcript)
        turns = self._samples_of(seat)[index : index + 1]
        if wanted == self._stored.settings.escalate and index == times_seated(seat, self._stored):
            turns = self._escalated or turns
        if not turns:
            raise NotRecordedError(f"a reply from {wanted}")
        shift = 1 + transcript.settings.agents - min(turn.agent for turn in turns)
        wave = 1 + max(turn.wave for turn in self.taken)
        place = {"escalated": True, "wave": wave}
        taken = [turn.model_copy(update={**place, "agent": turn.agent + shift}) for turn in turns]
        self.taken = sorted([*self.taken, *taken], key=_place)
        self.ledger.charge(turns)
        if transcript.settings.answer_type != "open":
            await renumber_escalated(taken, transcript.turns, transcript.form.group_turns)
        return taken

    def _find(self, seat: Seat, transcript: Transcript) -> list[Turn]:
        """The stored turns for a seat, with any candidates that were passed over."""
        stored, heard = self._stored, [turn.agent for turn in transcript.heard_by(seat)]
        team = (transcript.models, transcript.settings.strategy)
        agent = seat.agent
        if team != (stored.models, stored.settings.strategy):
            agent = self._stored_agent(seat, transcript)
        found = [t for t in self._agents if (t.round, t.agent) == (transcript.round, agent)]
        plain = stored.seat(agent)
        if not found or seat.model not in (plain.model, found[0].model):
            later = transcript.round > 1
            raise NotRecordedError("later turns" if later else f"more replies from {seat.model}")
        if seat.strategy not in (plain.strategy, found[0].strategy):
            raise NotRecordedError("replies with other strategies")
        in_the_same_way = not heard or (self._is_unchanged and seat.relay == found[0].relay)
        if heard != found[0].heard or not in_the_same_way:
            raise NotRecordedError("replies that heard other turns than the stored ones did")
        return found

    def _stored_agent(self, seat: Seat, transcript: Transcript) -> int:
        """The stored agent that gave this seat's sample of its model and strategy, or 0."""
        before = map(transcript.seat, range(1, seat.agent))
        index = sum(_member(other) == _member(seat) for other in before)
        samples = self._samples_of(seat)
        return samples[index].agent if index < len(samples) else 0

    def _samples_of(self, seat: Seat) -> list[Turn]:
        opening = (t for t in self._agents if t.round == 1 and t.chosen and not t.heard)
        return [t for t in opening if _member(self._stored.seat(t.agent)) == _member(seat)]

    def _take(self, turns: Sequence[Turn], agent: int, **changes: Any) -> None:
        self.ledger.charge(turns)
        for turn in turns:
            self._is_unchanged &= turn.agent == agent
            self._is_unchanged &= (turn.round, agent) not in self._rechecked
            if turn.chosen:
                self._weights[turn.round, agent] = turn.weight
            self.taken.append(turn.model_copy(update={"agent": agent, "weight": None, **changes}))

    async def _with_taken(self, transcript: Transcript) -> Transcript:
        self.taken.sort(key=_place)
        if transcript.settings.answer_type != "open":  # There, the judge's groups stand.
            await transcript.form.group_turns(self.taken)
        turns = [turn for turn in self.taken if turn.chosen]
        usage, asides = self.ledger.usage(transcript.round), self.ledger.asides(transcript.round)
        self.transcript = replace(transcript, turns=turns, usage=usage, asides=asides)
        return self.transcript

    def _roster(self, transcript: Transcript) -> Sequence[int] | None:
        """Whom the method seats in this round, where that is not everyone."""
        if self._method:
            return self._method.roster(transcript)
        stored = self._stored
        was_whole = transcript.round < stored.round or stored.stop_reason in ("rounds", "unanimous")
        if was_whole and transcript.settings.agents == stored.settings.agents:
            return [turn.agent for turn in stored.turns if turn.round == transcript.round] or None
        return None


class Ledger:
    """A replay's usage: what the run spent, less the turns and asides that the replay skipped."""

    def __init__(self, spent: Usage, turns: Sequence[Turn], asides: Sequence[Aside]) -> None:
        self._spent, self._asides = spent, asides
        self._untaken = {id(turn): turn for turn in turns}
        self._consulted: list[Aside] = []

    def charge(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self._untaken.pop(id(turn), None)

    def consulted(self, about: str) -> Aside | None:
        """Find a rule's recorded call, and charge it."""
        aside = next((aside for aside in self._asides if aside.about == about), None)
        if aside:
            self._consulted.append(aside)
        return aside

    def asides(self, round: int) -> list[Aside]:
        """The asides that a debate would have written by this round."""
        return [a for a in self._asides if a.about is None and a.round <= round] + self._consulted

    def usage(self, round: int) -> Usage:
        written = self.asides(round)
        unwritten = (aside for aside in self._asides if aside not in written)
        saved = [(turn.model, turn.tokens) for turn in self._untaken.values()]
        saved += [
            item for aside in unwritten if aside.usage for item in aside.usage.by_model.items()
        ]
        if not saved:
            return self._spent
        refunds = (Usage.of(model, _negated(tokens)) for model, tokens in saved)
        usage = Usage.total([self._spent, *refunds])
        usage.by_model = {model: tokens for model, tokens in usage.by_model.items() if tokens.calls}
        return usage


def _negated(tokens: Tokens) -> Tokens:
    return Tokens(**{name: -count for name, count in tokens})


def _place(turn: Turn) -> tuple[int, int, int]:
    return turn.round, turn.agent, turn.sample


def _member(seat: Seat) -> tuple[str, str | None]:
    return seat.model, seat.strategy
