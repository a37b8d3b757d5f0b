"""The shape that a user wants a reply in."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from pydantic import BaseModel, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

from moot.errors import InputError

LONGEST_FAULT = 400


class OutputSchema:
    def __init__(self, schema: Any, name: str = "output_schema") -> None:
        self._model = schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None
        self.json: dict[str, Any] = self._model.model_json_schema() if self._model else schema
        self._name = name
        if not isinstance(self.json, dict) or self.json.get("type") != "object":
            raise InputError(
                f"{name} must be a pydantic model class, or the JSON Schema of an object."
            )

    @classmethod
    def of(cls, schema: Any) -> "OutputSchema":
        return schema if isinstance(schema, cls) else cls(schema)

    def checked(self) -> "OutputSchema":
        """Itself, if replies can be validated with it. This is slow, so it is done once."""
        try:
            json.dumps(self.json)
            validator_for(self.json).check_schema(self.json)
        except (SchemaError, TypeError, ValueError, AttributeError, RecursionError) as error:
            fault = getattr(error, "message", error)
            raise InputError(f"{self._name} is not a valid JSON Schema: {fault!s:.200}") from None
        if any("://" in reference for reference in _references(self.json)):
            raise InputError(f"{self._name} has a $ref to an address. Put that under $defs.")
        return self

    def conform(self, value: Any) -> dict[str, Any]:
        """The value as plain data. Raises `ValueError`, saying why, if it does not fit."""
        if self._model:
            try:
                return self._model.model_validate(value).model_dump(mode="json", by_alias=True)
            except ValidationError as error:
                faults = (_at(fault["loc"], fault["msg"]) for fault in error.errors())
                raise ValueError("; ".join(faults)[:LONGEST_FAULT]) from None
        # With a registry of its own, the validator fetches nothing that a schema refers to.
        validator = validator_for(self.json)(self.json, registry=Registry())
        try:
            fault = best_match(validator.iter_errors(value))
        except (Unresolvable, RecursionError):
            raise InputError(f"{self._name} has a $ref that leads nowhere.") from None
        if fault:
            raise ValueError(_at(fault.absolute_path, fault.message)[:LONGEST_FAULT])
        return dict(value)


def _at(path: Any, fault: str) -> str:
    return f"{'.'.join(map(str, path))}: {fault}".removeprefix(": ")


def _references(schema: Any) -> Iterator[str]:
    if isinstance(schema, Mapping):
        if isinstance(reference := schema.get("$ref"), str):
            yield reference
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from _references(part)
