"""Jupyter asks a record to draw itself, but drawing is the report's job, many layers above."""

from collections.abc import Callable
from typing import Any

draw: Callable[[Any], str | None] = lambda record: None  # noqa: E731
"""Gives a record's HTML. The package's root supplies it."""
