"""Rows that reading again cannot mend. They are run again, from the store as far as it goes."""

from moot.runs.log import Row, coded_notes
from moot.runs.replay.stored import StoredRun

STEERING = ("lead", "escalate", "stop_if_unanimous", "stored_quorum")
"""With these, the answers so far decide who speaks next."""
OUTDATED = "This debate might go otherwise as its replies are read today. A resume runs it again."


def marked_for_retry(row: Row, stored: Row, run: StoredRun) -> Row:
    """The regraded `row`, which stands until a retry has an answer."""
    if row["error"]:
        return row
    needs_a_judge = row["correct"] is None and row["gold"] != stored["gold"]
    new_notes = row["note_codes"].keys() - stored["note_codes"].keys()
    can_be_asked = any(row["note_codes"][note] == "unclear_answer" for note in new_notes)
    if (
        needs_a_judge
        or can_be_asked
        or (_votes(row) != _votes(stored) and _is_steered(stored, run))
    ):
        notes = coded_notes(row) | {OUTDATED: "outdated"}
        row = row | {"outdated": True, "notes": list(notes), "note_codes": notes}
    return row


def _votes(row: Row) -> list[tuple[str | None, int | None]]:
    return [(turn["answer"], turn["group"]) for turn in row["turns"]]


def _is_steered(row: Row, run: StoredRun) -> bool:
    settings = run.in_force({})
    is_own = run.method is None or run.own("plan") or run.own("stop")
    had_candidates = not all(turn["chosen"] for turn in row["turns"])
    stopped_early = row["stop_reason"] != "rounds"
    return is_own or had_candidates or stopped_early or any(map(settings.get, STEERING))
