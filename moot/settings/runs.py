"""Settings of evaluations and comparisons."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from moot.settings.base import CommaSeparated, OneOrMore
from moot.settings.debate import Settings


class RunSettings(Settings):
    """What every command that works through a data set takes."""

    out: Path | None = None
    """Folder for the run. The same command resumes it."""
    split: Literal["train", "validation", "test", "all"] | None = None
    """Split of a named benchmark: by default test, or train for training."""
    limit: int | None = Field(None, ge=1)
    """Use a sample of this many questions. A larger sample extends a smaller one."""
    data_seed: int = 0
    """Seed of the sample, and of the order of GPQA's choices."""
    data_dir: Path | None = None
    """Folder that holds the benchmarks' files, instead of downloading them."""
    columns: dict[str, str] = {}
    """Your file's column for a field, such as question=Prompt."""
    gold_format: Literal["text", "index0", "index1"] | None = None
    """How a numeric gold names a choice: as its text, or by counting from 0 or from 1."""
    run_budget_calls: int | None = Field(None, ge=1)
    """Stop, ready to resume, after paying for this many calls."""
    run_budget_tokens: int | None = Field(None, ge=1)
    """Stop, ready to resume, after paying for this many tokens."""
    run_budget_seconds: float | None = Field(None, gt=0)
    """Stop, ready to resume, after this many seconds."""
    ray: str | None = None
    """Address of a Ray cluster to run the debates on, or auto."""
    ray_workers: int | None = Field(None, ge=1)
    """Ray workers to start. By default one for each node."""
    ray_gpus: float = Field(0, ge=0)
    """GPUs to reserve for each Ray worker, for local: models."""
    progress: bool = True
    """Show progress on standard error."""


class EvalSettings(RunSettings):
    """Everything that `moot.evaluate` takes."""

    grader: Any = None
    """Your own grader, as file.py:function. It takes the problem and the result."""
    keep_prompts: bool = False
    """Keep each call's prompt and thinking with the results, to read or to export."""


class CompareSettings(EvalSettings):
    """Everything that `moot.compare` takes."""

    methods: CommaSeparated[str] = []
    """Methods or labelled arms to compare, with commas. Add settings to one with +, as in
    debate+adaptive, self-consistency+lead or debate+lead=3+ring."""
    arms: dict[str, dict[str, Any]] = {}
    """Labelled arms, each a table of the settings that it changes."""
    repeats: int = Field(1, ge=1, le=100)
    """Number of seeds to run, counting up from the seed."""
    matched_baselines: bool = True
    """Also run self-consistency at what each method spends. On unless switched off."""


class GridSettings(CompareSettings):
    """Everything that `moot.grid` takes."""

    grid: dict[str, Any] = {}
    """The axes: data, method, seed, model or any other setting, each with its values."""
    training: dict[str, dict[str, Any]] = {}
    """Named trainings that rows use, each a table of its method and settings."""
    table: str = "main"
    """The table's name. Grids with other names can share one folder, its calls and trainings."""

    @field_validator("grid")
    @classmethod
    def _with_underscores(cls, axes: dict[str, Any]) -> dict[str, Any]:
        named = {name.replace("-", "_"): values for name, values in axes.items()}
        if len(named) < len(axes):
            raise ValueError("an axis is given twice, with dashes and with underscores.")
        return named


REPLAYABLE = (
    *("out", "grader", "reader", "answer_type", "check", "vote", "weights", "escalate"),
    *("lead", "adaptive", "quorum", "plan", "stop", "topology"),
    *("agents", "rounds", "samples", "model", "strategy", "models"),
)
"""What a replay can change, with no call."""


class ReplaySettings(EvalSettings):
    """Everything that `moot.replay` takes. What is not given stays as the run had it."""

    out: Path | None = None
    """Folder for the replayed run. By default the run's own name, with -replay and, if that is
    taken, a number."""
    model: OneOrMore[Any] = []
    """The run's models to keep, by name. By default all."""

    @classmethod
    def names(cls) -> Sequence[str]:
        return REPLAYABLE

    @model_validator(mode="before")
    @classmethod
    def _only_what_needs_no_call(cls, values: dict[str, Any]) -> dict[str, Any]:
        for key in (values.keys() & cls.model_fields.keys()) - set(REPLAYABLE):
            raise ValueError(f"A replay makes no calls, so it cannot change {key}.")
        switched_off = (key for key in ("lead", "escalate") if values.get(key) == "none")
        return values | dict.fromkeys(switched_off)


UNFINGERPRINTED = frozenset(
    {
        *("concurrency", "timeout", "retries", "cache", "out", "progress", "stream_tokens"),
        *("run_budget_calls", "run_budget_tokens", "run_budget_seconds", "stage"),
        *("ray", "ray_workers", "ray_gpus", "processes", "keep_prompts"),
        # These say where things are. What is found there is fingerprinted by content.
        *("base_url", "api_key_env", "data_dir", "columns", "gold_format"),
        *("models", "prompts", "pinned_prompts", "conversing", "team", "policy", "escalate"),
        *("model", "generator", "summariser", "judge", "aligner", "tools", "output_schema"),
    }
)
"""Settings that may change between a run and its resumption."""
