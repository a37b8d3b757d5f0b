"""State that a forked child must not share with its parent."""

import os
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class PerProcess(Generic[T]):
    """A value that each process makes for itself, on first use."""

    def __init__(self, make: Callable[[], T], here: T | None = None) -> None:
        self._make = make
        # A child keeps the parent's value, since collecting it could close what they share.
        self._values = {os.getpid(): make() if here is None else here}

    def get(self) -> T:
        if (process := os.getpid()) not in self._values:
            self._values.setdefault(process, self._make())
        return self._values[process]
