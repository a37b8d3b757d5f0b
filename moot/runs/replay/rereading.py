"""Reading a stored reply's answer again."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from moot.forms import UnfitError
from moot.forms.short import ShortAnswers
from moot.plugins import blaming
from moot.policies import Seat, Transcript
from moot.records import Turn

Reader = Callable[[str], Any]


def reread(turn: Turn, then: Transcript, reader: Reader | None) -> None:
    try:
        turn.answer = _read(turn, then, reader) if turn.text else None
    except UnfitError as error:
        turn.answer, turn.rejected, turn.unfit = None, str(error), True
    else:
        turn.rejected, turn.unfit = None if turn.unfit else turn.rejected, False


def heard_by(turn: Turn, then: Transcript, agents: list[int] | None) -> list[Turn]:
    seat = Seat(turn.agent, turn.model, hears=agents, relay=turn.relay)
    return replace(then, round=turn.round).heard_by(seat)


def _read(turn: Turn, then: Transcript, reader: Reader | None) -> str | None:
    if reader is None:
        heard = [one.text for one in heard_by(turn, then, turn.heard)] if turn.cut_off else []
        return then.form.read(turn.text, turn.cut_off, heard)
    if (answer := blaming("reader")(reader)(turn.text)) in (None, ""):
        return None
    if isinstance(then.form, ShortAnswers):
        return str(answer)
    # What the user's reader finds must still be one of the labels, or fit the schema.
    return then.form.read(json.dumps(answer) if isinstance(answer, dict) else str(answer))
