"""The team's reward for each round of a debate."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from statistics import fmean

from moot.errors import CallError, InputError, unknown
from moot.learned.embedding import embed
from moot.plugins import load_function
from moot.records import Problem, Result
from moot.settings.mlc import MlcSettings
from moot.storage.rows import Row

Reward = Callable[[Problem, Result, Row], list[float]]
"""Takes a debate's result, and the same as a graded row."""


def find_reward(settings: MlcSettings) -> Reward:
    name = settings.reward
    if callable(name) or ".py" in str(name):
        return partial(_own, load_function(name))
    rewards: dict[str, Reward] = {
        "correct": correct,
        "cosine": partial(cosine, settings.sentence_embedder),
        "consensus": consensus,
    }
    if str(name) not in rewards:
        raise unknown("reward", str(name), rewards)
    return rewards[name]


def reward_name(reward: object) -> str:
    """A reward in one word. A user's own may be a function, or a path to one."""
    return f"`{reward}`" if reward in ("correct", "cosine", "consensus") else "custom"


def uses_golds(settings: MlcSettings) -> bool:
    """Whether the reward goes by gold answers. A user's own may go by something else."""
    return settings.reward in ("correct", "cosine")


def rewardable(
    settings: MlcSettings, training: list[Problem], validation: list[Problem]
) -> tuple[list[Problem], list[Problem], list[str]]:
    """The questions, less those that lack a gold that the reward needs; and what to warn of."""
    problems = training + validation
    ids = [problem.id for problem in problems if problem.gold is None]
    if not (ids and uses_golds(settings)):
        return training, validation, []
    lack = (
        f"The reward {settings.reward} needs gold answers, and {len(ids)} of {len(problems)} "
        "questions have none."
    )
    training = [problem for problem in training if problem.gold is not None]
    validation = [problem for problem in validation if problem.gold is not None]
    if not training:
        raise InputError(f"{lack} Add them, or use --reward consensus.")
    return training, validation, [f"{lack} Left out: {', '.join(ids):.200}."]


def correct(problem: Problem, result: Result, row: Row) -> list[float]:
    """The share of agents whose last reply is right. An open answer is graded as a whole."""
    last = {turn["agent"]: turn for turn in row["turns"] if turn["chosen"]}.values()
    return _at_the_end(result, fmean(bool(turn.get("correct", row["correct"])) for turn in last))


def consensus(problem: Problem, result: Result, row: Row) -> list[float]:
    """The share of agents behind the answer."""
    return _at_the_end(result, result.agreement)


def cosine(embedder: str, problem: Problem, result: Result, row: Row) -> list[float]:
    """The paper's reward: each round's similarity to the gold text, over the number of rounds."""
    gold = problem.gold or ""
    picked = gold.split(", ") if problem.choices else ()
    choice = ", ".join(problem.choices[ord(letter) - ord("A")] for letter in picked)
    target, rounds = embed([problem.solution or choice or gold], embedder)[0], result.rounds()
    return [
        float((embed([turn.text for turn in turns], embedder) @ target).mean()) / len(rounds)
        for turns in rounds
    ]


def _own(
    function: Callable[[Problem, Result], float | Iterable[float]],
    problem: Problem,
    result: Result,
    row: Row,
) -> list[float]:
    try:
        given = function(problem, result)
        listed = given if isinstance(given, Iterable) else _at_the_end(result, given)
        rewards = [float(reward) for reward in listed]
    except Exception as error:  # A user's function may raise anything. It is retried on resume.
        raise CallError(f"The reward raised {type(error).__name__}: {error}") from None
    if len(rewards) != len(result.rounds()) or not all(map(math.isfinite, rewards)):
        raise CallError(f"A reward is a finite number, or one for each round, not {given!r}.")
    return rewards


def _at_the_end(result: Result, reward: float) -> list[float]:
    return [0.0] * (len(result.rounds()) - 1) + [reward]
