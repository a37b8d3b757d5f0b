"""Which of the things that a reply says is its final answer."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from moot.answers.choices import closing_option, letter_in, letter_of
from moot.answers.labels import label_in, label_line, label_named_by
from moot.answers.markers import MAX_TRIED, SOMEONE_ELSES, Mark, closing_json, marks
from moot.answers.phrases import result_of, short_answer, short_text
from moot.answers.remarks import (
    PEER,
    denied_by,
    is_copied,
    is_no_answer,
    is_opinion,
    is_remark,
    is_second_thought,
)
from moot.answers.text import MAX_ANSWER_CHARS, before_prose, is_name, plain, sentences, tidy
from moot.records import AnswerType
from moot.thinking import without_thinking

_CODE = re.compile(
    r"""(?<!\w) f? (["']) (?:\w+\ ){0,4} answer (?:\ is:?|:|\ =) \ ?
    (?: \$? (?:\{[a-z_:}] | %[.\d]*[dfs]) [^\n]{0,80}? )? \1 (?!\w)
    | ^[ \t]{0,16} (?-i:answer) \ ?= (?![-\d.\ ]+(?:[a-z\ ]+)?$) .*""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
"""A marker with no answer in it: a format string, an assignment, or the prompt's instruction."""
_NEW_QUESTION = re.compile(
    r"^[#* ]{0,8}(?:(?:next|new|another) )?(?:question|problem|exercise|q|user|human)"
    r"(?P<number> \d+)?\*{0,2}:",
    re.IGNORECASE | re.MULTILINE,
)
_CONCLUDES = re.compile(r"(?:so|therefore|thus|hence|in total)\b", re.IGNORECASE)
_SIGN_OFF = re.compile(
    r"\b(?:hope (?:this|that|it)|let me know|feel free|answer is correct)\b"
    r"|^\W*(?:$|confidence\W+\d)",
    re.IGNORECASE,
)
_UNDECIDED = re.compile(
    r"\?$|\\boxed|\b(?:cannot|can't|unable|not (?:sure|enough)|answer is not|do(?:n'| no)t know)\b"
    r"|^(?:sorry|hmm+|ok(?:ay)?|dunno|no idea|un(?:sure|clear|known))$",
    re.IGNORECASE,
)
_OPENING_VERDICT = re.compile(
    r"\W*(yes|no|true|false)\**[,.!:\n](?!\W*(?:I (?:dis)?agree|you|wait))", re.IGNORECASE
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
    """A reply's final answer in short form; `None` if it gives none.

    The last marked answer wins. Without one, the closing sentence is read.

    Args:
        reply: What the model wrote.
        answer_type: How to read it.
        choices: A question's options. The answer is then a letter, or several: `A, C`.
        cut_off: The reply is unfinished, so it needs a marker that is not copied from a peer.
        heard: The peers' replies that the author was shown.
        labels: All the possible answers. The answer is then one of them, as written here.
    """
    if answer_type == "open":
        return None
    reader = _Reader("choice" if choices else answer_type, choices, labels, cut_off, heard)
    *earlier, last = _split_at_new_questions(_CODE.sub("", plain(without_thinking(reply))))
    for part in earlier[:MAX_TRIED]:
        concluded = bool(_CONCLUDES.match(_closing_sentence(part)))
        if answer := reader.answer(part, is_finished=concluded and not cut_off):
            return answer
    return reader.answer(last, is_finished=not cut_off)


@dataclass(frozen=True)
class _Reader:
    kind: AnswerType
    choices: Sequence[str]
    labels: Sequence[str]
    cut_off: bool
    heard: Sequence[str]

    def answer(self, text: str, *, is_finished: bool) -> str | None:
        data = closing_json(text)
        mark = self.last_word([data] if data and not data.is_literal else marks(text)) or data
        if mark is None:
            return self.unmarked(text) if is_finished else None
        if self.kind == "choice":
            return self.read(mark) or (self.closing_letter(text, mark) if is_finished else None)
        if self.labels or not is_opinion(mark):
            return self.read(mark)
        # "The answer is correct" is an answer only where there is no other for it to be about.
        if is_finished and (result := self.unmarked(text)):
            return result
        peers = [last for peer in self.heard if (last := next(marks(peer), None))]
        return None if self.cut_off or not all(map(is_opinion, peers)) else self.read(mark)

    def last_word(self, found: Iterable[Mark]) -> Mark | None:
        """The last mark, but for those that are taken back or only comment on an earlier one."""
        latest = None
        denied: set[str | None] = set()
        for mark in found:
            if (phrase := denied_by(mark)) and not self.is_known(mark):
                denied.add(self.read(Mark(phrase)))
            if not self.counts(mark) or (denied and self.read(mark) in denied):
                continue
            if not latest or (not self.is_known(latest) and is_remark(latest, on=mark)):
                latest = mark
            elif not is_opinion(mark):
                break
        return latest

    def counts(self, mark: Mark) -> bool:
        """A hedge or an invented label or choice counts, and leaves the reply with no answer."""
        if self.cut_off and is_copied(mark, self.heard):
            return False
        if self.is_known(mark):
            return True
        if self.kind == "choice" and " or " in mark.phrase:
            return True
        if is_no_answer(mark) or ((self.kind == "choice" or self.labels) and is_opinion(mark)):
            return False
        is_explanation = len(short_text(tidy(mark.phrase)).split()) > 4
        return self.kind != "choice" or not is_explanation or is_second_thought(mark)

    def is_known(self, mark: Mark) -> bool:
        return bool((self.kind == "choice" or self.labels) and self.read(mark))

    def read(self, mark: Mark) -> str | None:
        if self.kind == "choice":
            phrase = mark.phrase if mark.is_literal else tidy(mark.phrase)
            return letter_of(mark.line.removesuffix(".") or mark.phrase, self.choices) or letter_in(
                phrase, self.choices
            )
        if self.labels:
            return label_in(mark.line, self.labels) or label_in(mark.phrase, self.labels)
        if mark.is_literal:
            return mark.phrase
        if self.kind == "text":
            return short_text(tidy(mark.phrase)) or None
        return short_answer(tidy(mark.phrase), keep_words=self.kind == "auto") or None

    def closing_letter(self, text: str, mark: Mark) -> str | None:
        """After an answer that is no choice, a reply may go on: `The nearest is option B.`"""
        rest = text.rpartition(mark.phrase)[2].strip() if mark.phrase in text else ""
        letter = self.unmarked(rest)
        return letter if letter and re.search(rf"\b{letter}\b", rest) else None

    def unmarked(self, text: str) -> str | None:
        sentence = tidy(PEER.sub("another attempt", _closing_sentence(text)))
        if self.labels and (line := label_line(text)):
            concluded = _CONCLUDES.match(sentence) and label_named_by(sentence, self.labels)
            return concluded or label_in(line, self.labels)
        if self.labels and (label := label_in(text.partition("\n")[0], self.labels, alone=True)):
            return label if "\n" not in text else label_named_by(sentence, self.labels) or label
        if (
            not sentence
            or _UNDECIDED.search(sentence)
            or SOMEONE_ELSES.search(sentence.rpartition("answer is")[0])
        ):
            return None
        if self.kind == "choice":
            return closing_option(text, self.choices) or letter_in(sentence, self.choices)
        verdict = _OPENING_VERDICT.match(text)
        if self.labels:
            opening = label_in(verdict[1], self.labels) if verdict else None
            return label_named_by(sentence, self.labels) or opening
        result = None if self.kind == "text" else result_of(sentence)
        if verdict and not (result and (self.kind == "math" or _CONCLUDES.match(sentence))):
            return verdict[1]
        is_whole_reply = len(text) < 80 and len(sentences(text)) == 1 and "..." not in text
        is_bare = is_name(sentence) or sentence.isalpha() or before_prose(sentence) == sentence
        if is_whole_reply and (is_bare or self.kind == "text") and not any(marks(text)):
            return None if is_no_answer(Mark(sentence)) else self.read(Mark(sentence))
        return result


def _split_at_new_questions(text: str) -> list[str]:
    headings = list(_NEW_QUESTION.finditer(text))
    if any(heading["number"] == " 1" for heading in headings):  # The reply's own sub-questions.
        headings = [heading for heading in headings if not heading["number"]]
    cuts = [heading.start() for heading in headings]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def _closing_sentence(text: str) -> str:
    ending = sentences(text[-MAX_ANSWER_CHARS:])
    return next((line for line in reversed(ending) if not _SIGN_OFF.search(line)), "")
