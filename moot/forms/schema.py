"""Validate replies against a user's output schema: a pydantic model or a JSON Schema."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time
from functools import cached_property, lru_cache
from typing import Any

from jsonschema import FormatChecker, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from moot.errors import InputError
from moot.forms.patterns import SYNTAX, Patterns
from moot.forms.shape import Shape, referred_to

_MAX_FAULT_CHARS = 400
# Only these formats, so that validity does not depend on which optional packages are installed.
_FORMATS = FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
_FORMATS.checks("date-time", ValueError)(lambda v: type(v) is not str or datetime.fromisoformat(v))
_FORMATS.checks("time", ValueError)(lambda v: type(v) is not str or time.fromisoformat(v))


class OutputSchema:
    def __init__(self, schema: Any, name: str = "output_schema") -> None:
        self._model = schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None
        self.json: dict[str, Any] = self._model.model_json_schema() if self._model else schema
        self._name = name
        if isinstance(self.json, dict) and (root := referred_to(self.json, self.json)):
            # A recursive model is only a reference to itself.
            self.json = root | {key: part for key, part in self.json.items() if key != "$ref"}
        if not isinstance(self.json, dict) or self.json.get("type") != "object":
            raise InputError(
                f"{name} must be a pydantic model class, or the JSON Schema of an object."
            )

    @classmethod
    def of(cls, schema: Any) -> "OutputSchema":
        return schema if isinstance(schema, cls) else cls(schema)

    @cached_property
    def shape(self) -> Shape:
        return Shape.of(self.json)

    @cached_property
    def keys(self) -> set[str]:
        """The names that its fields may be given by."""
        return {
            *self.json.get("properties", ()),
            *(self._model.model_fields if self._model else ()),
        }

    def checked(self) -> "OutputSchema":
        """Return self, or raise `InputError` if the schema cannot be used. The check is cached."""
        try:
            problem = _problem_with(json.dumps(self.json))
        except (SchemaError, TypeError, ValueError, AttributeError, RecursionError) as error:
            problem = f"is not a valid JSON Schema: {getattr(error, 'message', error)!s:.200}"
        if problem:
            raise InputError(f"{self._name} {problem}")
        return self

    def conform(self, value: Any) -> dict[str, Any]:
        """Validate a value and return it as plain data. Raises `ValueError` if it does not fit."""
        if self._model:
            return dict(_validated(self._model, value, _dumped))
        # With a registry of its own, the validator fetches nothing that a schema refers to.
        validator = Patterns().validator(self.json, registry=Registry(), format_checker=_FORMATS)
        try:
            fault = best_match(validator.iter_errors(value))
        except (Unresolvable, RecursionError):
            raise InputError(f"{self._name} has a $ref that leads nowhere.") from None
        if fault:
            raise ValueError(_at(fault.absolute_path, fault.message)[:_MAX_FAULT_CHARS])
        return dict(value)

    def as_written(self, value: Any) -> dict[str, Any]:
        """Like `conform`, but without computed values, and safe to validate a second time."""
        if not self._model:
            return OutputSchema.conform(self, value)
        tidied: dict[str, Any] = self._tidied(self._model, value)
        with suppress(ValueError):
            if self._tidied(self._model, tidied) == tidied:
                return tidied
        return dict(value)

    def _tidied(self, model: type[BaseModel], value: Any) -> Any:
        return self.shape.with_defaults(_validated(model, value, _dumped_as_given))


class CallersSchema(OutputSchema):
    """A schema whose caller builds the model instance, so validators must not apply twice."""

    def conform(self, value: Any) -> dict[str, Any]:
        return self.as_written(value)


def _validated(model: type[BaseModel], value: Any, dump: Callable[[BaseModel], Any]) -> Any:
    try:
        return dump(model.model_validate_json(json.dumps(value)))
    except ValidationError as error:
        faults = (_at(fault["loc"], fault["msg"]) for fault in error.errors())
        raise ValueError("; ".join(faults)[:_MAX_FAULT_CHARS]) from None
    except Exception as error:  # A user's validator may raise anything.
        fault = f"validating it raised {type(error).__name__}: {error}"
        raise ValueError(fault[:_MAX_FAULT_CHARS]) from None


def _dumped(instance: BaseModel, **options: Any) -> Any:
    """Dump a model as JSON data, with secrets revealed: masked ones would all agree in a vote."""
    plain = instance.model_dump(mode="json", by_alias=True, **options)
    return _with_secrets(plain, instance.model_dump(by_alias=True, **options))


def _dumped_as_given(instance: BaseModel) -> Any:
    """Dump only the fields that were given, and any that default to an empty container."""
    whole = _dumped(instance, round_trip=True)
    return _kept(whole, _dumped(instance, round_trip=True, exclude_unset=True))


def _with_secrets(plain: Any, rich: Any) -> Any:
    if hasattr(rich, "get_secret_value"):
        return to_jsonable_python(rich.get_secret_value())
    if isinstance(plain, dict) and isinstance(rich, dict) and len(plain) == len(rich):
        return dict(zip(plain, map(_with_secrets, plain.values(), rich.values()), strict=True))
    if isinstance(plain, list) and isinstance(rich, list | tuple) and len(plain) == len(rich):
        return list(map(_with_secrets, plain, rich))
    return plain


def _kept(whole: Any, written: Any) -> Any:
    if isinstance(whole, dict) and isinstance(written, dict):
        return {
            key: _kept(part, written.get(key, part))
            for key, part in whole.items()
            if key in written or part in ([], {})
        }
    if isinstance(whole, list) and isinstance(written, list):
        return list(map(_kept, whole, written))
    return written


def _at(path: Any, fault: str) -> str:
    return f"{'.'.join(map(str, path))}: {fault}".removeprefix(": ")


@lru_cache(maxsize=512)
def _problem_with(text: str) -> str | None:
    """Why a schema cannot be used, or None. Cached, since an agent sends its tools at each step."""
    schema = json.loads(text)
    draft = validator_for(schema)
    draft.check_schema(schema, format_checker=SYNTAX)
    dialect = specification_with(draft.ID_OF(draft.META_SCHEMA))
    waiting = [(schema, Registry().resolver_with_root(dialect.create_resource(schema)))]
    seen: set[int] = set()
    keywords: set[str] = set()
    while waiting:
        part, resolver = waiting.pop()
        if isinstance(part, bool) or id(part) in seen:
            continue
        seen.add(id(part))
        keywords |= part.keys()
        for reference in filter(None, map(part.get, ("$ref", "$dynamicRef"))):
            if "://" in reference:
                return "has a $ref to an address. Put that under $defs."
            try:
                target = resolver.lookup(reference)
            except Unresolvable:
                return f"has a $ref that leads nowhere: {reference!r:.80}."
            if not isinstance(target.contents, dict | bool):
                return f"has a $ref to something that is no schema: {reference!r:.80}."
            waiting.append((target.contents, target.resolver))
        for inner in dialect.subresources_of(part):
            if isinstance(inner, dict):
                waiting.append((inner, resolver.in_subresource(dialect.create_resource(inner))))
    if {"patternProperties", "unevaluatedProperties"} <= keywords:
        return (
            "has both patternProperties and unevaluatedProperties, which Moot cannot check in "
            "bounded time. Use additionalProperties."
        )
    return None
