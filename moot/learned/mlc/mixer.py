"""The QMIX mixer (Rashid et al. 2018), which gives MLC's Eq. 2."""

from torch import Tensor, nn
from torch.nn.functional import elu


class Mixer(nn.Module):
    """The team's value, from its agents'. It never falls when an agent's value rises.

    Hypernetworks on the state give the weights of a two-layer network. The weights are made
    non-negative, so what is best for each agent is best for the team.
    """

    def __init__(self, agents: int, state: int, width: int = 32, hyper_width: int = 64) -> None:
        super().__init__()

        def hypernetwork(hidden: int, outputs: int) -> nn.Module:
            return nn.Sequential(nn.Linear(state, hidden), nn.ReLU(), nn.Linear(hidden, outputs))

        self.first_weights = hypernetwork(hyper_width, agents * width)
        self.first_bias = nn.Linear(state, width)
        self.second_weights = hypernetwork(hyper_width, width)
        self.second_bias = hypernetwork(width, 1)

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        """From values [..., agent] and a state [..., feature] to the team's value [...]."""
        weights = self.first_weights(state).abs().unflatten(-1, (values.shape[-1], -1))
        hidden = elu((values.unsqueeze(-1) * weights).sum(-2) + self.first_bias(state))
        team: Tensor = (hidden * self.second_weights(state).abs()).sum(-1)
        bias: Tensor = self.second_bias(state).squeeze(-1)
        return team + bias
