"""The form for answers that are JSON objects, which fill in a schema."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from moot.answers.equivalence import numbered
from moot.answers.formats import json_at
from moot.answers.phrases import Reading
from moot.answers.reading import ATTRIBUTION
from moot.answers.text import DENIAL
from moot.errors import InputError
from moot.forms.form import Answers, Form, Grouping
from moot.forms.merging import backing_of, merge
from moot.forms.schema import OutputSchema
from moot.forms.shape import DECIMAL
from moot.forms.values import ABSENT, Figure, Unordered, depth, identity, leaves, number_of

_MAX_DEPTH = 32
_OPENING = re.compile(r'\{\s*["}]')
_TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"?|[{}]|\n(?=\{|```)|(?<=[^"]:) (?=\{)')
"""Strings, braces, and the places in prose where another object may begin."""
_DECODER = json.JSONDecoder(parse_float=number_of)


class _Found(NamedTuple):
    value: dict[str, Any]
    end: int
    is_quoted: bool
    """Whether the words beside it deny it, or attribute it to someone else."""


@dataclass
class Objects(Form):
    schema: OutputSchema

    def variables(self) -> dict[str, Any]:
        schema = json.dumps(self.schema.json, ensure_ascii=False)
        keys = list(self.schema.json.get("properties", ()))
        return {"answer_form": "fields", "schema": schema, "keys": keys, "disputed": []}

    def read(self, text: str, cut_off: bool = False, heard: Sequence[str] = ()) -> Reading:
        """Read the reply's object. It is plain if it is the only one, or closes the reply."""
        found = list(_objects_in(text))
        attempts = [one for one in found if self._has_schema_keys(one.value)] or [
            one._replace(value=inner) for one in found for inner in self._wrapped_in(one.value)
        ]
        peers = [one.value for peer in heard if attempts[1:] for one in _objects_in(peer)]
        own = [one for one in attempts if not (one.is_quoted and one.value in peers)]
        if not own:
            fault = "It held no valid JSON object."
            if cut_off:
                fault = "It was cut off before the end of its object."
            elif found:
                fault = "Its object does not fit the schema: it has none of the keys."
            return Reading(is_plain=cut_off, fault=fault)
        last = own[-1]
        is_only = all(one.value == last.value for one in own)
        closes = not (last.is_quoted or re.search(r"[\w\]]", text[last.end :]))
        if not (is_only or closes) or _OPENING.search(text, found[-1].end):
            return Reading(fault="It did not end with exactly one object of its own.")
        try:
            answer = as_answer(self._tidied(last.value))
        except InputError:
            raise
        except ValueError as error:
            return Reading(fault=f"Its object does not fit the schema: {error}")
        return Reading(answer, is_plain=not last.is_quoted)

    def value_of(self, answer: str | None) -> Any:
        """An answer's object, ready to be compared."""
        return self.schema.shape.comparable(as_object(answer))

    async def group(self, answers: Answers, seconds: float = math.inf) -> Grouping:
        return numbered(answer and identity(self.value_of(answer)) for answer in answers), []

    def disputed(self, answers: Sequence[str]) -> list[str]:
        if len(answers) < 2:
            return []
        fields = merge(list(map(self.value_of, answers)), [1.0] * len(answers)).walk()
        paths = []
        for field in fields:  # A voter who lacks a whole field does not dispute each of its parts.
            voted = [part for part in field.parts if not part.is_prose]
            paths += [part.path for part in voted if not part.backers >= field.backers]
        return paths

    def check_gold(self, gold: str) -> None:
        if not (wanted := as_object(gold)):
            raise InputError(f"Its gold must be a JSON object of fields, not {gold!r:.60}.")
        known = self.schema.json.get("properties")
        if not known or self.schema.json.get("additionalProperties"):
            return
        if extra := wanted.keys() - known.keys():
            raise InputError(f"Its gold has the field {min(extra)!r}, which output_schema lacks.")

    async def grade(self, answers: Answers, golds: Sequence[str]) -> dict[str | None, bool]:
        return {answer: all(self._best_marks(answer, golds).values()) for answer in answers}

    def marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, Any]:
        return {"correct_fields": self._best_marks(answer, golds)}

    def _best_marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, bool]:
        marked = [_field_marks(self.value_of(answer), self.value_of(gold) or {}) for gold in golds]
        return max(marked, key=lambda marks: sum(marks.values()) / len(marks))

    def _has_schema_keys(self, value: dict[str, Any]) -> bool:
        keys = self.schema.keys
        if not keys or "patternProperties" in self.schema.json:
            return True
        is_schema = value.get("type") == "object" and "properties" in value.keys() - keys
        return not is_schema and not keys.isdisjoint(value)

    def _wrapped_in(self, value: dict[str, Any]) -> list[dict[str, Any]]:
        """The object under a key such as `invoice` or `properties`, if there is only one."""
        level = [value]
        while level := [part for one in level for part in one.values() if isinstance(part, dict)]:
            if attempts := [one for one in level if self._has_schema_keys(one)]:
                return [] if attempts[1:] else attempts
        return []

    def _tidied(self, value: dict[str, Any]) -> dict[str, Any]:
        if depth(value) > _MAX_DEPTH:
            raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
        return self.schema.as_written(self.schema.shape.with_digits_kept(value))


def as_answer(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def as_object(answer: str | None) -> dict[str, Any] | None:
    text = (answer or "").strip()
    value, end = json_at(text)
    return value if isinstance(value, dict) and end == len(text) else None


def _objects_in(text: str) -> Iterator[_Found]:
    """Yield a text's top-level JSON objects. A broken one is skipped with all that it contains."""
    end = 0
    while opening := _OPENING.search(text, end):
        before = re.split(r"[.!?]\s", text[end : opening.start()][-200:])[-1]
        try:
            value, end = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            end = _end_of_broken(text, opening.start())
            continue
        words = before + re.split(r"[.!?{\n]", text[end : end + 200])[0]
        yield _Found(value, end, bool(DENIAL.search(words) or ATTRIBUTION.search(words)))


def _end_of_broken(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0 or token[0].isspace():
            return token.end()
    return len(text)


def _field_marks(given: dict[str, Any] | None, gold: dict[str, Any]) -> dict[str, bool]:
    """Whether each of the gold's fields is matched. A list is right if it has no extra item."""
    pair = (gold, given)
    numeric = {path for one in pair for path, leaf in leaves(one) if type(leaf) in (int, float)}
    gold, given = (_with_numbers(one, numeric) for one in pair)
    return {
        field.path: bool(field.backers)
        for field in backing_of(gold, [given]).walk()
        if field.value is not ABSENT and not (isinstance(field.value, dict | tuple) and field.value)
    }


def _with_numbers(value: Any, numeric: set[tuple[str, ...]], path: tuple[str, ...] = ()) -> Any:
    """Convert for grading: text at a `numeric` path is a number, and order is ignored."""
    if isinstance(value, dict):
        return {key: _with_numbers(part, numeric, (*path, key)) for key, part in value.items()}
    if isinstance(value, list):
        return Unordered(_with_numbers(item, numeric, path) for item in value)
    if isinstance(value, tuple):
        return tuple(_with_numbers(item, numeric, (*path, str(n))) for n, item in enumerate(value))
    is_number = path in numeric and isinstance(value, str) and DECIMAL.fullmatch(value)
    return Figure(value) if is_number else value
