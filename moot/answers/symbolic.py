"""Ask worker processes whether two LaTeX expressions are equal.

SymPy cannot be interrupted from another thread, and math-verify's own timeouts need the main
thread of a POSIX process. Ending a process works everywhere.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, LifoQueue

from moot.errors import MootError

DEADLINE_SECONDS = 4.0
MAX_WORKERS = 4
_PATIENCE_SECONDS = 0.2  # Waiting this long for a busy worker is cheaper than starting another.
_MAX_REMEMBERED = 65_536

Verdict = Future[bool | None]
"""`None` means that it could not be worked out in time."""


class _Worker:
    """One process, started on first use and again after it has given up."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def ask(self, *expressions: str) -> bool | None:
        reply = self._exchange([DEADLINE_SECONDS, expressions])
        if not reply:
            self.stop()
        return reply == "True" if reply else None

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def start(self) -> None:
        self.stop()
        # As a script it imports nothing of Moot's; -P keeps its neighbours off the import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
        )
        if self._exchange([120, ["1/2", "0.5"]]) != "True":
            self.stop()
            raise MootError(
                "The process that compares LaTeX answers did not start. "
                f'To see why, run: {sys.executable} -c "import math_verify"'
            )

    def _exchange(self, request: object) -> str:
        """The worker's reply; empty if it ended instead."""
        assert self._process and self._process.stdin and self._process.stdout
        try:
            print(json.dumps(request), file=self._process.stdin, flush=True)
        except OSError:
            return ""
        return self._process.stdout.readline().strip()


class _Pool:
    """Workers on threads of their own, so that a slow expression holds up nothing but itself."""

    def __init__(self) -> None:
        self._inherited: list[_Worker] = []
        self.workers: list[_Worker] = []
        self.forget()

    def forget(self) -> None:
        """Start afresh. A forked child has none of the threads, and must leave the pipes alone."""
        self._inherited += self.workers
        self.workers = [_Worker() for _ in range(MAX_WORKERS)]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        self._stopped = list(self.workers)
        self._verdicts: dict[tuple[str, ...], Verdict] = {}
        self._remembering, self._starting = threading.Lock(), threading.Lock()

    def ask(self, *expressions: str) -> Verdict:
        """Whether one expression can be worked out, or two are equal. Each is asked only once."""
        with self._remembering:
            if expressions not in self._verdicts:
                if len(self._verdicts) >= _MAX_REMEMBERED:
                    self._verdicts.clear()
                verdict = self._verdicts[expressions] = Verdict()
                verdict.set_running_or_notify_cancel()  # One waiter cannot cancel it for the rest.
                threading.Thread(
                    target=self._work, args=(expressions, verdict), daemon=True
                ).start()
            return self._verdicts[expressions]

    def stop(self) -> None:
        for worker in self.workers:
            worker.stop()

    def _work(self, expressions: tuple[str, ...], verdict: Verdict) -> None:
        try:
            worker = self._take()
            try:
                verdict.set_result(worker.ask(*expressions))
            finally:
                self._release(worker)
        except Exception as error:  # It is the waiter's to raise, and the next one tries again.
            with self._remembering:
                self._verdicts.pop(expressions, None)
            verdict.set_exception(error)

    def _take(self) -> _Worker:
        with self._starting:  # One starts at a time, and by then another may be free.
            while True:
                any_running = len(self._stopped) < MAX_WORKERS
                with suppress(Empty):
                    worker = self._idle.get(timeout=_PATIENCE_SECONDS * any_running)
                    if worker.is_running:
                        return worker
                    self._release(worker)
                if self._stopped:
                    self._stopped[-1].start()
                    return self._stopped.pop()

    def _release(self, worker: _Worker) -> None:
        if worker.is_running:
            self._idle.put(worker)
        else:
            self._stopped.insert(0, worker)


_pool = _Pool()
ask = _pool.ask
atexit.register(_pool.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.forget)


def same_maths(a: str, b: str) -> bool:
    """Whether two expressions are equal. One that cannot be worked out in time equals nothing."""
    # Each is first tried alone, so that a hopeless one costs one deadline, not one a pair.
    return all(ask(*expressions).result() for expressions in [(a,), (b,), (a, b)])
