"""Work on every core or on a Ray cluster, with the results in order and few of them waiting."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

from nextstate.errors import Stopped

T = TypeVar("T")
R = TypeVar("R")

_WORTH_PROCESSES = 8
"""Fewer jobs than this are done before a process would have started."""
_AHEAD = 3
"""Jobs handed out for each worker, so that one slow job does not leave the others idle."""


def cores() -> int:
    """How many cores this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def spread(
    work: Callable[[T], R], jobs: Iterable[T], workers: int | None = None, ray: str | None = None
) -> Generator[R, None, None]:
    """`map(work, jobs)`. All three of work, jobs and results must be picklable."""
    if ray is not None:
        from nextstate.cluster import Cluster

        with Cluster(ray, work) as cluster:
            yield from cluster.map(jobs)
        return
    jobs, workers = iter(jobs), workers or cores()
    first = list(islice(jobs, _WORTH_PROCESSES))
    if workers == 1 or len(first) < _WORTH_PROCESSES:
        yield from map(work, chain(first, jobs))
    else:
        yield from _on_processes(work, chain(first, jobs), workers)


def _on_processes(work: Callable[[T], R], jobs: Iterator[T], workers: int) -> Iterator[R]:
    # Spawned, not forked: the progress bar runs on a thread, and a fork could copy its held lock.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), serve_parent)
    waiting: deque[Future[R]] = deque()
    try:
        for job in jobs:
            with interrupts_held():
                waiting.append(pool.submit(work, job))
            if len(waiting) == _AHEAD * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool:
        raise Stopped("A worker process died. If memory ran out, lower --workers.") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def interrupts_held() -> Iterator[None]:
    """A process started here inherits the mask, so Ctrl-C cannot catch it while it imports."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
