"""The shape that a user wants the reply in."""

from typing import Any

import jsonschema
from pydantic import BaseModel

from moot.errors import InputError


class OutputSchema:
    def __init__(self, schema: Any) -> None:
        self._model = schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None
        self.json: dict[str, Any] = self._model.model_json_schema() if self._model else schema
        if not isinstance(self.json, dict) or self.json.get("type") != "object":
            raise InputError(
                "output_schema must be a pydantic model class, or the JSON Schema of an object."
            )

    def conform(self, value: Any) -> dict[str, Any]:
        """The value as plain data. Raises `ValueError`, saying why, if it does not fit."""
        if self._model:
            return self._model.model_validate(value).model_dump(mode="json", by_alias=True)
        try:
            jsonschema.validate(value, self.json)
        except jsonschema.ValidationError as error:
            raise ValueError(error.message) from None
        return dict(value)
