"""Keeping keys, headers and the private parts of an address out of every message."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from pydantic import SecretStr

from moot.models.services import PLAIN_SEGMENT

SHORTEST = 4
"""Hiding every occurrence of anything shorter would leave a message unreadable."""
_ADDRESS = re.compile(r"(\w+://)?(?:([^/]*)@)?([^/?#]*)([^?#]*)(.*)", re.DOTALL)
_ADDRESS_FIELD = re.compile(r"url$|base$|endpoint$|proxy$")


def redact_address(address: str) -> str:
    """Return an address with no password or query, and only well-known parts of its path."""
    scheme, _, host, path, _ = _split(address)
    segments = (part if PLAIN_SEGMENT.fullmatch(part) else "***" for part in path.split("/"))
    return scheme + host + "/".join(segments)


def secrets_in(fields: Mapping[str, Any]) -> frozenset[str]:
    """Collect the secrets among the fields of a model table or of a LangChain model."""
    found = {word for name, value in fields.items() for word in _private(name, value)}
    spellings = {form for word in found for form in (word, unquote(word), quote(word, safe=""))}
    return frozenset(word for word in spellings if len(word) >= SHORTEST)


def redact(text: str, secrets: Iterable[str]) -> str:
    """One line, with each secret starred out."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return " ".join(text.split())


def _private(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, Mapping) and name.endswith(("headers", "query")):
        yield from (word for entry in value.values() for word in str(entry).split())
    elif isinstance(value, str) and _ADDRESS_FIELD.search(name):
        _, user, _, path, query = _split(value)
        yield from user.split(":")
        yield from (part for part in path.split("/") if not PLAIN_SEGMENT.fullmatch(part))
        yield from (pair.split("=", 1)[-1] for pair in re.split("[?&#]", query))


def _split(address: str) -> tuple[str, ...]:
    """Split an address into its parts. Unlike `urlsplit`, this accepts a mistyped one."""
    parts = _ADDRESS.fullmatch(address)
    assert parts
    return parts.groups("")
