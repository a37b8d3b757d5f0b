"""Settings of MLC's trainer."""

from typing import Any, Literal

from pydantic import Field

from moot.settings.base import CommaSeparated
from moot.settings.commands import TrainingSettings


class MlcSettings(TrainingSettings):
    """Everything that `moot.train_mlc` takes."""

    method: Literal["mlc"] = "mlc"
    """The method whose team is trained."""
    iterations: int = Field(3, ge=1, le=1000)
    """Times to debate, fit and validate. Raise it to train a finished run further."""
    episodes: int | None = Field(None, ge=1)
    """Training questions to debate in each iteration, taken in turn. By default all of them."""
    reward: Any = "correct"
    """correct, cosine, consensus (which needs no answers), or your own as file.py:function."""
    roles: CommaSeparated[str] = []
    """Names of the roles to choose among, with commas. By default all in roles.jinja."""
    epsilon: float = Field(0.5, ge=0, le=1)
    """Chance that a choice is random, after the first iteration, in which all are."""
    adapters: bool = True
    """Fine-tune a LoRA adapter for each local: or vllm: agent."""
    learn_from: Literal["best", "own", "team"] = "best"
    """Whose right replies an adapter learns: its agent's own, the whole team's, or whichever of
    the two does better on validation."""
    adapter_examples: int = Field(256, ge=1)
    """Most replies to train one adapter on. Lone right ones come first, then by advantage."""
    role_prompts: bool = True
    """Tell the agents their roles. Off is an ablation."""
    mixer: Literal["qmix", "sum", "none"] = "qmix"
    """How agents' values make the team's. With none, an ablation, each learns on its own."""
    differentiation: bool = True
    """Push the agents' latents apart. Off is an ablation."""
    updates: int | None = Field(None, ge=1)
    """Updates of the controller in each iteration, which make no model calls. By default 100,
    or one for each new episode if that is more."""
    replay_batch: int = Field(64, ge=1)
    """Episodes in one update."""
    controller_learning_rate: float = Field(5e-3, gt=0)
    """Of the controller and the mixer."""
    gamma: float = Field(0.99, ge=0, le=1)
    """Discount from one round to the next."""
    mi_weight: float = Field(1e-4, ge=0)
    """Weight of the information that a latent shares with its agent's action."""
    kl_weight: float = Field(1e-4, ge=0)
    """Weight of a latent's divergence from the prior that the agents share."""
    dissimilarity_weight: float = Field(1e-3, ge=0)
    """Weight of the dissimilarity between agents' latents."""
    entropy_weight: float = Field(1e-4, ge=0)
    """Weight of the latents' entropy."""
    alpha: float = Field(1, ge=0)
    """In the dissimilarity, the weight of the divergence between two latents."""
    beta: float = Field(1, ge=0)
    """In the dissimilarity, the weight of the information that two latents share."""

    def with_preset(self) -> "MlcSettings":
        return self.replace(**self.paper_overrides(reward="cosine", learn_from="own"))
