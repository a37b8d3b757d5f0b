"""Whether a model's service is up."""

import time
from dataclasses import dataclass

REMEMBERED_SECONDS = 60.0


@dataclass
class Health:
    answers: int = 0
    _down_until: float = 0.0

    @property
    def is_down(self) -> bool:
        """One call has already waited out its retries, so others need not."""
        return time.monotonic() < self._down_until

    def answered(self) -> None:
        self.answers += 1
        self._down_until = 0.0

    def went_down(self) -> None:
        self._down_until = time.monotonic() + REMEMBERED_SECONDS
