"""A team's networks (MLC, Eq. 1): from a debate so far to the value of each role and each reply.

No weight is shared between two agents, but one matrix product applies them all.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from moot.learned.mlc.latent import LATENT, Gaussian

IDENTITY = 8
HISTORY = 32

PROJECTED = 16
"""With whole embeddings, a few dozen episodes are simply memorised."""
BLUR = 0.5
"""Noise on projected texts in training, so that no one text can be recognised."""
CLOCK = 2
MARKS = 5
REPLY = PROJECTED + MARKS
ACTION = PROJECTED + REPLY
OBSERVATION = PROJECTED + CLOCK + ACTION + REPLY


class AgentLinear(nn.Module):
    """A linear layer for each agent. Inputs are [debate, round, agent, ..., feature]."""

    def __init__(self, agents: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(agents, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(agents, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        by_agent = inputs.movedim(2, 0)
        outputs = torch.baddbmm(self.bias, by_agent.flatten(1, -2), self.weight)
        return outputs.view(*by_agent.shape[:-1], -1).movedim(0, 2)


class AgentGRU(nn.Module):
    def __init__(self, agents: int, inputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.from_input = AgentLinear(agents, inputs, 3 * width)
        self.from_history = AgentLinear(agents, width, 3 * width)

    def forward(self, inputs: Tensor) -> Tensor:
        """The history after each round's input."""
        histories = [inputs.new_zeros(len(inputs), 1, inputs.shape[2], self.width)]
        for news in self.from_input(inputs).split(1, dim=1):
            new_gates, new = news.split(2 * self.width, -1)
            old_gates, old = self.from_history(histories[-1]).split(2 * self.width, -1)
            reset, keep = torch.sigmoid(new_gates + old_gates).chunk(2, -1)
            histories.append(torch.lerp(torch.tanh(new + reset * old), histories[-1], keep))
        return torch.cat(histories[1:], 1)


def two_layers(agents: int, inputs: int, outputs: int, width: int = 32) -> nn.Module:
    return nn.Sequential(
        AgentLinear(agents, inputs, width), nn.ELU(), AgentLinear(agents, width, outputs)
    )


class RoleAgents(nn.Module):
    """Each agent's network: a GRU over its observations, a role latent, and three heads."""

    def __init__(self, agents: int, observation: int, role: int, reply: int) -> None:
        super().__init__()
        self.identity = nn.Parameter(torch.randn(agents, IDENTITY))
        """The paper's role embeddings."""
        self.gru = AgentGRU(agents, observation + IDENTITY, HISTORY)
        self.latent = two_layers(agents, observation, 2 * LATENT)
        self.role_head = two_layers(agents, HISTORY + LATENT, 1 + role)
        self.reply_head = two_layers(agents, HISTORY + LATENT + reply, 1 + role)
        self.confidence_head = two_layers(agents, reply, 1 + role)

    def remember(self, observation: Tensor) -> Tensor:
        identity = self.identity.expand(*observation.shape[:-1], -1)
        history: Tensor = self.gru(torch.cat([observation, identity], -1))
        return history

    def value_roles(self, history: Tensor, z: Tensor, pool: Tensor) -> Tensor:
        """V(history, role), for each role of the pool."""
        return _under(pool, self.role_head(torch.cat([history, z], -1)).unsqueeze(-2))

    def value_replies(self, history: Tensor, z: Tensor, role: Tensor, replies: Tensor) -> Tensor:
        """Q(history, role, reply), for each candidate reply."""
        situation = torch.cat([history, z], -1).unsqueeze(-2).expand(*replies.shape[:-1], -1)
        return _under(role.unsqueeze(-2), self.reply_head(torch.cat([situation, replies], -1)))

    def confidence(self, role: Tensor, replies: Tensor) -> Tensor:
        """The log-odds that each candidate is right. Unlike Q, it compares between agents."""
        return _under(role.unsqueeze(-2), self.confidence_head(replies))


def _under(role: Tensor, head: Tensor) -> Tensor:
    """A head's value under a role: its base value, plus its slope on the role's embedding."""
    return head[..., 0] + (head[..., 1:] * role).sum(-1)


class Debates(NamedTuple):
    """All that the networks see. What has not been said is zero. There is no gold answer."""

    question: Tensor
    """[debate, embedding]"""
    clock: Tensor
    """[debate, round, CLOCK]: whether the round is the first, and whether the last."""
    role: Tensor
    """[debate, round, agent]: an index into the pool."""
    chosen: Tensor
    """[debate, round, agent]: an index into the candidates."""
    sampled: Tensor
    """[debate, round, agent, candidate]: False for padding."""
    replies: Tensor
    """[debate, round, agent, candidate, embedding]: with a probe, only its log odds."""
    marks: Tensor
    """[debate, round, agent, candidate, MARKS]: whether it parsed, and who shares its answer."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class Values(NamedTuple):
    """The controller's outputs, each [debate, round, agent, ...]. The agents share `state`."""

    roles: Tensor
    replies: Tensor
    confidence: Tensor
    latent: Gaussian
    z: Tensor
    observation: Tensor
    history: Tensor
    action: Tensor
    state: Tensor


class Projection(nn.Module):
    """The first principal components of some embeddings. It is fitted once, and then frozen."""

    centre: Tensor
    axes: Tensor

    def __init__(self, embedding: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(embedding))
        self.register_buffer("axes", torch.zeros(embedding, PROJECTED))

    def fit(self, embeddings: Tensor) -> None:
        self.centre = embeddings.mean(0)
        _, lengths, axes = torch.linalg.svd(embeddings - self.centre, full_matrices=False)
        spread = lengths[:PROJECTED] / len(embeddings) ** 0.5
        # One scale for all the axes, so that the minor ones stay minor.
        axes = axes[:PROJECTED].T * (spread > 1e-4) / spread[0].clamp(min=1e-4)
        self.axes = pad(axes, (0, PROJECTED - axes.shape[1])).contiguous()

    def forward(self, embeddings: Tensor, random: torch.Generator | None = None) -> Tensor:
        points = (embeddings - self.centre) @ self.axes
        return points + BLUR * torch.randn(points.shape, generator=random) if random else points


class Controller(nn.Module):
    """The whole team's networks, with the projections that shrink text embeddings for them."""

    roles: Tensor

    def __init__(self, agents: int, roles: int, embedding: int, probed: bool = False) -> None:
        super().__init__()
        self.probed = probed
        self.agents = RoleAgents(agents, OBSERVATION, PROJECTED, REPLY)
        self.questions, self.replies = Projection(embedding), Projection(1 if probed else embedding)
        self.register_buffer("roles", torch.zeros(roles, PROJECTED))
        self.state_size = PROJECTED + CLOCK + agents * ACTION

    def fit_projections(self, debates: Debates, role_prompts: Tensor) -> None:
        self.questions.fit(debates.question)
        self.replies.fit(debates.replies[debates.sampled])
        pool = Projection(role_prompts.shape[-1])
        pool.fit(role_prompts)
        self.roles = pool(role_prompts)

    def forward(self, debates: Debates, random: torch.Generator | None = None) -> Values:
        """Value every role and reply. Latents are sampled if `random` is given, as in training."""
        role = self.roles[debates.role]
        replies = torch.cat([self.replies(debates.replies, random), debates.marks], -1)
        replies = replies * debates.sampled.unsqueeze(-1)
        reply = replies.take_along_dim(debates.chosen[..., None, None], -2).squeeze(-2)
        action = torch.cat([role, reply], -1) * debates.sampled.any(-1, keepdim=True)
        observation, state = self._perceive(debates, action, random)
        history = self.agents.remember(observation)
        latent = Gaussian.of(self.agents.latent(observation))
        z = latent.sample(random) if random else latent.mean
        v = self.agents.value_roles(history, z, self.roles)
        q = self.agents.value_replies(history, z, role, replies)
        confidence = self.agents.confidence(role, replies)
        if self.probed:  # The heads learn only what the probe misses, which takes few episodes.
            log_odds = debates.replies[..., 0]
            q, confidence = q + log_odds.sigmoid(), confidence + log_odds
        return Values(v, q, confidence, latent, z, observation, history, action, state)

    def _perceive(
        self, debates: Debates, action: Tensor, random: torch.Generator | None
    ) -> tuple[Tensor, Tensor]:
        """Each agent's observation, and the state: the question, the clock and the round before."""
        rounds, agents = action.shape[1:3]
        question = self.questions(debates.question, random).unsqueeze(1).expand(-1, rounds, -1)
        shared = torch.cat([question, debates.clock], -1)
        before = torch.cat([torch.zeros_like(action[:, :1]), action[:, :-1]], 1)
        heard = before[..., -REPLY:]
        peers = (heard.sum(2, keepdim=True) - heard) / max(1, agents - 1)
        observation = torch.cat([shared.unsqueeze(2).expand(-1, -1, agents, -1), before, peers], -1)
        return observation, torch.cat([shared, before.flatten(2)], -1)


def taken(values: Tensor, choice: Tensor) -> Tensor:
    """The value of each choice, from values [..., option] and indices [...]."""
    return values.gather(-1, choice.unsqueeze(-1)).squeeze(-1)
