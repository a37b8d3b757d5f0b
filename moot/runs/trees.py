"""Comparing trees of digests. A mapping's keys begin with #."""

from collections.abc import Iterator

Tree = str | dict[str, "Tree"] | None
"""A digest, or one for each part. None marks state: what changed while the function worked."""


def without_state(before: Tree, after: Tree) -> Tree:
    """What stayed the same while a function worked. The rest is its counters, logs and clients."""
    if isinstance(before, dict) and isinstance(after, dict) and _are_alike(before, after):
        return {name: without_state(before.get(name), after.get(name)) for name in before | after}
    return before if before == after else None


def differences(then: Tree, now: Tree, name: str = "") -> Iterator[str]:
    """The name of each value that is not as it was."""
    if isinstance(then, dict) and isinstance(now, dict) and _are_alike(then, now):
        for part in then | now:
            nearest = part if part.isidentifier() else name
            yield from differences(then.get(part, ""), now.get(part), nearest)
    elif then not in (None, now):
        yield name


def _are_alike(one: dict[str, Tree], other: dict[str, Tree]) -> bool:
    """An object may gain an attribute. A mapping that gains a key has changed as a whole."""
    return one.keys() == other.keys() or not any(key[:1] == "#" for key in one | other)
