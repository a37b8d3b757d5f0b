"""From rows to checked problems."""

from collections.abc import Mapping, Sequence
from typing import Any

from moot.data.cells import (
    choices_of,
    documents_of,
    illustrated,
    images_of,
    unpacked,
)
from moot.data.columns import Columns, split_worked_answer
from moot.data.exports import in_plain_columns
from moot.data.golds import GoldFormat, golds_of, with_letters
from moot.data.rows import SourceRow, Warn, as_text, is_blank
from moot.errors import InputError
from moot.records import MAX_QUESTION_CHARS, Problem


def to_problems(
    rows: Sequence[SourceRow],
    columns: Mapping[str, str],
    data_seed: int,
    gold_format: GoldFormat | None = None,
    warn: Warn = lambda sentence: None,
) -> list[Problem]:
    """Rows without an id are numbered from 1. Skipped rows take no number."""
    rows = [row for row in rows if not all(map(is_blank, row.cells.values()))]
    if not rows:
        raise InputError("The data holds no questions.")
    rows = [in_plain_columns(row, columns, warn) for row in rows]
    layout = Columns(rows, columns, data_seed)
    problems: list[Problem] = []
    places: dict[str, str] = {}
    for row in rows:
        if layout.is_total(row):
            warn(f"{row.place} is a total, not a question, so it was skipped.")
            continue
        if row is rows[-1] and layout.may_be_total(row):
            warn(f"{row.place} was read as a question. If it is a total, delete it.")
        try:
            problem = _problem(unpacked(layout.fields(row)), str(len(problems) + 1), warn)
        except ValueError as error:
            raise row.error(f"{error}.") from error
        if problem.id in places:
            raise row.error(f"the id {problem.id!r} is already that of {places[problem.id]}.")
        places[problem.id] = row.place
        problems.append(problem)
    if not problems:
        raise InputError("The data holds no questions.")
    for sentence in layout.notes():
        warn(sentence)
    return with_letters(problems, places, gold_format, warn)


def _problem(fields: Mapping[str, Any], default_id: str, warn: Warn) -> Problem:
    def read(field: str, reader: Any = as_text) -> Any:
        try:
            return reader(fields.get(field))
        except ValueError as error:
            raise ValueError(f"cannot read the {field}: {error}") from error

    question, instructions = read("question"), read("instructions")
    choices, documents = choices_of(fields.get("choices")), read("documents", documents_of)
    if not question:
        raise ValueError("the question is empty")
    size = sum(map(len, [question, instructions, *choices, *documents]))
    if size > MAX_QUESTION_CHARS:
        raise ValueError(
            f"the question has {size:,} characters with its choices, documents and instructions; "
            f"the limit is {MAX_QUESTION_CHARS:,}"
        )
    golds = read("gold", golds_of)
    if len(golds) > 1:
        meaning = "the set of choices to pick" if choices else "answers of which any one is right"
        warn(f"A gold that is a list was read as {meaning}.")
    first, *others = ([", ".join(golds)] if choices else golds) or [""]
    gold, working = split_worked_answer(first)
    others += read("also_right", golds_of)
    problem = Problem(
        id=read("id") or default_id,
        question=question,
        gold=gold or None,
        choices=tuple(choices),
        documents=tuple(documents),
        instructions=instructions,
        solution=read("solution") or working or None,
        also_right=tuple(other for other in dict.fromkeys(others) if other != gold),
        metadata=fields["metadata"] or None,
    )
    return illustrated(problem, read("images", images_of))
