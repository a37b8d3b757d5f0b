"""The places where a reply marks an answer, and what is written there."""

import json
import re
from typing import Any, NamedTuple

from moot.answers.forms import json_at
from moot.answers.text import MAX_ANSWER_CHARS, sentences

MOST_MARKERS = 20  # A reply stuck in a loop repeats its marker thousands of times.
FENCE = re.compile(r"```(?:[\w+#-]*[ \t]*\n)?(.+?)\s*```", re.DOTALL)

_KEY = r"(?:(?:final|correct|short)[ _]?)?answer"
_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-z])")
_MARKER = re.compile(
    rf"""(?P<box>{_BOX.pattern}) | (?P<object>(?:^|(?<=:\ ))(?=\{{\s*")) | <{_KEY}>
    | \#\#\#\#[ ]?(?=[-\\$(.]{{0,3}}\d(?![.)]\ \S)|(?<=\n.{{5}})[^\n]+\Z)
    | (?:\b|(?<=__)) (?:answer|ans(?=:)|(?:correct|best)\ (?:option|choice))[*_]{{0,2}}
      (?: (?:\ (?:to|for)\ [^.:\n]{{1,80}}?)?\ (?:is|(?:would|should|must|will)\ be)\b
        | \ ?: | (?<=final\ answer)$ | (?<=final\ answer\*\*)$ )
    | (?P<foreign> 答案(?:[是为為]|\**:) | 答え[は:] | 정답(?:은|\ ?:) | उत्तर\ ?:
      | (?:\b\w+\ )?\b(?:antwort|antwoord|svar|réponse|respuesta|resposta|risposta|odpowiedź|ответ
          |cevap|jawaban|الإجابة|الجواب) (?:\ (?:final|corre[ct])\w*)?\**
        (?:\ ?[:—]|\ (?:ist|lautet|is|est|es|é|è)\b) )""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_OPENING = re.compile(r"(?:[\s:]|\*\*|__|(?<=:)\*|\}(?= ?[\w\\(])|\.{3}(?= ?\w))*")
_SYMBOLS = re.compile(r"(`?)((?![.…])[^\w\s][^\w\n]*?)\1(?:\*\*)?(?:\.?$|\. |,? because)", re.M)
_DISPLAY = re.compile(r"\$\$.+?\$\$|\\\[.+?\\\]|`[^`\n]* [^`\n]*\w[^`\n]*`", re.DOTALL)
_BULLET = re.compile(r"(?:[-*•]|\d\d?[.)]) ")
_ITEM = re.compile(rf"^{_BULLET.pattern}([^:=\n]*[^:=.\n])$", re.MULTILINE)
_COMMENTARY = re.compile(r"reason|rationale|expla|justif|confid|th(?:ought|ink)|step|why|note")


class Mark(NamedTuple):
    phrase: str
    """The box's contents, the JSON value, or the rest of the sentence."""
    lead: str = ""
    """Its sentence, up to the marker."""
    rest: str = ""
    """What follows it, up to the next marker."""
    is_literal: bool = False
    """JSON, code or symbols, in which no punctuation is decoration."""
    marker: str | None = None
    """`box`, `object` or `foreign`, if it is one of those."""


def marks(text: str) -> list[Mark]:
    """The marked answers, in order. A marker within one, as in JSON, is part of it."""
    found: list[Mark] = []
    end = 0
    for marker in list(_MARKER.finditer(text))[-MOST_MARKERS:]:
        in_code = re.search(r"```(?!json|text)\w+\n[^`]*\Z", text[: marker.start()][-2000:])
        if marker.start() < end or in_code or not (value := _value_after(marker)):
            continue
        before = text[max(end, marker.start() - MAX_ANSWER_CHARS) : marker.start()]
        phrase, is_literal, stop = value
        if found and marker["box"] and re.fullmatch(r"[$ ]*(?:,|,? and) [$ ]*", before):
            first = found.pop()
            phrase, before = ", ".join(dict.fromkeys([first.phrase, phrase])), first.lead
        elif found:
            found[-1] = found[-1]._replace(rest=text[end : marker.start()])
        lead = sentences(f"{before}|")[-1].removesuffix("|")
        found.append(Mark(phrase, lead, text[stop:], is_literal, marker.lastgroup))
        end = stop
    return found


def last_boxed(text: str) -> str | None:
    r"""The contents of a text's last `\boxed{...}`, as written."""
    boxes = list(_BOX.finditer(text))
    return _box_at(text, boxes[-1].end())[0] or None if boxes else None


def _value_after(marker: re.Match[str]) -> tuple[str, bool, int] | None:
    """What a marker marks, whether that is literal, and where it ends."""
    text, start = marker.string, marker.end()
    if marker["box"]:
        contents, end = _box_at(text, start)
        is_marked = contents and not _MARKER.search(contents)
        return (contents, not re.search(r"\w|\\", contents), end) if is_marked else None
    start += len(opening[0]) if (opening := _OPENING.match(text, start)) else 0
    fence = FENCE.match(text, start)
    value, end = json_at(text, fence.start(1) if fence else start)
    if isinstance(value, dict) or (isinstance(value, list) and '"' in text[start:end]):
        return *_unwrapped(value, marker["object"] is not None), fence.end() if fence else end
    if fence:
        return fence[1], True, fence.end()
    after = re.split(f"(?i)</{_KEY}>", text[start : start + MAX_ANSWER_CHARS])[0]
    if marker["object"] is not None or not after.strip():
        return None
    display = _DISPLAY.match(after)
    if not display and (symbols := _SYMBOLS.match(after)):
        return symbols[2], True, start + symbols.end()
    if _BULLET.match(after) and "\n" in text[marker.end() : start]:
        items = after.partition("\n\n")[0]
        is_list = len(_ITEM.findall(items)) == len(items.splitlines())
        return ", ".join(_ITEM.findall(items)) if is_list else "", False, start + len(items)
    phrase = display[0] if display else sentences(after)[0].rstrip("!")
    if text.startswith("</", start + len(after)):
        phrase = after.strip()
    if inner := _MARKER.search(phrase):  # The inner one counts, unless this has a number too.
        has_own = not inner["box"] and re.search(r"\d", phrase[: inner.start()])
        return ("", False, start) if has_own else None
    return phrase, False, start + len(phrase)


def _unwrapped(value: Any, is_unmarked: bool) -> tuple[str, bool]:
    """An object that holds only an answer, its unit and the reasons for it gives that answer."""
    keys = [key for key in value if re.fullmatch(_KEY, key, re.I)] if type(value) is dict else []
    if keys:
        others = [key for key in value if key != keys[0] and not _COMMENTARY.match(key.lower())]
        if others == ["unit"] and not isinstance(value[keys[0]], str):
            return f"{value[keys[0]]} {value['unit']}", False
        if is_unmarked or not others:
            value = "" if value[keys[0]] is None else value[keys[0]]
    if isinstance(value, str):
        return value[:MAX_ANSWER_CHARS], False
    return json.dumps(value, ensure_ascii=False), isinstance(value, dict | list)


def _box_at(text: str, start: int) -> tuple[str, int]:
    window, depth = text[start : start + MAX_ANSWER_CHARS], 0
    if unbraced := re.match(r"\s*([^\s${][^\s$]*)", window):
        return unbraced[1], start + unbraced.end()
    for brace in re.finditer(r"\\.|[{}]", window):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            contents = window[: brace.start()].strip()[1:].strip()
            return contents if contents.strip(".…?_ ") else "", start + brace.end()
    return "", start
