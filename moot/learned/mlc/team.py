"""A trained MLC team: its controller, its role prompts, and an adapter for each agent."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from moot.errors import InputError, require
from moot.files import digest, inside, weights_digest
from moot.learned.probe import Probe
from moot.learned.trust import check_source, own_weights
from moot.models import Model
from moot.settings import Settings
from moot.storage.manifests import read_manifest, write_manifest

if TYPE_CHECKING:
    from moot.learned.mlc.networks import Controller

MANIFEST = "team.json"
CONTROLLER = "controller.safetensors"
UNTRAINED = "untrained"
"""The `files` of a run whose training did not beat the untrained team. It has no weights."""
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class TeamMember(BaseModel):
    model: str
    """Its name without a provider, so that local:X and vllm:X are one model."""
    adapter: str | None = None
    """The folder of its LoRA adapter."""


class TeamManifest(BaseModel):
    files: str = "."
    """The folder of the controller and the adapters, from the manifest's own."""
    members: list[TeamMember]
    roles: dict[str, str]
    rounds: int
    candidates: int
    embedder: str
    graded: bool
    """Whether it has seen which replies were right, as a weighted vote needs."""
    trained_on: list[str]
    probe: Probe | None = Field(None, exclude_if=lambda probe: probe is None)
    """What gives each reply its chance of being right, if its hidden state can be seen."""

    def write(self, folder: Path) -> None:
        write_manifest(folder / MANIFEST, self.model_dump())


class Team:
    """A trained team's folder, checked and opened."""

    def __init__(self, folder: Path, settings: Settings | None = None) -> None:
        """Open the folder. With `settings`, an embedder outside it must be named in them."""
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder} holds no trained team. Give the folder of a finished `moot train mlc`."
            )
        self.manifest = manifest = read_manifest(inside(folder, MANIFEST), TeamManifest)
        if settings:
            check_source(folder, "embedder", manifest.embedder, settings)
        self.folder, self.is_trained = folder, manifest.files != UNTRAINED
        self.files = own_weights(folder, manifest.files) if self.is_trained else folder / UNTRAINED
        self.adapters = {
            agent: own_weights(folder, Path(manifest.files, member.adapter))
            for agent, member in enumerate(manifest.members, 1)
            if member.adapter
        }
        parts = [self.files, *self.adapters.values()]
        self.fingerprint = digest(
            [manifest.model_dump(exclude={"files"}), *map(weights_digest, parts)]
        )
        self.defaults: dict[str, Any] = {
            "agents": len(manifest.members),
            "rounds": manifest.rounds,
            "candidates": manifest.candidates,
        }
        """Unless told otherwise, a team debates as it was trained to."""
        names = [member.model for member in manifest.members]
        if all(map(HUB_ID.fullmatch, names)) and not any(map(os.path.exists, names)):
            self.defaults["model"] = [f"local:{name}" for name in names]

    def check(self, seated: Sequence[Model], vote: str) -> None:
        """Refuse agents other than the team's own, or a vote that it has not learned."""
        trained = [member.model for member in self.manifest.members]
        if len(seated) != len(trained):
            raise InputError(
                f"The team in {self.folder} has {len(trained)} agents, not {len(seated)}. "
                "Leave `agents` unset, or train a team of that size."
            )
        for agent, (model, wanted) in enumerate(zip(seated, trained, strict=True), 1):
            if bare_name(model) != wanted:
                listed = trained if len(set(trained)) > 1 else trained[:1]
                raise InputError(
                    f"Agent {agent} of the team in {self.folder} was trained on {wanted}, not "
                    f"{bare_name(model)}. Set --model to {', then '.join(listed)}, with a provider."
                )
        if vote == "weighted" and not self.manifest.graded:
            raise InputError(
                f"The team in {self.folder} never saw which replies were right, so it cannot "
                "weigh a vote. Use --vote majority, or train it with short gold answers and a "
                "reward other than consensus."
            )

    @cached_property
    def controller(self) -> "Controller":
        require("train", "torch", "sentence_transformers")
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        from moot.learned.mlc.networks import Controller

        try:
            weights = load_file(self.files / CONTROLLER)
            sizes = len(self.manifest.members), len(self.manifest.roles)
            embedding, probed = len(weights["questions.centre"]), bool(self.manifest.probe)
            controller = Controller(*sizes, embedding, probed)
            controller.load_state_dict(weights)
        except (OSError, SafetensorError, KeyError, RuntimeError):
            raise InputError(
                f"{self.files / CONTROLLER} is damaged, or is not this team's. Copy it again."
            ) from None
        return controller.requires_grad_(False)


def bare_name(model: Model) -> str:
    spec: str = model.settings.model
    return model.weights or (spec if model.borrowed else spec.partition(":")[2])
