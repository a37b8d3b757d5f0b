"""Selected strategies, found by how like a new question theirs is."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file, save_file

from moot.files import read_lines, write_lines
from moot.learned.cmad.diversity import flat_index
from moot.learned.embedding import embed

SHOWN = 2

_lock = threading.Lock()  # A GPU index is not safe in threads.


class Library:
    """Stored strategies, searchable by question. Entries have a `question` and `strategies`."""

    def __init__(self, folder: Path, embedder: str) -> None:
        self.entries = list(read_lines(folder / "entries.jsonl"))
        vectors = load_file(folder / "questions.safetensors")["vectors"]
        self._index = flat_index(vectors.shape[1], len(vectors))
        self._index.add(vectors)
        self._embedder = embedder

    @staticmethod
    def write(folder: Path, entries: Sequence[dict[str, Any]], embedder: str) -> None:
        vectors = embed([entry["question"] for entry in entries], embedder)
        save_file({"vectors": vectors}, folder / "questions.safetensors")
        write_lines(folder / "entries.jsonl", entries)

    def nearest(self, question: str) -> list[dict[str, Any]]:
        """The entries of the most similar questions, the nearest last."""
        query = embed([question], self._embedder)
        with _lock:
            _, found = self._index.search(query, min(SHOWN, len(self.entries)))
        return [self.entries[position] for position in found[0][::-1]]


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):  # The thread that held the lock is not in a forked child.
    os.register_at_fork(after_in_child=_renew_lock)
