"""What a fit is given, and what it gives back."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from moot.settings.commands import TrainingSettings


@dataclass(frozen=True)
class Example:
    """Messages in OpenAI's form, and the reply to learn. The loss is on the reply alone."""

    prompt: list[dict[str, Any]]
    completion: str
    unfinished: bool = False
    """Whether this only begins a reply, so that ending the reply there must not be learned."""


class Fit(BaseModel):
    examples: int
    too_long: int
    losses: list[float]
    """The training loss at each step."""
    held_out_loss: tuple[float, float] | None = None
    """Before and after."""


class FitJob(BaseModel):
    """All that a fit needs, as data that can be handed to other processes."""

    source: str
    chat_template: str | None
    examples: list[Example]
    held_out: list[Example]
    full: bool
    settings: TrainingSettings
    """Its `out` is where the weights go."""
