"""The thread that owns one embedded model."""

import atexit
import threading
from queue import SimpleQueue

from moot.models.embedded.jobs import Job, Weights


class Worker:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="moot-model", daemon=True)
        self._thread.start()
        atexit.register(self.stop)  # Exiting in the middle of a torch call aborts the process.

    def submit(self, job: Job) -> None:
        self._jobs.put(job)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self._stopping.set()
        self._jobs.put(None)
        self._thread.join(timeout=30)

    def _serve(self) -> None:
        batcher = None
        while (job := self._jobs.get()) is not None:
            try:
                if batcher is None:
                    from moot.models.embedded.batcher import Batcher

                    batcher = Batcher(self._weights, self._jobs, self._stopping)
                batcher.run(job)
            except Exception as error:
                job.finish(error)
            if self._stopping.is_set():
                return
