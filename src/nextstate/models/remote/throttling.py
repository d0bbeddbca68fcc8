"""When a request may go: within the rates, as the server allows, and once its prefix is cached."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from nextstate.models.remote.errors import RequestError

_POLL_SECONDS = 0.2
"""Seconds between a waiting thread's looks at whether the run must stop."""
_PREFIX_LIFE = 240.0
_MOST_PREFIXES = 4096


class RateLimiter:
    """Spreads requests or tokens evenly over the minute. With no rate, nothing waits."""

    def __init__(self, per_minute: float | None) -> None:
        self._seconds_each = 60 / per_minute if per_minute else 0.0
        self._lock = threading.Lock()
        self._free_at = 0.0

    def book(self, amount: float) -> float:
        """Take a turn, and give the seconds until it comes."""
        with self._lock:
            now = time.monotonic()
            start = max(now, self._free_at)
            self._free_at = start + amount * self._seconds_each
            return start - now

    def correct(self, extra: float) -> None:
        """Allow for a request that took more, or less, than was booked."""
        with self._lock:
            self._free_at += extra * self._seconds_each


class ConcurrencyLimiter:
    """How many requests are in flight: fewer when too many fail, and slowly more with success."""

    def __init__(self, most: int, check: Callable[[], None]) -> None:
        self._most = most
        self._check = check
        self._size = float(most)
        self._used = 0
        self._cuts = 0
        self._owner: int | None = None
        self._changed = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._changed:
            while self._used >= int(self._size) or not (self._owner is None or self.is_mine()):
                self._changed.wait(_POLL_SECONDS)
                self._check()
            self._used += 1
            cuts = self._cuts
        growth = 0.0
        throttled = False
        try:
            yield
            growth = 0.1
        except RequestError as error:
            throttled = error.limits_rate
            raise
        finally:
            with self._changed:
                # Requests that left before the last cut say nothing about the present size.
                if throttled and cuts == self._cuts:
                    self.shrink()
                self._size = min(self._most, self._size + growth)
                self._used -= 1
                self._changed.notify(2 if self._owner is None else self._most)

    def shrink(self) -> None:
        with self._changed:
            self._size = max(1.0, self._size * 0.7)
            self._cuts += 1

    def is_mine(self) -> bool:
        return self._owner == threading.get_ident()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Wait for the requests in flight, and keep back those of every other thread."""
        try:
            with self._changed:
                while not self.is_mine() or self._used:
                    if self._owner is None:
                        self._owner = threading.get_ident()
                    else:
                        self._changed.wait(_POLL_SECONDS)
                        self._check()
            yield
        finally:
            with self._changed:
                if self.is_mine():
                    self._owner = None
                    self._changed.notify_all()


class PrefixWarmer:
    """Lets one request with a new prefix finish first, so that the others find it cached."""

    def __init__(self, check: Callable[[], None]) -> None:
        self._check = check
        self._changed = threading.Condition()
        self._warming: set[int] = set()
        self._last_used: dict[int, float] = {}

    @contextmanager
    def turn(self, prefixes: Sequence[int]) -> Iterator[None]:
        """A failed attempt opens the way too: a bad prompt must not hold up the rest."""
        with self._changed:
            while not self._warming.isdisjoint(prefixes):
                self._changed.wait(_POLL_SECONDS)
                self._check()
            stale = time.monotonic() - _PREFIX_LIFE
            cold = {prefix for prefix in prefixes if self._last_used.get(prefix, stale) <= stale}
            self._warming |= cold
        try:
            yield
        finally:
            with self._changed:
                if len(self._last_used) > _MOST_PREFIXES:
                    self._last_used.clear()
                self._last_used |= dict.fromkeys(prefixes, time.monotonic())
                if cold:
                    self._warming -= cold
                    self._changed.notify_all()
