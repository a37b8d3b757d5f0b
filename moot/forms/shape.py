"""Walk a value together with its JSON Schema, to apply defaults and decide how to compare it."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from moot.forms.values import Figure, LongNumber, Object, Unordered

Schema = dict[str, Any]
DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?")
_PROSE_KEY = re.compile(
    r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:rationale|reason(?:ing)?|explanation|justification|analysis"
    r"|thought|thinking|comment(?:ary)?|note|summary|feedback|critique|why)s?$"
)
_SENTENCE = re.compile(r"(?:[^\s\d]+\s+){4,}[^\s\d]*[.!?]")
"""A sentence with no figures. One with a figure may be a fact to vote on."""


@dataclass(frozen=True)
class Shape:
    root: Schema
    options: list[Schema]
    """Each schema that may apply here, with references and unions expanded."""

    @classmethod
    def of(cls, root: Schema) -> "Shape":
        return cls(root, [])._within([root])

    def comparable(self, value: Any, is_item: bool = False) -> Any:
        """Convert a value to the types in `values`, which say how each part is compared."""
        if isinstance(value, dict):
            parts = Object({key: self._field(key).comparable(part) for key, part in value.items()})
            prose = {key for key in value if self._is_prose(key, value)}
            parts.variant = self._variant_of(value)
            parts.prose = prose if len(prose) < len(value) else set()
            return parts
        if isinstance(value, list):
            items = [self._item(n).comparable(item, is_item=True) for n, item in enumerate(value)]
            if any(self._keyword("uniqueItems")):
                return Unordered(items)
            return tuple(items) if self._positions() or is_item else items
        is_figure = isinstance(value, str) and self._is_number() and DECIMAL.fullmatch(value)
        return Figure(value) if is_figure else value

    def with_defaults(self, value: Any) -> Any:
        """Add the schema's default for each missing key."""
        if isinstance(value, list):
            return [self._item(n).with_defaults(item) for n, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        given = {key: self._field(key).with_defaults(part) for key, part in value.items()}
        objects = self._keyword("properties")
        keys = objects[0] if len(objects) == 1 else ()  # A union's defaults are ambiguous.
        defaults = {key: one for key in keys for one in self._field(key)._keyword("default")}
        return {key: (defaults | given)[key] for key in given | defaults}

    def without_defaults(self, value: Any) -> Any:
        """Drop each optional key that holds its default, or null if it has no default."""
        if isinstance(value, list):
            return [self._item(n).without_defaults(item) for n, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        lists = [keys for keys in self._keyword("required") if keys and keys is not True]
        required = [key for keys in lists for key in keys]
        return {
            key: self._field(key).without_defaults(part)
            for key, part in value.items()
            if key in required or not self._field(key)._is_default(part)
        }

    def with_digits_kept(self, value: Any) -> Any:
        """Turn a number with too many digits for a float into text, if the schema allows text."""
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
            for default in self._keyword("default") or [None]
        )

    def _variant_of(self, value: Schema) -> Hashable:
        """Which of a union's objects a value is, by their constant fields or else their keys."""
        objects = [option for option in self.options if "properties" in option]
        if not (objects[1:] and (self._keyword("anyOf") or self._keyword("oneOf"))):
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
        """Whether a field is an explanation: by its name, or as a sentence beside a verdict."""
        text, field = value[key], self._field(key)
        if not isinstance(text, str) or field._allowed() or field._keyword("format"):
            return False
        if self._keyword("properties") and _PROSE_KEY.search(key):
            return True
        has_verdict = any(type(value[one]) is bool or self._field(one)._allowed() for one in value)
        return has_verdict and bool(_SENTENCE.fullmatch(text))

    def _allowed(self) -> list[Any]:
        return [*self._keyword("const"), *(one for ones in self._keyword("enum") for one in ones)]

    def _types(self) -> set[str]:
        kinds = (kind if isinstance(kind, list) else [kind] for kind in self._keyword("type"))
        return set().union(*kinds)

    def _field(self, key: str) -> "Shape":
        named = [fields[key] for fields in self._keyword("properties") if key in fields]
        return self._within(named or self._keyword("additionalProperties"))

    def _item(self, position: int) -> "Shape":
        placed = [items[position] for items in self._positions() if position < len(items)]
        return self._within(placed or self._keyword("items"))

    def _positions(self) -> list[list[Schema]]:
        """The item schemas of a tuple, from `prefixItems` or, before draft 2020-12, `items`."""
        given = [*self._keyword("prefixItems"), *self._keyword("items")]
        return [items for items in given if isinstance(items, list)]

    def _is_number(self) -> bool:
        """Whether a number is allowed here. pydantic describes a Decimal as a number or text."""
        return "number" in self._types() or "decimal" in self._keyword("format")

    def _keyword(self, keyword: str) -> list[Any]:
        return [option[keyword] for option in self.options if keyword in option]

    def _within(self, schemas: list[Any]) -> "Shape":
        return Shape(self.root, list(self._expanded(schemas, set())))

    def _expanded(self, schemas: list[Any], seen: set[int]) -> Iterator[Schema]:
        for schema in schemas:
            if isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                yield schema
                unions = (schema.get(union, ()) for union in ("anyOf", "oneOf", "allOf"))
                inner = [option for union in unions for option in union]
                yield from self._expanded([referred_to(schema, self.root), *inner], seen)


def referred_to(schema: Schema, root: Schema) -> Schema | None:
    """The schema that a `$ref` points to, if that is within the root."""
    reference = schema.get("$ref")
    if not isinstance(reference, str) or reference.split("/")[0] != "#":
        return None
    found: Any = root
    for key in reference.split("/")[1:]:
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else None
