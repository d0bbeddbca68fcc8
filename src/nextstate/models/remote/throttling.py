"""When a request may go: within the rates, as the server allows, and once its prefix is cached."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from nextstate.models.remote.errors import RequestError
from nextstate.models.remote.loop import wait_until, wake

_PREFIX_LIFE = 240.0
_MOST_PREFIXES = 4096


class RateLimiter:
    """Spreads requests or tokens evenly over the minute. With no rate, nothing waits."""

    def __init__(self, per_minute: float | None) -> None:
        self._seconds_each = 60 / per_minute if per_minute else 0.0
        self._free_at = 0.0

    def book(self, amount: float) -> float:
        """Take a turn, and give the seconds until it comes."""
        now = time.monotonic()
        start = max(now, self._free_at)
        self._free_at = start + amount * self._seconds_each
        return start - now

    def correct(self, extra: float) -> None:
        """Allow for a request that took more, or less, than was booked."""
        self._free_at += extra * self._seconds_each


class ConcurrencyLimiter:
    """How many requests are in flight: fewer when too many fail, and slowly more with success."""

    def __init__(self, most: int, check: Callable[[], None]) -> None:
        self._most = most
        self._check = check
        self._size = float(most)
        self._used = 0
        self._cuts = 0
        self._owner: asyncio.Task[object] | None = None

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        await wait_until(
            lambda: self._used < int(self._size) and (not self._owner or self.is_mine()),
            self._check,
        )
        self._used += 1
        cuts = self._cuts
        try:
            yield
            self._size = min(self._most, self._size + 0.1)
        except RequestError as error:
            # Requests that left before the last cut say nothing about the present size.
            if error.limits_rate and cuts == self._cuts:
                self.shrink()
            raise
        finally:
            self._used -= 1
            wake()

    def shrink(self) -> None:
        self._size = max(1.0, self._size * 0.7)
        self._cuts += 1

    def is_mine(self) -> bool:
        return self._owner is asyncio.current_task()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        """Wait for the requests in flight, and keep back those of every other task."""
        await wait_until(lambda: not self._owner, self._check)
        self._owner = asyncio.current_task()
        try:
            await wait_until(lambda: not self._used, self._check)
            yield
        finally:
            self._owner = None
            wake()


class PrefixWarmer:
    """Lets one request with a new prefix finish first, so that the others find it cached."""

    def __init__(self, check: Callable[[], None]) -> None:
        self._check = check
        self._warming: set[int] = set()
        self._last_used: dict[int, float] = {}

    @asynccontextmanager
    async def turn(self, prefixes: Sequence[int]) -> AsyncIterator[None]:
        """A failed attempt opens the way too: a bad prompt must not hold up the rest."""
        await wait_until(lambda: self._warming.isdisjoint(prefixes), self._check)
        stale = time.monotonic() - _PREFIX_LIFE
        cold = {prefix for prefix in prefixes if self._last_used.get(prefix, stale) <= stale}
        self._warming |= cold
        try:
            yield
        finally:
            if len(self._last_used) > _MOST_PREFIXES:
                self._last_used.clear()
            self._last_used |= dict.fromkeys(prefixes, time.monotonic())
            self._warming -= cold
            wake()
