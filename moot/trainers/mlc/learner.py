"""Q-learning for the controller: the TD loss, plus the differentiation loss (MLC, Eq. 6)."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from moot.errors import TrainingError
from moot.evaluation.statistics import auc
from moot.files import new_folder, write_text
from moot.learned.mlc.latent import Differentiation, Gaussian
from moot.learned.mlc.mixer import Mixer
from moot.learned.mlc.networks import ACTION, HISTORY, OBSERVATION, Controller, Values, taken
from moot.learned.mlc.team import CONTROLLER
from moot.nodes.mlc.observation import embedding, place
from moot.settings.mlc import MlcSettings
from moot.trainers.mlc.adapters import score
from moot.trainers.mlc.episodes import Batch, Episode
from moot.trainers.mlc.history import Learning

TARGET_STEP = 0.05
GRADIENT_CLIP = 10.0
WEIGHT_DECAY = 1.0
"""Strong, and not on biases: a role's value depends on the situation only given evidence."""

STATE = Path("learner", "state.safetensors")
LOGGED_POINTS = 40
LOGGED_LATENTS = 32


class Learner(nn.Module):
    """The controller, the mixer and their target networks, with the optimiser that fits them."""

    updates: Tensor

    def __init__(self, settings: MlcSettings, first: Batch, role_prompts: Tensor) -> None:
        """Build the networks, and fit the projections to the `first` episodes and the roles."""
        super().__init__()
        self.settings = settings
        self.random = torch.Generator().manual_seed(settings.seed % 2**63)
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(self.random.get_state())
            (roles, width), probed = role_prompts.shape, first.debates.replies.shape[-1] == 1
            self.controller = Controller(settings.agents, roles, width, probed)
            self.mixer = Mixer(settings.agents, self.controller.state_size)
            self.differentiation = Differentiation(
                OBSERVATION, HISTORY + ACTION, settings.alpha, settings.beta
            )
        self.controller.fit_projections(first.debates, role_prompts)
        self.trained = list(self.parameters())
        weights = [part for name, part in self.named_parameters() if name.endswith("weight")]
        rest = [part for name, part in self.named_parameters() if not name.endswith("weight")]
        self.optimiser = torch.optim.AdamW(
            [
                {"params": weights, "weight_decay": WEIGHT_DECAY},
                {"params": rest, "weight_decay": 0},
            ],
            settings.controller_learning_rate,
            fused=True,
        )
        self.target_controller = copy.deepcopy(self.controller).requires_grad_(False)
        self.target_mixer = copy.deepcopy(self.mixer).requires_grad_(False)
        self.followers = [
            *zip(self.target_controller.parameters(), self.controller.parameters(), strict=True),
            *zip(self.target_mixer.parameters(), self.mixer.parameters(), strict=True),
        ]
        self.register_buffer("updates", torch.tensor(0))

    def update(self, replay: Batch) -> dict[str, float]:
        """One step on episodes drawn from the replay. Returns each term of the loss."""
        drawn = torch.randint(
            len(replay.reward), (self.settings.replay_batch,), generator=self.random
        )
        batch = replay.take(drawn)
        values = self.controller(batch.debates, self.random)
        terms = {**self.value_losses(batch, values), **self.differentiation_terms(batch, values)}
        loss = terms["td"] + terms["role_value"] + terms["confidence"] + terms["differentiation"]

        self.optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        norm = nn.utils.clip_grad_norm_(self.trained, GRADIENT_CLIP, foreach=True)
        self.require_finite(loss + norm)
        self.optimiser.step()
        self.updates += 1
        for target, online in self.followers:
            target.lerp_(online.detach(), TARGET_STEP)
        return {name: term.item() for name, term in terms.items()}

    def require_finite(self, values: Tensor) -> None:
        if not values.isfinite().all():
            raise TrainingError(
                f"The controller's loss is not finite at update {self.updates + 1}. The last good "
                "team is kept. Scale the reward down or lower --controller-learning-rate, in a "
                f"new --out; --cache {self.settings.cache or self.settings.out} reuses the calls."
            )

    def value_losses(self, batch: Batch, values: Values) -> dict[str, Tensor]:
        """The TD loss of the team's value, and the losses of the two other heads."""
        debates, spoke = batch.debates, batch.debates.sampled.any(-1)
        q, v = taken(values.replies, debates.chosen), taken(values.roles, debates.role)
        team, counted = self._mix(self.mixer, q, values.state, spoke)
        with torch.no_grad():
            # Double Q: the online networks pick the next roles, and the targets value them.
            targets = self.target_controller(debates)
            best = taken(targets.roles, values.roles.argmax(-1))
            onward = self._mix(self.target_mixer, best, targets.state, spoke)[0] * counted
            onward = torch.cat([onward[:, 1:], torch.zeros_like(onward[:, :1])], 1)
            target = batch.reward.unsqueeze(-1) + self.settings.gamma * onward
        known = ~batch.right.isnan()
        surprise = binary_cross_entropy_with_logits(
            values.confidence[known], batch.right[known], reduction="sum"
        )
        return {
            "td": (team - target)[counted].square().mean(),
            "role_value": (v - q.detach())[spoke].square().mean(),
            "confidence": surprise / known.sum().clamp(min=1),
        }

    def differentiation_terms(self, batch: Batch, values: Values) -> dict[str, Tensor]:
        """Eq. 4's terms, which are logged even when they are ablated, and the loss of them."""
        settings, played = self.settings, batch.debates.sampled.flatten(2).any(-1)
        latent = Gaussian(*(part[played] for part in values.latent))
        behaviour = torch.cat([values.history.detach(), values.action], -1)[played]
        terms: dict[str, Tensor] = self.differentiation(
            latent, values.z[played], values.observation[played], behaviour
        )
        objective = (
            settings.mi_weight * terms["mi"]
            - settings.kl_weight * terms["kl"]
            + settings.dissimilarity_weight * terms["dissimilarity"]
            + settings.entropy_weight * terms["entropy"]
        )
        return {
            **terms,
            "differentiation": -objective if settings.differentiation else torch.zeros(()),
            "latent_distance": _mean_distance(latent.mean.detach()),
        }

    def _mix(self, mixer: Mixer, q: Tensor, state: Tensor, spoke: Tensor) -> tuple[Tensor, Tensor]:
        """The team's value from the agents' (Eq. 2), and a mask of which are not padding."""
        if self.settings.mixer == "none":
            return q, spoke
        team = mixer(q * spoke, state) if self.settings.mixer == "qmix" else (q * spoke).sum(-1)
        return team.unsqueeze(-1), spoke.any(-1, keepdim=True)

    def save(self, file: Path) -> None:
        """Save all that the next update depends on: networks, optimiser and random state."""
        moments = {
            f"optimiser.{index}.{name}": moment
            for index, state in self.optimiser.state_dict()["state"].items()
            for name, moment in state.items()
        }
        save_file({**self.state_dict(), **moments, "random": self.random.get_state()}, file)

    def load(self, file: Path) -> None:
        tensors = load_file(file)
        self.random.set_state(tensors.pop("random"))
        moments: dict[int, Any] = defaultdict(dict)
        for key in [key for key in tensors if key.startswith("optimiser.")]:
            _, index, name = key.split(".")
            moments[int(index)][name] = tensors.pop(key)
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        self.load_state_dict(tensors)


def _mean_distance(means: Tensor) -> Tensor:
    """Between two agents' latents [step, agent, feature], at the same step."""
    agents = means.shape[1]
    return torch.cdist(means, means).mean(0).sum() / max(1, agents * (agents - 1))


def fit_controller(
    folder: Path,
    previous: Path | None,
    episodes: Sequence[Episode],
    roles: dict[str, str],
    updates: int,
    settings: MlcSettings,
) -> Controller:
    """Save the controller in `folder`, with what the next iteration needs to go on from it.

    The team acts with the target networks, since an average of recent weights is the steadier.
    """
    replay = Batch.join([episode.tensors for episode in episodes])
    prompts = torch.stack(
        [embedding(prompt, settings.sentence_embedder) for prompt in roles.values()]
    )
    learner = Learner(settings, replay, prompts)
    if (folder / STATE).exists():  # Stopped while fitting the adapters.
        learner.load(folder / STATE)
        return learner.target_controller
    if previous:
        learner.load(previous / STATE)

    losses = []
    for steps in torch.arange(updates).chunk(LOGGED_POINTS):
        terms = [learner.update(replay) for _ in steps]
        means = {name: fmean(step[name] for step in terms) for name in terms[0]}
        losses.append({"update": int(learner.updates), **means})
    # The last update has no later loss to give it away.
    learner.require_finite(learner.target_controller(replay.debates).replies)

    with new_folder(folder / STATE.parent) as draft:
        save_file(learner.target_controller.state_dict(), folder / CONTROLLER)
        learner.save(draft / STATE.name)
        learning = _learning(learner.target_controller, episodes, losses)
        write_text(draft / "fit.json", learning.model_dump_json())
    return learner.target_controller


def _learning(
    controller: Controller, episodes: Sequence[Episode], losses: list[dict[str, float]]
) -> Learning:
    grades: dict[bool, list[float]] = {True: [], False: []}
    for advantage, turn, episode in score(controller, episodes):
        if not (right := episode.tensors.right[place(turn)]).isnan():
            grades[advantage > 0].append(float(right))
    latest = Batch.join([episode.tensors for episode in episodes[-LOGGED_LATENTS:]])
    probed = [(one, turn) for one in episodes for turn in one.turns if turn.chance and turn.answer]
    return Learning(
        probe_auc=auc([turn.chance or 0 for _, turn in probed], [e.is_right(t) for e, t in probed]),
        losses=losses,
        latents=controller(latest.debates).latent.mean[:, 0].tolist(),
        right_if_positive=fmean(grades[True]) if grades[True] else None,
        right_otherwise=fmean(grades[False]) if grades[False] else None,
    )
