"""A run's winning replies, with the prompts that they answered, as chats to fine-tune on."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import multimode
from typing import Any, Literal, get_args

from pydantic import BaseModel

from moot.errors import InputError, unknown
from moot.evaluation.kept_calls import last_calls, place_of, require_kept
from moot.files import digest, with_receipt, write_lines
from moot.storage.manifests import read_run
from moot.storage.rows import LOG, Row, read_rows

Winning = Literal["vote", "gold"]
MEANINGS = {"vote": "gave the answer that won the vote", "gold": "were graded right"}


class ChatExport(BaseModel):
    """What `Evaluation.export` wrote, and what it left out."""

    path: Path
    winning: Winning
    written: int = 0
    wrong: int = 0
    """Written replies that won the vote, but were graded wrong."""
    with_history: int = 0
    """Written chats whose prompts hold assistant turns, which may be wrong ones."""
    left_out: dict[str, int] = {}
    """The number of replies for each reason."""
    failed_debates: int = 0

    def summary(self) -> str:
        lines = [f"Wrote {self.written:,} replies that {MEANINGS[self.winning]} to {self.path}."]
        if self.wrong:
            lines.append(f"{self.wrong:,} were graded wrong. --winning gold takes only right ones.")
        if self.with_history:
            lines.append(
                f"{self.with_history:,} follow earlier assistant turns. Those have weight 0, which "
                "OpenAI obeys and TRL does not. --first-round takes no later round's replies."
            )
        return "\n".join(lines + self.omissions())

    def omissions(self) -> list[str]:
        lines = [f"Left out, {why}: {count:,}." for why, count in self.left_out.items()]
        failed = f"Debates that ended in an error, and have no replies: {self.failed_debates:,}."
        return [*lines, failed] if self.failed_debates else lines


def export(folder: Path, path: Path, winning: Winning, first_round: bool) -> ChatExport:
    if winning not in get_args(Winning):
        raise unknown("meaning of winning", winning, get_args(Winning))
    if path.suffix != ".jsonl" or path.name == LOG or path.is_dir():
        raise InputError(f"Export to a .jsonl file that is not named {LOG}, not to {path}.")
    require_kept(folder)
    found = ChatExport(path=path, winning=winning)
    with with_receipt(path, "an export"):
        write_lines(path, _chats(folder, found, first_round))
    return found


def as_chat(prompt: list[dict[str, Any]], reply: str) -> dict[str, Any]:
    """A chat to fine-tune on. The prompt's assistant turns get weight 0, so are not learned."""
    context = [turn | ({"weight": 0} if turn["role"] == "assistant" else {}) for turn in prompt]
    return {"messages": [*context, {"role": "assistant", "content": reply}]}


def stored_winner(row: Row, by_count: bool) -> int | None:
    """The group whose answer won, if it is known.

    An open answer may have been reworded, and then only a plain majority shows whose it was.
    """
    voters = [turn for turn in row["turns"] if turn["group"] is not None and turn["chosen"]]
    if row["answer"] is None or not voters:
        return None
    for turn in reversed(voters):
        if row["answer"] in (turn["answer"], turn["text"]):
            return int(turn["group"])
    is_open = all(turn["answer"] is None for turn in voters)
    if not (is_open and by_count) or row["stop_reason"] == "escalated":
        return None
    last = max(turn["round"] for turn in voters)
    largest = multimode(turn["group"] for turn in voters if turn["round"] == last)
    return int(largest[0]) if len(largest) == 1 else None


def _chats(folder: Path, found: ChatExport, first_round: bool) -> Iterator[dict[str, Any]]:
    """Yield the chats, counting them in `found`. Raises if there are none, to spare the file."""
    by_count = read_run(folder).settings.get("vote") == "majority"
    seen: set[str] = set()
    left_out: Counter[str] = Counter()
    for row in read_rows(folder):
        found.failed_debates += bool(row["error"])
        winner, calls = stored_winner(row, by_count), last_calls(row)
        for turn in row["turns"]:
            call = calls.get(place_of(turn))
            has_won = winner is not None and turn["group"] == winner
            grade = turn.get("correct", row["correct"] if has_won else None)
            why = "as from a later round" if first_round and turn["round"] > 1 else None
            why = why or _unusable(turn) or _not_winning(found.winning, winner, has_won, grade)
            if why or not call:
                left_out[why or "as their prompts were not kept"] += 1
            elif call["attachments"]:
                left_out["as their prompts had images or files"] += 1
            elif (key := digest(chat := as_chat(call["prompt"], call["text"]))) in seen:
                left_out["as the same prompt and reply again"] += 1
            else:
                seen.add(key)
                found.written += 1
                found.wrong += grade is False
                found.with_history += any(said["role"] == "assistant" for said in call["prompt"])
                yield chat
    found.left_out = dict(left_out.most_common())
    if not found.written:
        raise InputError(" ".join([f"{folder} has no reply to export.", *found.omissions()]))


def _unusable(turn: Row) -> str | None:
    if turn["error"] or turn.get("rejected") or not turn["text"]:
        return "as failed, empty or rejected"
    if turn["cut_off"]:
        return "as cut off"
    return "as calling tools" if turn.get("tool_calls") or turn.get("proposed") else None


def _not_winning(
    winning: Winning, winner: int | None, has_won: bool, grade: bool | None
) -> str | None:
    if winning == "gold":
        return {True: None, False: "as graded wrong", None: "as not graded"}[grade]
    if winner is None:
        return "as no reply of their debate is known to have won"
    return None if has_won else "as not giving the answer that won"
