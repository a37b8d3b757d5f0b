"""Scripted agents whose best roles are known, for MLC's tests and its ablation table.

A script reads its role and its peers' replies from the prompt, as a model would have to.
Right answers agree and wrong ones scatter; nothing else in a reply gives away which it is.
"""

import itertools
import random
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import moot
from moot.nodes.mlc.roles import role_prompts
from moot.prompts import Prompts
from moot.records import Problem, Result
from moot.settings.mlc import MlcSettings
from moot.testing import ScriptedCall, ScriptedModel
from moot.trainers.mlc import MlcTraining, train

AGENTS, ROUNDS = 3, 2
ROLES = role_prompts(Prompts())
LAYOUT: dict[str, Any] = {
    "history": "fresh",
    "shuffle_peers": False,
    "pinned_prompts": {"solve": "{% set role_responds = false %}" + Prompts().built_in["solve"]},
}
"""A script knows its peers by their order, and must be told its stance in the first round too."""
TOPICS = (
    "A train covers {a} miles before {name} gets on, and {b} after. How far does it travel?",
    "{name} bakes {a} muffins and {b} biscuits for a party. How many treats is that?",
    "{name} has {a} dollars in the bank and earns {b} more. What is the balance?",
)
NAMES = ("Ada", "Bo", "Cyrus", "Dana", "Emil", "Farah", "Gus", "Hana")


class Question(NamedTuple):
    text: str
    topic: int
    gold: int


class Said(NamedTuple):
    answer: int
    insists: bool = False


Rule = Callable[[Question, int, int, str | None, Sequence[Said]], Said]
"""What an agent says, from the question, its number, the sample, its role and the last round."""
Assignment = Callable[[Question, int, int], str]
"""A role, from the question, the round and the agent."""


@cache
def questions() -> dict[str, Question]:
    drawn = list(itertools.product(range(3), NAMES, range(2, 12), range(2, 12)))
    random.Random(0).shuffle(drawn)
    listed = (Question(TOPICS[t].format(name=n, a=a, b=b), t, a + b) for t, n, a, b in drawn)
    return {question.text: question for question in listed}


def problems(start: int, count: int) -> list[Problem]:
    return [
        Problem(id=str(n), question=question.text, gold=str(question.gold))
        for n, question in itertools.islice(enumerate(questions().values()), start, start + count)
    ]


HELD_OUT = problems(0, 60)


@cache
def attempt(question: Question, chance: float, *place: int) -> int:
    """An answer that is right with this chance. Every policy meets the same luck."""
    dice = random.Random(f"{question.text} {place}")
    return question.gold if dice.random() < chance else question.gold + dice.randint(1, 9)


def role_in(prompt: str) -> str | None:
    return next((name for name, text in ROLES.items() if text in prompt), None)


BEST_ROLES = ("calculator", "sceptic", "reader")
POOL = (*BEST_ROLES[1:], BEST_ROLES[0])
"""The same roles, in an order that gives no untrained agent its best."""


def talents(
    question: Question, agent: int, sample: int, role: str | None, heard: Sequence[Said]
) -> Said:
    """Each agent has one role that suits it, and builds on its own earlier answer."""
    suited = role == BEST_ROLES[agent - 1]
    if not heard:
        return Said(attempt(question, 0.9 if suited else 0.2, agent, sample, 1))
    chance = 0.05 + 0.6 * suited + 0.35 * (heard[agent - 1].answer == question.gold)
    return Said(attempt(question, chance, agent, sample, 2))


def experts(
    question: Question, agent: int, sample: int, role: str | None, heard: Sequence[Said]
) -> Said:
    """Each topic has its expert. A follower copies the first peer who insisted, right or wrong."""
    if heard and role == "follower":
        insisting = [said for n, said in enumerate(heard, 1) if said.insists and n != agent]
        return Said((insisting or [heard[agent - 1]])[0].answer)
    chance = 0.95 if question.topic == agent - 1 else 0.2
    return Said(attempt(question, chance, agent, sample), insists=role == "advocate")


@dataclass(frozen=True)
class Game:
    rule: Rule
    roles: tuple[str, ...]
    best: Assignment

    def model(self) -> ScriptedModel:
        def script(call: ScriptedCall) -> str:
            question = questions()[re.findall(r"Question: (.*)", call.prompt)[0]]
            replies = re.findall(r"(I insist\. )?The answer is (\d+)\.", call.prompt)
            heard = [Said(int(answer), bool(insists)) for insists, answer in replies]
            said = self.rule(
                question, call.agent or 1, call.sample or 1, role_in(call.prompt), heard
            )
            return f"{'I insist. ' * said.insists}The answer is {said.answer}."

        return ScriptedModel(script)

    def train(self, out: Path, seed: int = 0, **changes: Any) -> MlcTraining:
        settings = {"episodes": 100, "iterations": 4, "validation": 0, **changes}
        count = settings["episodes"] * settings["iterations"] + settings["validation"]
        data = problems(300 + 400 * (seed % 5), count)
        fixed = {"model": self.model(), "roles": self.roles, "progress": False, **LAYOUT}
        return train(data, MlcSettings.parse({"out": out, "seed": seed, **fixed, **settings}))

    def earned(self, held_out: Sequence[Problem], **settings: Any) -> float:
        """The share of agents who end up right, through the graph."""
        settings = {"model": self.model(), "progress": False, **LAYOUT, **settings}
        run = moot.evaluate(held_out, method="mlc", **settings)
        turns = [turn for row in run.rows() for turn in row["turns"]]
        return fmean(t["correct"] for t in turns if t["round"] == ROUNDS and t["chosen"])

    def worth(self, held_out: Iterable[Problem], assignment: Assignment) -> float:
        """The same for a known assignment, straight from the rule."""
        right = []
        for question in (questions()[problem.question] for problem in held_out):
            heard: list[Said] = []
            for n in range(1, ROUNDS + 1):
                heard = [
                    self.rule(question, agent, 1, assignment(question, n, agent), heard)
                    for agent in range(1, AGENTS + 1)
                ]
            right += [said.answer == question.gold for said in heard]
        return fmean(right)

    def best_shared_role(self, held_out: Sequence[Problem]) -> float:
        return max(self.worth(held_out, lambda *_, role=role: role) for role in self.roles)

    def best_fixed(self, held_out: Sequence[Problem]) -> float:
        """Of all that give each agent a role in each round, whatever the question."""
        if self.rule is talents:  # Its best is fixed already, and 6 roles make 46,656 of them.
            return self.worth(held_out, self.best)
        return max(
            self.worth(held_out, lambda _, n, agent, cast=cast: cast[(n - 1) * AGENTS + agent - 1])
            for cast in itertools.product(self.roles, repeat=AGENTS * ROUNDS)
        )


GAMES = {
    "talents": Game(talents, tuple(ROLES), lambda question, n, agent: BEST_ROLES[agent - 1]),
    "experts": Game(
        experts,
        ("listener", "advocate", "follower"),
        lambda question, n, agent: "advocate" if question.topic == agent - 1 else "follower",
    ),
}


PAYOFFS = {"listener": ((7, 7), (7, 7)), "advocate": ((0, 1), (1, 8))}
MOVES = list(PAYOFFS)


def payoff(problem: Problem, result: Result) -> float:
    """QMIX's two-step game. Agent 1's first move picks the matrix that both then play."""
    (opening, _), (row, column) = ([turn.role for turn in turns] for turns in result.rounds())
    return PAYOFFS[opening][MOVES.index(row)][MOVES.index(column)]


def two_step_game(out: Path, mixer: str, seed: int = 0) -> float:
    """The payoff of greedy play, after exploring uniformly. A move is one of two roles."""
    model = ScriptedModel(lambda call: f"I play the {role_in(call.prompt)}.")
    settings = {"model": model, "agents": 2, "roles": MOVES, "reward": payoff, "progress": False}
    settings |= {"iterations": 1, "validation": 0, "updates": 400, "mixer": mixer, "seed": seed}
    data = problems(0, 96)  # The questions play no part.
    train(data, MlcSettings.parse({"out": out, **LAYOUT, **settings}))
    return payoff(
        data[0], moot.ask(data[0].question, method="mlc", model=model, team=out, **LAYOUT)
    )
