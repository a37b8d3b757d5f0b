"""Reading a stored reply's answer again."""

from dataclasses import replace

from moot.nodes.restating import record
from moot.policies import Seat, Transcript
from moot.records import Turn


def reread(turn: Turn, then: Transcript) -> str | None:
    """Set a turn's answer. Gives a note if it is not plain, since a replay cannot ask again."""
    if not turn.text:
        return None
    seat = Seat(turn.agent, turn.model, hears=turn.heard, relay=turn.relay)
    shown = replace(then, round=turn.round).heard_by(seat)
    heard = [other.text for other in shown if other.agent != turn.agent]
    return record(then.form.read_turn(turn, heard), turn)
