"""Settings that both trainers share, and those of CMAD's."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from moot.settings.base import CommaSeparated, Tag
from moot.settings.debate import DEFAULT_EMBEDDER, MethodSettings
from moot.settings.runs import RunSettings

PAPER_SELECTION = {"embed": "solutions", "mask_question": False}
"""How the CMAD paper measures diversity."""


class TrainingSettings(RunSettings):
    """What both trainers take."""

    out: Path
    """Folder for the run and for what it learns. The same command resumes it."""
    iterations: int = Field(1, ge=1, le=1000)
    """Times to debate and then fit. Raise it to train a finished run further."""
    stage: Annotated[Literal["all", "collect", "fit"], Tag.UNRECORDED | Tag.WHOLE_GRID] = "all"
    """Only debate, or only fit, so that one GPU can serve and then train."""
    validation: int | None = Field(None, ge=0)
    """Questions to hold out: from a benchmark's validation split, or from a file. By default a
    fifth as many as there are."""
    embedder: str = DEFAULT_EMBEDDER
    """The sentence-transformers model."""
    epochs: Annotated[float, Tag.FIT] = Field(2, gt=0)
    """Passes over the examples in each fine-tuning."""
    learning_rate: Annotated[float | None, Tag.FIT] = Field(None, gt=0)
    """Of fine-tuning. By default 2e-4 for LoRA, and 2e-5 for all weights."""
    batch_size: Annotated[int, Tag.FIT] = Field(4, ge=1)
    """Examples in one step of fine-tuning."""
    max_length: Annotated[int, Tag.FIT] = Field(2048, ge=16)
    """Most tokens in an example. Longer ones are counted and left out."""
    lora_rank: Annotated[int, Tag.FIT] = Field(8, ge=1, le=512)
    """Rank of an adapter. vLLM's --max-lora-rank must allow it."""
    load_in_4bit: Annotated[bool, Tag.FIT] = False
    """Fine-tune on a base model that is loaded in 4 bits."""
    processes: Annotated[int, Tag.UNRECORDED] = Field(1, ge=1, le=64)
    """Processes to fine-tune on, through Accelerate: one for each GPU. They share each batch."""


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
        return super().by_preset() | self.unless_given(**PAPER_SELECTION)
