"""A stored run as a DataFrame, with a row for each question, turn or call."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from moot.errors import unknown
from moot.evaluation.kept_calls import KEPT, last_calls, place_of, require_kept
from moot.settings import Tag, tagged
from moot.storage.manifests import RunManifest, read_run
from moot.storage.rows import Row, read_rows

if TYPE_CHECKING:
    import pandas as pd

Unit = Literal["question", "turn", "call"]
Record = dict[str, Any]

QUESTION_COLUMNS = (
    *("id", "question", "gold", "answer", "correct", "error"),
    *("agreement", "stop_reason", "reply"),
)
USAGE_COLUMNS = ("calls", "input_tokens", "output_tokens")
VERDICT_COLUMNS = ("backing", "confidence", "deferred", "cost")
TURN_COLUMNS = (
    *("round", "agent", "sample", "chosen", "escalated", "model", "role", "strategy"),
    *("text", "answer", "correct", "stated_confidence", "cut_off", "rejected", "error"),
    *USAGE_COLUMNS,
)
CALL_COLUMNS = (
    *("template", "round", "agent", "sample", "of_turn", "model", "prompt", "attachments"),
    *("thought", "thinking", "text", "tool_calls", "cut_off", "input_tokens", "output_tokens"),
)
CONTEXT_COLUMNS = {
    **{name: name for name in ("id", "question", "gold")},
    **{f"final_{name}": name for name in ("answer", "correct", "error")},
}
TYPES = {
    **dict.fromkeys(("correct", "final_correct", "chosen", "escalated", "cut_off"), "boolean"),
    **dict.fromkeys(("of_turn", "thought"), "boolean"),
    **dict.fromkeys(("round", "agent", "sample", *USAGE_COLUMNS), "Int64"),
}


def frame_of(folder: Path, by: Unit) -> "pd.DataFrame":
    import pandas as pd

    if by not in get_args(Unit):
        raise unknown("kind of row", by, get_args(Unit))
    if by == "call":
        require_kept(folder)
    if by == "question":
        records = {row["index"]: [_question_record(row)] for row in read_rows(folder)}
        columns = [*QUESTION_COLUMNS, *USAGE_COLUMNS]
    else:
        settings = _settings_record(read_run(folder))
        records_of = _turn_records if by == "turn" else _call_records
        records = {row["index"]: records_of(row, settings) for row in read_rows(folder)}
        columns = [*CONTEXT_COLUMNS, *(TURN_COLUMNS if by == "turn" else CALL_COLUMNS)]
    ordered = [record for index in sorted(records) for record in records[index]]
    frame = pd.DataFrame(ordered, columns=None if ordered else columns)
    return frame.astype({name: TYPES[name] for name in columns if name in TYPES})


def _question_record(row: Row) -> Record:
    record = {column: row.get(column) for column in QUESTION_COLUMNS}
    record |= {column: row.get("usage", {}).get(column) for column in USAGE_COLUMNS}
    record |= {column: row.get(column) for column in VERDICT_COLUMNS}
    return _with_metadata(record, row)


def _turn_records(row: Row, settings: Record) -> list[Record]:
    """A record for each turn, or a blank one for a debate that failed before any."""
    turns = [{column: turn.get(column) for column in TURN_COLUMNS} for turn in row["turns"] or [{}]]
    if KEPT in row:
        calls = last_calls(row)
        for turn in turns:
            call = calls.get(place_of(turn), {})
            turn |= {column: call.get(column) for column in ("prompt", "thinking")}
    return _in_context(turns, row, settings)


def _call_records(row: Row, settings: Record) -> list[Record]:
    """A record for each kept call, or a blank one for a debate that kept none."""
    calls = [
        {column: call.get(column) for column in CALL_COLUMNS} for call in row.get(KEPT) or [{}]
    ]
    return _in_context(calls, row, settings)


def _settings_record(run: RunManifest) -> Record:
    """The recorded settings, with the agents and rounds in force. Lists and tables become JSON."""
    bound = {key: run.fingerprints[key] for key in ("model", "tools")}
    settings = run.settings | run.shape | bound
    return {
        f"setting_{name}": json.dumps(value) if isinstance(value, list | dict) else value
        for name, value in settings.items()
        if name not in tagged(Tag.INTERNAL)
    }


def _in_context(records: list[Record], row: Row, settings: Record) -> list[Record]:
    question = {column: row.get(key) for column, key in CONTEXT_COLUMNS.items()}
    return [_with_metadata(question | record | settings, row) for record in records]


def _with_metadata(record: Record, row: Row) -> Record:
    taken = {*record, "arm", "repeat"}
    others = row.get("metadata", {}).items()
    return record | {f"data_{name}" if name in taken else name: value for name, value in others}
