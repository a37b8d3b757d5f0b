"""The settings that each command adds to a debate's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from moot.records import MAX_QUESTION_CHARS
from moot.settings.base import CommaSeparated, OneOrMore, Tag, tagged
from moot.settings.debate import Settings


class RunSettings(Settings):
    """What every command that works through a data set takes."""

    out: Annotated[Path | None, Tag.UNRECORDED | Tag.WHOLE_GRID | Tag.GRADING] = None
    """Folder for the run. The same command resumes it."""
    split: Annotated[Literal["train", "validation", "test", "all"] | None, Tag.SAMPLE] = None
    """Split of a named benchmark: by default test, or train for training."""
    limit: Annotated[int | None, Tag.SAMPLE] = Field(None, ge=1)
    """Use a sample of this many questions. A larger sample extends a smaller one."""
    data_seed: Annotated[int, Tag.SAMPLE] = 0
    """Seed of the sample, and of the order of GPQA's choices."""
    data_dir: Annotated[Path | None, Tag.UNRECORDED | Tag.DATA] = None
    """Folder that holds the benchmarks' files, instead of downloading them."""
    columns: Annotated[dict[str, str], Tag.UNRECORDED | Tag.DATA] = {}
    """Your file's column for a field, such as question=Prompt."""
    gold_format: Annotated[
        Literal["text", "index0", "index1"] | None, Tag.UNRECORDED | Tag.DATA
    ] = None
    """How a numeric gold names a choice: as its text, or by counting from 0 or from 1."""
    run_budget_calls: Annotated[int | None, Tag.UNRECORDED | Tag.WHOLE_GRID] = Field(None, ge=1)
    """Stop, ready to resume, after paying for this many calls."""
    run_budget_tokens: Annotated[int | None, Tag.UNRECORDED | Tag.WHOLE_GRID] = Field(None, ge=1)
    """Stop, ready to resume, after paying for this many tokens."""
    run_budget_seconds: Annotated[float | None, Tag.UNRECORDED | Tag.WHOLE_GRID] = Field(None, gt=0)
    """Stop, ready to resume, after this many seconds."""
    ray: Annotated[str | None, Tag.UNRECORDED | Tag.WHOLE_GRID] = None
    """Address of a Ray cluster to run the debates on, or auto."""
    ray_workers: Annotated[int | None, Tag.UNRECORDED | Tag.WHOLE_GRID] = Field(None, ge=1)
    """Ray workers to start. By default one for each node."""
    ray_gpus: Annotated[float, Tag.UNRECORDED | Tag.WHOLE_GRID] = Field(0, ge=0)
    """GPUs to reserve for each Ray worker, for local: models."""
    progress: Annotated[bool, Tag.UNRECORDED | Tag.WHOLE_GRID] = True
    """Show progress on standard error."""
    data_name: Annotated[str, Tag.INTERNAL | Tag.UNRECORDED] = ""
    """What a report calls the questions."""

    def naming(self, data: Any) -> Self:
        """These settings, with a benchmark's or a file's name. Its folder is nobody's business."""
        return self.replace(data_name=Path(data).name) if isinstance(data, str | Path) else self


class EvalSettings(RunSettings):
    """Everything that `moot.evaluate` takes."""

    grader: Annotated[Any, Tag.GRADING] = None
    """Your own grader, as file.py:function. It takes the problem and the result."""
    keep_prompts: Annotated[bool, Tag.UNRECORDED] = False
    """Keep each call's prompt and thinking with the results, to read or to export."""


class CompareSettings(EvalSettings):
    """Everything that `moot.compare` takes."""

    methods: Annotated[CommaSeparated[str], Tag.WHOLE_GRID] = []
    """Methods or labelled arms to compare, with commas. Add settings to one with +, as in
    debate+summarise, self-consistency+lead or debate+lead=3+ring."""
    arms: Annotated[dict[str, dict[str, Any]], Tag.NO_FLAG | Tag.WHOLE_GRID] = {}
    """Labelled arms, each a table of the settings that it changes."""
    repeats: Annotated[int, Tag.WHOLE_GRID] = Field(1, ge=1, le=100)
    """Number of seeds to run, counting up from the seed."""
    matched_baselines: Annotated[bool, Tag.WHOLE_GRID] = True
    """Also run self-consistency at what each method spends. On unless switched off."""


class GridSettings(CompareSettings):
    """Everything that `moot.grid` takes."""

    grid: Annotated[dict[str, Any], Tag.NO_FLAG | Tag.WHOLE_GRID] = {}
    """The axes: data, method, seed, model or any other setting, each with its values."""
    training: Annotated[dict[str, dict[str, Any]], Tag.NO_FLAG | Tag.WHOLE_GRID] = {}
    """Named trainings that rows use, each a table of its method and settings."""
    table: Annotated[str, Tag.WHOLE_GRID] = "main"
    """The table's name. Grids with other names can share one folder, its calls and trainings."""

    @field_validator("grid")
    @classmethod
    def _with_underscores(cls, axes: dict[str, Any]) -> dict[str, Any]:
        named = {name.replace("-", "_"): values for name, values in axes.items()}
        if len(named) < len(axes):
            raise ValueError("an axis is given twice, with dashes and with underscores.")
        return named


class ReplaySettings(EvalSettings):
    """Everything that `moot.replay` takes. What is not given stays as the run had it."""

    out: Path | None = None
    """Folder for the replayed run. By default the run's own name, with -replay and, if that is
    taken, a number."""
    model: OneOrMore[Any] = []
    """The run's models to keep, by name. By default all."""

    @classmethod
    def names(cls) -> Sequence[str]:
        return tagged(Tag.SEATING | Tag.VOTING | Tag.GRADING)

    @model_validator(mode="before")
    @classmethod
    def _only_what_needs_no_call(cls, values: dict[str, Any]) -> dict[str, Any]:
        if fixed := sorted((values.keys() & cls.model_fields.keys()) - set(cls.names())):
            raise ValueError(f"A replay makes no calls, so it cannot change {fixed[0]}.")
        switched_off = (key for key in ("lead", "escalate") if values.get(key) == "none")
        return values | dict.fromkeys(switched_off)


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


class ServeSettings(Settings):
    """Everything that `moot serve` takes."""

    methods: CommaSeparated[str] = []
    """Methods or labelled arms to serve, with commas, each as a model of that name. Add settings
    to one with +, as in self-consistency+lead."""
    arms: dict[str, dict[str, Any]] = {}
    """Labelled arms, each a table of the settings that it changes."""
    host: str = Field("127.0.0.1", min_length=1)
    """Address to listen on. Any but a loopback address needs a key."""
    port: int = Field(8080, ge=0, le=65535)
    """Port to listen on. With 0, a free one is chosen."""
    serve_key_env: str = "MOOT_API_KEY"
    """Environment variable that holds the key that clients must send."""
    max_requests: int = Field(256, ge=1)
    """Most requests in progress, those that wait for a call included. Further ones get a 429."""
    max_body_bytes: int = Field(8 * 1024 * 1024, ge=1)
    """Most bytes in a request's body. A larger one gets a 413."""
    max_chat_chars: int = Field(MAX_QUESTION_CHARS, ge=1)
    """Most characters of text in all of a request's messages. More get a 400."""
