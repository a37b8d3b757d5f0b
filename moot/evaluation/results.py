"""What an evaluation found, read from its folder."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, Field, PrivateAttr, computed_field

from moot import display
from moot.evaluation.export import ChatExport, Winning, export
from moot.evaluation.frames import Unit, frame_of
from moot.files import with_receipt
from moot.records import Usage
from moot.runtime.budget import cost_of
from moot.storage.manifests import read_run
from moot.storage.rows import read_rows

if TYPE_CHECKING:
    import pandas as pd

POSITION = re.compile(r"\[\d+\]")
MOST_CAUSES = 3
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
TABLE = "a table of results"
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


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


class Totals(BaseModel):
    n: int = 0
    n_correct: int = 0
    n_graded: int = 0
    """Questions that have a gold answer and did not end in an error."""
    n_errors: int = 0
    n_unanswered: int = 0
    """Questions whose debate gave no answer. They are graded as wrong."""
    n_degraded: int = 0
    """Debates that went on without a call that failed. They are graded, and retried on resume."""
    n_deferred: int = 0
    """Answers whose confidence was under the policy's threshold. They count in the accuracy."""
    n_graded_kept: int = Field(0, exclude=True)
    n_correct_kept: int = Field(0, exclude=True)
    usage: Usage = Usage()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def coverage(self) -> float | None:
        """The share of answers that were not deferred."""
        debates = self.n - self.n_errors
        return 1 - self.n_deferred / debates if debates else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def covered_accuracy(self) -> float | None:
        """The accuracy of the answers that were not deferred."""
        return self.n_correct_kept / self.n_graded_kept if self.n_graded_kept else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def accuracy(self) -> float | None:
        return self.n_correct / self.n_graded if self.n_graded else None

    def count(self, row: Mapping[str, Any]) -> None:
        self.n += 1
        if row["error"]:
            self.n_errors += 1
            return
        self.n_graded += row["correct"] is not None
        self.n_correct += bool(row["correct"])
        if row.get("deferred"):
            self.n_deferred += 1
        else:
            self.n_graded_kept += row["correct"] is not None
            self.n_correct_kept += bool(row["correct"])
        self.n_unanswered += row["answer"] is None
        self.n_degraded += bool(row.get("failed_calls"))
        self.usage = Usage.total([self.usage, Usage(**row["usage"])])


class StoredResult(BaseModel):
    """A result that is read from a folder, which may be a temporary one."""

    _scratch: object = PrivateAttr(None)

    def keep_alive(self, scratch: object) -> Self:
        """Keep the temporary folder that `folder_for` gave for as long as this result lives."""
        self._scratch = scratch
        return self


class Exportable(StoredResult):
    def to_pandas(self, by: Unit = "question") -> "pd.DataFrame":
        raise NotImplementedError

    def to_csv(self, path: str | Path, by: Unit = "question") -> None:
        """Write `to_pandas(by)`. Text that a spreadsheet would run gets a leading apostrophe."""
        with with_receipt(Path(path), TABLE):
            self.to_pandas(by).map(_csv_safe).to_csv(path, index=False, encoding="utf-8-sig")

    def _repr_html_(self) -> str | None:
        return display.draw(self)


class Evaluation(Totals, Exportable):
    """One method's results on one set of questions."""

    folder: Path
    label: str
    questions: int
    """How many were asked for: more than `n` if the run is unfinished."""
    cost: float | None = None
    """Known only if every model that was called has a price."""
    labels: dict[str, LabelScore] = {}
    confusions: list[Confusion] = []
    """Each label that was taken for another, the commonest first."""
    fields: dict[str, FieldScore] = {}
    """Where golds are objects, by path, such as `items[].price`."""
    warnings: list[str] = []
    reader: int = Field(0, exclude=True)
    """The version of the code that read its answers."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        run = read_run(folder)
        found = cls(folder=folder, **run.model_dump(include={"label", "questions", "warnings"}))
        no_votes: Counter[str] = Counter()
        breakdown = Breakdown()
        for row in found.rows():
            found.count(row)
            breakdown.count(row)
            no_votes.update(_no_vote_causes(row))
        found.labels, found.confusions = breakdown.labels(), breakdown.confusions()
        found.fields = breakdown.fields()
        if found.n_degraded:
            found.warnings.append(
                f"{found.label}: {found.n_degraded} of {found.n} debates went on without a call "
                "that failed, so an agent abstained or a step was skipped. The same command "
                "retries them."
            )
        found.warnings += [
            f"{found.label}: in {count} of {found.n} debates, a reply cast no vote. {why}"
            for why, count in no_votes.most_common(MOST_CAUSES)
        ]
        found.reader, found.cost = run.reader, cost_of(found.usage, run.prices)
        return found

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows of results.jsonl: as they finished, and then any that had a fault."""
        yield from read_rows(self.folder)  # A generator, so that a temporary folder lasts.

    def to_pandas(self, by: Unit = "question") -> "pd.DataFrame":
        """A row for each question, in the data's order, with the data's own other columns.

        `by="turn"` gives one for each reply instead, with its own grade and the run's settings.
        `by="call"` gives one for each model call, if the run had `keep_prompts`.
        """
        return frame_of(self.folder, by)

    def export(
        self, path: str | Path, winning: Winning = "vote", first_round: bool = False
    ) -> ChatExport:
        """Write the winning replies as JSON Lines of chats. The run needs `keep_prompts`.

        `winning="vote"` takes those whose answer won, right or wrong; `"gold"`, those graded right.
        """
        return export(self.folder, Path(path), winning, first_round)


class Breakdown:
    """Counts graded rows by label and by field."""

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
            if answer is not None:
                given[answer] += n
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
        """Each field's accuracy, the least accurate first."""
        marked = self._marked.items()
        scores = {field: FieldScore(accuracy=self._right[field] / n, n=n) for field, n in marked}
        return dict(sorted(scores.items(), key=lambda score: (score[1].accuracy, score[0])))


def _no_vote_causes(row: Mapping[str, Any]) -> set[str]:
    """Why some of a debate's replies cast no vote, where a service or a cap was the cause."""
    causes = set()
    for turn in row["turns"]:
        if turn.get("rejected") and not turn["text"]:
            causes.add(turn["rejected"])
        elif turn.get("refused"):
            causes.add("Its prompt was refused, as filtered or too long.")
        elif turn.get("unfit") and not turn["cut_off"]:
            causes.add("It gave none of the labels, or no object that fits the schema.")
        elif turn.get("cut_off") and turn["group"] is None:
            causes.add("It was cut off before its answer. Raise max_tokens.")
        elif not turn["text"] and turn["answer"] is None and not row.get("failed_calls"):
            causes.add("It was empty.")
    return causes


def _csv_safe(value: Any) -> Any:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    risky = isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value)
    return f"'{value}" if risky else value
