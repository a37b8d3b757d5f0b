"""The store of finished model calls."""

import asyncio
import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol
from weakref import WeakSet

from pydantic import ValidationError

from moot.bridge import PerProcess
from moot.errors import InputError, StoreError
from moot.models.replies import Reply

VERSION = 1

_stores: "WeakSet[SQLiteStore]" = WeakSet()
_forking: "list[SQLiteStore]" = []


class CallStore(Protocol):
    async def get(self, key: str) -> Reply | None: ...

    async def put(self, key: str, reply: Reply) -> None: ...

    def close(self) -> None: ...


class SQLiteStore:
    """Replies in SQLite, each committed as it arrives. One thread does all the I/O."""

    def __init__(self, folder: Path) -> None:
        self._thread = PerProcess(lambda: ThreadPoolExecutor(1, "moot-store"))
        self._path = folder.absolute() / "calls.sqlite"
        self._in_use = threading.Lock()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._db: sqlite3.Connection | None = self._connect()
            self.version = _version(self._db)
        except (OSError, sqlite3.Error) as error:
            raise InputError(self._problem(error)) from None
        _stores.add(self)

    async def get(self, key: str) -> Reply | None:
        row = await self._run("SELECT reply FROM calls WHERE key = ?", key)
        try:
            reply = Reply.model_validate_json(row[0]) if row else None
        except ValidationError:
            raise StoreError(self._problem("a stored reply is damaged")) from None
        return None if reply is None or reply.is_empty else reply

    async def put(self, key: str, reply: Reply) -> None:
        row = key, reply.model_dump_json(exclude_defaults=True)
        write = self._run("INSERT OR REPLACE INTO calls VALUES (?, ?)", *row)
        await asyncio.shield(write)  # It is paid for, even if its debate is being cancelled.

    def close(self) -> None:
        self._thread.get().shutdown()
        self._disconnect()

    def _run(self, statement: str, *values: str) -> "asyncio.Future[tuple[str] | None]":
        def execute() -> tuple[str] | None:
            try:
                with self._in_use:
                    self._db = self._db or self._connect()
                    row: tuple[str] | None = self._db.execute(statement, values).fetchone()
            except sqlite3.Error as error:
                raise StoreError(self._problem(error)) from None
            return row

        return asyncio.wrap_future(self._thread.get().submit(execute))

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self._path, 60, isolation_level=None, check_same_thread=False)
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, reply TEXT NOT NULL);"
        )
        return db

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _problem(self, cause: object) -> str:
        return (
            f"Cannot keep model calls in {self._path}: {' '.join(str(cause).split())[:200]}. "
            "If the disk is full, free some of it; if the file is damaged, move it away."
        )


def _version(db: sqlite3.Connection) -> int:
    """Return the store's format version, first setting it if the store is new."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version or db.execute("SELECT 1 FROM calls LIMIT 1").fetchone():
        return version
    db.execute(f"PRAGMA user_version = {VERSION}")
    return VERSION


def _before_fork() -> None:
    """Close every connection before a fork, since one that crosses it breaks SQLite's locks."""
    for store in list(_stores):
        store._in_use.acquire()
        _forking.append(store)
        store._disconnect()


def _after_fork() -> None:
    while _forking:
        _forking.pop()._in_use.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
