"""The role latent (MLC, Eq. 3), and the objective that tells agents apart (Eq. 4 and 5)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

LATENT = 3
VARIANCE_FLOOR = 0.002
DISTANCE_CAP = 10.0
"""Two agents gain nothing from being further apart than about this, in nats."""
RIDGE = 0.01


class Gaussian(NamedTuple):
    """A Gaussian with a diagonal covariance, over the last dimension."""

    mean: Tensor
    variance: Tensor

    @classmethod
    def of(cls, outputs: Tensor) -> "Gaussian":
        """Build one from a network's outputs. The variance is bounded, and so the entropy is."""
        mean, spread = outputs.chunk(2, -1)
        return cls(mean, VARIANCE_FLOOR + (1 - VARIANCE_FLOOR) * torch.sigmoid(spread - 2))

    def sample(self, random: torch.Generator) -> Tensor:
        return self.mean + self.variance.sqrt() * torch.randn(self.mean.shape, generator=random)

    def entropy(self) -> Tensor:
        return (2 * math.pi * math.e * self.variance).log().sum(-1) / 2

    def kl(self, other: "Gaussian") -> Tensor:
        ratio = self.variance / other.variance
        shift = (self.mean - other.mean).square() / other.variance
        return (ratio + shift - 1 - ratio.log()).sum(-1) / 2


class Differentiation(nn.Module):
    """The four terms of Eq. 4, unweighted. The objective wants all but `kl` large."""

    def __init__(self, observation: int, behaviour: int, alpha: float, beta: float) -> None:
        super().__init__()
        self.prior, self.posterior = (
            nn.Sequential(nn.Linear(inputs, 32), nn.ELU(), nn.Linear(32, 2 * LATENT))
            for inputs in (observation, behaviour)
        )
        self.alpha, self.beta = alpha, beta

    def forward(
        self, latent: Gaussian, z: Tensor, observation: Tensor, behaviour: Tensor
    ) -> dict[str, Tensor]:
        """Each input is [step, agent, feature]. `behaviour` is the history and the action."""
        i, j = (~torch.eye(z.shape[1], dtype=torch.bool)).nonzero().T
        one, other = (Gaussian(latent.mean[:, n], latent.variance[:, n]) for n in (i, j))
        distance = DISTANCE_CAP * torch.tanh(one.kl(other) / DISTANCE_CAP).mean(0)
        dependence = mutual_information(z[:, i], z[:, j])
        return {
            # H(z|o) + E[log q(z|history, action)], the variational bound, in closed form.
            "mi": -latent.kl(Gaussian.of(self.posterior(behaviour))).mean(0).sum(),
            "kl": latent.kl(Gaussian.of(self.prior(observation))).mean(0).sum(),
            "dissimilarity": (self.alpha * distance - self.beta * dependence).sum(),
            "entropy": latent.entropy().mean(0).sum(),
        }


def mutual_information(x: Tensor, y: Tensor) -> Tensor:
    """The mutual information of each pair in samples [step, pair, feature], as Gaussians."""
    joint = torch.cat([x, y], -1)
    joint = joint - joint.mean(0)
    joint = joint * (joint.square().mean(0) + 1e-8).rsqrt()
    # The ridge bounds the estimate, even where y is a copy of x or the steps are few.
    correlation = torch.einsum("spa,spb->pab", joint, joint) / len(joint)
    correlation = correlation + RIDGE * torch.eye(joint.shape[-1])
    n = x.shape[-1]
    apart = correlation[:, :n, :n].logdet() + correlation[:, n:, n:].logdet()
    return (apart - correlation.logdet()) / 2
