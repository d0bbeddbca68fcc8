"""Threads that take jobs from a queue, in order."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from nextstate.util.errors import UserCodeError
from nextstate.util.generic import R


class Workers:
    """Daemons, unlike an executor's threads: work that hangs must not hold up an exit."""

    def __init__(self, count: int = 1) -> None:
        self._count = count
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], object]] | None]
        self._jobs = queue.SimpleQueue()
        for _ in range(count):
            threading.Thread(target=self._work, daemon=True).start()

    def submit(self, work: Callable[[], R]) -> Future[R]:
        future: Future[R] = Future()
        self._jobs.put((future, work))
        return future

    def close(self) -> None:
        """The threads end after the work that is already submitted."""
        for _ in range(self._count):
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            future, work = job
            if not future.set_running_or_notify_cancel():
                continue
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
            except BaseException as error:  # A user's `sys.exit` would end the event loop.
                future.set_exception(UserCodeError(f"The code raised {error!r}."))
