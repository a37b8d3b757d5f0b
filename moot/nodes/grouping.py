"""Grouping the turns that give one answer: by equivalence or, for open answers, by a judge."""

import json
import random
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from moot.records import Turn
from moot.runtime.step import Step

GROUPS = re.compile(r"\[\s*\[[\d\s,\[\]]*\]\s*\]")


async def group_turns(step: Step, turns: list[Turn]) -> None:
    """Set the `group` of each turn that casts a vote."""
    turns = _group_proposals(turns)
    if not step.form.is_open:
        await _group_by_equivalence(step, turns)
        return
    current = [turn for turn in turns if turn.round == step.round and turn.chosen]
    replies = [turn for turn in current if turn.text and not turn.rejected]
    groups = await group_by_judge(step, [turn.text for turn in replies])
    if groups is None and step.round == 1:  # Each stands alone. Later, round 1 stands.
        groups = list(range(len(replies)))
    first = _next_group([turn for turn in turns if turn.round < step.round])
    for turn, number in zip(replies, groups or (), strict=False):
        turn.group = first + number


async def group_escalated(step: Step, escalated: list[Turn], agents: Sequence[Turn]) -> None:
    """Give the turns of an escalation the groups of the agents who said the same."""
    _group_proposals([*agents, *escalated])
    escalated, agents = ([t for t in turns if not t.proposed] for turns in (escalated, agents))
    if not step.form.is_open:
        await renumber_escalated(escalated, agents, partial(_group_by_equivalence, step))
        return
    for turn in escalated:  # Not worth a judge's call, since its answer stands whatever they said.
        votes = turn.text and not turn.rejected
        turn.group = _next_group(agents) + (turn.group or 0) if votes else None


async def renumber_escalated(
    escalated: list[Turn], agents: Sequence[Turn], group: Callable[[list[Turn]], Awaitable[object]]
) -> None:
    """Group them together with the agents' turns, whose own numbers must not change."""
    voters = [turn for turn in agents if turn.group is not None]
    copies = [turn.model_copy() for turn in voters]
    await group(copies + escalated)
    numbers = {copy.group: turn.group for copy, turn in zip(copies, voters, strict=True)}
    for turn in escalated:
        if turn.group is not None:
            turn.group = numbers.get(turn.group, _next_group(agents) + turn.group)


def _group_proposals(turns: list[Turn]) -> list[Turn]:
    """Number the tool calls from -1 down, so that no text shares a group. Gives the other turns."""
    numbers: dict[str | None, int] = {}
    proposals = [turn for turn in turns if turn.proposed and not turn.rejected]
    for turn in proposals:
        if turn.group is not None and not turn.escalated:
            numbers[turn.answer] = turn.group
    for turn in proposals:
        turn.group = numbers.setdefault(turn.answer, min(numbers.values(), default=0) - 1)
    return [turn for turn in turns if not turn.proposed]


async def _group_by_equivalence(step: Step, turns: list[Turn]) -> None:
    for answer in await step.form.group_turns(turns, step.remaining.seconds):
        step.note(f"There was no time to work out {answer:.80}, so it equals only itself.")


def _next_group(turns: Sequence[Turn]) -> int:
    return 1 + max((turn.group or 0 for turn in turns), default=-1)


async def group_by_judge(step: Step, replies: list[str]) -> list[int] | None:
    """A group number for each reply, if the judge gives them. It sees them unsigned, shuffled."""
    apart = list(range(len(replies)))
    if len(replies) < 2:
        return apart
    shuffle = random.Random(f"{step.settings.seed} {step.round} {step.task['question']}")
    order = shuffle.sample(apart, len(replies))
    verdict = await step.consult("judge", "group", {"replies": [replies[i] for i in order]})
    groups = read_groups(verdict.text, len(replies)) if verdict else None
    if groups is None:
        step.note(f"The judge gave no readable groups in round {step.round}.", "helper")
        return None
    number = {order[shown - 1]: n for n, group in enumerate(groups) for shown in group}
    return [number[i] for i in apart]


def read_groups(text: str, count: int) -> list[list[int]] | None:
    """The last list of groups in a text that holds each of 1 to `count` once."""
    for listed in reversed(GROUPS.findall(text)):
        with suppress(ValueError, TypeError):
            groups: list[list[int]] = json.loads(listed)
            if sorted(shown for group in groups for shown in group) == list(range(1, count + 1)):
                return groups
    return None
