"""What an evaluation found, read from its folder."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, PrivateAttr, computed_field

from moot import display
from moot.files import read_lines
from moot.records import Usage
from moot.runs.folder import read_run

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    *("id", "question", "gold", "answer", "correct", "error"),
    *("agreement", "stop_reason", "reply"),
)
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


class Tally(BaseModel):
    n: int = 0
    n_correct: int = 0
    n_graded: int = 0
    """Questions that have a gold answer and did not end in an error."""
    n_errors: int = 0
    n_unanswered: int = 0
    """Questions whose debate gave no answer. They are graded as wrong."""
    n_degraded: int = 0
    """Debates that went on without a call that failed. They are graded, and retried on resume."""
    usage: Usage = Usage()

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
        self.n_unanswered += row["answer"] is None
        self.n_degraded += bool(row.get("failed_calls"))
        self.usage = Usage.total([self.usage, Usage(**row["usage"])])


class Exportable(BaseModel):
    _scratch: object = PrivateAttr(None)
    """Keeps a temporary folder alive."""

    def to_pandas(self) -> "pd.DataFrame":
        raise NotImplementedError

    def to_csv(self, path: str | Path) -> None:
        """Write `to_pandas()`. Text that a spreadsheet would run gets a leading apostrophe."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        self.to_pandas().map(_defused).to_csv(path, index=False, encoding="utf-8-sig")

    def _repr_html_(self) -> str | None:
        return display.draw(self)


class Evaluation(Tally, Exportable):
    """One method's results on one set of questions."""

    folder: Path
    label: str
    questions: int
    """How many were asked for: more than `n` if the run is unfinished."""
    cost: float | None = None
    """Known only if every model that was called has a price."""
    warnings: list[str] = []

    @classmethod
    def open(cls, folder: Path) -> Self:
        run = read_run(folder)
        found = cls(folder=folder, **{key: run[key] for key in ("label", "questions", "warnings")})
        for row in found.rows():
            found.count(row)
        if found.n_degraded:
            found.warnings.append(
                f"{found.label}: {found.n_degraded} of {found.n} debates went on without a call "
                "that failed, so an agent abstained or a step was skipped. The same command "
                "retries them."
            )
        prices, spent = run["prices"], found.usage.by_model
        if spent and all(model in prices for model in spent):
            found.cost = sum(
                prices[model]["input"] * tokens.input_tokens / 1e6
                + prices[model]["output"] * tokens.output_tokens / 1e6
                for model, tokens in spent.items()
            )
        return found

    def rows(self) -> Iterator[dict[str, Any]]:
        """The lines of results.jsonl, in the order in which they finished."""
        return read_lines(self.folder / "results.jsonl")

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each question, in the data's order."""
        import pandas as pd

        spent = ("calls", "input_tokens", "output_tokens")
        table = {
            row["index"]: [*map(row.get, COLUMNS), *map(row.get("usage", {}).get, spent)]
            for row in self.rows()
        }
        frame = pd.DataFrame([table[n] for n in sorted(table)], columns=[*COLUMNS, *spent])
        return frame.astype({"correct": "boolean", **dict.fromkeys(spent, "Int64")})


def _defused(value: Any) -> Any:
    risky = isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value)
    return f"'{value}" if risky else value
