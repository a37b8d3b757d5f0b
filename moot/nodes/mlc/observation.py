"""What MLC's networks see of a debate. Acting and training both use this, and nothing else."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from moot.answers.equivalence import group
from moot.learned.embedding import embed
from moot.learned.mlc.networks import MARKS, Debates
from moot.policies.calibration import mean_log_odds
from moot.records import Turn
from moot.runtime.state import Data
from moot.settings import MethodSettings


def observe(
    task: Data,
    turns: Sequence[Turn],
    settings: MethodSettings,
    roles: Sequence[str],
    embedder: str,
    probed: bool = False,
) -> Debates:
    """A debate, finished or not, as tensors. A round's values depend on no later round.

    If `probed`, a reply is seen as its chance of being right, and not as an embedding of its text.
    """
    question = embedding(task["question"], embedder)
    shape = (1, settings.rounds, settings.agents, settings.candidates)
    rounds = range(1, settings.rounds + 1)
    debate = Debates(
        question=question.unsqueeze(0),
        clock=torch.tensor([[[n == 1, n == settings.rounds] for n in rounds]]).float(),
        role=torch.zeros(shape[:3], dtype=torch.long),
        chosen=torch.zeros(shape[:3], dtype=torch.long),
        sampled=torch.zeros(shape, dtype=torch.bool),
        replies=torch.zeros(*shape, 1 if probed else len(question)),
        marks=torch.zeros(*shape, MARKS),
    )
    # Grouped afresh, since the graph groups a round only after its replies have been picked.
    groups = group([turn.answer for turn in turns], settings.answer_type, task["choices"])
    turns = [turn.model_copy(update={"group": n}) for turn, n in zip(turns, groups, strict=True)]
    for turn in turns:
        here = place(turn)
        debate.role[here[:3]] = roles.index(turn.role or "")
        if turn.chosen:
            debate.chosen[here[:3]] = turn.sample - 1
        debate.sampled[here] = True
        debate.replies[here] = (
            mean_log_odds([turn.chance]) if probed else embedding(turn.text, embedder)
        )
        debate.marks[here] = torch.tensor(_marks(turn, turns))
    return debate


def place(turn: Turn) -> tuple[int, int, int, int]:
    """A turn's index in the tensors of one debate."""
    return 0, turn.round - 1, turn.agent - 1, turn.sample - 1


@lru_cache(maxsize=8192)
def embedding(text: str, embedder: str) -> Tensor:
    # One at a time: in a batch, a vector's last digits depend on the other texts.
    return torch.from_numpy(embed([text], embedder)[0])


def _marks(turn: Turn, turns: Sequence[Turn]) -> list[float]:
    """Whether a reply has an answer or was cut off, and how far it agrees with others."""

    def agreeing(others: list[Turn]) -> float:
        same = sum(turn.group is not None and other.group == turn.group for other in others)
        return same / max(1, len(others))

    beside = [other for other in turns if other.round == turn.round and other is not turn]
    before = [other for other in turns if other.round == turn.round - 1 and other.chosen]
    return [
        turn.answer is not None,
        turn.cut_off,
        agreeing(beside),
        agreeing([other for other in before if other.agent == turn.agent]),
        agreeing([other for other in before if other.agent != turn.agent]),
    ]
