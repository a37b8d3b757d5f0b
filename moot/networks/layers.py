"""Layers that hold separate weights for each agent, and apply them all in one product.

Inputs are [debate, round, agent, ..., feature].
"""

import torch
from torch import Tensor, nn


class AgentLinear(nn.Module):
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
