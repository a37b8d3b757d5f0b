"""Detect rows that are not questions: totals, horizontal rules and code fences."""

import re
from collections.abc import Iterable
from pathlib import Path

from moot.data.rows import Warn, is_blank

_TOTAL_WORD = r"(?:grand |sub-?)?totals?|gesamt|totaal|totale|合计|合計|总计"
_COUNTED = r"(?:questions?|problems?|items?|rows?|answers?|points?|pts|marks?|scores?|count)"
_GAP = r"[\s:：=*_#.,;()\[\]–—-]*+"  # noqa: RUF001
_NUMBER = r"\d++(?:[.,]\d++)?%?"
# Two numbers with no noun between them are a sum to work out.
_COUNT = (
    rf"(?:{_GAP}(?:(?:{_NUMBER} ?)?{_COUNTED}|number|of|all|for|in))*+{_GAP}(?:{_NUMBER}{_GAP})?"
)
_TOTAL = re.compile(rf"{_COUNT}(?:{_TOTAL_WORD}){_COUNT}|{_GAP}sum(?:me)?{_COUNT}", re.IGNORECASE)
_ONLY_COUNT = re.compile(_COUNT, re.IGNORECASE)
_OPENS_AS_TOTAL = re.compile(rf"\W*(?:{_TOTAL_WORD})(?![a-z])[^?+*]{{0,40}}", re.IGNORECASE)

_FENCE = r" *(?:`{3,}|~{3,}) ?[\w-]*[ \t,;]*"
_QUOTED_CELL = r"""(?:^|(?<=[,;\t|])) *+"(?:[^"]++|"")*+"(?=[,;\t|]|$)"""
_RULE = re.compile(rf"\s*(?::?-+:?|[-=_*+|: ]{{3,}})\s*|{_FENCE}")


def is_total(first: object, question: object) -> bool:
    """Whether a row is a total, such as `Total: 20 questions`, by its first cell and question."""
    only_counts = question is None or _ONLY_COUNT.fullmatch(str(question))
    heading = first if only_counts else question
    return isinstance(heading, str) and bool(_TOTAL.fullmatch(heading))


def may_be_total(cell: object) -> bool:
    return isinstance(cell, str) and bool(_OPENS_AS_TOTAL.fullmatch(cell))


def is_rule(cells: Iterable[object]) -> bool:
    """Whether a row is blank or only draws a line, as the one under a Markdown header does."""
    return all(is_blank(cell) or _RULE.fullmatch(str(cell)) for cell in cells)


def strip_fences(path: Path, text: str, warn: Warn, *, is_table: bool = False) -> str:
    """Remove the code fences around a file that was copied from a chat, keeping line numbers."""
    if "```" not in text and "~~~" not in text:
        return text
    passed_over = f"{_QUOTED_CELL}|" if is_table else ""  # A cell may hold a fence of its own.
    found = re.finditer(rf"{passed_over}(?P<fence>^{_FENCE}$)", text, re.MULTILINE)
    edges = [0, *(edge for match in found if match["fence"] for edge in match.span()), len(text)]
    parts = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    if len(parts) % 2 == 0 and sum(bool(part.strip()) for part in parts) > 1:
        warn(f"{path}: a code fence has no partner, so the text on both sides of it was read.")
    if len(parts) % 2 == 0 or len(parts) == 1:
        return "".join(parts)
    if "".join(parts[::2]).strip():
        warn(f"{path}: the text outside its code fence was skipped.")
    return "".join(part if n % 2 else "\n" * part.count("\n") for n, part in enumerate(parts))
