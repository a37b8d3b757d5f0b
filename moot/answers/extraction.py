"""Where in a reply its final answer is."""

import re
from collections.abc import Iterator, Sequence

from moot.answers.choices import letter_in
from moot.answers.phrases import result_of, short_answer, short_text
from moot.answers.text import MAX_ANSWER_CHARS, before_prose, is_name, sentences, tidy
from moot.records import AnswerType
from moot.thinking import without_thinking

_MAX_TRIED = 20  # A reply stuck in a loop repeats its marker thousands of times.

_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-z])")
_MARKER = re.compile(
    rf"""(?P<box>{_BOX.pattern})
    | \#\#\#\#[ ]?(?=[-\\$(.]{{0,3}}\d(?![.)]\ \S))
    | <answer> | \b(?:answer|ans|option):?\ (?=(?-i:[A-J])\.?$)
    | \b(?:answer|(?:correct|best)\ (?:option|choice))\b[*_"]{{0,2}}
      (?: (?:\ (?:to|for)\ [^.:\n]{{1,80}}?)?\ (?:is|(?:would|should|must|will)\ be)\b
        | (?P<label>\ ?[:=]|(?<=final\ answer)$|(?<=final\ answer\*\*)$) )""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_PEER = re.compile(
    r"\b(attempt|agent|reply|response|solution)s? #?\d\b(?![.,/]\d)(?:(?:,| and|, and) \d\b)*",
    re.IGNORECASE,
)
"""A peer's number, which is no answer."""
_TEMPLATE = re.compile(
    r"""(?<!\w) f? (["']) (?:\w+\ ){0,4} answer (?:\ is:?|:|\ =) \ ?
    (?: \$? (?:\{[a-z_:}] | %[.\d]*[dfs]) [^\n]{0,80}? )? \1 (?!\w)""",
    re.VERBOSE | re.IGNORECASE,
)
"""A quoted marker with no answer in it: a program's format string, or the prompt's instruction."""
_NOT_THE_AUTHORS = re.compile(
    r"(?:\b(?:their|your|his|her|whose|other|previous|earlier|initial|original|wrong|incorrect)|'s"
    r"|\b(?:if|whether|suppose|check|verify) (?:the|this|our|my)"
    r"|\b(?:agent|attempt|reply|solution)(?: [A-J])? (?:\w+ )?"
    r"(?:says|said|claim\w+|state[sd]|thinks|argue[sd]|conclude[sd]"
    r"|suggest\w+|believes|found) (?:that )?the)"
    r" (?:final )?$",
    re.IGNORECASE,
)
_NOT_AN_ANSWER = re.compile(
    r"""(?:(?:in)?correct(?:ly)?|wrong|valid|reasonable|consistent|accurate|verified|confirmed
    |unchanged|unknown|unclear|unsure|based|given|obtained|found|calculated|derived|supported
    |another\ attempt
    |rounded|expressed|provided|as\ follows|the\ (?:same|following)
    |(?-i:not)\ (?!enough|possible)\w+|sorry|hmm+|ok(?:ay)?|i\ (?:am|do|can)\w*|i'm)\b | right$
    | (?:(?:insert|your|the|final|short)\W)*(?:answer|number|letter|value|result)(?:\Where)?$
    | x$ | \W*$""",
    re.VERBOSE | re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"[<\[][^<>\[\]]*\b(?:answer|number|letter|value|result)\b", re.I)
_OPENING = re.compile(r"(?:[\s:*_]|\.{3}(?= ?\S)|…(?= ?\S))*(?:- (?=\D)|(?:correct|right): )?")
_CLOSING = re.compile(r'</answer>|"\s?}|",\s*"')  # A tag's, or a JSON string's.
_UNOPENED_BRACKET = re.compile(r"""^([^(\[]+?)["'.]{0,2}\)\W*$""")  # "(The answer is 4)"
_STEPS_OR_CODE = re.compile(r"[:*\s]*\n(?:1[.)] \S|[ -]*(?:```[a-z]|`?print\())")
_DISPLAY = re.compile(r"\$\$.+?\$\$|\\\[.+?\\\]", re.DOTALL)
_NEW_QUESTION = re.compile(
    r"^[#* ]{0,8}(?:(?:next|new|another) )?(?:question|problem|exercise|q|user|human)"
    r"(?P<number> \d+)?\*{0,2}:",
    re.IGNORECASE | re.MULTILINE,
)
_CONCLUDES = re.compile(r"(?:so|therefore|thus|hence|in total)\b", re.IGNORECASE)
_SIGN_OFF = re.compile(
    r"\b(?:hope (?:this|that|it)|let me know|feel free|answer is (?:correct|right))\b|^\W*$", re.I
)
_UNDECIDED = re.compile(
    r"\?$|\\boxed|\b(?:cannot|can't|unable|not (?:sure|enough)|answer is not|do(?:n'| no)t know)\b",
    re.IGNORECASE,
)


def extract(
    reply: str,
    answer_type: AnswerType = "auto",
    choices: Sequence[str] = (),
    *,
    cut_off: bool = False,
    heard: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> str | None:
    """A reply's final answer in short, canonical form; `None` if it gives none.

    The last marked answer wins. Without one, the closing sentence is read, unless the reply was
    `cut_off`: its last number is then only a step on the way.
    """
    if answer_type == "open" or (cut_off and any(reply.strip() in peer for peer in heard)):
        return None
    if labels:
        given = extract(reply, "text", cut_off=cut_off) or ""
        return next((label for label in labels if label.casefold() == given.casefold()), None)
    kind: AnswerType = "choice" if choices else answer_type
    text = _PEER.sub("another attempt", without_thinking(reply).replace("\r\n", "\n"))
    *earlier, last = _split_at_new_questions(_TEMPLATE.sub("", text))
    for part in earlier[:_MAX_TRIED]:
        if answer := _marked(part, kind, choices):
            return answer
        concluded = not cut_off and _CONCLUDES.match(_closing_sentence(part))
        if concluded and (answer := _unmarked(part, kind, choices)):
            return answer
    return _marked(last, kind, choices) or (None if cut_off else _unmarked(last, kind, choices))


def last_boxed(text: str) -> str | None:
    r"""The contents of a text's last `\boxed{...}`, as written."""
    boxes = list(_BOX.finditer(text))
    return _box_contents(text, boxes[-1].end()) if boxes else None


def _split_at_new_questions(text: str) -> list[str]:
    headings = list(_NEW_QUESTION.finditer(text))
    if any(heading["number"] == " 1" for heading in headings):  # The reply's own sub-questions.
        headings = [heading for heading in headings if not heading["number"]]
    cuts = [heading.start() for heading in headings]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def _marked(text: str, kind: AnswerType, choices: Sequence[str]) -> str | None:
    remark = None
    for phrase, boxed in _marked_phrases(text):
        answer = _read(phrase, kind, choices)
        if not answer or (not boxed and kind != "choice" and _is_commentary(phrase, answer)):
            continue
        # "The answer is even" is more often a remark on an earlier answer than a new one.
        if boxed or kind == "text" or not re.fullmatch(r"(?!yes|no|true|false)[a-z ]{4,}", answer):
            return answer
        remark = remark or answer
    return remark


def _marked_phrases(text: str) -> Iterator[tuple[str, bool]]:
    """What follows each of the author's own markers, last first, and whether it was boxed."""
    for marker in reversed(list(_MARKER.finditer(text))[-_MAX_TRIED:]):
        before = text[max(0, marker.start() - MAX_ANSWER_CHARS) : marker.start()]
        if marker["box"]:
            if contents := _box_contents(text, marker.end()):
                yield tidy(_with_earlier_boxes(contents, before)), True
            continue
        after = _CLOSING.split(text[marker.end() : marker.end() + MAX_ANSWER_CHARS])[0]
        rest = after[opening.end() :] if (opening := _OPENING.match(after)) else after
        if not rest or _NOT_THE_AUTHORS.search(before[-60:]):
            continue
        phrase = display[0] if (display := _DISPLAY.match(rest)) else sentences(rest)[0]
        # "Answer:" may only be the heading over the working.
        goes_on = re.search(r"\d", rest[len(phrase) :])
        wordy = len(re.findall(r"[a-z]{2,}", phrase)) > 3 and not before_prose(tidy(phrase))
        is_heading = _STEPS_OR_CODE.match(after) or (
            marker["label"] is not None and wordy and goes_on
        )
        if not (is_heading or _BOX.search(phrase)):
            yield tidy(_UNOPENED_BRACKET.sub(r"\1", phrase).rstrip("!")), False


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


def _read(phrase: str, kind: AnswerType, choices: Sequence[str]) -> str | None:
    if kind == "choice":
        return letter_in(phrase, choices) or letter_in(
            short_answer(phrase, keep_names=True), choices
        )
    return short_text(phrase) if kind == "text" else short_answer(phrase, keep_names=kind == "auto")


def _is_commentary(phrase: str, answer: str) -> bool:
    """Whether a marker is followed by an opinion, or by the prompt's placeholder."""
    return bool(
        _PLACEHOLDER.match(phrase)
        or _NOT_AN_ANSWER.match(short_text(phrase))
        or not any(character.isalnum() for character in answer)
    )


def _closing_sentence(text: str) -> str:
    ending = sentences(text[-MAX_ANSWER_CHARS:])
    return next((line for line in reversed(ending) if not _SIGN_OFF.search(line)), "")


def _unmarked(text: str, kind: AnswerType, choices: Sequence[str]) -> str | None:
    sentence = tidy(_closing_sentence(text))
    if (
        not sentence
        or _UNDECIDED.search(sentence)
        or _NOT_THE_AUTHORS.search(sentence.rpartition("answer is")[0])
    ):
        return None
    if kind == "choice":
        return letter_in(sentence, choices)
    is_whole_reply = len(text) < 80 and len(sentences(text)) == 1 and "..." not in text
    is_bare = is_name(sentence) or before_prose(sentence) == sentence or kind == "text"
    if is_whole_reply and is_bare and not _NOT_AN_ANSWER.match(sentence):
        return _read(sentence, kind, choices) or None
    return None if kind == "text" else result_of(sentence)
