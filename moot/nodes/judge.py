"""Grouping replies that have no short answer."""

import json
import random
import re
from contextlib import suppress

from moot.runtime.step import Step

GROUPS = re.compile(r"\[\s*\[[\d\s,\[\]]*\]\s*\]")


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
        step.note(f"The judge gave no readable groups in round {step.round}.")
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
