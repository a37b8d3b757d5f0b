"""Episodes: played by the graph, stored as rows, and replayed as tensors."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import multimode
from typing import NamedTuple

import torch
from torch import Tensor

from moot.evaluation.batch import Work
from moot.evaluation.grading import grade
from moot.graphs import compile_graph, mlc
from moot.graphs.running import input_of, result_of
from moot.learned.mlc.networks import Debates
from moot.learned.probe import Graded, Probe, fit_probe
from moot.models import Caller
from moot.nodes.intake import read_task
from moot.nodes.mlc.observation import observe, place
from moot.nodes.mlc.roles import RoleChooser
from moot.records import Problem, Turn, by_round
from moot.runtime.resources import Resources
from moot.runtime.state import Data
from moot.settings.debate import PAPER
from moot.settings.mlc import MlcSettings
from moot.storage.rows import Row
from moot.trainers.mlc.rewards import Reward


def player(
    settings: MlcSettings, roles: dict[str, str], epsilon: float, reward: Reward, caller: Caller
) -> Work:
    """The function that debates one problem with the `mlc` graph, and rewards the team."""
    resources = Resources(settings, caller)
    policy = RoleChooser(resources, roles, epsilon)
    graph = compile_graph(resources, build=lambda _: mlc.build(resources, policy))

    async def play(problem: Problem) -> Row:
        given = input_of(problem)
        result = result_of(await graph.ainvoke(given), given, resources.settings)
        row = await grade(problem, result, resources)
        row["seed"] = settings.seed  # It ordered the peers in each prompt.
        return row | {"rewards": await asyncio.to_thread(reward, problem, result, row)}

    return play


def probe_episodes(played: Sequence[tuple[Problem, Row]], reads_all: bool) -> Probe | None:
    """Fit a probe to the graded replies, and set each one's chance without its own question.

    The controller would trust too far a probe that had seen the answers.
    """
    seen = [
        (problem, turn)
        for problem, row in played
        for turn in row["turns"]
        if turn.get("vectors") and "correct" in turn
    ]
    if not seen:
        return None
    graded = [Graded(problem.key, turn["vectors"], turn["correct"]) for problem, turn in seen]
    probe, chances = fit_probe(graded, reads_all)
    for (_, turn), chance in zip(seen, chances, strict=True):
        turn["chance"] = chance
    return probe


class Batch(NamedTuple):
    debates: Debates
    reward: Tensor
    """[debate, round]"""
    right: Tensor
    """[debate, round, agent, candidate]: 1, 0, or NaN where that is not known."""

    @classmethod
    def join(cls, parts: Sequence["Batch"]) -> "Batch":
        debates, rewards, right = zip(*parts, strict=True)
        return cls(Debates.join(debates), torch.cat(rewards), torch.cat(right))

    def take(self, indices: Tensor) -> "Batch":
        debates = Debates(*(part[indices] for part in self.debates))
        return Batch(debates, self.reward[indices], self.right[indices])


@dataclass
class Episode:
    task: Data
    row: Row
    turns: list[Turn]
    tensors: Batch
    settings: MlcSettings
    """Those that laid out its prompts."""

    @classmethod
    def read(
        cls,
        problem: Problem,
        row: Row,
        roles: Sequence[str],
        settings: MlcSettings,
        probed: bool = False,
    ) -> "Episode":
        task = read_task(input_of(problem), settings.answer_type)
        turns = [Turn(**turn) for turn in row["turns"]]
        debate = observe(task, turns, settings, roles, settings.sentence_embedder, probed)
        reward = torch.zeros(1, settings.rounds)
        reward[0, : len(row["rewards"])] = torch.tensor(row["rewards"])
        right = torch.full(debate.sampled.shape, torch.nan)
        for turn, graded in zip(turns, row["turns"], strict=True):
            if "correct" in graded and settings.reward != "consensus":
                right[place(turn)] = graded["correct"]
        played = settings.paper_overrides(**PAPER) | {"seed": row["seed"]}
        tensors = Batch(debate, reward, right)
        return cls(task, row, turns, tensors, settings.model_copy(update=played))

    def is_right(self, turn: Turn) -> bool:
        """Whether a reply is known to be right. Of open answers, only the winner was graded."""
        if not (right := self.tensors.right[place(turn)]).isnan():
            return bool(right)
        last = by_round(self.turns)[-1]
        groups = [other.group for other in last if other.group is not None]
        has_won = turn.round == last[0].round and multimode(groups) == [turn.group]
        return has_won and bool(self.row["correct"])
