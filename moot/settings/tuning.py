"""Settings of `moot tune`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from moot.settings.base import CommaSeparated
from moot.settings.runs import EvalSettings


class TuneSettings(EvalSettings):
    """Everything that `moot.tune` takes."""

    out: Path | None = None
    """Folder for the policy and its recorded replies. The same command resumes it."""
    samples: int = Field(6, ge=1, le=32)
    """Times that each member answers each question. One at temperature 0 answers once."""
    methods: CommaSeparated[str] = []
    """Debates to record too, with commas, as what to hold on the questions that split."""
    goal: Literal["accuracy", "cost"] = "accuracy"
    """The most accurate under the ceiling, or the cheapest that is level with the baseline."""
    max_cost: float | None = Field(None, gt=0)
    """Ceiling on the mean cost of a question: money if every model has a price, or else tokens.
    By default what the baseline costs."""
    max_error: float | None = Field(None, gt=0, lt=1)
    """Defer the least sure answers, so that the error among the rest is under this."""
