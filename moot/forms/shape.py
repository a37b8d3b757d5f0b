"""What a JSON Schema says of the values at one place, and so of how to compare them."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from moot.forms.values import Figure, LongNumber, Object, Unordered

Schema = dict[str, Any]
DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?")
EXPLAINS = re.compile(
    r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:rationale|reason(?:ing)?|explanation|justification|analysis"
    r"|thought|thinking|comment(?:ary)?|note|summary|feedback|critique|why)s?$"
)
SENTENCE = re.compile(r"(?:[^\s\d]+\s+){4,}[^\s\d]*[.!?]")
"""One with a figure in it may be a fact to vote on."""


@dataclass(frozen=True)
class Shape:
    root: Schema
    options: list[Schema]
    """Each schema that may apply here, with references and unions opened."""

    @classmethod
    def of(cls, root: Schema) -> "Shape":
        return cls(root, [])._within([root])

    def comparable(self, value: Any, is_item: bool = False) -> Any:
        """The same JSON, in the types that say how each part of it is compared."""
        if isinstance(value, dict):
            parts = Object({key: self._field(key).comparable(part) for key, part in value.items()})
            prose = {key for key in value if self._is_prose(key, value)}
            parts.variant = self._variant_of(value)
            parts.prose = prose if len(prose) < len(value) else set()
            return parts
        if isinstance(value, list):
            items = [self._item(n).comparable(item, is_item=True) for n, item in enumerate(value)]
            if any(self._said("uniqueItems")):
                return Unordered(items)
            return tuple(items) if self._positions() or is_item else items
        is_figure = isinstance(value, str) and self._is_number() and DECIMAL.fullmatch(value)
        return Figure(value) if is_figure else value

    def with_defaults(self, value: Any) -> Any:
        """With the schema's default for each key that is missing."""
        if isinstance(value, list):
            return [self._item(n).with_defaults(item) for n, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        given = {key: self._field(key).with_defaults(part) for key, part in value.items()}
        objects = self._said("properties")
        keys = objects[0] if len(objects) == 1 else ()  # In a union, whose defaults is not known.
        defaults = {key: one for key in keys for one in self._field(key)._said("default")}
        return {key: (defaults | given)[key] for key in given | defaults}

    def without_defaults(self, value: Any) -> Any:
        """Without the keys that say no more than leaving them out: the default, or else null."""
        if isinstance(value, list):
            return [self._item(n).without_defaults(item) for n, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        required = [
            key for keys in self._said("required") if keys is not True for key in keys or ()
        ]
        return {
            key: self._field(key).without_defaults(part)
            for key, part in value.items()
            if key in required or not self._field(key)._is_default(part)
        }

    def with_digits_kept(self, value: Any) -> Any:
        """A number with too many digits for a float becomes text, where it may be a Decimal."""
        if isinstance(value, list):
            return [self._item(n).with_digits_kept(item) for n, item in enumerate(value)]
        if isinstance(value, dict):
            return {key: self._field(key).with_digits_kept(part) for key, part in value.items()}
        if isinstance(value, LongNumber) and "string" in self._types():
            return value.digits
        return value

    def _is_default(self, value: Any) -> bool:
        return any(
            value == default and isinstance(value, bool) == isinstance(default, bool)
            for default in self._said("default") or [None]
        )

    def _variant_of(self, value: Schema) -> Hashable:
        """Which of a union's objects it is, by their constant fields or else by their keys."""
        objects = [option for option in self.options if "properties" in option]
        if not (objects[1:] and (self._said("anyOf") or self._said("oneOf"))):
            return None

        def fit(option: Schema) -> tuple[int, bool, int]:
            fields = option["properties"]
            allowed = {
                key: self._within([fields[key]])._allowed() for key in value if key in fields
            }
            clashes = sum(bool(ones) and value[key] not in ones for key, ones in allowed.items())
            return -clashes, set(option.get("required", ())) <= value.keys(), len(allowed)

        return objects.index(max(objects, key=fit))

    def _is_prose(self, key: str, value: Schema) -> bool:
        """Free text that explains the other fields: by its name, or as a sentence by a verdict."""
        text, field = value[key], self._field(key)
        if not isinstance(text, str) or field._allowed() or field._said("format"):
            return False
        if self._said("properties") and EXPLAINS.search(key):
            return True
        has_verdict = any(type(value[one]) is bool or self._field(one)._allowed() for one in value)
        return has_verdict and bool(SENTENCE.fullmatch(text))

    def _allowed(self) -> list[Any]:
        return [*self._said("const"), *(one for ones in self._said("enum") for one in ones)]

    def _types(self) -> set[str]:
        kinds = (kind if isinstance(kind, list) else [kind] for kind in self._said("type"))
        return set().union(*kinds)

    def _field(self, key: str) -> "Shape":
        named = [fields[key] for fields in self._said("properties") if key in fields]
        return self._within(named or self._said("additionalProperties"))

    def _item(self, position: int) -> "Shape":
        placed = [items[position] for items in self._positions() if position < len(items)]
        return self._within(placed or self._said("items"))

    def _positions(self) -> list[list[Schema]]:
        """Older drafts give a tuple's as `items`."""
        given = [*self._said("prefixItems"), *self._said("items")]
        return [items for items in given if isinstance(items, list)]

    def _is_number(self) -> bool:
        """pydantic describes a Decimal as a number or text."""
        return "number" in self._types() or "decimal" in self._said("format")

    def _said(self, keyword: str) -> list[Any]:
        return [option[keyword] for option in self.options if keyword in option]

    def _within(self, schemas: list[Any]) -> "Shape":
        return Shape(self.root, list(self._opened(schemas, set())))

    def _opened(self, schemas: list[Any], seen: set[int]) -> Iterator[Schema]:
        for schema in schemas:
            if isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                yield schema
                unions = (schema.get(union, ()) for union in ("anyOf", "oneOf", "allOf"))
                inner = [option for union in unions for option in union]
                yield from self._opened([referred_to(schema, self.root), *inner], seen)


def referred_to(schema: Schema, root: Schema) -> Schema | None:
    """What its `$ref` points to, if that is within the root."""
    reference = schema.get("$ref")
    if not isinstance(reference, str) or reference.split("/")[0] != "#":
        return None
    found: Any = root
    for key in reference.split("/")[1:]:
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else None
