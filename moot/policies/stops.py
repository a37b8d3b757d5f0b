"""When to stop."""

from collections.abc import Sequence
from dataclasses import dataclass

from moot.policies.transcript import Stop, Transcript, Verdict
from moot.records import Turn

NO_SHORT_ANSWER = "no_short_answer"
"""Why a chat ends at a message such as a greeting, where there is nothing to settle."""


def unanimous(transcript: Transcript, tally: Verdict) -> str | None:
    """A whole round agrees, so the later ones are not needed."""
    saves_a_round = not transcript.waiting and not transcript.is_last_round
    return "unanimous" if saves_a_round and transcript.is_unanimous else None


def nothing_to_vote_on(transcript: Transcript, tally: Verdict) -> str | None:
    """Most of the first to speak gave no short answer."""
    opening = transcript.rounds()[0]
    is_most = transcript.round == 1 and 2 * len(unanswered(opening)) > len(opening)
    return NO_SHORT_ANSWER if is_most and not transcript.task["choices"] else None


def unanswered(turns: Sequence[Turn]) -> list[Turn]:
    """A reply that was cut off or rejected may have been on its way to an answer."""
    finished = (turn for turn in turns if turn.text and not (turn.cut_off or turn.rejected))
    return [turn for turn in finished if turn.group is None]


@dataclass(frozen=True)
class FirstOf:
    stops: tuple[Stop, ...] = ()

    def __call__(self, transcript: Transcript, tally: Verdict) -> str | None:
        return next(filter(None, (stop(transcript, tally) for stop in self.stops)), None)
