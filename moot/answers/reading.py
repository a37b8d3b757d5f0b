"""Read the final answer from a reply, and say whether it is plain enough to take as it is."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from moot.answers.formats import json_at
from moot.answers.numbers import NUMERAL, parse_number, parse_numbers
from moot.answers.options import Options
from moot.answers.phrases import Reading, read_phrase, short_text
from moot.answers.text import DENIAL, MAX_ANSWER_CHARS, clean, fold, is_name, sentences, tidy
from moot.records import AnswerType
from moot.thinking import without_thinking

_MAX_MARKERS = 20  # A reply stuck in a loop repeats its marker thousands of times.
_FENCE = re.compile(r"```(?:[\w+#-]*[ \t]*\n)?(.+?)\s*```", re.DOTALL)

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

_SO = r"(?:so|therefore|thus|hence|in total)\b"
_THE = r"(?:(?:the|my|our)\W+)?(?:(?:final|correct|right|best|short)\W+)*$"
_OPENS_SENTENCE = re.compile(rf"[\s#*_(]*(?:{_SO}\W*)?{_THE}", re.IGNORECASE)
_CLAUSE = rf"^(?:\w+ly|I think)?|[,:;={{]|\b(?:{_SO}|and|means|(?-i:(?=The)))"
_OPENS_CLAUSE = re.compile(rf"(?:{_CLAUSE})[\W_]*{_THE}", re.IGNORECASE)
ATTRIBUTION = re.compile(
    r"""\b(?:agents?|attempts?|repl(?:y|ies)|peers?|sa(?:id|ys)|wrote|earlier)\b
    | ^\W*(?:if|unless|suppose)\b | ^\s*> | (?:\btheir|'s|print\(.*|["“][\w\ ]*)\ ?$""",
    re.VERBOSE | re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|however|instead|answer(?!>))\b", re.IGNORECASE)
_NEW_QUESTION = re.compile(r"\n[#* ]*(?:\w+ )?(?:question|problem|q|user)(?: \d+)?\**:", re.I)
_PLACEHOLDER = re.compile(
    r"""(?!.*\d|none|all) (?:.*\b(?:the|as|shown|given|this)\b.*\b(?:above|below|follow\w+)\b
      | [Nn]o\ answer | [<\[][^<>]*\b(?:answer|number|result)\b)""",
    re.VERBOSE,
)
"""A phrase in place of an answer, such as "the query above" or "<your answer>"."""
_UNSURE_NUMBER = re.compile(r"(?<![\d.])[1-9]\d{0,2}\.\d{3}\b|\d ?[\u0400-\u1fff\u3040-\ud7af]")
"""A number that may mean another outside English: `1.250`, or one before a non-Latin word."""
_NO_ANSWER = re.compile(r"[?!:]$|^\W*$|^I |answer\b|boxed|^(?:sorry|hmm+|no idea|unsure)\.?$", re.I)


class Mark(NamedTuple):
    phrase: str
    """The box's contents, the JSON value, or the rest of the sentence."""
    lead: str = ""
    """Its sentence, up to the marker."""
    rest: str = ""
    """What follows it, up to the next marker."""
    is_literal: bool = False
    """Whether it is JSON, code or symbols, whose punctuation must be kept."""
    marker: str | None = None
    """`box`, `object` or `foreign`, if it is one of those."""


def read(
    reply: str,
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
    *,
    cut_off: bool = False,
    heard: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> Reading:
    """A reply's final answer in short form, and whether the reply gives it plainly.

    With `choices` it is one or more letters, and with `labels` one of those. A reply that is
    `cut_off` needs a marker, and gives no answer if it `heard` peers, whom it may be quoting.
    """
    text = clean(without_thinking(reply))
    if answer_type == "open" or (text.rstrip(".").lower() == "no answer" and not labels):
        return Reading(is_plain=True)
    options = Options(choices, labels) if choices or labels or answer_type == "choice" else None
    found = marks(text)
    if cut_off and found and not (found[-1].rest or found[-1].marker or text.endswith(".")):
        found.pop()  # Its last digits may be missing.
    if cut_off and (heard or not found):
        return Reading(is_plain=not found, is_marked=bool(found))
    if not found:
        return _read_unmarked(text, answer_type, options)._replace(is_marked=False)
    readings = [_read_marked(mark, text, answer_type, options) for mark in found]
    last, after = readings[-1], found[-1].rest[:MAX_ANSWER_CHARS]
    candidates = {one.answer and fold(one.answer) for one in readings}
    later = set(map(fold, options.named_in(after) if options else _figures(after)))
    is_revised = DENIAL.search(after) or _SECOND_THOUGHT.search(after)
    if is_revised or not last.is_plain:
        candidates |= later
    if _NEW_QUESTION.search(text[: len(text) - len(found[-1].rest)]):
        return Reading()
    said = candidates | set(map(fold, _figures(found[-1].phrase)))
    is_plain = last.is_plain and not is_revised and later <= said
    if len(candidates) == 1:
        return last._replace(is_plain=is_plain)
    return last if is_plain and _corrects(found, last, options) else Reading()


def marks(text: str) -> list[Mark]:
    """The marked answers, in order. A marker within one, as in JSON, is part of it."""
    found: list[Mark] = []
    end = 0
    for marker in list(_MARKER.finditer(text))[-_MAX_MARKERS:]:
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
    """The value after a marker, whether it is literal, and where it ends."""
    text, start = marker.string, marker.end()
    if marker["box"]:
        contents, end = _box_at(text, start)
        is_marked = contents and not _MARKER.search(contents)
        return (contents, not re.search(r"\w|\\", contents), end) if is_marked else None
    start += len(opening[0]) if (opening := _OPENING.match(text, start)) else 0
    fence = _FENCE.match(text, start)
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
    """A JSON value as (text, is literal). An object with an "answer" key may give only that."""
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


def _read_marked(mark: Mark, text: str, kind: AnswerType, options: Options | None) -> Reading:
    around = mark.lead + (sentences(f"|{mark.rest[:200]}")[0] if mark.marker == "box" else "")
    around = re.split(rf", {_SO}", around)[-1]
    if DENIAL.search(around.rpartition(", ")[2]) or ATTRIBUTION.search(around):
        return Reading()
    is_stated = bool(mark.marker or _OPENS_CLAUSE.search(mark.lead))
    if not is_stated and re.search(r"\w", mark.rest):
        return Reading()
    if options:
        reading = options.read(mark.phrase + mark.rest.partition("\n")[0], mark.phrase)
    elif mark.is_literal and not parse_number(mark.phrase):
        reading = _literal(mark.phrase)
    elif _PLACEHOLDER.match(mark.phrase) or (
        "```" in text and re.match("[a-z]+ [a-z]", mark.phrase)
    ):
        reading = _only_code(text)
    elif mark.marker == "foreign" and _UNSURE_NUMBER.search(mark.phrase):
        reading = Reading()
    else:
        reading = read_phrase(mark.phrase, kind)
        if not reading.is_plain and not _figures(mark.phrase) and _figures(text):
            reading = Reading()  # "The answer is correct" refers to a number elsewhere.
    return reading._replace(is_plain=reading.is_plain and is_stated)


def _corrects(found: Sequence[Mark], last: Reading, options: Options | None) -> bool:
    """Whether the last mark replaces the others: it closes the reply with a number or option."""
    before = found[-2].rest + found[-1].lead
    is_quoted = ATTRIBUTION.search(before) or "?" in before or before.rstrip().endswith(":")
    closes = _OPENS_SENTENCE.match(found[-1].lead) and not re.search(r"\w", found[-1].rest)
    return bool(closes and not is_quoted and (options or parse_numbers(last.answer or "")))


def _read_unmarked(text: str, kind: AnswerType, options: Options | None) -> Reading:
    if options:
        return options.read_unmarked(text)
    if fence := _FENCE.search(text):
        return _only_code(text)._replace(is_plain=fence[0] == text)
    *earlier, closing = sentences(text[-MAX_ANSWER_CHARS:]) or [""]
    if _NO_ANSWER.search(closing) or (" " in closing and _UNSURE_NUMBER.search(closing)):
        return Reading()
    reading, words, figures = read_phrase(closing, kind), tidy(closing), _figures(closing)
    words = short_text(words) if parse_number(short_text(words)) else words
    is_short = len(words.split()) < (2 if text.endswith(".") else 4) or is_name(words)
    is_short |= bool(re.fullmatch(r"(?:[A-J](?:,? and |, |$))+", words))
    if not earlier and (is_short or parse_numbers(words) or reading.answer == text.strip("`")):
        is_statement = figures and " " in words and not parse_numbers(words)
        return reading._replace(is_plain=reading.is_plain and not is_statement)
    if verdict := re.match(r"\W*(yes|no)\W*[,.]", text, re.IGNORECASE):
        return Reading(None if figures else verdict[1])
    if not figures or DENIAL.search(closing) or ATTRIBUTION.search(closing):
        return Reading()
    results = _figures(text.rpartition("=")[2])[:1] if "=" in text else []
    is_result = re.match(_SO, closing, re.IGNORECASE) or figures[-1:] == results
    is_lone = parse_number(reading.answer or "") or not (earlier or figures[1:] or "\\" in words)
    if is_lone and (is_result or set(_figures(text)) == set(figures)):
        return reading._replace(is_plain=False)
    return Reading()


def _only_code(text: str) -> Reading:
    blocks = set(_FENCE.findall(text))
    return _literal(blocks.pop()) if len(blocks) == 1 else Reading()


def _literal(text: str) -> Reading:
    return Reading(text, is_plain=True, wording=f"```{text}```")


def _figures(text: str) -> list[str]:
    return NUMERAL.findall(tidy(text[-MAX_ANSWER_CHARS:]))
