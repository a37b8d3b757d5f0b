"""The record that declares a built-in method."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Any

from moot.policies import Rule, Transcript
from moot.runtime.resources import Resources
from moot.settings import MethodSettings

Pin = Callable[[MethodSettings], Mapping[str, Any]]
"""Gives the settings that a method fixes, from those that were asked for."""

ALONE = {"agents": 1, "lead": None, "topology": "full"}
"""What a method of one agent pins."""
NO_CHAT = {"history": "fresh", "summarise": False}
"""What a method pins if each round is one message that quotes the replies whole."""

VOTE = frozenset({"lead", "vote", "weights"})
"""The settings of a method whose agents vote."""
PEERS = frozenset({"shuffle_peers", "topology"})
"""The settings of a method whose agents read each other's replies."""
DEBATE = VOTE | PEERS | {"agents", "rounds", "history", "summarise", "summariser"}
"""The settings of the plain debate."""


def no_pin(asked: MethodSettings) -> dict[str, Any]:
    return {}


@dataclass(frozen=True)
class Method:
    """All that Moot knows of a method. Any file of this package that has a `METHOD` adds one."""

    name: str
    build: Callable[[Resources], Any]
    pin: Pin = no_pin
    settings: Set[str] = frozenset()
    """Of the settings that are tagged `OPTIONAL`, those that it reads."""
    templates: Set[str] = frozenset()
    """The templates that it always sends, and some other methods do not."""
    trained_parts: tuple[str, ...] = ()
    """Which of `generator` and `team` a comparison gives it."""
    most_models: int | None = None
    """How many of a mixed team's models it seats, if not all."""
    rule: Rule | None = None
    """What decides in place of the majority."""
    rule_in_words: str = ""
    roster: Callable[[Transcript], list[int] | None] = lambda transcript: None
    """Whom it seats in the current round, if not everyone. A replay needs to know."""


METHODS: dict[str, Method] = {}
"""The built-in methods by name. Importing `moot.graphs` fills this."""


def built_in(method: object) -> Method | None:
    """The record of the `method` setting, unless that is a tuned policy or the user's own."""
    return METHODS.get(method) if isinstance(method, str) else None
