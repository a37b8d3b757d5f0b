"""Read gold answers, and turn those that name choices into letters."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum
from string import ascii_uppercase
from typing import Any, Literal

from pydantic import BaseModel

from moot.answers.options import letter_of, letters_of
from moot.data.rows import Warn, as_data, as_python, as_text
from moot.errors import InputError
from moot.records import Problem

GoldFormat = Literal["text", "index0", "index1"]

_MEANINGS: dict[GoldFormat, str] = {
    "text": "as a choice's own text",
    "index0": "counting choices from 0",
    "index1": "counting choices from 1",
}
_POSITIONS = re.compile(r"\[?\d{1,2}(?:[,;] ?\d{1,2})*\]?")


def golds_of(cell: Any) -> list[str]:
    """The answers in a cell: one, a list, SQuAD's spans or TriviaQA's aliases, or a JSON object."""
    if isinstance(cell, Enum):
        cell = cell.value if isinstance(cell.value, str) else cell.name
    if isinstance(cell, BaseModel):
        cell = cell.model_dump(mode="json", by_alias=True)
    cell = as_python(cell)
    if isinstance(cell, list):
        return list(dict.fromkeys(gold for item in cell for gold in golds_of(item)))
    if not isinstance(cell, Mapping):
        return [gold] if (gold := as_text(cell)) else []
    if {"text", "answer_start"} <= cell.keys():
        return golds_of(cell["text"])
    if {"value", "aliases"} <= cell.keys():
        return golds_of([cell["value"], cell["aliases"]])
    return [json.dumps(as_data(cell), ensure_ascii=False)]


def golds_as_letters(
    problems: list[Problem], places: Mapping[str, str], gold_format: GoldFormat | None, warn: Warn
) -> list[Problem]:
    """The problems, with each gold that names choices turned into their letters."""
    lettered = [problem for problem in problems if problem.choices and problem.gold]
    reading = gold_format or _infer_format(lettered, places, warn)
    letters = {problem.id: _letters(problem, reading) for problem in lettered}
    for problem in lettered:
        if not letters[problem.id]:
            last = ascii_uppercase[len(problem.choices) - 1]
            if not _is_numeric(problem):
                advice = ""
            elif reading in ("index0", "index1"):
                advice = f" It was read {_MEANINGS[reading]}."
            else:
                advice = " If it counts choices, set --gold-format to index0 or index1."
            raise InputError(
                f"{places[problem.id]}: the gold {problem.gold!r:.60} is neither a letter from A "
                f"to {last} nor a choice.{advice}"
            )
    return [replace(p, gold=letters[p.id]) if p.id in letters else p for p in problems]


def _infer_format(
    problems: Sequence[Problem], places: Mapping[str, str], warn: Warn
) -> GoldFormat | None:
    """Infer how numeric golds name choices. Raises if several formats fit and disagree."""
    if not problems or not all(map(_is_numeric, problems)):
        return None
    readings = {way: [_letters(problem, way) for problem in problems] for way in _MEANINGS}
    fitting = {way: letters for way, letters in readings.items() if all(letters)}
    for n, problem in enumerate(problems):
        if len({letters[n] for letters in fitting.values()}) > 1:
            ways = [f"{letters[n]} {_MEANINGS[way]} ({way})" for way, letters in fitting.items()]
            raise InputError(
                f"{places[problem.id]}: the gold {problem.gold} could be {', or '.join(ways)}. "
                "Say which with --gold-format (gold_format in Python)."
            )
    only: GoldFormat = next(iter(fitting), "text")
    if only != "text":
        warn(f"The golds were read {_MEANINGS[only]}, since nothing else fits them all.")
    return only


def _is_numeric(problem: Problem) -> bool:
    return bool(_POSITIONS.fullmatch(problem.gold or ""))


def _letters(problem: Problem, reading: GoldFormat | None) -> str | None:
    gold, choices = problem.gold or "", problem.choices
    if reading in ("index0", "index1") and _is_numeric(problem):
        first = 1 if reading == "index1" else 0
        positions = {int(n) - first for n in re.findall(r"\d+", gold)}
        fits = positions <= set(range(len(choices)))
        return ", ".join(ascii_uppercase[n] for n in sorted(positions)) if fits else None
    if reading == "text" and gold in choices:
        return ascii_uppercase[choices.index(gold)]
    unlabelled = re.sub(r"^\(?[A-Z][).:] ?", "", gold)
    return (
        letter_of(gold, choices)
        or letters_of(gold.replace("|", ","), choices)
        or letter_of(unlabelled, choices)
    )
