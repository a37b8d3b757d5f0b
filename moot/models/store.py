"""The store of finished model calls."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from moot.errors import InputError
from moot.models.model import Reply


class CallStore(Protocol):
    async def get(self, key: str) -> Reply | None: ...

    async def put(self, key: str, reply: Reply) -> None: ...

    def close(self) -> None: ...


class SQLiteStore:
    """A reply is committed as it arrives. One thread does all the reading and writing."""

    def __init__(self, folder: Path) -> None:
        self._thread = ThreadPoolExecutor(1, "moot-store")
        path = folder / "calls.sqlite"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, 60, isolation_level=None, check_same_thread=False)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, reply TEXT NOT NULL);"
            )
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"Cannot keep model calls in {path}: {error}.") from None

    async def get(self, key: str) -> Reply | None:
        row = await self._run("SELECT reply FROM calls WHERE key = ?", key)
        return Reply.model_validate_json(row[0]) if row else None

    async def put(self, key: str, reply: Reply) -> None:
        write = self._run("INSERT OR IGNORE INTO calls VALUES (?, ?)", key, reply.model_dump_json())
        await asyncio.shield(write)  # It is paid for, even if its debate is being cancelled.

    def close(self) -> None:
        self._thread.shutdown()
        self._db.close()

    def _run(self, statement: str, *values: str) -> "asyncio.Future[tuple[str] | None]":
        return asyncio.wrap_future(
            self._thread.submit(lambda: self._db.execute(statement, values).fetchone())
        )
