"""The one thread on which a process makes all its requests, as tasks of an event loop.

With a thread for each request, handing Python's lock around costs about as much as the requests.
Tasks give way only at `await`, so what they share needs no locks.
"""

import asyncio
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import closing
from functools import cache
from typing import TypeVarTuple

from nextstate.util.generic import T
from nextstate.util.workers import Workers

if sys.platform == "win32":
    from asyncio import ProactorEventLoop as SystemLoop
else:
    from asyncio import SelectorEventLoop as SystemLoop

_Arguments = TypeVarTuple("_Arguments")

_POLL_SECONDS = 0.2
"""Seconds between a waiting task's looks at whether the run must stop."""
_THREAD = "nextstate requests"
_STARTING = threading.Lock()
_waiting: list[asyncio.Future[None]] = []


class Tasks:
    """One model's tasks. Any other thread may start them."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[object]] = set()
        self._used = False

    def start(self, work: Coroutine[None, None, T]) -> Future[T]:
        self._used = True
        with _STARTING:
            loop = _loop_of(os.getpid())
        return asyncio.run_coroutine_threadsafe(self._tracked(work), loop)

    def run(self, work: Coroutine[None, None, T]) -> T:
        return self.start(work).result()

    def close(self, last: Callable[[], Awaitable[None]]) -> None:
        """Cancel those that are still running, and after they have ended do one last thing."""
        # The collector may close a model at the exit, when the thread is gone, or on the thread.
        if self._used and not sys.is_finalizing():
            closed = self.start(self._close(last))
            if threading.current_thread().name != _THREAD:
                closed.result()

    async def _tracked(self, work: Coroutine[None, None, T]) -> T:
        task = asyncio.current_task()
        assert task
        self._running.add(task)
        try:
            return await work
        finally:
            self._running.remove(task)

    async def _close(self, last: Callable[[], Awaitable[None]]) -> None:
        others = [task for task in self._running if task is not asyncio.current_task()]
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await last()


async def wait_until(ready: Callable[[], object], check: Callable[[], None]) -> None:
    """Look again after each `wake`. Meanwhile, `check` raises if the run must stop."""
    while not ready():
        _waiting.append(woken := asyncio.get_running_loop().create_future())
        try:
            await asyncio.wait([woken], timeout=_POLL_SECONDS)
        finally:
            if not woken.done():
                _waiting.remove(woken)
        check()


def wake() -> None:
    """Say that a task has given up something that others may wait for."""
    for woken in _waiting:
        woken.set_result(None)
    _waiting.clear()


class _Loop(SystemLoop):
    """Does blocking work, such as looking up a host, on daemon threads.

    An executor takes no work once the main thread has ended, though a run may go on in another.
    """

    def run_in_executor(
        self, executor: object, func: Callable[[*_Arguments], T], *args: *_Arguments
    ) -> asyncio.Future[T]:
        with closing(Workers()) as thread:
            return asyncio.wrap_future(thread.submit(lambda: func(*args)), loop=self)


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """A forked process has no thread of its parent's, and so needs a loop of its own."""
    _waiting.clear()
    loop = _Loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop
