import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence

from moot.learned.mlc.latent import (
    DISTANCE_CAP,
    LATENT,
    Differentiation,
    Gaussian,
    mutual_information,
)
from moot.learned.mlc.mixer import Mixer
from moot.learned.mlc.networks import PROJECTED, AgentGRU, Projection, RoleAgents


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**31), agents=st.integers(1, 6), scale=st.floats(0.01, 10))
def test_the_mixer_is_monotonic_in_every_agent(seed, agents, scale):
    torch.manual_seed(seed)
    mixer = Mixer(agents, state=5).double()
    for weights in mixer.parameters():
        torch.nn.init.normal_(weights, std=scale)
    values = (scale * torch.randn(32, agents).double()).requires_grad_()
    state = torch.randn(32, 5).double()
    team = mixer(values, state)
    slopes = torch.autograd.grad(team.sum(), values)[0]
    assert (slopes >= 0).all() and (slopes > 0).any(0).all()
    for rise in torch.eye(agents):
        assert (mixer(values + rise, state) >= team).all()


def test_each_agents_gru_is_torchs_own():
    ours, inputs = AgentGRU(2, 5, 4), torch.randn(3, 4, 2, 5)
    for agent in range(2):
        theirs = torch.nn.GRU(5, 4, batch_first=True, bias=False)
        theirs.weight_ih_l0.data = ours.from_input.weight[agent].T.detach()
        theirs.weight_hh_l0.data = ours.from_history.weight[agent].T.detach()
        torch.testing.assert_close(ours(inputs)[:, :, agent], theirs(inputs[:, :, agent])[0])


def test_agents_share_no_weights():
    agents = RoleAgents(3, observation=6, role=4, reply=5)
    seen, replies = torch.randn(2, 2, 3, 6), torch.randn(2, 2, 3, 2, 5)
    role, history = torch.randn(2, 2, 3, 4), agents.remember(seen)
    z = Gaussian.of(agents.latent(seen)).mean
    outputs = [
        agents.value_roles(history, z, torch.randn(7, 4)),
        agents.value_replies(history, z, role, replies),
        agents.confidence(role, replies),
    ]
    sum(output[:, :, 1].sum() for output in outputs).backward()
    for name, weights in agents.named_parameters():
        assert [bool(part.any()) for part in weights.grad] == [False, True, False], name


def test_gaussians_agree_with_torch():
    one, other = (Gaussian.of(torch.randn(5, 2 * LATENT)) for _ in range(2))
    p, q = (Normal(each.mean, each.variance.sqrt()) for each in (one, other))
    torch.testing.assert_close(one.kl(other), kl_divergence(p, q).sum(-1))
    torch.testing.assert_close(one.entropy(), p.entropy().sum(-1))


@pytest.mark.parametrize("correlation", [0.0, 0.6])
def test_mutual_information_matches_the_closed_form(correlation):
    x, noise = torch.randn(2, 20_000, 1, 3)
    y = correlation * x + math.sqrt(1 - correlation**2) * noise
    exact = -1.5 * math.log(1 - correlation**2)
    assert mutual_information(x, y).item() == pytest.approx(exact, abs=0.04)


@pytest.mark.parametrize("steps", [1, 50])
def test_no_latent_can_make_the_objective_large(steps):
    latent = Gaussian.of(1e4 * torch.randn(steps, 3, 2 * LATENT))
    copies = torch.randn(steps, 1, LATENT).expand(-1, 3, -1)
    seen = torch.randn(steps, 3, 4)
    terms = Differentiation(4, 4, alpha=1, beta=1)(latent, copies, seen, seen)
    assert terms["mi"] <= 0 <= terms["kl"]
    assert abs(terms["dissimilarity"]) <= 6 * DISTANCE_CAP
    assert terms["entropy"] <= 3 * LATENT * math.log(2 * math.pi * math.e) / 2


def test_a_projection_keeps_the_main_direction_and_invents_none():
    projection, line = Projection(40), torch.randn(30, 1) * torch.randn(40)
    projection.fit(line + 5)
    points = projection(line + 5)
    assert points.shape == (30, PROJECTED)
    assert points[:, 0].std(correction=0).item() == pytest.approx(1, abs=1e-3)
    assert not points[:, 1:].any()
