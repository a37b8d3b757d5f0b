"""What CMAD keeps without weights: strategies, and training questions to find the nearest of."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from moot.files import read_lines, write_lines
from moot.learned.cmad.diversity import flat_index
from moot.learned.embedding import embed
from moot.records import Problem

ENTRIES = "entries.jsonl"
NEIGHBOURS = 3
"""How many solved questions one agent is shown."""

_lock = threading.Lock()  # A GPU index is not safe in threads.


class WorkedExample(BaseModel):
    """A training question, with an agent's right solution of it."""

    model_config = ConfigDict(frozen=True)

    key: str
    """The question's `Problem.key`."""
    text: str


class Strategy(BaseModel):
    """A way to work that suits a whole task. With none of its parts, it is the plain prompt."""

    model_config = ConfigDict(frozen=True)

    text: str = ""
    example: WorkedExample | None = None
    neighbours: bool = False
    """Whether the agent is also shown solved questions that are like its own."""

    def example_for(self, question: str) -> str:
        """The worked example, unless it is of this very question."""
        return self.example.text if self.example and self.example.key != _key(question) else ""

    def __str__(self) -> str:
        if self.example:
            return f"(a worked example) {' '.join(self.example.text.split())}"
        if self.neighbours:
            return f"{self.text} (with solved neighbours)" if self.text else "(solved neighbours)"
        return self.text or "(the plain prompt)"


PLAIN = Strategy()


class Library:
    """Training questions in a FAISS index. Each entry has an `answer`, or else `strategies`."""

    def __init__(self, folder: Path, embedder: str) -> None:
        from safetensors.numpy import load_file

        self.entries = list(read_lines(folder / ENTRIES))
        vectors = load_file(folder / "questions.safetensors")["vectors"]
        self._index = flat_index(vectors.shape[1], len(vectors))
        self._index.add(vectors)
        self._embedder = embedder

    @staticmethod
    def write(folder: Path, entries: Sequence[dict[str, Any]], embedder: str) -> None:
        from safetensors.numpy import save_file

        vectors = embed([entry["question"] for entry in entries], embedder)
        save_file({"vectors": vectors}, folder / "questions.safetensors")
        write_lines(folder / ENTRIES, entries)

    def nearest(self, question: str, count: int) -> list[dict[str, Any]]:
        """The entries of the most similar questions, the nearest first."""
        query = embed([question], self._embedder)
        with _lock:
            _, found = self._index.search(query, min(count, len(self.entries)))
        return [self.entries[position] for position in found[0]]

    def neighbours(self, question: str, agents: int) -> list[list[dict[str, Any]]]:
        """The nearest other questions, dealt to the agents in turn, the nearest first."""
        own, count = _key(question), NEIGHBOURS * agents
        found = self.nearest(question, count + 1)
        others = [entry for entry in found if _key(entry["question"]) != own]
        return [others[agent:count:agents] for agent in range(agents)]


def _key(question: str) -> str:
    return Problem(id="", question=question).key


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):  # The thread that held the lock is not in a forked child.
    os.register_at_fork(after_in_child=_renew_lock)
