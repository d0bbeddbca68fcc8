"""Concurrent work that stops without losing what was already paid for."""

import gc
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from time import time

from nextstate.util.errors import Stopped, Unanswered
from nextstate.util.generic import K, R, T
from nextstate.util.workers import Workers

FEW_OBJECTS = 10_000
"""The least for `rare_collection`. It is more than the requests in flight hold."""

stopping = threading.Event()
"""Set by the first Ctrl-C. Long waits and loops watch it, through `pause` and `check_stop`."""
_received: set[int] = set()
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


class OutOfTime(Exception):
    """The work in `until` has passed its deadline."""


def check_stop() -> None:
    """Raise `Stopped` if the user has asked to stop, and `OutOfTime` if a deadline has passed."""
    if stopping.is_set():
        raise Stopped("Interrupted.")
    if (deadline := _deadline.get()) is not None and time() > deadline:
        raise OutOfTime


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Leave the block at the first `check_stop` after a `time()`."""
    token = _deadline.set(deadline)
    try:
        with suppress(OutOfTime):
            yield
    finally:
        _deadline.reset(token)


def pause(seconds: float) -> None:
    """Sleep, but raise `Stopped` as soon as the user asks to stop."""
    stopping.wait(seconds)
    check_stop()


@contextmanager
def graceful_interrupt() -> Iterator[None]:
    """Let the first Ctrl-C or SIGTERM finish the requests in flight; a second leaves at once."""

    def interrupt(number: int, _: object) -> None:
        _received.add(number)
        if stopping.is_set():
            raise KeyboardInterrupt
        stopping.set()

    takes_signals = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if takes_signals else ()
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        stopping.clear()
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def passing_on_sigterm() -> Iterator[None]:
    """For a library call: once its work is stored, raise again a SIGTERM that it caught."""
    _received.clear()
    try:
        yield
    finally:
        if signal.SIGTERM in _received:
            _received.clear()
            signal.raise_signal(signal.SIGTERM)


@contextmanager
def rare_collection(objects: int = 100_000) -> Iterator[None]:
    """Collect garbage less often, for work that makes many long-lived objects.

    Of blocks that overlap, only the first acts: on threads they end in any order.
    """
    usual = gc.get_threshold()
    if usual[0] >= FEW_OBJECTS:
        yield
        return
    gc.set_threshold(objects)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def map_unordered(
    work: Callable[[T], R], items: Iterable[tuple[K, T]], workers: int
) -> Iterator[tuple[K, R | Unanswered]]:
    """Yield (key, result) as results arrive, with at most `workers` items in flight.

    A new item starts only after the caller has dealt with a result, so a kill loses no more than
    `workers` of them. `Unanswered` is yielded as a result. Any other error, or Ctrl-C, ends the
    feeding: what is in flight is still yielded, and then the error is raised.
    """

    if workers > 1:
        with closing(Workers(workers)) as threads:
            yield from map_futures(lambda item: threads.submit(partial(work, item)), items, workers)
        return
    for key, item in items:
        check_stop()
        try:
            result: R | Unanswered = work(item)
        except Unanswered as failure:
            result = failure
        yield key, result


def map_futures(
    start: Callable[[T], Future[R]], items: Iterable[tuple[K, T]], most: int
) -> Iterator[tuple[K, R | Unanswered]]:
    """As `map_unordered`, for work that `start` sets going elsewhere."""
    done: queue.SimpleQueue[Future[R]] = queue.SimpleQueue()
    in_flight: dict[Future[R], K] = {}
    items = iter(items)
    failure: BaseException | None = None
    while True:
        try:
            while failure is None and len(in_flight) < most and (job := next(items, None)):
                check_stop()
                future = start(job[1])
                in_flight[future] = job[0]
                future.add_done_callback(done.put)
        except Exception as error:
            failure = error
        if not in_flight:
            break
        future = _next_result(done)
        key, raised = in_flight.pop(future), future.exception()
        if raised is None or isinstance(raised, Unanswered):
            yield key, raised or future.result()
        elif failure is None:
            failure = raised
    if failure is not None:
        raise failure


def _next_result(done: "queue.SimpleQueue[R]") -> R:
    while not stopping.is_set():
        with suppress(queue.Empty):
            return done.get(timeout=0.5)
    try:
        return done.get(timeout=1)
    except queue.Empty:
        print("Waiting for the requests in flight. Ctrl-C again leaves at once.", file=sys.stderr)
        return done.get()
