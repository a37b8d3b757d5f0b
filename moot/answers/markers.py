"""The places where a reply's author marks an answer, and what is written there."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from moot.answers.forms import json_at
from moot.answers.text import MAX_ANSWER_CHARS, before_prose, sentences, tidy

MAX_TRIED = 20  # A reply stuck in a loop repeats its marker thousands of times.

_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-z])")
_KEY = r"(?:(?:final|correct|short)[ _]?)?answer"
_MARKER = re.compile(
    rf"""(?P<box>{_BOX.pattern}) | (?P<key>["']{_KEY}["']\ ?:\s*) | <{_KEY}>
    | \#\#\#\#[ ]?(?=[-\\$(.]{{0,3}}\d(?![.)]\ \S)|(?<=\n.{{5}})[^\n]+\Z)
    | 答案(?:[是为為]|\**:) | 答え[は:] | 정답(?:은|\ ?:) | उत्तर\ ?:
    | \b(?: (?:answer|ans|option):?\ (?=(?-i:[A-J])\.?$)
      | (?:answer|ans(?=:)|(?:correct|best)\ (?:option|choice))\b[*_]{{0,2}}
        (?: (?:\ (?:to|for)\ [^.:\n]{{1,80}}?)?\ (?:is|(?:would|should|must|will)\ be)\b
          | (?P<label>\ ?[:=]|\ [-\N{{EN DASH}}](?=\ \W{{0,2}}(?-i:[A-Z\d]))
            |(?<=final\ answer)$|(?<=final\ answer\*\*)$) )
      | (?:antwort|antwoord|svar|réponse|respuesta|resposta|risposta|odpowiedź|ответ|cevap|jawaban
          |الإجابة|الجواب) (?:\ (?:final|corre[ct])\w*)?\**
        (?:\ ?:|\ (?:ist|lautet|is|est|es|é|è)\b) )""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
SOMEONE_ELSES = re.compile(
    r"(?:\b(?:their|your|his|her|whose|other|previous|earlier|initial|original|wrong|incorrect)|'s"
    r"|\b(?:if|whether|suppose|check|verify) (?:the|this|our|my)"
    r"|\b(?:agent|attempt|reply|solution)(?: #?[A-J\d])? (?:\w+ )?"
    r"(?:says|said|claim\w+|state[sd]|thinks|argue[sd]|conclude[sd]"
    r"|suggest\w+|believes|found) (?:that )?the)"
    r" (?:final )?$",
    re.IGNORECASE,
)
_OPENING = re.compile(
    r"(?:[\s:*_}]|```(?:json|text)?(?!\w)|\.{3}(?= ?\S)|…(?= ?\S))*"
    r"(?:- (?=\D)|(?:correct|right): )?"
)
_SYMBOL = re.compile(
    r"""(?::\**(?=\ ))? \ * (?!:?\*\*\.?$|[.…]|:$)
    (?P<wrap>\*\*|[`"](?!`))? (?P<symbol>[^\w\s]{1,4}?) (?(wrap)(?P=wrap))
    (?: \.?\s*\Z | \.\s | ,?\ because | (?(wrap)|(?<![$\[({`*:"-]))\n )""",
    re.VERBOSE,
)
_UNOPENED = re.compile(r"""^([^(\[]+?)["'.]{0,2}\)\W*$|^([^{]+?)"?\}.*""")  # "(The answer is 4)"
_STEPS_OR_CODE = re.compile(r"[:*\s]*\n(?:1[.)] \S|[ -]*(?:```(?!json|text)[a-z]|`?print\())")
_SINGLE_QUOTED = re.compile(r"'(.{1,600}?)'\s*[,}]")
_WORKING = re.compile(r"\d|:$|\b(?:first|let|step|we|I|to (?:find|solve|calculate|work))\b", re.I)
_DISPLAY = re.compile(r"\$\$.+?\$\$|\\\[.+?\\\]", re.DOTALL)


@dataclass(frozen=True)
class Mark:
    phrase: str
    """The box's contents, the JSON value, or the rest of the sentence."""
    lead: str = ""
    """The text up to the phrase, marker included."""
    line: str = ""
    """The phrase with the rest of its line, for a known answer that holds a full stop."""
    is_literal: bool = False
    """JSON or a bare symbol, in which no punctuation is decoration."""
    is_heading: bool = False
    """`Answer:` may only stand over the working."""


def marks(text: str) -> Iterator[Mark]:
    """The author's own marked answers, last first."""
    for marker in reversed(list(_MARKER.finditer(text))[-MAX_TRIED:]):
        before = text[max(0, marker.start() - MAX_ANSWER_CHARS) : marker.start()]
        lead = before + marker[0]
        if marker["box"]:
            if contents := _box_contents(text, marker.end()):
                yield _enclosed(_with_earlier_boxes(contents, before), lead)
        elif marker["key"]:
            quoted = _SINGLE_QUOTED.match(text, marker.end())
            if (value := quoted[1] if quoted else json_at(text, marker.end())[0]) is not None:
                yield _of_value(value, lead)
        elif not SOMEONE_ELSES.search(before[-60:]) and (mark := _after(marker, lead)):
            yield mark


def closing_json(text: str) -> Mark | None:
    """The answer in the JSON object that a reply ends with, or else that whole object."""
    text = text.rstrip("`\n ")
    starts = re.finditer(r"(?:^|(?<=: ))\{", text, re.MULTILINE) if text.endswith("}") else ()
    for _, start in zip(range(MAX_TRIED), starts, strict=False):
        value, end = json_at(text, start.start())
        if end == len(text) and value:
            answers = [value[key] for key in value if re.fullmatch(_KEY, key, re.IGNORECASE)]
            return _of_value(answers[-1] if answers else value, text[: start.start()])
    return None


def last_boxed(text: str) -> str | None:
    r"""The contents of a text's last `\boxed{...}`, as written."""
    boxes = list(_BOX.finditer(text))
    return _box_contents(text, boxes[-1].end()) if boxes else None


def _after(marker: re.Match[str], lead: str) -> Mark | None:
    text, start = marker.string, marker.end()
    after = re.split(f"(?i)</{_KEY}>", text[start : start + MAX_ANSWER_CHARS])[0]
    if symbol := _SYMBOL.match(after):
        return Mark(symbol["symbol"], lead, is_literal=True)
    skipped = opening.end() if (opening := _OPENING.match(after)) else 0
    rest = after[skipped:]
    if not rest or _STEPS_OR_CODE.match(after):
        return None
    if re.match(r'`?(?:\{\s*"|\[\s*(?:["{\[]|.*,))', rest, re.DOTALL):
        value, end = json_at(text, start + skipped + rest.startswith("`"))
        if value and not re.match(r" ?(?:[\\\N{UNION}]|U |,? (?:and|or) \[)", text[end : end + 8]):
            return _of_value(value, lead)
    phrase = display[0] if (display := _DISPLAY.match(rest)) else sentences(rest)[0]
    if _BOX.search(phrase):
        return None
    is_heading = bool(
        marker["label"] is not None
        and re.search(r"\d", rest[len(phrase) :])
        and _WORKING.search(phrase)
        and len(re.findall(r"\b[a-z]{2,}", phrase)) > 3
        and not before_prose(tidy(phrase))
    )
    if lead.count('"') % 2:  # The marker is inside a string.
        phrase = re.split(r'"\s?}|",\s*"', phrase)[0]
    phrase = _UNOPENED.sub(r"\1\2", phrase).rstrip("!")
    return Mark(phrase, lead, rest.partition("\n")[0], is_heading=is_heading)


def _of_value(value: object, lead: str) -> Mark:
    if value is None or isinstance(value, str):
        return _enclosed(value or "", lead)
    written = json.dumps(value, ensure_ascii=False)
    return Mark(written, lead, is_literal=isinstance(value, dict | list))


def _enclosed(contents: str, lead: str) -> Mark:
    contents = contents.strip()
    value, end = json_at(contents) if contents.startswith(('{"', '["')) else (None, 0)
    if value and end == len(contents):
        return _of_value(value, lead)
    is_symbol = bool(_SYMBOL.fullmatch(contents))
    return Mark(contents[:MAX_ANSWER_CHARS], lead, is_literal=is_symbol)


def _box_contents(text: str, start: int) -> str | None:
    window = text[start : start + MAX_ANSWER_CHARS].lstrip()
    if not window.startswith("{"):
        return unbraced[0] if (unbraced := re.match(r"[^\s$]+", window)) else None
    depth = 0
    for brace in re.finditer(r"\\.|[{}]", window):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            contents = window[1 : brace.start()].strip()
            return None if re.fullmatch(r"\W*|(?:your )?answer", contents) else contents
    return None


def _with_earlier_boxes(contents: str, before: str) -> str:
    r"""Join `\boxed{2} and \boxed{3}` into one answer of two values."""
    values = [contents]
    while joint := re.search(r"\}[$ ]{0,3}(?:,|,? and|,? or) [$ ]{0,3}$", before):
        before, box, tail = before[: joint.start() + 1].rpartition(r"\boxed")
        value = _box_contents(tail, 0)
        if not box or tail != f"{{{value}}}":
            break
        values.insert(0, tail[1:-1])
    return ", ".join(dict.fromkeys(values))
