"""The settings of CMAD's trainer."""

from typing import Any, Literal

from pydantic import Field

from moot.settings.base import CommaSeparated
from moot.settings.commands import TrainingSettings
from moot.settings.debate import MethodSettings

PAPER_SELECTION = {"embed": "solutions", "mask_question": False}
"""How the CMAD paper measures diversity."""


class SelectionSettings(MethodSettings):
    """How a CMAD debate becomes training examples: the context of the `cmad-examples` graph."""

    correctness_selection: bool = True
    """Keep only the strategies of agents who end on a strict majority's answer."""
    diversity_selection: bool = True
    """Keep only strategies that are far enough apart."""
    alignment: bool = True
    """Rewrite each kept strategy to match its agent's last solution."""
    tau: float = Field(1.2, ge=0, le=8)
    """Diversity threshold within a question, on twice the squared distance. Larger is stricter."""
    embed: Literal["strategies", "solutions"] = "strategies"
    """What diversity is measured on."""
    mask_question: bool = True
    """Leave the question's own words out when measuring diversity."""


class CmadSettings(TrainingSettings, SelectionSettings):
    """Everything that `moot.train_cmad` takes."""

    method: Literal["cmad"] = "cmad"
    """The method whose generator is trained."""
    learner: Literal["lora", "full", "library"] = "lora"
    """Train an adapter or all weights; or train none, and keep a library of strategies."""
    tau_sweep: CommaSeparated[float] = []
    """Thresholds to train with in turn, with commas. They share the first iteration's debates."""
    pool_tau: float = Field(0.2, ge=0, le=8)
    """The looser threshold that drops near-copies across questions. 0 turns it off."""
    selector: Any = None
    """Your own selection, as file.py:function, instead of correctness and diversity."""

    def by_preset(self) -> dict[str, Any]:
        return super().by_preset() | self.paper_overrides(**PAPER_SELECTION)
