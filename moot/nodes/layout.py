"""How a turn's messages are laid out: as one fresh message, or as the agent's own chat."""

import random
from collections.abc import Iterable, Mapping
from dataclasses import replace

from moot.answers.numbers import parse_numbers
from moot.policies import Seat, Transcript
from moot.policies.tally import is_text
from moot.prompts import Exchange, Prompt, Prompts
from moot.records import Turn
from moot.runtime.state import Data, DebateState, aside_of

ROLES_THAT_RESPOND = ("listener", "advocate", "follower", "sceptic")
"""They say what to make of earlier replies, so they go unsaid until there are some."""

Summaries = Mapping[int, str | None]
"""What each round was told of the one before, by round."""


def prompt_for(
    transcript: Transcript, seat: Seat, summaries: Summaries, prompts: Prompts
) -> Prompt:
    """What a seat is sent in the round in progress."""
    prompt = _message(transcript, seat, summaries, prompts)
    if not prompt.variables["chat"]:
        return prompt
    earlier = []
    for turn in _own_turns(transcript, seat):
        then, seat_then = as_it_stood(turn, transcript)
        seat_then.revise_with = seat.revise_with
        earlier.append(Exchange(_message(then, seat_then, summaries, prompts), turn.text))
    return replace(prompt, earlier=earlier)


def as_it_stood(turn: Turn, transcript: Transcript) -> tuple[Transcript, Seat]:
    """The debate just before a turn, and the turn's seat without its role."""
    before = [t for t in transcript.turns if (t.round, t.wave) < (turn.round, turn.wave)]
    seat = Seat(turn.agent, turn.model, turn.strategy, hears=turn.heard, relay=turn.relay)
    return replace(transcript, turns=before, round=turn.round), seat


def summaries_in(asides: Iterable[Data]) -> Summaries:
    return {aside["round"]: aside["text"] for aside in asides if aside["kind"] == "summary"}


def summaries_of(state: DebateState) -> Summaries:
    """Each round's summary. The current round's counts only if it is the latest aside."""
    return {**summaries_in(state["asides"]), state["round"]: aside_of(state, "summary")}


def _message(transcript: Transcript, seat: Seat, summaries: Summaries, prompts: Prompts) -> Prompt:
    heard, task = transcript.heard_by(seat), transcript.task
    template = seat.prompt or (seat.revise_with if heard else "solve")
    has_a_chat = transcript.settings.history == "chat" and bool(_own_turns(transcript, seat))
    chat = has_a_chat and template == seat.revise_with
    own = next((turn for turn in heard if turn.agent == seat.agent), None)
    quoted = _in_order([t for t in heard if not (chat and t is own)], transcript, seat)
    variables = {
        "strategy": seat.strategy,
        "role": seat.role_prompt,
        "role_responds": seat.role in ROLES_THAT_RESPOND,
        "principles": None,
        "chat": chat,
        "replies": [turn.text for turn in quoted],
        "groups": _by_answer(quoted),
        "agent": seat.agent,
        "summary": summaries.get(transcript.round),
        "own": quoted.index(own) + 1 if own and not chat else None,
        "own_answer": without_units(own.answer) if own and own.answer else None,
        "disputed": transcript.form.disputed([t.answer for t in heard if t.answer and is_text(t)]),
        "offers_actions": bool(task.get("actions")) and task["tool_choice"] != "none",
    }
    return Prompt(template, variables | seat.variables, _rejection(transcript, seat, prompts))


def without_units(answer: str) -> str:
    """`$18` as `18`. Any other answer stays as it is."""
    numbers = parse_numbers(answer)
    bare = ", ".join(f"{one.figures}%" if one.percent else one.figures for one in numbers)
    return bare if any(number.unit.text for number in numbers) else answer


def _in_order(turns: list[Turn], transcript: Transcript, seat: Seat) -> list[Turn]:
    """Shuffle the replies for each reader, since small models favour a place in the list."""
    settings = transcript.settings
    if not settings.shuffle_peers:
        return turns
    place = f"{settings.seed} {transcript.round} {seat.agent} {transcript.task['question']}"
    return random.Random(place).sample(turns, len(turns))


def _by_answer(turns: list[Turn]) -> list[list[Turn]]:
    groups = dict.fromkeys(turn.group for turn in turns)
    return [[turn for turn in turns if turn.group == group] for group in groups]


def _own_turns(transcript: Transcript, seat: Seat) -> list[Turn]:
    return [turn for turn in transcript.turns if turn.agent == seat.agent and turn.text]


def _rejection(transcript: Transcript, seat: Seat, prompts: Prompts) -> str:
    """What an agent is told if the check rejected its last reply."""
    own = _own_turns(transcript, seat)
    if not own or not own[-1].rejected:
        return ""
    return prompts.text("rejected", **transcript.task, reason=own[-1].rejected)
