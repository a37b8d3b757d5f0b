"""The studies' models, questions and arms. The questions were fixed before any arm ran."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import moot
from study import parts

Settings = dict[str, Any]

WEIGHTS = {
    "olmo": "local:allenai/OLMo-2-0425-1B-Instruct",
    "smol": "local:HuggingFaceTB/SmolLM2-1.7B-Instruct",
}
MODELS: dict[str, Settings] = {
    **{name: {"model": weights, "dtype": "int8"} for name, weights in WEIGHTS.items()},
    **{
        f"{name}-bf16": {"model": weights, "dtype": "bfloat16"} for name, weights in WEIGHTS.items()
    },
    "small": {"model": "local:HuggingFaceTB/SmolLM2-360M-Instruct", "dtype": "int8"},
}
TEAM = list(WEIGHTS)


@dataclass(frozen=True)
class Questions:
    """A stretch of a data set, in the order in which the default seed samples it."""

    data: str
    split: str
    start: int
    stop: int


TRAINING = Questions("gsm8k", "train", 0, 100)
TEST = Questions("gsm8k", "test", 0, 200)
FITTING = Questions("gsm8k", "test", 200, 300)
"""OLMo has seen the training split, so tuning takes other test questions."""


@dataclass(frozen=True)
class Fitted:
    """A folder that an arm needs, and how it is made."""

    name: str
    fit: Callable[..., Any]
    questions: Questions
    settings: Settings
    part: Callable[[Path, Any], Any] = lambda folder, _: folder
    """What the arm takes of the folder, given the training's settings."""


@dataclass(frozen=True)
class Step:
    questions: Questions
    arms: dict[str, Settings]


ROUNDS = {
    "debate-fresh": {"method": "debate", "history": "fresh"},
    "debate-chat": {"method": "debate", "history": "chat"},
    **{
        method: {"method": method}
        for method in (
            *("dmad", "cmad", "mlc", "agora", "judged-debate", "reconcile", "mixture"),
            *("self-reflection", "self-contrast", "self-consistency"),
        )
    },
}
ALONE = {
    "cot": {"method": "cot"},
    "vote": {"method": "self-consistency"},
    "lead": {"method": "self-consistency", "lead": 2},
}
TOGETHER = {
    "team-vote": {"model": TEAM, "method": "self-consistency"},
    "team-lead": {"model": TEAM, "method": "self-consistency", "samples": 12, "lead": 2},
}
"""The teams that win on SVAMP. They cost no calls beyond each model's own vote."""
POLICY = Fitted("policy", moot.tune, FITTING, {"model": TEAM, "max_error": 0.2})

VOTE = {"model": "olmo", "method": "self-consistency", "samples": 3}
CMAD = {"model": "olmo", "rounds": 1}
SEARCH = CMAD | {"pool_size": 8}
PLACEBO = "Answer the question."
"""The prompt ends otherwise under any strategy, so this shows what that alone adds."""


def library(data: str, count: int) -> Fitted:
    training = Questions(data, "train", 0, count)
    return Fitted(f"{data}-library", moot.train_cmad, training, SEARCH | {"learner": "library"})


SUMS = library("sums", 125)
LORA = replace(SUMS, name="sums-lora", settings=SEARCH, part=parts.first_generator)
PAPER = {"model": "olmo", "preset": "paper"}
BY_THE_PAPER = replace(library("sums", 40), name="sums-paper", settings=PAPER)
TICKETS = library("banking77", 300)

SMALL = {"model": "small", "max_tokens": 192}
LONG_VOTE = SMALL | {"method": "self-consistency", "samples": 12}
"""About the tokens of a debate, whose second round quotes the first."""
MLC = SMALL | {"iterations": 1, "adapter_examples": 128, "learning_rate": 3e-4}
DEBATERS = Fitted("svamp-team", moot.train_mlc, Questions("svamp", "train", 0, 250), MLC)
ONE_ROUND = {"rounds": 1, "candidates": 4, "learn_from": "team"}
"""A second round gained nothing in training, so this spends its tokens on more first replies."""
PICKERS = replace(DEBATERS, name="svamp-pickers", settings=MLC | ONE_ROUND)

STEPS = {
    "rounds": Step(TRAINING, {name: {"model": "olmo", **arm} for name, arm in ROUNDS.items()}),
    "votes": Step(
        TEST,
        {
            **{f"{m}-{name}": {"model": m, **arm} for m in TEAM for name, arm in ALONE.items()},
            **TOGETHER,
            "policy": {"policy": POLICY},
        },
    ),
    "bfloat16": Step(TEST, {f"{m}-cot": {"model": f"{m}-bf16", "method": "cot"} for m in TEAM}),
    "debates": Step(
        TEST,
        {
            "debate": {"model": TEAM, "method": "debate"},
            "debate-if-split": {"model": TEAM, "method": "debate", "lead": 2},
        },
    ),
    "sums": Step(
        Questions("sums", "test", 0, 200),
        {
            "vote": VOTE | {"samples": 5},
            "placebo": VOTE | {"samples": 5, "strategy": [PLACEBO]},
            "library": CMAD | {"generator": SUMS},
            "untrained": CMAD | {"method": "cmad"},
            "lora": CMAD | {"generator": LORA},
            "paper": CMAD | {"generator": BY_THE_PAPER},
        },
    ),
    "banking77": Step(
        Questions("banking77", "test", 0, 200),
        {
            "vote": VOTE,
            "library": CMAD | {"generator": TICKETS},
            "nearest": {"model": "olmo", "method": replace(TICKETS, part=parts.nearest_label)},
        },
    ),
    "svamp": Step(
        Questions("svamp", "test", 0, 200),
        {
            "vote": LONG_VOTE,
            "one-model": SMALL | {"method": "cot"},
            "debate": SMALL | {"method": "debate"},
            "mlc-untrained": SMALL | {"method": "mlc"},
            "mlc": SMALL | {"team": DEBATERS, "vote": "weighted"},
            "mlc-one-round": SMALL | {"team": PICKERS, "vote": "weighted"},
            "adapters-vote": LONG_VOTE | {"model": replace(PICKERS, part=parts.adapters)},
        },
    ),
}
