"""A closed set of labels, from the ways in which users give one."""

import json
import os
import re
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any

from moot.files import read_text

MOST_LABELS = 1_000
LONGEST_LABEL = 200
LONGEST_DESCRIPTION = 1_000
COMMENT = re.compile(r"#+(?:\s|$)")
BULLET = re.compile(r"^[-*•][^\S\t]+")
SPACE_AFTER_COLON = re.compile(r"(?<=:)[^\S\t]")
"""Word processors and web pages put a no-break space there."""
HEADER = re.compile(
    r"labels?:?|categor(?:y|ies):?"
    r"|(?:label|category|class|intent|name|team)\w*(?:\t|: )(?:description|definition|meaning)s?",
    re.IGNORECASE,
)


def described(given: Any) -> dict[str, str]:
    """Each label with its description, which may be empty. This never reads a file."""
    if isinstance(given, str):
        given = [label for label in given.split(",") if label.strip()]
    if isinstance(given, set | frozenset):  # Their order changes from one process to the next.
        given = sorted(given, key=_text)
    if given is not None and not hasattr(given, "__len__"):
        raise ValueError("give a list, a mapping of label to description, or an Enum.")
    if given is None or not len(given):
        return {}
    pairs = given.items() if isinstance(given, Mapping) else ((label, "") for label in given)
    labels = {_text(label): " ".join(str(about or "").split()) for label, about in pairs}
    if not 2 <= len(labels) <= MOST_LABELS:
        raise ValueError(f"give 2 to {MOST_LABELS:,}, not {len(labels):,}.")
    for label, about in labels.items():
        if not 0 < len(label) <= LONGEST_LABEL or len(label.splitlines()) > 1:
            raise ValueError(f"each is one line of 1 to {LONGEST_LABEL} characters: {label!r:.60}.")
        if len(about) > LONGEST_DESCRIPTION:
            raise ValueError(
                f"shorten {label}'s description to {LONGEST_DESCRIPTION:,} characters."
            )
    return labels


def from_file_or_text(given: Any) -> Any:
    """Read the labels from a file, if one text names it, and not labels with commas."""
    if isinstance(given, list | tuple) and len(given) == 1:
        (given,) = given
    if not isinstance(given, str | os.PathLike) or not given:
        return given
    path = Path(os.path.expanduser(given))  # noqa: PTH111  Path's own raises on "~nobody".
    if os.path.isfile(path):  # noqa: PTH113  And this one on a name that is too long.
        return _read(path)
    if isinstance(given, str) and "," in given:
        return given
    raise ValueError(f"there is no file {given}. Give a file, or two or more labels.")


def _read(path: Path) -> Any:
    text = read_text(path)
    if path.suffix.lower() == ".json":
        try:
            labels = json.loads(text)
        except ValueError as error:
            raise ValueError(f"{path} is not valid JSON: {error}.") from None
    elif path.suffix.lower() in (".csv", ".xlsx", ".yaml", ".yml", ".toml"):
        raise ValueError(f"save {path} as .txt, with one label on each line, or as .json.")
    else:
        labels = _from_lines(text, path)
    if not labels:
        raise ValueError(f"{path} holds none.")
    return labels


def _from_lines(text: str, path: Path) -> dict[str, str]:
    numbered = enumerate(
        (SPACE_AFTER_COLON.sub(" ", line.strip()) for line in text.splitlines()), 1
    )
    lines = [(n, BULLET.sub("", line)) for n, line in numbered if line and not COMMENT.match(line)]
    if lines and HEADER.fullmatch(lines[0][1]):
        del lines[0]
    distinct = {line for _, line in lines}
    has_tabs = path.suffix.lower() == ".tsv" or any("\t" in line for line in distinct)
    # Lines that start alike, as `Billing: Refund` and `Billing: Invoice` do, are whole labels.
    start_alike = len({line.partition(": ")[0] for line in distinct}) < len(distinct)
    labels: dict[str, str] = {}
    for n, line in lines:
        label, _, about = line.partition("\t" if has_tabs or start_alike else ": ")
        if labels.setdefault(label.strip(), about) != about:
            raise ValueError(f"line {n} of {path} gives {label:.60} a second description.")
    return labels


def _text(label: Any) -> str:
    if isinstance(label, Enum):
        label = label.value if isinstance(label.value, str) else label.name
    if label is None or isinstance(label, Mapping | list | tuple):
        raise ValueError(f"each is a text, not {label!r:.60}.")
    return str(label).strip()
