"""What an agent's LoRA adapter learns from: its own best replies, or the team's right ones."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from langchain_core.messages.utils import convert_to_openai_messages

from moot.learned.mlc.networks import Controller, taken
from moot.nodes.layout import as_it_stood, prompt_for, summaries_in
from moot.nodes.mlc.observation import place
from moot.policies import Seat, Transcript
from moot.prompts import Prompts
from moot.records import Turn
from moot.trainers.finetuning import Example
from moot.trainers.mlc.episodes import Batch, Episode

MOST_FOR_A_QUESTION = 2
CITES_PEERS = re.compile(r"\battempts?\b|\bthe others?'?\b|\bsummary\b", re.IGNORECASE)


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


def select(replies: Sequence[Scored], agent: int, most: int, by_gold: bool = False) -> list[Scored]:
    """An agent's best replies, of those that are whole and whose prompt can be rebuilt.

    Golds are not among the controller's inputs, so it values agreement, which misleads where
    agents err alike. `by_gold` takes only right replies, first those that most peers got wrong.
    """
    usable = [reply for reply in replies if reply.turn.agent == agent and _is_whole(reply.turn)]
    usable.sort(key=lambda reply: -reply.advantage)
    if not by_gold:
        return [reply for reply in usable if reply.advantage > 0][:most]
    right = [reply for reply in usable if reply.episode.is_right(reply.turn)]
    lone = [reply for reply in right if _peers_were_wrong(reply)]
    valued = [reply for reply in right if reply.advantage > 0 and not _peers_were_wrong(reply)]
    return (lone + valued)[:most]


def select_from_team(replies: Sequence[Scored], most: int) -> list[Scored]:
    """Anyone's right replies that stand alone, from as many questions as there are."""
    usable = {
        (reply.episode.row["id"], reply.turn.text): reply
        for reply in replies
        if _is_whole(reply.turn)
        and reply.episode.is_right(reply.turn)
        and not (reply.turn.heard and CITES_PEERS.search(reply.turn.text))
    }
    taken: Counter[str] = Counter()
    ranked = []
    for reply in sorted(usable.values(), key=lambda one: (one.turn.round, -one.advantage)):
        taken[reply.episode.row["id"]] += 1
        ranked.append((taken[reply.episode.row["id"]], reply))
    ranked.sort(key=lambda pair: pair[0])
    return [reply for rank, reply in ranked if rank <= MOST_FOR_A_QUESTION][:most]


def _is_whole(turn: Turn) -> bool:
    return bool(turn.text) and not (
        turn.cut_off or turn.shortened or turn.tool_calls or turn.rejected
    )


def _peers_were_wrong(reply: Scored) -> bool:
    _, turn, episode = reply
    beside = [t for t in episode.turns if t.chosen and t.round == turn.round]
    grades = [episode.is_right(peer) for peer in beside if peer.agent != turn.agent]
    return grades.count(False) > grades.count(True)


def example(
    reply: Scored, roles: dict[str, str], prompts: Prompts, as_first: bool = False
) -> Example:
    """A reply, with the very prompt that the graph sent for it, or else the first round's."""
    _, turn, episode = reply
    chosen = [other for other in episode.turns if other.chosen]
    whole = Transcript(episode.task, episode.settings, [turn.model], chosen)
    transcript, seat = as_it_stood(turn, whole)
    if as_first:
        transcript, seat = replace(whole, turns=()), Seat(turn.agent, turn.model)
    seat.role, seat.role_prompt = turn.role, roles[turn.role or ""]
    prompt = prompt_for(transcript, seat, summaries_in(episode.row["asides"]), prompts)
    opening, sequel = prompts.chat(prompt, episode.task)
    messages = [*opening, *sequel]
    return Example(convert_to_openai_messages(messages), turn.text)
