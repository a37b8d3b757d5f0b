"""The recorded replies that tuning replays."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from moot.artifacts.policy import Debate, Member
from moot.policies.checking import Check
from moot.settings import MethodSettings

Key = tuple[str, str | None]
"""A member's model and strategy."""


class Sample(NamedTuple):
    answer: str | None
    group: int | None
    """Equivalent answers to one question share a group, whoever gave them."""
    is_right: bool
    cost: float
    round: int = 1
    wording: str | None = None
    was_lost: bool = False
    """Whether it failed, or was cut off or withheld. A debate that meets one has no confidence."""


@dataclass(frozen=True, slots=True)
class Question:
    key: str
    samples: Mapping[Key, Sequence[Sample]]
    debates: Mapping[str, Sequence[Sample]] = field(default_factory=dict)
    """Each method's turns. The first bears the whole debate's cost."""
    debate_calls: Mapping[str, int] = field(default_factory=dict)
    grade: Callable[[str], Awaitable[bool]] | None = None
    """Grades an answer that no sample gave, as a vote on each field may make."""
    gold: str | None = None


@dataclass(frozen=True)
class Pool:
    questions: Sequence[Question]
    members: Sequence[Member]
    """Each with the number of its samples as `calls`."""
    debates: Sequence[Debate] = ()
    has_golds: bool = True
    settings: MethodSettings = field(default_factory=MethodSettings)
    """Those that every candidate shares."""
    schema: Any = None
    check: Check | None = None
    """The samples have passed it. An object that is merged from them may not."""


def key_of(member: Member) -> Key:
    return member.model, member.strategy
