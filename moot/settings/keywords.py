"""The settings as typed keywords, for editors and type checkers. A test keeps them in step.

Each is described where it is defined, and by `--help`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum
from os import PathLike
from typing import Any, Literal, TypedDict

from langchain_core.runnables import Runnable

from moot.records import AnswerType
from moot.settings.debate import History, Topology
from moot.settings.models import ModelSettings

PathArg = str | PathLike[str]
ModelArg = str | Runnable[Any, Any]
Function = str | Callable[..., Any]
"""A function, or `file.py:name`."""


class PolicyKeywords(TypedDict, total=False):
    """What a replay can change too."""

    config: PathArg | None
    model: ModelArg | Sequence[ModelArg]
    models: Mapping[str, Mapping[str, Any] | ModelSettings]
    agents: int
    rounds: int
    samples: int | None
    answer_type: AnswerType
    strategy: str | Sequence[str]
    topology: Topology
    lead: int | None
    escalate: ModelArg | None
    vote: Function
    weights: float | Sequence[float]
    check: Function | None
    reader: Function | None
    plan: Function | None
    stop: Function | None


class BuildKeywords(PolicyKeywords, total=False):
    history: History
    summarise: bool
    shuffle_peers: bool
    labels: Collection[Any] | type[Enum] | PathArg | None
    instructions: str | None
    temperature: float
    max_tokens: int
    seed: int
    budget_calls: int | None
    budget_tokens: int | None
    budget_seconds: float | None
    budget_cost: float | None
    reflections: int
    perspectives: int
    fixed_strategies: bool
    candidates: int
    tool_steps: int
    review_below: float | None
    stream_tokens: bool
    preset: Literal["moot", "paper"]
    base_url: str | None
    api_key_env: str | None
    generator: ModelArg | PathArg | None
    summariser: ModelArg | None
    judge: ModelArg | None
    aligner: ModelArg | None
    team: PathArg | None
    policy: PathArg | None
    prompts: PathArg | None
    tools: Sequence[Any]
    embedder: str | None
    output_schema: type[Any] | Mapping[str, Any] | PathArg | None
    options: Mapping[str, Any]
    concurrency: int
    timeout: float | None
    retries: int
    cache: PathArg | None


class AskKeywords(BuildKeywords, total=False):
    method: Function


class RunKeywords(AskKeywords, total=False):
    out: PathArg | None
    split: Literal["train", "validation", "test", "all"] | None
    limit: int | None
    data_seed: int
    data_dir: PathArg | None
    columns: Mapping[str, str]
    gold_format: Literal["text", "index0", "index1"] | None
    run_budget_calls: int | None
    run_budget_tokens: int | None
    run_budget_seconds: float | None
    ray: str | None
    ray_workers: int | None
    ray_gpus: float
    progress: bool


class EvalKeywords(RunKeywords, total=False):
    grader: Function | None
    keep_prompts: bool


class CompareKeywords(EvalKeywords, total=False):
    arms: Mapping[str, Mapping[str, Any]]
    repeats: int
    matched_baselines: bool


class GridKeywords(CompareKeywords, total=False):
    methods: str | Sequence[str]
    training: Mapping[str, Mapping[str, Any]]
    table: str


class TuneKeywords(EvalKeywords, total=False):
    methods: str | Sequence[str]
    goal: Literal["accuracy", "cost"]
    max_cost: float | None
    max_error: float | None


class ReplayKeywords(PolicyKeywords, total=False):
    out: PathArg | None
    grader: Function | None


class TrainingKeywords(RunKeywords, total=False):
    iterations: int
    stage: Literal["all", "collect", "fit"]
    validation: int | None
    epochs: float
    learning_rate: float | None
    batch_size: int
    max_length: int
    lora_rank: int
    load_in_4bit: bool
    processes: int


class CmadKeywords(TrainingKeywords, total=False):
    correctness_selection: bool
    diversity_selection: bool
    alignment: bool
    tau: float
    embed: Literal["strategies", "solutions"]
    mask_question: bool
    credit: Literal["gain", "consensus"]
    learner: Literal["lora", "full", "library"] | None
    pool_size: int
    neighbours: bool
    tau_sweep: str | float | Sequence[float]
    pool_tau: float
    selector: Function | None


class MlcKeywords(TrainingKeywords, total=False):
    episodes: int | None
    reward: Function
    roles: str | Sequence[str]
    epsilon: float
    adapters: bool
    adapter_examples: int
    learn_from: Literal["best", "own", "team"]
    role_prompts: bool
    mixer: Literal["qmix", "sum", "none"]
    differentiation: bool
    updates: int | None
    replay_batch: int
    controller_learning_rate: float
    gamma: float
    mi_weight: float
    kl_weight: float
    dissimilarity_weight: float
    entropy_weight: float
    alpha: float
    beta: float
