r"""What LaTeX's `\boxed{...}` holds."""

import re

from moot.answers.text import MAX_ANSWER_CHARS

BOX = re.compile(r"\\(?:boxed|fbox)(?![a-z])")


def last_boxed(text: str) -> str | None:
    r"""The contents of a text's last `\boxed{...}`, as written."""
    boxes = list(BOX.finditer(text))
    return box_contents(text, boxes[-1].end()) if boxes else None


def box_contents(text: str, start: int) -> str | None:
    window = text[start : start + MAX_ANSWER_CHARS].lstrip()
    if not window.startswith("{"):
        return unbraced[0] if (unbraced := re.match(r"[^\s$]+", window)) else None
    depth = 0
    for brace in re.finditer(r"\\.|[{}]", window):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            contents = window[1 : brace.start()].strip()
            return (
                None if re.fullmatch(r"[\s.…?_\\,;:{}]*|(?:your )?answer", contents) else contents
            )
    return None


def with_earlier_boxes(contents: str, before: str) -> str:
    r"""Join `\boxed{2} and \boxed{3}` into one answer of two values."""
    values = [contents]
    while joint := re.search(r"\}[$ ]{0,3}(?:,|,? and|,? or) [$ ]{0,3}$", before):
        before, box, tail = before[: joint.start() + 1].rpartition(r"\boxed")
        value = box_contents(tail, 0)
        if not box or tail != f"{{{value}}}":
            break
        values.insert(0, tail[1:-1])
    return ", ".join(dict.fromkeys(values))
