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
_MAX_CACHED = 65_536

Verdict = Future[bool | None]
"""`None` means that it could not be worked out in time."""


class _Worker:
    """One worker process, started on first use and again after a timeout."""

    _process: subprocess.Popen[str] | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def ask(self, *expressions: str) -> bool | None:
        if reply := self._exchange([DEADLINE_SECONDS, expressions]):
            return reply == "True"
        self.stop()
        return None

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
        """Send a request and return the reply, which is empty if the process ended."""
        assert self._process and self._process.stdin and self._process.stdout
        try:
            print(json.dumps(request), file=self._process.stdin, flush=True)
        except OSError:
            return ""
        return self._process.stdout.readline().strip()


class _Pool:
    """Runs each request on its own thread, so that a slow expression holds up no other."""

    def __init__(self) -> None:
        self._inherited: list[_Worker] = []
        self.workers: list[_Worker] = []
        self.reset()

    def reset(self) -> None:
        """Reset the pool. A forked child keeps its parent's workers, so as not to close pipes."""
        self._inherited += self.workers
        self.workers = [_Worker() for _ in range(MAX_WORKERS)]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        self._stopped = list(self.workers)
        self._verdicts: dict[tuple[str, ...], Verdict] = {}
        self._cache_lock, self._start_lock = threading.Lock(), threading.Lock()

    def ask(self, *expressions: str) -> Verdict:
        """Whether one expression can be evaluated, or two are equal. Verdicts are cached."""
        with self._cache_lock:
            if expressions in self._verdicts:
                return self._verdicts[expressions]
            if len(self._verdicts) >= _MAX_CACHED:
                self._verdicts.clear()
            verdict = self._verdicts[expressions] = Verdict()
            verdict.set_running_or_notify_cancel()  # One waiter cannot cancel it for the rest.
            threading.Thread(target=self._work, args=(expressions, verdict), daemon=True).start()
            return verdict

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
        except Exception as error:  # The caller raises it, and the next request tries again.
            with self._cache_lock:
                self._verdicts.pop(expressions, None)
            verdict.set_exception(error)

    def _take(self) -> _Worker:
        with self._start_lock:  # One starts at a time, and by then another may be free.
            while True:
                patience = _PATIENCE_SECONDS if len(self._stopped) < MAX_WORKERS else 0
                with suppress(Empty):
                    worker = self._idle.get(timeout=patience)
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
    os.register_at_fork(after_in_child=_pool.reset)


def same_maths(a: str, b: str) -> bool:
    """Whether two expressions are equal. One that cannot be worked out in time equals nothing."""
    # Each is first tried alone, so that a hopeless one costs one deadline, not one a pair.
    return all(ask(*expressions).result() for expressions in [(a,), (b,), (a, b)])
