"""One agent's role-aware network (MLC, Eq. 1). Agents share no weights."""

import torch
from torch import Tensor, nn

from moot.networks.latent import LATENT, GaussianNetwork

IDENTITY = 8
HISTORY = 32


class RoleHead(nn.Module):
    """A number for a situation and a role, linear in the embedding of the role's prompt."""

    def __init__(self, situation: int, role: int, width: int = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(situation, width), nn.ReLU(), nn.Linear(width, 1 + role)
        )

    def forward(self, situation: Tensor, role: Tensor) -> Tensor:
        outputs: Tensor = self.layers(situation)
        return outputs[..., 0] + (outputs[..., 1:] * role).sum(-1)


class RoleAgent(nn.Module):
    def __init__(self, observation: int, role: int, reply: int) -> None:
        super().__init__()
        self.identity = nn.Parameter(torch.randn(IDENTITY))
        """The paper's role embedding."""
        self.gru = nn.GRU(observation + IDENTITY, HISTORY, batch_first=True)
        self.latent = GaussianNetwork(observation)
        self.role_head = RoleHead(HISTORY + LATENT, role)
        self.reply_head = RoleHead(HISTORY + LATENT + reply, role)
        self.confidence_head = RoleHead(reply, role)

    def remember(self, observations: Tensor) -> Tensor:
        """The history at each round, from observations [debate, round, feature]."""
        identity = self.identity.expand(*observations.shape[:2], -1)
        history: Tensor = self.gru(torch.cat([observations, identity], -1))[0]
        return history

    def value_roles(self, history: Tensor, z: Tensor, roles: Tensor) -> Tensor:
        """V(history, role), for each role of the pool."""
        values: Tensor = self.role_head(torch.cat([history, z], -1).unsqueeze(-2), roles)
        return values

    def value_replies(self, history: Tensor, z: Tensor, role: Tensor, replies: Tensor) -> Tensor:
        """Q(history, role, reply), for each candidate reply."""
        situation = torch.cat([history, z], -1).unsqueeze(-2).expand(*replies.shape[:-1], -1)
        values: Tensor = self.reply_head(torch.cat([situation, replies], -1), role.unsqueeze(-2))
        return values

    def confidence(self, role: Tensor, replies: Tensor) -> Tensor:
        """The log-odds that each candidate is right. Unlike Q, it compares between agents."""
        odds: Tensor = self.confidence_head(replies, role.unsqueeze(-2))
        return odds
