"""A pydantic instance as plain data."""

from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


def dumped(instance: BaseModel, **options: Any) -> Any:
    """A secret is given as it was written, since asterisks would all agree."""
    plain = instance.model_dump(mode="json", by_alias=True, **options)
    return _revealed(plain, instance.model_dump(by_alias=True, **options))


def written_part(instance: BaseModel) -> Any:
    """Without what was computed, or made by a factory, unless that is only an empty container."""
    whole = dumped(instance, round_trip=True)
    return _kept(whole, dumped(instance, round_trip=True, exclude_unset=True))


def _revealed(plain: Any, rich: Any) -> Any:
    if hasattr(rich, "get_secret_value"):
        return to_jsonable_python(rich.get_secret_value())
    if isinstance(plain, dict) and isinstance(rich, dict) and len(plain) == len(rich):
        return dict(zip(plain, map(_revealed, plain.values(), rich.values()), strict=True))
    if isinstance(plain, list) and isinstance(rich, list | tuple) and len(plain) == len(rich):
        return list(map(_revealed, plain, rich))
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
