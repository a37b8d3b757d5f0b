"""Turn rows into checked problems."""

from collections.abc import Mapping, Sequence
from typing import Any

from moot.data.cells import choices_of, documents_of, flatten, images_of, with_images
from moot.data.columns import Columns, split_worked_answer
from moot.data.exports import standardise_columns
from moot.data.golds import GoldFormat, golds_as_letters, golds_of
from moot.data.non_question_rows import is_total, may_be_total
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
    """Check each row and make a problem of it. Those without an id are numbered from 1."""
    rows = [row for row in rows if not all(map(is_blank, row.cells.values()))]
    if not rows:
        raise InputError("The data holds no questions.")
    rows = [standardise_columns(row, columns, warn) for row in rows]
    layout = Columns(rows, columns, data_seed)
    problems: list[Problem] = []
    places: dict[str, str] = {}
    for row in rows:
        cells = layout.first_and_question(row)
        if is_total(*cells):
            warn(f"{row.place} is a total, not a question, so it was skipped.")
            continue
        if row is rows[-1] and any(map(may_be_total, cells)):
            warn(f"{row.place} was read as a question. If it is a total, delete it.")
        try:
            problem = _problem(flatten(layout.fields(row)), str(len(problems) + 1), warn)
        except ValueError as error:
            raise row.error(f"{error}.") from error
        if problem.id in places:
            raise row.error(f"the id {problem.id!r} is already that of {places[problem.id]}.")
        places[problem.id] = row.place
        problems.append(problem)
    if not problems:
        raise InputError("The data holds no questions.")
    for sentence in layout.warnings():
        warn(sentence)
    return golds_as_letters(problems, places, gold_format, warn)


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
    return with_images(problem, read("images", images_of))
