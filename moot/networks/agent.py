"""The agents' role-aware networks (MLC, Eq. 1). No weight is shared between two agents."""

import torch
from torch import Tensor, nn

from moot.networks.latent import LATENT
from moot.networks.layers import AgentGRU, two_layers

IDENTITY = 8
HISTORY = 32


class RoleAgents(nn.Module):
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
    """A head gives a base value, and a slope on the embedding of the role's prompt."""
    return head[..., 0] + (head[..., 1:] * role).sum(-1)
