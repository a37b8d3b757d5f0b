"""A stored row as the records of a table: one for its question, or for each turn or call."""

import json
from collections.abc import Mapping
from typing import Any

from moot.evaluation.kept_calls import KEPT, last_calls, place_of
from moot.settings import Tag, tagged
from moot.storage.manifests import RunManifest

Record = dict[str, Any]

COLUMNS = (
    *("id", "question", "gold", "answer", "correct", "error"),
    *("agreement", "stop_reason", "reply"),
)
SPENT = ("calls", "input_tokens", "output_tokens")
OF_THE_VERDICT = ("backing", "confidence", "deferred", "cost")
OF_A_TURN = (
    *("round", "agent", "sample", "chosen", "escalated", "model", "role", "strategy"),
    *("text", "answer", "correct", "stated_confidence", "cut_off", "rejected", "error", *SPENT),
)
OF_A_CALL = (
    *("template", "round", "agent", "sample", "of_turn", "model", "prompt", "attachments"),
    *("thought", "thinking", "text", "tool_calls", "cut_off", "input_tokens", "output_tokens"),
)
OF_ITS_QUESTION = {
    **{name: name for name in ("id", "question", "gold")},
    **{f"final_{name}": name for name in ("answer", "correct", "error")},
}
TYPES = {
    **dict.fromkeys(("correct", "final_correct", "chosen", "escalated", "cut_off"), "boolean"),
    **dict.fromkeys(("of_turn", "thought"), "boolean"),
    **dict.fromkeys(("round", "agent", "sample", *SPENT), "Int64"),
}


def of_question(row: Mapping[str, Any]) -> Record:
    record = {column: row.get(column) for column in COLUMNS}
    record |= {column: row.get("usage", {}).get(column) for column in SPENT}
    record |= {column: row.get(column) for column in OF_THE_VERDICT}
    return _with_the_datas_own(record, row)


def of_turns(row: Mapping[str, Any], settings: Record) -> list[Record]:
    """A debate that failed before any turn still has a record, so that it is not overlooked."""
    turns = [{column: turn.get(column) for column in OF_A_TURN} for turn in row["turns"] or [{}]]
    calls = last_calls(row)
    for turn in turns if KEPT in row else ():
        call = calls.get(place_of(turn), {})
        turn |= {column: call.get(column) for column in ("prompt", "thinking")}
    return _in_context(turns, row, settings)


def of_calls(row: Mapping[str, Any], settings: Record) -> list[Record]:
    """So does a debate whose calls were not kept."""
    calls = [{column: call.get(column) for column in OF_A_CALL} for call in row.get(KEPT) or [{}]]
    return _in_context(calls, row, settings)


def of_settings(run: RunManifest) -> Record:
    """The recorded settings, with the agents and rounds in force. Lists and tables become JSON."""
    bound = {key: run.fingerprints[key] for key in ("model", "tools")}
    settings = run.settings | run.shape | bound
    return {
        f"setting_{name}": json.dumps(value) if isinstance(value, list | dict) else value
        for name, value in settings.items()
        if name not in tagged(Tag.INTERNAL)
    }


def _in_context(records: list[Record], row: Mapping[str, Any], settings: Record) -> list[Record]:
    question = {column: row.get(key) for column, key in OF_ITS_QUESTION.items()}
    return [_with_the_datas_own(question | record | settings, row) for record in records]


def _with_the_datas_own(record: Record, row: Mapping[str, Any]) -> Record:
    taken = {*record, "arm", "repeat"}
    others = row.get("metadata", {}).items()
    return record | {f"data_{name}" if name in taken else name: value for name, value in others}
