"""Questions that come with images."""

import re
from collections.abc import Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from moot.data.rows import as_text, listed
from moot.errors import InputError
from moot.images import image_urls
from moot.records import IllustratedProblem, Problem


def images_of(cell: Any) -> list[str]:
    """A list of paths or URLs, or a cell that divides them with | or line breaks."""
    cells = cell if isinstance(cell := listed(cell), list) else [cell]
    texts = (str(one) if isinstance(one, PathLike) else as_text(one) for one in cells)
    return [name.strip() for text in texts for name in re.split(r"[|\n]", text) if name.strip()]


def illustrated(problem: Problem, images: Sequence[str]) -> Problem:
    if not images:
        return problem
    plain = {field.name: getattr(problem, field.name) for field in fields(Problem)}
    return IllustratedProblem(**plain, shown_images=tuple(images))


def with_images_read(problem: Problem, folder: Path) -> Problem:
    if not isinstance(problem, IllustratedProblem):
        return problem
    try:
        return illustrated(problem, image_urls(problem.shown_images, folder))
    except InputError as error:
        raise InputError(f"Question {problem.id}: {error}") from None
