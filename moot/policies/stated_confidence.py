"""The confidence that an agent states: reading it, and a vote weighted by it."""

import re
from dataclasses import replace

from moot.policies.tally import Tally, count_actions
from moot.policies.transcript import Consult, Transcript, Verdict

STATEMENT = re.compile(
    r"[*_(\[]*(?:\b(?:my )?confidence(?: level| score)?[*_ ]*(?::[*_\s]*|(?=\d[\d.]*%\W*$))"
    r"|\bmy confidence(?: level| score)? is )(?P<said>.*)",
    re.IGNORECASE | re.MULTILINE,
)
"""It runs to the end of its line, since small models go on to explain themselves."""
ANSWER = re.compile(r"\bthe (?:final )?answer is\b", re.IGNORECASE)
FIGURE = re.compile(
    r"(?P<percent>\d*\.?\d+) *(?:%|percent)"
    r"|^\W*?(?P<bare>\d*\.?\d+)(?: *(?:/|out of) *(?P<scale>10{1,2})\b)?"
)


def split_confidence(text: str) -> tuple[str, float | None]:
    """A reply without its statement of confidence, and that as a share of 1."""
    statements = list(STATEMENT.finditer(text))
    if not statements:
        return text, None
    last = statements[-1]
    before, said, after = text[: last.start()], last["said"], text[last.end() :]
    if not ANSWER.search(before) and (answer := ANSWER.search(said)):  # It came first.
        said, after = said[: answer.start()], f" {said[answer.start() :]}{after}"
    share = _share(said)
    if statements[1:] and ANSWER.search(text, 0, statements[-2].start()):  # It said it twice.
        before = text[: statements[-2].start()] + text[statements[-2].end() : last.start()]
        share = _share(statements[-2]["said"]) if share is None else share
    return f"{before.rstrip()}{after}".strip(), share


def _share(said: str) -> float | None:
    if not (figure := FIGURE.search(said)):
        return None
    number = float(figure["percent"] or figure["bare"])
    share = number / float(figure["scale"] or (100 if figure["percent"] or number > 1 else 1))
    return share if share <= 1 else None


def rescaled(confidence: float) -> float:
    """A stated confidence as ReConcile's weight. Models claim too much, so most weigh little."""
    if confidence <= 0.6:
        return 0.1
    steps = ((1.0, 1.0), (0.9, 0.8), (0.8, 0.5))
    return next((weight for least, weight in steps if confidence >= least), 0.3)


async def by_stated_confidence(transcript: Transcript, consult: Consult) -> Verdict:
    """Decide by a vote in which each agent weighs what its stated confidence earns."""
    ballots = Tally().ballots(transcript)
    weights = [rescaled(turn.stated_confidence or 0) for turn in ballots]
    verdict = count_actions(ballots, weights, transcript.turns)
    notes = [
        f"No confidence was stated by agent {turn.agent}, so its vote has the least weight."
        for turn in ballots
        if turn.group is not None and turn.stated_confidence is None and len(verdict.scores) > 1
    ]
    scores = {answer: round(score, 6) for answer, score in verdict.scores.items()}
    return replace(verdict, scores=scores, notes=[*verdict.notes, *notes])
