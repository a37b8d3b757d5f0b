"""The places where a reply's author marks an answer, and what is written there."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from moot.answers.boxes import BOX, box_contents, with_earlier_boxes
from moot.answers.forms import json_at
from moot.answers.phrases import short_text
from moot.answers.text import MAX_ANSWER_CHARS, before_prose, sentences, tidy

MAX_TRIED = 20  # A reply stuck in a loop repeats its marker thousands of times.

_KEY = r"(?:(?:final|correct|short)[ _]?)?answer"
_REMAINS = r"""\ (?:remains|stays) (?:\ (?:the\ same|unchanged))? (?:\ at)?
      (?=:?\ [-$\\(*]{0,4}(?!100%\ [a-z])\d)
    | \ (?-i:remains|stays) (?=\ [(*]{0,3}(?!the\ same|unchanged|correct|valid)(?-i:[A-Z]))"""
"""A description follows this more often than an answer does, and headings capitalise it."""
_MARKER = re.compile(
    rf"""(?P<box>{BOX.pattern}) | (?P<key>["']{_KEY}["']\ ?:\s*) | <{_KEY}>
    | \#\#\#\#[ ]?(?=[-\\$(.]{{0,3}}\d(?![.)]\ \S)|(?<=\n.{{5}})[^\n]+\Z)
    | 答案(?:[是为為]|\**:) | 答え[は:] | 정답(?:은|\ ?:) | उत्तर\ ?:
    | (?:\b|(?<=\b__)) (?: (?:answer|ans|option):?\ (?=(?-i:[A-J])\.?$)
      | (?:answer|ans(?=:)|(?:correct|best)\ (?:option|choice))[*_]{{0,2}}
        (?: (?:\ (?:to|for)\ [^.:\n]{{1,80}}?)?\ (?:is|(?:would|should|must|will)\ be)\b
          | {_REMAINS}
          | (?P<label>\ ?[:=]|\ [-\N{{EN DASH}}](?=\ \W{{0,2}}(?-i:[A-Z\d]))
            |(?<=final\ answer)$|(?<=final\ answer\*\*)$) )
      | (?:antwort|antwoord|svar|réponse|respuesta|resposta|risposta|odpowiedź|ответ|cevap|jawaban
          |الإجابة|الجواب) (?:\ (?:final|corre[ct])\w*)?\**
        (?:\ ?:|\ (?:ist|lautet|is|est|es|é|è)\b) )""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_PEER_SAYS = (
    r"\b(?:agent|attempt|reply|solution)(?: #?[A-J\d])? (?:\w+ )?(?:says|said|wr[io]tes?|claim\w+"
    r"|state[sd]|thinks|argue[sd]|conclude[sd]|suggest\w+|believes|found)"
)
SOMEONE_ELSES = re.compile(
    r"(?:\b(?:their|your|his|her|whose|other|previous|earlier|initial|original|wrong|incorrect)|'s"
    rf"|\b(?:if|whether|suppose|check|verify) (?:the|this|our|my)|{_PEER_SAYS} (?:that )?the)"
    rf' (?:final )?$|{_PEER_SAYS}[:,*\s]+["“][^"”]*$',
    re.IGNORECASE,
)
_OPENING = re.compile(
    r"(?:[\s:*_}]|```(?:json|text)?(?!\w)|\.{3}(?= ?\S)|…(?= ?\S))*"
    r"(?:- (?=\D)|(?:correct|right): )?"
)
_SYMBOL = re.compile(
    r"""(?::\**(?=\ ))? (?:\ *|:?\s+(?=[^\w\s$`\\*-]{1,2}\Z)) (?!:?\*\*\.?$|[.…]|:$)
    (?P<wrap>\*\*|[`"](?!`))? (?P<symbol>[^\w\s]{1,4}?) (?(wrap)(?P=wrap))
    (?: \.?\s*\Z | \.\s | ,?\ because | (?(wrap)|(?<![$\[({`*:"-]))\n )""",
    re.VERBOSE,
)
_UNOPENED = re.compile(r"""^([^(\[]+?)["'.]{0,2}\)\W*$|^([^{]+?)"?\}.*""")  # "(The answer is 4)"
_STEPS_OR_CODE = re.compile(r"[:*\s]*\n(?:1[.)] \S|[ -]*(?:```(?!json|text)[a-z]|`?print\())")
_LIST = re.compile(r"[:*\s]*((?:\n\s*(?:[-*•] .+|\d\d?[.)] [^=\n]*[^\n.:]$)){2,})", re.MULTILINE)
_OPENS_JSON = re.compile(rf"""{_OPENING.pattern}`?[\[{{]+\s*["'{{]""")
_STRING_OR_BRACKET = re.compile(r'"(?:\\.|[^"\\\n])*"?|[][{}]')
_COMMENTARY = re.compile(
    r"reason|rationale|expla|justif|confidence|th(?:ought|ink)|step|why|note", re.I
)
_ASIDE = re.compile(rf"(?:{_COMMENTARY.pattern})\w*(?::| that)", re.IGNORECASE)
_UNIT_FIELD = re.compile(r"""["']units?["']\s*:\s*["']([^"']+)""", re.IGNORECASE)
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
    """JSON, a list or a bare symbol, in which no punctuation is decoration."""
    is_heading: bool = False
    """`Answer:` may only stand over the working."""
    is_prose: bool = False
    """`The answer is` can also go on to describe or deny an answer, as `Answer:` cannot."""


def marks(text: str) -> Iterator[Mark]:
    """The author's own marked answers, last first."""
    for marker in reversed(_outer_markers(text)):
        before = text[max(0, marker.start() - MAX_ANSWER_CHARS) : marker.start()]
        lead = before + marker[0]
        if marker["box"]:
            if contents := box_contents(text, marker.end()):
                yield _enclosed(with_earlier_boxes(contents, before), lead)
        elif marker["key"]:
            quoted = _SINGLE_QUOTED.match(text, marker.end())
            if (value := quoted[1] if quoted else json_at(text, marker.end())[0]) is not None:
                fields = before.rpartition("{")[2] + text[marker.end() :].partition("}")[0]
                yield _of_value(_with_unit(value, fields), lead)
        elif not SOMEONE_ELSES.search(before) and (mark := _after(marker, lead)):
            yield mark


def closing_json(text: str) -> Mark | None:
    """The answer in the unmarked JSON object that a reply ends with, or else that whole object."""
    text = text.rstrip("`\n ")
    starts = re.finditer(r"(?:^|(?<=: ))\{", text, re.MULTILINE) if text.endswith("}") else ()
    for _, start in zip(range(MAX_TRIED), starts, strict=False):
        value, end = json_at(text, start.start())
        if end == len(text) and value:
            if any(_json_end(marker) == end for marker in _outer_markers(text)[-1:]):
                return None
            answers = [value[key] for key in value if re.fullmatch(_KEY, key, re.IGNORECASE)]
            answer = _with_unit(answers[-1], start.string[start.start() :]) if answers else value
            return _of_value(answer, text[: start.start()])
    return None


def _outer_markers(text: str) -> list[re.Match[str]]:
    """The last markers, without those in marked JSON, where an `"answer"` is only a field."""
    outer: list[re.Match[str]] = []
    end: int | None = 0
    for marker in list(_MARKER.finditer(text))[-MAX_TRIED:]:
        is_inside = marker["key"] if end is None else marker.start() < end
        if not is_inside:
            outer.append(marker)
            end = _json_end(marker)
    return outer


def _json_end(marker: re.Match[str]) -> int | None:
    """Where the JSON after a marker ends, if there is any; `None` if it is never closed."""
    if not _OPENS_JSON.match(marker.string, marker.end()):
        return marker.end()
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(marker.string, marker.end()):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth <= 0:
            return token.end()
    return None


def _after(marker: re.Match[str], lead: str) -> Mark | None:
    text, start = marker.string, marker.end()
    after = re.split(f"(?i)</{_KEY}>", text[start : start + MAX_ANSWER_CHARS])[0]
    emphasis = re.findall(r"\*\*|__|(?<!\S)[*_](?=\w)", lead.rpartition("\n")[2])
    unclosed = emphasis[-1] if len(emphasis) % 2 else ""
    if symbol := _SYMBOL.match(after.replace(unclosed, "", 1)) or _SYMBOL.match(after):
        return Mark(symbol["symbol"], lead, is_literal=True)
    skipped = opening.end() if (opening := _OPENING.match(after)) else 0
    if items := _items(after):
        return Mark(", ".join(items), lead, is_literal=len(items) > 1)
    rest = after[skipped:]
    if not rest or _STEPS_OR_CODE.match(after):
        return None
    if re.match(r'`?(?:\{\s*"|\[\s*(?:["{\[]|.*,))', rest, re.DOTALL):
        value, end = json_at(text, start + skipped + rest.startswith("`"))
        if value and not re.match(r" ?(?:[\\\N{UNION}]|U |,? (?:and|or) \[)", text[end : end + 8]):
            return _of_value(value, lead)
    phrase = display[0] if (display := _DISPLAY.match(rest)) else sentences(rest)[0]
    if BOX.search(phrase):
        return None
    is_heading = bool(
        marker["label"] is not None
        and re.search(r"\d", rest[len(phrase) :])
        and _WORKING.search(phrase)
        and (len(re.findall(r"\b[a-z]{2,}", phrase)) > 3 or _LIST.match(after))
        and not before_prose(tidy(phrase))
    )
    if lead.count('"') % 2:  # The marker is inside a string.
        phrase = re.split(r'"\s?}|",\s*"', phrase)[0]
    phrase = _UNOPENED.sub(r"\1\2", phrase).rstrip("!")
    is_prose = marker[0].endswith((" is", " be")) and not after.startswith(":")
    return Mark(phrase, lead, rest.partition("\n")[0], is_heading=is_heading, is_prose=is_prose)


def _items(after: str) -> list[str]:
    """The items of a list under a marker, unless they are steps on the way to a result."""
    if not (listed := _LIST.match(after)) or BOX.search(listed[1]):
        return []
    lines = (line.split(maxsplit=1)[-1] for line in listed[1].splitlines() if line.strip())
    items = [short_text(line) for line in map(tidy, lines) if not _ASIDE.match(line)]
    are_sentences = any(len(item.split()) > 2 for item in items)
    return [] if are_sentences and re.search(r"\d", after[listed.end() :]) else items


def _with_unit(value: object, fields: str) -> object:
    unit = _UNIT_FIELD.search(fields)
    return f"{value} {unit[1]}" if unit and str(value)[-1:].isdecimal() else value


def _of_value(value: object, lead: str) -> Mark:
    if isinstance(
        value, dict
    ):  # One that holds only an answer and the reasons for it is a wrapper.
        keys = [key for key in value if not _COMMENTARY.match(key)]
        if len(keys) == 1 and re.fullmatch(_KEY, keys[0], re.IGNORECASE):
            value = value[keys[0]]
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
