"""Concurrent work that stops without losing what was already paid for."""

import gc
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from time import time

from nextstate.util.errors import Stopped, Unanswered
from nextstate.util.generic import K, R, T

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
def rare_collection() -> Iterator[None]:
    """Collect garbage less often, for work that makes many long-lived objects."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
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

    def attempt(item: T) -> R | Unanswered:
        try:
            return work(item)
        except Unanswered as failure:
            return failure

    if workers > 1:
        yield from _on_threads(attempt, iter(items), workers)
        return
    for key, item in items:
        check_stop()
        yield key, attempt(item)


def _on_threads(
    work: Callable[[T], R], items: Iterator[tuple[K, T]], workers: int
) -> Iterator[tuple[K, R]]:
    # Daemon threads, not an executor: a second Ctrl-C must not wait for a hung request.
    todo: queue.SimpleQueue[tuple[K, T] | None] = queue.SimpleQueue()
    done: queue.SimpleQueue[tuple[K, R] | BaseException] = queue.SimpleQueue()

    def serve() -> None:
        while (job := todo.get()) is not None:
            try:
                done.put((job[0], work(job[1])))
            except BaseException as error:
                done.put(error)

    threads = in_flight = 0
    failure: BaseException | None = None
    try:
        while True:
            try:
                while failure is None and in_flight < workers and (job := next(items, None)):
                    check_stop()
                    todo.put(job)
                    in_flight += 1
                    if threads < in_flight:
                        threading.Thread(target=serve, daemon=True).start()
                        threads += 1
            except Exception as error:
                failure = error
            if not in_flight:
                break
            result = _next_result(done)
            in_flight -= 1
            if not isinstance(result, BaseException):
                yield result
            elif failure is None:
                failure = result
    finally:
        for _ in range(threads):
            todo.put(None)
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
