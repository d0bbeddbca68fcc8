"""Work on every core or on a Ray cluster, with the results in order and few of them waiting."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from multiprocessing.connection import Connection

from nextstate.util.errors import Stopped
from nextstate.util.generic import R, T
from nextstate.util.parallel import check_stop, stopping

_FEWEST_JOBS = 8
"""Fewer jobs than this are done before a process would have started."""
_AHEAD = 3
"""Jobs handed out for each worker, so that one slow job does not leave the others idle."""
_MOST_ON_WINDOWS = 61
"""`ProcessPoolExecutor` refuses more there."""


def cores() -> int:
    """How many cores this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def at_once(jobs: int, workers: int | None) -> int:
    """How many of so many jobs `spread` runs side by side."""
    return 1 if jobs < _FEWEST_JOBS else workers or cores()


def spread(
    work: Callable[[T], R], jobs: Iterable[T], workers: int | None = None, ray: str | None = None
) -> Generator[R, None, None]:
    """`map(work, jobs)`. All three of work, jobs and results must be picklable."""
    if ray is not None:
        from nextstate.util.cluster import Cluster

        with Cluster(ray, work) as cluster:
            yield from cluster.map(jobs)
        return
    jobs = iter(jobs)
    workers = workers or cores()
    first = list(islice(jobs, _FEWEST_JOBS))
    if at_once(len(first), workers) == 1:
        yield from map(work, chain(first, jobs))
        return
    waiting: deque[Future[R]] = deque()
    with closing(ProcessPool(workers, "--workers")) as pool:
        for job in chain(first, jobs):
            waiting.append(pool.submit(work, job))
            if len(waiting) == _AHEAD * pool.workers:
                yield pool.result(waiting.popleft())
        while waiting:
            yield pool.result(waiting.popleft())


class ProcessPool:
    """Worker processes, which any thread may use. `flag` is the one that sets their number."""

    def __init__(self, workers: int, flag: str) -> None:
        self.workers = min(workers, _MOST_ON_WINDOWS) if sys.platform == "win32" else workers
        self._died = f"A worker process died. If memory ran out, lower {flag}."
        # Not forked: the progress bar runs on a thread, and a fork could copy its held lock.
        context = multiprocessing.get_context("spawn")
        self._listening, self._keep_running = context.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(self.workers, context, _start_worker, (self._listening,))

    def submit(self, work: Callable[[T], R], job: T) -> Future[R]:
        """Have a worker call `work(job)`. Long work must call `check_stop` now and then."""
        try:
            with _interrupts_held():
                return self._pool.submit(work, job)
        except BrokenProcessPool:
            raise Stopped(self._died) from None

    def result(self, future: Future[R]) -> R:
        """Wait for a job, unless the user asks to stop."""
        while not wait([future], timeout=0.1).done:
            check_stop()
        try:
            return future.result()
        except BrokenProcessPool:
            raise Stopped(self._died) from None

    def close(self) -> None:
        """Stop the jobs that are left, and wait until the workers have gone."""
        self._keep_running.close()
        self._pool.shutdown(cancel_futures=True)
        self._listening.close()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process started here inherits the mask, so Ctrl-C cannot catch it while it imports."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(listening: Connection) -> None:
    """Leave Ctrl-C to the parent. Stop when it closes the pipe, and end with it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch_parent() -> None:
        with suppress(EOFError, OSError):
            listening.recv_bytes()
        stopping.set()
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()
