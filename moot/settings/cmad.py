"""The settings of CMAD's trainer."""

from typing import Any, Literal, Self

from pydantic import Field

from moot.errors import InputError
from moot.settings.base import CommaSeparated
from moot.settings.commands import TrainingSettings
from moot.settings.debate import MethodSettings

PAPER_SELECTION = {"embed": "solutions", "mask_question": False}
"""How the CMAD paper measures diversity."""
OF_ALGORITHM_1 = ("correctness_selection", "embed", "mask_question", "selector", "tau_sweep")
"""The settings that only `credit="consensus"` reads. Giving one implies it."""


class SelectionSettings(MethodSettings):
    """How a CMAD debate becomes training examples: the context of the `cmad-examples` graph."""

    correctness_selection: bool = True
    """Keep only the strategies of agents who end on a strict majority's answer."""
    diversity_selection: bool = True
    """Keep only strategies that are far enough apart."""
    alignment: bool = True
    """Have the aligner write the strategies that right solutions followed."""
    tau: float = Field(1.2, ge=0, le=8)
    """Diversity threshold, on twice the squared distance. Larger is stricter."""
    embed: Literal["strategies", "solutions"] = "strategies"
    """What diversity is measured on."""
    mask_question: bool = True
    """Leave the question's own words out when measuring diversity."""


class CmadSettings(TrainingSettings, SelectionSettings):
    """Everything that `moot.train_cmad` takes."""

    method: Literal["cmad"] = "cmad"
    """The method whose generator is trained."""
    credit: Literal["gain", "consensus"] = "gain"
    """Credit a strategy for what it adds to the plain prompt; or, as the paper does, for ending
    with the vote."""
    learner: Literal["lora", "full", "library"] | None = None
    """Train an adapter, all weights, or only a library of strategies. By default lora for a
    local: or vllm: generator, and library for a hosted one."""
    pool_size: int = Field(12, ge=1, le=48)
    """Most of the generator's strategies to try in one iteration."""
    neighbours: bool = True
    """Try showing agents training questions: similar ones with their golds, or a worked one."""
    tau_sweep: CommaSeparated[float] = []
    """Thresholds to train with in turn, with commas. They share the first iteration's debates."""
    pool_tau: float = Field(0.2, ge=0, le=8)
    """The looser threshold that drops near-copies across questions. 0 turns it off."""
    selector: Any = None
    """Your own selection, as file.py:function, instead of correctness and diversity."""

    def by_preset(self) -> dict[str, Any]:
        return super().by_preset() | self.paper_overrides(**PAPER_SELECTION)

    def with_credit(self) -> Self:
        """These settings, with the `credit` that the preset or Algorithm 1's settings imply."""
        fields = type(self).model_fields
        changed = [name for name in OF_ALGORITHM_1 if getattr(self, name) != fields[name].default]
        if "credit" not in self.model_fields_set and (changed or self.preset == "paper"):
            return self.replace(credit="consensus")
        if changed and self.credit == "gain":
            raise InputError(f'`{changed[0]}` needs credit="consensus". Leave one of them out.')
        return self
