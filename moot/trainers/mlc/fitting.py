"""One iteration's updates of the controller, from where the last iteration left it."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import torch
from safetensors.torch import save_file

from moot.artifacts.team import CONTROLLER
from moot.files import new_folder, write_text
from moot.networks.controller import Controller
from moot.nodes.mlc.observation import embedding, place
from moot.settings.mlc import MlcSettings
from moot.trainers.mlc.adapters import score
from moot.trainers.mlc.episodes import Batch, Episode
from moot.trainers.mlc.history import Learning
from moot.trainers.mlc.learner import Learner

STATE = Path("learner", "state.safetensors")
LOGGED_POINTS = 40
LOGGED_LATENTS = 32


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
    prompts = torch.stack([embedding(prompt, settings.embedder) for prompt in roles.values()])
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
    return Learning(
        losses=losses,
        latents=controller(latest.debates).latent.mean[:, 0].tolist(),
        right_if_positive=fmean(grades[True]) if grades[True] else None,
        right_otherwise=fmean(grades[False]) if grades[False] else None,
    )
