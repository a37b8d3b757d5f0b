"""Ask the worker process whether two LaTeX expressions are equal.

SymPy cannot be interrupted from another thread, and math-verify's own timeouts need the main
thread of a POSIX process. Ending a process works everywhere.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from moot.errors import MootError

DEADLINE_SECONDS = 4.0


class _Worker:
    """One process, started on first use and again after it has given up."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def ask(self, *expressions: str) -> bool:
        try:
            if self._process is None or self._process.poll() is not None:
                self._start()
            reply = self._exchange([DEADLINE_SECONDS, expressions])
        except BaseException:  # After Ctrl-C, the reply would answer the next question.
            self.stop()
            raise
        if not reply:
            self.stop()
        return reply == "True"

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> None:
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


_worker = _Worker()
_ask = lru_cache(maxsize=65_536)(_worker.ask)
atexit.register(_worker.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_worker.forget)


def same_maths(a: str, b: str) -> bool:
    """Whether two expressions are equal. One that cannot be worked out in time equals nothing."""
    with _worker.lock:
        # Each is first tried alone, so that a hopeless one costs one deadline, not one a pair.
        return _ask(a) and _ask(b) and _ask(a, b)
