"""An object that fills in a schema. As an answer it is JSON text."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from moot.answers.forms import json_at
from moot.errors import InputError
from moot.forms.form import Answers, Form, Groups, UnfitError, numbered
from moot.forms.merging import backing_of, merge
from moot.forms.schema import OutputSchema
from moot.forms.values import ABSENT, depth, identity, leaves

DEEPEST = 32
OPENING = re.compile(r'\{\s*["}]')
DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?")


@dataclass
class Objects(Form):
    schema: OutputSchema

    def variables(self) -> dict[str, Any]:
        schema = json.dumps(self.schema.json, ensure_ascii=False)
        keys = list(self.schema.json.get("properties", ()))
        return {"answer_form": "fields", "schema": schema, "keys": keys, "disputed": []}

    def read(self, text: str, cut_off: bool = False, heard: Sequence[str] = ()) -> str:
        """The last object in the reply that fits."""
        faults = []
        for value in reversed(list(_objects_in(text))):
            try:
                return as_answer(self._tidied(value))
            except InputError:
                raise
            except ValueError as error:
                faults.append(f"Its object does not fit the schema: {error}")
        if cut_off:
            raise UnfitError("It was cut off before the end of its object.")
        raise UnfitError(faults[0] if faults else "It held no valid JSON object.")

    async def group(self, answers: Answers, seconds: float = math.inf) -> Groups:
        return numbered(answer and identity(as_object(answer)) for answer in answers), []

    def disputed(self, answers: Sequence[str]) -> list[str]:
        if len(answers) < 2:
            return []
        fields = merge(list(map(as_object, answers)), [1.0] * len(answers)).walk()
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
        return {answer: all(_best_marks(answer, golds).values()) for answer in answers}

    def marks(self, answer: str | None, golds: Sequence[str]) -> dict[str, Any]:
        return {"correct_fields": _best_marks(answer, golds)}

    def _tidied(self, value: dict[str, Any]) -> dict[str, Any]:
        """With its defaults and types filled in, unless validating that would change it again."""
        if depth(value) > DEEPEST:
            raise ValueError(f"it is nested more than {DEEPEST} deep")
        conformed = self.schema.conform(value)
        with suppress(ValueError):
            if self.schema.conform(conformed) == conformed:
                return conformed
        return value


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


def _best_marks(answer: str | None, golds: Sequence[str]) -> dict[str, bool]:
    marked = [_marks(as_object(answer), as_object(gold) or {}) for gold in golds]
    return max(marked, key=lambda marks: sum(marks.values()) / len(marks))


def _marks(given: dict[str, Any] | None, gold: dict[str, Any]) -> dict[str, bool]:
    """Only the gold's fields are marked. A list's own mark is for having no extra item."""
    pair = (gold, given)
    numeric = {path for one in pair for path, leaf in leaves(one) if type(leaf) in (int, float)}
    gold, given = (_with_numbers(one, numeric) for one in pair)
    fields = backing_of(gold, [given]).walk()
    marked = (field for field in fields if not (isinstance(field.value, dict) and field.value))
    return {field.path: bool(field.backers) for field in marked if field.value is not ABSENT}


def _with_numbers(value: Any, numeric: set[tuple[str, ...]], path: tuple[str, ...] = ()) -> Any:
    """A Decimal is written as text, and a gold for it as a number; or the other way round."""
    if isinstance(value, dict):
        return {key: _with_numbers(part, numeric, (*path, key)) for key, part in value.items()}
    if isinstance(value, list):
        return [_with_numbers(item, numeric, path) for item in value]
    is_number = path in numeric and isinstance(value, str) and DECIMAL.fullmatch(value)
    return json.loads(value) if is_number else value
