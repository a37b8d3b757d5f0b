"""JSON Schema validators that match regular expressions in bounded time.

jsonschema matches with `re`, which can backtrack for hours and has no Unicode classes.
"""

import math
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import regex
from jsonschema import FormatChecker, ValidationError
from jsonschema.validators import extend, validator_for

_MATCH_SECONDS = 0.25
"""Processor time for all the matches in one value."""
_MAX_REPEATS = 100_000
"""The most repeats that a pattern may require. `regex` takes about 300 bytes for each."""
# Matched with `re`: `regex` retakes the GIL on each match, which in a loop starves other threads.
_LEAST_COUNT = re.compile(r"(\)?)\{0*([1-9]\d*)")
_JAVASCRIPT = re.compile(
    r"\\u\{(?P<code>[0-9a-fA-F]{1,6})\}|\\.|(?P<any>\[\^\])(?!\[?(?:\\.|[^\\\[\]])*\])"
)
"""JavaScript-only syntax. A `[^]` that a later `]` closes is Python's, as in `[^]]`."""
SYNTAX = FormatChecker([])
"""Checks the patterns in a schema."""
SYNTAX.checks("regex", regex.error)(lambda text: type(text) is not str or _compiled(text))

Faults = Iterator[ValidationError]


class Patterns:
    """Replaces jsonschema's pattern keywords with timed ones, for one validation.

    Their messages are worded as jsonschema's are, since a stored call's prompt may quote one.
    """

    def __init__(self) -> None:
        self._seconds_left = _MATCH_SECONDS

    def validator(self, schema: Mapping[str, Any], **options: Any) -> Any:
        draft = validator_for(schema)
        self._additional = draft.VALIDATORS["additionalProperties"]
        keywords = {
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
        }
        bounded = extend(draft, keywords)
        # jsonschema's own would go back to `re` in any part that has a `$schema`.
        bounded.evolve = attrs.evolve
        return bounded(schema, **options)

    def _matches(self, pattern: str, text: str) -> bool:
        compiled, began = _compiled(pattern), time.thread_time()
        try:
            return bool(compiled.search(text, timeout=max(self._seconds_left, 0)))
        except TimeoutError:
            raise ValueError(f"{text!r:.80} took too long to match {pattern!r:.200}") from None
        finally:
            self._seconds_left -= time.thread_time() - began

    def _pattern(self, validator: Any, pattern: str, value: Any, schema: Any) -> Faults:
        if isinstance(value, str) and not self._matches(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    def _pattern_properties(self, validator: Any, parts: Any, value: Any, schema: Any) -> Faults:
        if not isinstance(value, dict):
            return
        for pattern, part in parts.items():
            for key in (key for key in value if self._matches(pattern, key)):
                yield from validator.descend(value[key], part, path=key, schema_path=pattern)

    def _additional_properties(self, validator: Any, part: Any, value: Any, schema: Any) -> Faults:
        named, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        if not isinstance(value, dict):
            return
        others = {
            key: value[key]
            for key in value
            if key not in named and not any(self._matches(each, key) for each in patterns)
        }
        if others and patterns and part is False:
            keys, tried = (", ".join(map(repr, sorted(names))) for names in (others, patterns))
            verb = "do" if len(others) > 1 else "does"
            yield ValidationError(f"{keys} {verb} not match any of the regexes: {tried}")
        else:
            yield from self._additional(validator, part, others, {})


def _compiled(pattern: str) -> Any:
    translated = _JAVASCRIPT.sub(_in_python, pattern)
    counts = _LEAST_COUNT.findall(translated)
    single = sum(int(count) for of_group, count in counts if not of_group)
    nested = math.prod(int(count) for of_group, count in counts if of_group)
    if max(single, 1) * nested > _MAX_REPEATS:
        raise ValueError(f"{pattern!r:.80} requires too many repeats. Use minLength.")
    return regex.compile(translated)


def _in_python(found: Any) -> str:
    if found["code"]:
        return rf"\U{found['code']:0>8}"
    return r"[\s\S]" if found["any"] else str(found[0])
