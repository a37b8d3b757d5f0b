"""The team's reward for each round of a debate."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import fmean

from moot.errors import CallError, InputError, unknown
from moot.plugins import load_function
from moot.records import Problem, Result
from moot.runs.log import Row
from moot.settings.mlc import MlcSettings
from moot.similarity.embedding import embed

Reward = Callable[[Problem, Result, Row], list[float]]
"""Takes a debate's result, and the same as a graded row."""


def find_reward(settings: MlcSettings, problems: Sequence[Problem]) -> Reward:
    name = settings.reward
    if callable(name) or ".py" in str(name):
        return partial(_own, load_function(name))
    rewards: dict[str, Reward] = {
        "correct": correct,
        "cosine": partial(cosine, settings.embedder),
        "consensus": consensus,
    }
    if str(name) not in rewards:
        raise unknown("reward", str(name), rewards)
    unanswered = sum(problem.gold is None for problem in problems)
    if unanswered and name != "consensus":
        raise InputError(
            f"The reward {name} needs gold answers, and {unanswered} of {len(problems)} questions "
            "have none. Add them, or use --reward consensus."
        )
    return rewards[name]


def correct(problem: Problem, result: Result, row: Row) -> list[float]:
    """The share of agents whose last reply is right. An open answer is graded as a whole."""
    last = {turn["agent"]: turn for turn in row["turns"] if turn["chosen"]}.values()
    return _at_the_end(result, fmean(bool(turn.get("correct", row["correct"])) for turn in last))


def consensus(problem: Problem, result: Result, row: Row) -> list[float]:
    """The share of agents behind the answer."""
    return _at_the_end(result, result.agreement)


def cosine(embedder: str, problem: Problem, result: Result, row: Row) -> list[float]:
    """The paper's: each round's replies against the gold text. The sum is the mean of rounds."""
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
