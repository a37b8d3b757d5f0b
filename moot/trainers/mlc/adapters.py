"""Each agent's LoRA adapter learns from its own replies of positive advantage."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from langchain_core.messages.utils import convert_to_openai_messages

from moot.networks.controller import Controller, taken
from moot.nodes.mlc.observation import place
from moot.nodes.turns import prompt_for, rejection
from moot.policies import Seat, Transcript
from moot.prompts import Prompts
from moot.records import Turn
from moot.settings import MethodSettings
from moot.trainers.finetuning import Example
from moot.trainers.mlc.episodes import Batch, Episode


class Scored(NamedTuple):
    advantage: float
    turn: Turn
    episode: Episode


@torch.no_grad()
def score(controller: Controller, episodes: Sequence[Episode]) -> list[Scored]:
    """Every sampled reply with its advantage, Q - V: by how much it beat what its role promised."""
    debates = Batch.join([episode.tensors for episode in episodes]).debates
    values = controller(debates)
    advantages = values.replies - taken(values.roles, debates.role).unsqueeze(-1)
    return [
        Scored(float(advantage[place(turn)]), turn, episode)
        for episode, advantage in zip(episodes, advantages.split(1), strict=True)
        for turn in episode.turns
    ]


def select(replies: Sequence[Scored], agent: int, most: int) -> list[Scored]:
    """An agent's best replies, of those that are whole and whose prompt can be rebuilt."""
    usable = [
        reply
        for reply in replies
        if (turn := reply.turn).agent == agent
        and reply.advantage > 0
        and turn.text
        and not (turn.cut_off or turn.shortened or turn.tool_calls or turn.rejected)
    ]
    return sorted(usable, key=lambda reply: -reply.advantage)[:most]


def example(reply: Scored, roles: dict[str, str], prompts: Prompts) -> Example:
    """A reply, with the very prompt that the graph sent for it."""
    _, turn, episode = reply
    chosen = [other for other in episode.turns if other.chosen]
    before = [t for t in chosen if (t.round, t.wave) < (turn.round, turn.wave)]
    transcript = Transcript(episode.task, MethodSettings(), [turn.model], before, round=turn.round)
    seat = Seat(turn.agent, turn.model, turn.strategy, role_prompt=roles[turn.role or ""])
    if turn.wave:  # Moot 0.1 did not record whom an agent heard, which was everyone.
        seat.hears, seat.relay = turn.heard, turn.relay
    asides = [aside["text"] for aside in episode.row["asides"] if aside["round"] == turn.round]
    template, variables = prompt_for(transcript, seat, summary=next(iter(asides), None))
    postscript = rejection(transcript, seat, prompts)
    messages = prompts.messages(template, 1.0, postscript, **episode.task, **variables)
    return Example(convert_to_openai_messages(messages), turn.text)
