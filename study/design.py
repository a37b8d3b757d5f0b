"""The study's models, questions and arms. All but `TOGETHER` were fixed before any arm ran."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import moot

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
}
TEAM = list(WEIGHTS)


@dataclass(frozen=True)
class Questions:
    """A stretch of GSM8K, in the order in which the default seed samples it."""

    split: str
    start: int
    stop: int


TRAINING = Questions("train", 0, 100)
TEST = Questions("test", 0, 200)
FITTING = Questions("test", 200, 300)
"""OLMo has seen the training split, so tuning and training take other test questions."""


@dataclass(frozen=True)
class Fitted:
    """A folder that an arm needs, made from the fitting questions."""

    name: str
    fit: Callable[..., Any]
    settings: Settings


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
"""The teams of the README's picture. They cost no calls beyond each model's own vote."""
POLICY = Fitted("policy", moot.tune, {"model": TEAM, "max_error": 0.2})
BRIEFLY = {"model": TEAM, "iterations": 1, "validation": 0}
GENERATOR = Fitted("generator", moot.train_cmad, BRIEFLY)
TRAINED_TEAM = Fitted("team", moot.train_mlc, BRIEFLY)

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
            "cmad": {"model": TEAM, "method": "cmad"},
        },
    ),
    "trained": Step(
        TEST,
        {
            "cmad-trained": {"model": TEAM, "method": "cmad", "generator": GENERATOR},
            "mlc": {"model": TEAM, "method": "mlc"},
            "mlc-trained": {"model": TEAM, "method": "mlc", "team": TRAINED_TEAM},
        },
    ),
}
