"""What a result says of its verdict."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from moot.policies.plans import NO_SHORT_ANSWER
from moot.policies.transcript import Transcript, Verdict
from moot.records import Turn


def outcome(transcript: Transcript, verdict: Verdict, escalated: Sequence[Turn]) -> dict[str, Any]:
    """The keys of a result that come from its verdict."""
    return {
        "answer": verdict.answer,
        "votes": dict(verdict.scores),
        "agreement": verdict.agreement,
        "backing": backing(transcript, verdict, escalated),
        "tie": verdict.tie,
        "spread": verdict.spread,
        "fields": dict(verdict.fields),
        "confidence": verdict.confidence,
        "deferred": verdict.deferred,
        "stop_reason": verdict.stop_reason or transcript.stop_reason,
    }


def winning_group(transcript: Transcript, verdict: Verdict) -> int | None:
    """The group of the winning answer, which only an earlier round may have given."""
    if verdict.supporters or verdict.answer is None:
        return verdict.supporters[0].group if verdict.supporters else None
    return next((turn.group for turn in transcript.turns if turn.answer == verdict.answer), None)


def backing(transcript: Transcript, verdict: Verdict, escalated: Sequence[Turn]) -> float:
    """Agents who reached the answer before hearing anyone, over those meant to be asked."""
    opening = [turn for turn in (*transcript.turns, *escalated) if turn.round == 1 and turn.chosen]
    unswayed = [turn for turn in opening if turn.group is not None and not turn.heard]
    silenced = len(transcript.waiting) if transcript.out_of_budget and transcript.round == 1 else 0
    winner = winning_group(transcript, verdict)
    backers = sum(turn.group == winner for turn in unswayed)
    if transcript.settings.answer_type == "open" and not backers:
        # A judge's groups hold within one round, so count the supporters who began as one.
        supporters = {turn.agent for turn in verdict.supporters}
        began = Counter(turn.group for turn in unswayed if turn.agent in supporters)
        backers = max(began.values(), default=0)
    return backers / max(1, len(opening) + silenced)


def verdict_notes(transcript: Transcript, verdict: Verdict) -> list[str]:
    """What the result's notes must say of how it was decided."""
    notes = list(verdict.notes)
    last = transcript.rounds()[-1]
    if verdict.answer is not None:
        silent = all(turn.group is None for turn in last) and verdict.stop_reason is None
        if silent and verdict.supporters and not transcript.out_of_budget:
            notes.append("The last round gave nothing to vote on, so earlier answers stand.")
    elif transcript.stop_reason == NO_SHORT_ANSWER:
        return notes
    elif any(turn.group is not None and not turn.proposed for turn in transcript.turns):
        notes.append("The rule accepted none of the answers.")
    elif not any(turn.rejected for turn in last):
        notes.append(
            "No reply gave a short answer. If the question has none, set answer_type to open."
        )
    return notes
