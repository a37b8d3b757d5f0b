"""Every transcript, packed so that a browser unpacks only the few that it shows.

Pieces of HTML go into compressed chunks. An index, which is all that filtering reads, gives each
piece's place as `[chunk, position]`. A debate's raw text, which a search reads, follows its HTML,
where it compresses to little. templates/transcripts.js is the other half.
"""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from tempfile import TemporaryFile
from typing import IO, Any

from markupsafe import Markup

from moot.evaluation.paired_tests import Arm, question_key
from moot.records import Result
from moot.report.outcomes import Outcome
from moot.report.page import TEMPLATES

CHUNK_CHARS = 250_000
_KEY_CHARS = 12  # How much of a question's key goes into a link to it.


def data(arms: Sequence[Arm]) -> Iterator[Markup]:
    """Yield the page's data elements. The index is first, so filters work while the rest loads."""
    with TemporaryFile("w+", encoding="ascii") as spool:
        chunks = _Chunks(spool)
        yield Markup(_packed("index", _index(arms, chunks)))
        chunks.flush()
        spool.seek(0)
        yield from map(Markup, spool)


class _Chunks:
    def __init__(self, file: IO[str]) -> None:
        self.file, self.number, self.size = file, 0, 0
        self.pieces: list[str] = []

    def add(self, *pieces: str) -> tuple[int, int]:
        """Add pieces to one chunk, and return the first one's place."""
        if self.size > CHUNK_CHARS:
            self.flush()
        self.pieces += pieces
        self.size += sum(map(len, pieces))
        return self.number, len(self.pieces) - len(pieces)

    def flush(self) -> None:
        self.file.write(_packed(f"chunk-{self.number}", self.pieces))
        self.number, self.size, self.pieces = self.number + 1, 0, []


def _index(arms: Sequence[Arm], chunks: _Chunks) -> dict[str, Any]:
    draw: Any = TEMPLATES.get_template("debate.html").module
    questions: dict[str, dict[str, Any]] = {}
    for number, arm in enumerate(arms):
        for seed, run in enumerate(arm.runs):
            for row in run.rows():
                if (key := question_key(row)) not in questions:
                    words = [row["id"], row["question"], *row["choices"], row["gold"] or ""]
                    questions[key] = {
                        "index": row["index"],
                        "key": key[:_KEY_CHARS],
                        "text": "\n".join(words),
                        "place": chunks.add(draw.question(row)),
                        "debates": [],
                    }
                marks = _marks(row)
                result = Result.model_validate(row)
                grades = {turn["answer"]: turn.get("correct") for turn in row["turns"]}
                html = draw.graded(arm.label, marks, row["error"], result, grades)
                place = chunks.add(html, _raw_text(result, row["error"]))
                questions[key]["debates"].append((number, seed, marks, result.answer, place))
    return {
        "arms": [arm.label for arm in arms],
        "seeds": max(len(arm.runs) for arm in arms),
        "questions": sorted(questions.values(), key=lambda question: question["index"]),
    }


def _raw_text(result: Result, error: str | None) -> str:
    """The text that a search of the replies reads: only what models and tools wrote."""
    texts = [error, *result.strategies, *(aside.text for aside in result.asides)]
    for turn in result.turns:
        texts += [turn.strategy, turn.text, turn.error]
        texts += [str(part) for call in turn.tool_calls for part in call.values()]
    return "\n".join(dict.fromkeys(filter(None, [*texts, result.reply])))


def _marks(row: Mapping[str, Any]) -> tuple[str, ...]:
    """The outcomes that a debate can be filtered by."""
    outcome = Outcome.of(row)
    unanswered = row["answer"] is None and not row["error"]
    marks = {
        "right": outcome.right,
        "wrong": outcome.right is False and not unanswered,
        "unanswered": unanswered,
        "error": row["error"],
        "fixed": outcome.fixed,
        "spoiled": outcome.spoiled,
    }
    return tuple(mark for mark, holds in marks.items() if holds)


def _packed(name: str, value: object) -> str:
    """A script element that holds a value as gzipped JSON, in Base64 so nothing can close it."""
    packed = b64encode(gzip.compress(json.dumps(value).encode(), compresslevel=6, mtime=0))
    return f'<script type="application/gzip" id="{name}">{packed.decode()}</script>\n'
