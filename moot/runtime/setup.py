"""What a debate builds once, and all of its steps share."""

from functools import cache

from moot.policies import OwnParts, policy_for
from moot.records import Turn
from moot.runtime.brief import Brief
from moot.runtime.resources import Resources
from moot.runtime.state import DebateState, turns_of
from moot.settings import MethodSettings
from moot.storage import migrations


class DebateSetup:
    """What stays the same from one step of a debate to the next."""

    def __init__(
        self, resources: Resources, state: DebateState, part: type[MethodSettings], own: OwnParts
    ) -> None:
        values = dict(state["settings"])
        self.resources = resources
        self.models: list[str] = values.pop("model")
        self.settings = _defaults(part).model_copy(update=values)
        self.brief = Brief(state, self.settings, resources)
        policy = policy_for(self.settings, own, resources.check)
        self.policy = migrations.with_stored_quorum(policy, self.settings, own)
        self._sources = {key: state.get(key) for key in ("settings", "task", "messages")}
        self._typed: tuple[int | None, list[Turn]] = (None, [])

    def holds_for(self, state: DebateState) -> bool:
        """Whether it was built from these very values. A step that changes one makes a new one."""
        return all(state.get(key) is value for key, value in self._sources.items())

    def turns(self, state: DebateState, superstep: int) -> list[Turn]:
        """`turns_of` the state, parsed once for all the speakers of a wave."""
        if self._typed[0] != superstep or "speaker" not in state:
            self._typed = superstep, turns_of(state)
        return self._typed[1]


@cache
def _defaults(part: type[MethodSettings]) -> MethodSettings:
    """The default settings. Copying them is several times quicker than building them."""
    return part.model_construct()
