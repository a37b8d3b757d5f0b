"""What is kept of an arm: each turn's answer, grade and tokens, and no question or reply text."""

import csv
import re
from collections import defaultdict
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

import moot
from moot.nodes.layout import without_units

RESULTS = Path(__file__).with_name("results")
NUMBER = re.compile(r"-?[\d.,/]{1,20}%?")


@dataclass(frozen=True)
class Line:
    """One turn; or, with round 0, a question's outcome and the tokens of all its calls."""

    id: str
    round: int
    agent: int
    answer: str
    """A number with no unit. Of any other answer, only which replies agree is kept."""
    correct: int
    deferred: int
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class Question:
    outcome: Line
    turns: list[Line]

    @property
    def tokens(self) -> int:
        return self.outcome.input_tokens + self.outcome.output_tokens

    def round(self, number: int) -> list[Line]:
        return [turn for turn in self.turns if turn.round == number]


Arm = dict[str, Question]


def path_of(step: str, arm: str, results: Path | None = None) -> Path:
    return (results or RESULTS) / step / f"{arm}.csv"


def write(run: moot.Evaluation, path: Path) -> None:
    if run.n < run.questions or run.n_errors or run.n_degraded:
        raise SystemExit(f"{run.folder} is not whole. Run the same command again.")
    lines = []
    for row in sorted(run.rows(), key=lambda row: row["index"]):
        lines.append(_line(row | row["usage"] | {"round": 0, "agent": 0}))
        turns = [turn for turn in row["turns"] if turn["chosen"]]
        lines += [_line(turn | {"id": row["id"]}) for turn in turns]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerows([[field.name for field in fields(Line)], *map(astuple, lines)])


def keep_training(training: Any, path: Path) -> None:
    """Keep a training's summary, which says what it learned and how that did on validation."""
    found = training.summary().partition("Use it with")[0].strip()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{found}\n", "utf-8")


def read(path: Path) -> Arm:
    with path.open(newline="", encoding="utf-8") as file:
        lines = TypeAdapter(list[Line]).validate_python(list(csv.DictReader(file)))
    by_question = defaultdict(list)
    for line in lines:
        by_question[line.id].append(line)
    return {id: Question(outcome, turns) for id, (outcome, *turns) in by_question.items()}


def _line(record: dict[str, Any]) -> Line:
    answer = without_units(record["answer"] or "")
    if answer and not NUMBER.fullmatch(answer):
        answer = f"text {record.get('group', '')}".strip()
    return Line(
        id=record["id"],
        round=record["round"],
        agent=record["agent"],
        answer=answer,
        correct=int(bool(record["correct"])),
        deferred=int(record.get("deferred", False)),
        input_tokens=record["input_tokens"],
        output_tokens=record["output_tokens"],
    )
