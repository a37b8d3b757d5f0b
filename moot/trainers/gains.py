"""Whether training helped: a paired difference on held-out questions, and what it shows."""

from collections.abc import Sequence
from statistics import fmean
from typing import Self

from pydantic import BaseModel

from moot.evaluation.statistics import difference_interval


class Difference(BaseModel):
    """Two means over the same questions, with the 95% interval of the trained less the other."""

    questions: int
    trained: float
    untrained: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, pairs: Sequence[tuple[float, float]]) -> Self | None:
        if not pairs:
            return None
        trained, untrained = zip(*pairs, strict=True)
        scale = max(1, *map(abs, trained + untrained))  # A user's reward may be of any size.
        low, high = difference_interval([(ours - theirs) / scale for ours, theirs in pairs])
        return cls(
            questions=len(pairs),
            trained=fmean(trained),
            untrained=fmean(untrained),
            interval=(low * scale, high * scale),
        )

    def written(self, scale: float = 1, digits: int = 2) -> str:
        figures = (self.trained - self.untrained, *self.interval)
        gap, low, high = (f"{scale * value:+.{digits}f}" for value in figures)
        return f"{gap} ({low} to {high})"

    def verdict(self) -> str:
        """What a difference in accuracy shows."""
        low, high = self.interval
        if low > 0 or high < 0:
            return f"training {'helped' if low > 0 else 'did harm'}"
        return "there are too few questions to tell whether training helped"
