"""Rows that reading again cannot mend. They are run again, from the store as far as it goes."""

from moot.nodes.restating import UNCLEAR
from moot.runs.log import Row
from moot.runs.replay.stored import StoredRun

STEERING = ("adaptive", "lead", "escalate")
"""With these, the answers so far decide who speaks next."""
OUTDATED = "This debate might go otherwise as its replies are read today. A resume runs it again."


def marked_for_retry(row: Row, stored: Row, run: StoredRun) -> Row:
    """The regraded `row`, which stands until a retry has an answer."""
    if row["error"]:
        return row
    if lost := sum(map(_was_lost, stored["turns"])):
        row = row | {"failed_calls": max(row["failed_calls"], lost)}
    needs_a_judge = row["correct"] is None and row["gold"] != stored["gold"]
    can_be_asked = any(
        note.startswith(UNCLEAR) for note in set(row["notes"]) - set(stored["notes"])
    )
    if (
        needs_a_judge
        or can_be_asked
        or (_votes(row) != _votes(stored) and _is_steered(stored, run))
    ):
        row = row | {"outdated": True, "notes": list(dict.fromkeys([*row["notes"], OUTDATED]))}
    return row


def _was_lost(turn: Row) -> bool:
    """Moot 0.1 took an aborted reply, or one that was all thinking, for one with nothing to say."""
    return not (turn["text"].strip() or turn.get("wave") or turn.get("rejected") or turn["error"])


def _votes(row: Row) -> list[tuple[str | None, int | None]]:
    return [(turn["answer"], turn["group"]) for turn in row["turns"]]


def _is_steered(row: Row, run: StoredRun) -> bool:
    settings = run.in_force({})
    is_own = run.method is None or run.own("plan") or run.own("stop")
    had_candidates = not all(turn["chosen"] for turn in row["turns"])
    stopped_early = row["stop_reason"] != "rounds"
    return is_own or had_candidates or stopped_early or any(map(settings.get, STEERING))
