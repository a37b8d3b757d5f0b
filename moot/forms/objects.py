"""An object that fills in a schema. As an answer it is JSON text."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from moot.answers.forms import json_at
from moot.errors import InputError
from moot.forms.form import Answers, Form, Groups, UnfitError, numbered
from moot.forms.merging import backing_of, merge
from moot.forms.schema import OutputSchema
from moot.forms.shape import DECIMAL
from moot.forms.values import ABSENT, Figure, depth, identity, leaves

DEEPEST = 32
OPENING = re.compile(r'\{\s*["}]')


@dataclass
class Objects(Form):
    schema: OutputSchema

    def variables(self) -> dict[str, Any]:
        schema = json.dumps(self.schema.json, ensure_ascii=False)
        keys = list(self.schema.json.get("properties", ()))
        return {"answer_form": "fields", "schema": schema, "keys": keys, "disputed": []}

    def read(self, text: str, cut_off: bool = False, heard: Sequence[str] = ()) -> str:
        """The last object in the reply that fits. One with none of the schema's keys does not."""
        found, faults = list(_objects_in(text))[::-1], []
        plain = [one for one in found if self._is_attempt(one)]
        for value in plain or [inner for one in found for inner in self._wrapped_in(one)]:
            try:
                return as_answer(self._tidied(value))
            except InputError:
                raise
            except ValueError as error:
                faults.append(f"Its object does not fit the schema: {error}")
        if cut_off:
            raise UnfitError("It was cut off before the end of its object.")
        if found and not faults:
            raise UnfitError("Its object does not fit the schema: it has none of the keys.")
        raise UnfitError(faults[0] if faults else "It held no valid JSON object.")

    def value_of(self, answer: str | None) -> Any:
        """An answer's object, ready to be compared."""
        return self.schema.shape.comparable(as_object(answer))

    async def group(self, answers: Answers, seconds: float = math.inf) -> Groups:
        return numbered(answer and identity(self.value_of(answer)) for answer in answers), []

    def disputed(self, answers: Sequence[str]) -> list[str]:
        if len(answers) < 2:
            return []
        fields = merge(list(map(self.value_of, answers)), [1.0] * len(answers)).walk()
        paths = []
        for field in fields:  # One that only lacks the whole is not listed again for each part.
            paths += [part.path for part in field.parts if not part.backers >= field.backers]
        return paths

    def check_gold(self, gold: str) -> None:
        if not (wanted := as_object(gold)):
            raise InputError(f"Its gold must be a JSON object of fields, not {gold!r:.60}.")
        known = self.schema.json.get("properties")
        if known and not self.schema.json.get("additionalProperties"):
            for key in wanted.keys() - known.keys():
                raise InputError(f"Its gold has the field {key!r}, which output_schema lacks.")

    async def grade(self, answers: Answers, golds: Sequence[str]) -> dict[str | None, bool]:
        return {answer: all(self._best_marks(answer, golds).values()) for answer in answers}

    def marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, Any]:
        return {"correct_fields": self._best_marks(answer, golds)}

    def _best_marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, bool]:
        marked = [_marks(self.value_of(answer), self.value_of(gold) or {}) for gold in golds]
        return max(marked, key=lambda marks: sum(marks.values()) / len(marks))

    def _is_attempt(self, value: dict[str, Any]) -> bool:
        keys = self.schema.keys
        if not keys or "patternProperties" in self.schema.json:
            return True
        is_schema = value.get("type") == "object" and "properties" in value.keys() - keys
        return not is_schema and not keys.isdisjoint(value)

    def _wrapped_in(self, value: dict[str, Any]) -> list[dict[str, Any]]:
        """The object under a key such as `invoice` or `properties`, if there is only one."""
        level = [value]
        while level := [part for one in level for part in one.values() if isinstance(part, dict)]:
            if attempts := [one for one in level if self._is_attempt(one)]:
                return [] if attempts[1:] else attempts
        return []

    def _tidied(self, value: dict[str, Any]) -> dict[str, Any]:
        if depth(value) > DEEPEST:
            raise ValueError(f"it is nested more than {DEEPEST} deep")
        return self.schema.as_written(value)


def as_answer(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def as_object(answer: str | None) -> dict[str, Any] | None:
    text = (answer or "").strip()
    value, end = json_at(text)
    return value if isinstance(value, dict) and end == len(text) else None


def _objects_in(text: str) -> Iterator[dict[str, Any]]:
    """It stops at a broken one, whose inner objects must not be taken for whole ones."""
    end = 0
    while opening := OPENING.search(text, end):
        value, end = json_at(text, opening.start())
        if value is None:
            return
        yield value


def _marks(given: dict[str, Any] | None, gold: dict[str, Any]) -> dict[str, bool]:
    """Only the gold's fields are marked. A list's own mark is for having no extra item."""
    pair = (gold, given)
    numeric = {path for one in pair for path, leaf in leaves(one) if type(leaf) in (int, float)}
    gold, given = (_with_numbers(one, numeric) for one in pair)
    fields = backing_of(gold, [given]).walk()
    marked = (
        field for field in fields if not (isinstance(field.value, dict | tuple) and field.value)
    )
    return {field.path: bool(field.backers) for field in marked if field.value is not ABSENT}


def _with_numbers(value: Any, numeric: set[tuple[str, ...]], path: tuple[str, ...] = ()) -> Any:
    """Where the gold or the answer has a number, the other may have it as text."""
    if isinstance(value, dict):
        return {key: _with_numbers(part, numeric, (*path, key)) for key, part in value.items()}
    if isinstance(value, list):
        return [_with_numbers(item, numeric, path) for item in value]
    if isinstance(value, tuple):
        return tuple(_with_numbers(item, numeric, (*path, str(n))) for n, item in enumerate(value))
    is_number = path in numeric and isinstance(value, str) and DECIMAL.fullmatch(value)
    return Figure(value) if is_number else value
