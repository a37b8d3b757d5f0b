"""MLC's decisions in a debate: each agent's role, its reply, and the weight of its vote."""

import asyncio
import random
from dataclasses import replace
from typing import TYPE_CHECKING

from moot.errors import InputError
from moot.files import digest
from moot.nodes.rounds import Assign, first_answer, plain_seats
from moot.policies import Seat
from moot.prompts import Prompts
from moot.records import Turn
from moot.runtime.resources import Resources
from moot.runtime.state import Data, DebateState
from moot.runtime.step import Step

if TYPE_CHECKING:
    from moot.learned.mlc.networks import Values

STANCES = 3
"""The pool begins with the paper's stances."""
UNTRAINED = (
    "This MLC team is untrained, so each agent keeps one fixed stance. Train one with "
    "`moot train mlc`, and give its folder as --team."
)


class RoleChooser:
    """Picks roles and replies by a trained team's values. Untrained, each keeps one stance.

    Training passes the pool of `roles`, and `epsilon`, the chance that a choice is random.
    """

    def __init__(
        self, resources: Resources, roles: dict[str, str] | None = None, epsilon: float = 0.0
    ) -> None:
        self.team, self.epsilon = resources.team, epsilon
        self.roles = (
            self.team.manifest.roles if self.team else roles or role_prompts(resources.prompts)
        )
        self.controller = self.team.controller if self.team and self.team.is_trained else None

    @property
    def weighs(self) -> bool:
        return bool(self.team and self.team.manifest.graded)

    async def begin(self, state: DebateState, step: Step) -> None:
        check_request(step)
        if not self.team and not self.epsilon and step.attempt == 1:
            step.note(UNTRAINED)

    async def assign(
        self, state: DebateState, step: Step, seating: Assign = plain_seats
    ) -> list[Seat]:
        """Give each seat of `seating` its role, and its agent's adapter."""
        names, seats = list(self.roles), await seating(state, step)
        if self.controller:
            values = await self._values(state, step, step.attempt)
            best = values.roles[0, step.round - 1].argmax(-1).tolist()
        else:
            best = [n % min(STANCES, len(names)) for n in range(len(seats))]

        def cast(seat: Seat) -> Seat:
            dice = self._exploring(step, seat.agent, "role")
            role = dice.choice(names) if dice else names[best[seat.agent - 1]]
            return replace(
                seat,
                model=step.resources.adapted.get(seat.agent, seat.model),
                role=role,
                role_prompt=self.roles[role],
                candidates=step.settings.candidates,
            )

        return [cast(seat) for seat in seats]

    async def pick(self, state: DebateState, step: Step, candidates: list[Turn]) -> Turn:
        agent = candidates[0].agent
        if dice := self._exploring(step, agent, "reply"):
            return dice.choice(candidates)
        if not self.controller:
            return await first_answer(state, step, candidates)
        values = await self._values(state, step, step.attempt)
        worth: list[float] = values.replies[0, step.round - 1, agent - 1].tolist()
        return max(candidates, key=lambda turn: worth[turn.sample - 1])

    async def weigh(
        self, state: DebateState, step: Step, ballots: list[Turn]
    ) -> list[float] | None:
        if step.settings.vote != "weighted" or not self.weighs:
            return None
        if not self.controller:
            step.note("Training kept the untrained team, so every vote weighs the same.")
            return [1.0] * len(ballots)
        chance = (await self._values(state, step, ballots[0].attempt)).confidence[0].sigmoid()
        return [float(chance[turn.round - 1, turn.agent - 1, turn.sample - 1]) for turn in ballots]

    async def _values(self, state: DebateState, step: Step, attempt: int) -> "Values":
        """Run the networks over the debate so far. The state holds no tensors to go on from."""

        def evaluate() -> "Values":
            from moot.nodes.mlc.observation import observe

            assert self.team and self.controller
            turns = [Turn(**turn) for turn in state["turns"] if turn["attempt"] == attempt]
            embedder, probed = self.team.manifest.embedder, self.controller.probed
            return self.controller.forward(
                observe(step.task, turns, step.settings, list(self.roles), embedder, probed)
            )

        return await asyncio.to_thread(evaluate)

    def _exploring(self, step: Step, agent: int, choice: str) -> random.Random | None:
        """A random generator if this choice explores, or None. Call order does not affect it."""
        place: list[object] = [step.settings.seed, step.task["question"], step.round, agent, choice]
        dice = random.Random(digest(place))
        return dice if dice.random() < self.epsilon else None


def check_request(step: Step) -> None:
    """Refuse a request whose agents, models or vote do not suit the trained team."""
    if team := step.resources.team:
        seated = [step.resources.models[seat.model] for seat in step.seats()]
        team.check(seated, "majority" if step.settings.weights else step.settings.vote)


def role_prompts(prompts: Prompts) -> dict[str, str]:
    """Each role's prompt, by name."""
    roles: Data = {}
    for line in prompts.lines("roles"):
        name, _, prompt = (part.strip() for part in line.partition(":"))
        if not name or not prompt or name in roles:
            raise InputError(
                f'Write each line of roles.jinja as "name: prompt", with a name of its own: {line}'
            )
        roles[name] = prompt
    return roles
