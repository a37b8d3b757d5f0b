"""An evaluation's results label by label, and field by field."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

POSITION = re.compile(r"\[\d+\]")


class LabelScore(BaseModel):
    precision: float | None
    """Of the questions given this label, the share that had it. None if none was given it."""
    recall: float | None
    """Of the questions that had it, the share that were given it. None if none had it."""
    n: int
    """Questions that had it."""


class FieldScore(BaseModel):
    accuracy: float
    n: int
    """Times that a gold had it: in a list, once for each item."""


class Confusion(BaseModel):
    gold: str
    answer: str | None
    n: int


class Breakdown:
    """Counts rows. What it has no rows for is empty."""

    def __init__(self) -> None:
        self._pairs: Counter[tuple[str, str | None]] = Counter()
        self._marked: Counter[str] = Counter()
        self._right: Counter[str] = Counter()

    def count(self, row: Mapping[str, Any]) -> None:
        if row["correct"] is None:
            return
        if row.get("gold_label"):
            self._pairs[row["gold_label"], row["answer"]] += 1
        for path, is_right in row.get("correct_fields", {}).items():
            field = POSITION.sub("[]", path)
            self._marked[field] += 1
            self._right[field] += is_right

    def labels(self) -> dict[str, LabelScore]:
        """Each label that was a gold or an answer, the commonest gold first."""
        had, given = Counter[str](), Counter[str]()
        for (gold, answer), n in self._pairs.items():
            had[gold] += n
            given.update({} if answer is None else {answer: n})
        return {
            label: LabelScore(
                precision=self._pairs[label, label] / given[label] if given[label] else None,
                recall=self._pairs[label, label] / had[label] if had[label] else None,
                n=had[label],
            )
            for label in sorted(had | given, key=lambda label: (-had[label], label))
        }

    def confusions(self) -> list[Confusion]:
        pairs = self._pairs.items()
        wrong = [Confusion(gold=gold, answer=a, n=n) for (gold, a), n in pairs if gold != a]
        return sorted(wrong, key=lambda one: (-one.n, one.gold, one.answer or ""))

    def fields(self) -> dict[str, FieldScore]:
        """The least accurate first."""
        marked = self._marked.items()
        scores = {field: FieldScore(accuracy=self._right[field] / n, n=n) for field, n in marked}
        return dict(sorted(scores.items(), key=lambda score: (score[1].accuracy, score[0])))
