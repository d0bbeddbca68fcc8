"""The episodes that a server has open: their keys, limits, threads and injected faults."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from http import HTTPStatus
from random import Random
from typing import Any

from msgspec import Struct

from nextstate.agents.episode import Episode, ToolReply, error_reply
from nextstate.agents.server.recording import CallLog
from nextstate.agents.tool_host import ToolHost
from nextstate.core.json_values import hash_bytes
from nextstate.util.errors import CapReached, NextstateError, Refused
from nextstate.util.parallel import stopping
from nextstate.util.workers import Workers

FAULT = error_reply("the service is temporarily unavailable. Try again")
_CLOSING_SECONDS = 5
_STARTING_SECONDS = 300
_MOST_SIMULATED, _MOST_REAL = 2000, 64
"""Open episodes, by default. A real one may hold a process."""


class Settings(Struct, frozen=True):
    """The flags of `serve` that are about episodes. Times are in seconds."""

    variant: int
    faults: float
    seed: int
    max_call_bytes: int
    call_timeout: float
    max_episodes: int | None
    idle_timeout: float


class Session:
    """One served episode. Its calls run in the order of their arrival, on `workers`."""

    def __init__(
        self,
        sessions: "Sessions",
        key: str,
        variant: int,
        opening: Future[Episode],
        workers: Workers,
    ) -> None:
        self.variant, self.opening, self.workers = variant, opening, workers
        self.last_used, self.calls, self.in_flight = time.monotonic(), 0, 0
        self.failure = ""
        """Why the real world cannot go on, if it cannot."""
        self._host, self._settings, self._guard = sessions.host, sessions.settings, sessions.guard
        self._fault_seed = f"fault {self._settings.seed} {variant} {key}"
        self._turn = asyncio.Lock()
        self._latest: Future[Any] = opening

    @property
    def task(self) -> str:
        return self.opening.result().task

    async def call(self, name: str, arguments: object) -> ToolReply:
        """Whatever goes wrong is this call's reply."""
        self.calls += 1
        rate = self._settings.faults
        if rate and Random(f"{self._fault_seed} {self.calls}").random() < rate:
            return FAULT
        deadline = asyncio.get_running_loop().time() + self._settings.call_timeout
        self.in_flight += 1
        try:
            async with self._turn:
                return await self._answer(name, arguments, deadline)
        except Exception as error:
            return self._failed(error)
        finally:
            self.in_flight -= 1
            self.last_used = time.monotonic()

    async def settled(self) -> None:
        """Wait for the replies to all calls so far."""
        async with self._turn:
            pass

    async def close(self) -> None:
        await self.settled()
        await _finished(self._latest)
        if self.opening.exception() is None:
            await asyncio.wrap_future(self.workers.submit(self.opening.result().close))

    async def _answer(self, name: str, arguments: object, deadline: float) -> ToolReply:
        if self.failure:
            return error_reply(self.failure)
        # Whoever takes this first decides: the worker keeps the step, or we give it up.
        claim = partial(threading.Lock().acquire, False)
        job: Future[ToolReply] | None = None
        try:
            async with asyncio.timeout_at(deadline):
                await _finished(self._latest)
                episode = self.opening.result()
                work = partial(episode.reply, name, arguments, claim)
                job = self.workers.submit(partial(self._guard, work))
                self._latest = job
                return await asyncio.wrap_future(job)
        except TimeoutError:
            late = f"no reply came within {self._settings.call_timeout:g} seconds"
            if job is None or job.cancel() or (self._host.simulated and claim()):
                return error_reply(f"{late}, and nothing was changed")
            if self._host.simulated or job.done():
                return await asyncio.wrap_future(job)
            self.failure = f"{late}, so the episode has failed"
            return error_reply(self.failure)
        except asyncio.CancelledError:
            claim()
            raise

    def _failed(self, error: Exception) -> ToolReply:
        """The cause goes to the operator alone, since it may show a state or a path."""
        self._host.warn(str(error) if isinstance(error, NextstateError) else repr(error))
        if self.opening.result().failure:
            self.failure = "the tools have stopped working, so the episode has failed"
            return error_reply(self.failure)
        if isinstance(error, CapReached):
            return error_reply("the simulator has reached its cost cap")
        return error_reply("the call could not be answered")


class Sessions:
    """By key. Use it from one event loop."""

    def __init__(self, host: ToolHost, settings: Settings, log: CallLog | None = None) -> None:
        self.host, self.settings, self._log = host, settings, log
        self._cap_message = ""
        self._open: dict[str, Session] = {}
        self._ended: set[int] = set()
        """Hashes of keys."""
        self._closing: set[asyncio.Task[None]] = set()
        self._starter = Workers()
        self._simulating = Workers(host.concurrency) if host.simulated else None
        self._one_at_a_time = not (host.simulated or host.world.overlaps)

    async def get(self, key: str, variant: int) -> Session:
        """A key's episode, which starts if the key is new. Raises `Refused`."""
        session = self._find(key) or self._start(key, variant)
        if session.variant != variant:
            raise Refused(
                HTTPStatus.CONFLICT,
                f"The episode {key!r} is of variant {session.variant}, not {variant}. "
                "Give each episode a key of its own.",
            )
        session.last_used = time.monotonic()
        try:
            if not session.opening.done():
                await asyncio.wait_for(_finished(session.opening), _STARTING_SECONDS)
                session.last_used = time.monotonic()
            session.opening.result()
        except Exception as error:
            if self._open.get(key) is session:
                self._close(key)
            self.host.warn(f"Variant {variant} did not start: {str(error) or repr(error)}")
            raise Refused(
                HTTPStatus.INTERNAL_SERVER_ERROR,
                f"Variant {variant} did not start. The server's standard error says why.",
            ) from error
        return session

    async def end(self, key: str) -> Session:
        """Raises `Refused`."""
        if not (session := self._find(key)):
            raise Refused(HTTPStatus.NOT_FOUND, f"There is no episode {key!r}.")
        await asyncio.wait([self._retire(key)], timeout=_CLOSING_SECONDS)
        return session

    async def watch(self, expire: bool) -> None:
        """Return when the server must stop. Until then, `expire` idle episodes."""
        while not (stopping.is_set() or (self._log and self._log.failure)):
            await asyncio.sleep(0.25)
            for key in [key for key, own in self._open.items() if expire and self._is_idle(own)]:
                self._retire(key)

    async def close(self) -> None:
        """Calls in flight get a few seconds."""
        for key in list(self._open):
            self._retire(key)
        if self._closing:
            await asyncio.wait(self._closing, timeout=_CLOSING_SECONDS)
        for workers in filter(None, (self._starter, self._simulating)):
            workers.close()

    def guard(self, work: Callable[[], ToolReply]) -> ToolReply:
        """Make a call, on any thread, unless it could not be recorded or one has met the cost cap.

        A shorter request might still fit under the cap, and replies would then come by chance.
        """
        if self._log and self._log.failure:
            return error_reply("the server is stopping")
        if self._cap_message:
            raise CapReached(self._cap_message)
        try:
            return work()
        except CapReached as error:
            self._cap_message = str(error)
            raise

    def _find(self, key: str) -> Session | None:
        if key in self._open and self._is_idle(self._open[key]):
            self._retire(key)
        if key not in self._open and hash_bytes(key.encode()) in self._ended:
            raise Refused(
                HTTPStatus.GONE,
                f"The episode {key!r} was ended, or has expired after "
                f"{self.settings.idle_timeout:g} idle seconds. Start another with a new key.",
            )
        return self._open.get(key)

    def _is_idle(self, session: Session) -> bool:
        is_busy = session.in_flight or not session.opening.done()
        return not is_busy and time.monotonic() - session.last_used > self.settings.idle_timeout

    def _start(self, key: str, variant: int) -> Session:
        host, settings = self.host, self.settings
        try:
            host.world.check_variant(variant)
        except NextstateError as error:
            raise Refused(HTTPStatus.BAD_REQUEST, str(error)) from None
        self._check_room()
        on_step = self._log.episode(key, variant) if self._log else None
        start = partial(
            host.open, variant, on_step, settings.max_call_bytes, f"{settings.seed} {key}"
        )
        # A real episode stays on one thread, as a connection to SQLite must.
        workers = self._simulating or (self._starter if self._one_at_a_time else Workers())
        opening = (self._starter if self._simulating else workers).submit(start)
        self._open[key] = Session(self, key, variant, opening, workers)
        return self._open[key]

    def _check_room(self) -> None:
        most = self.settings.max_episodes or (_MOST_SIMULATED if self._simulating else _MOST_REAL)
        if self._one_at_a_time and (self._open or self._closing):
            reason = f"{self.host.world.name} runs one episode at a time, and one is open."
        elif len(self._open) >= most:
            reason = f"The limit of {most:,} open episodes is reached."
        else:
            return
        raise Refused(
            HTTPStatus.SERVICE_UNAVAILABLE, f"{reason} To end one, send DELETE to its address."
        )

    def _retire(self, key: str) -> asyncio.Task[None]:
        self._ended.add(hash_bytes(key.encode()))
        return self._close(key)

    def _close(self, key: str) -> asyncio.Task[None]:
        task = asyncio.create_task(self._release(self._open.pop(key)))
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
        return task

    async def _release(self, session: Session) -> None:
        try:
            await session.close()
        except Exception as error:
            self.host.warn(f"An episode did not close: {error}")
        finally:
            if session.workers not in (self._starter, self._simulating):
                session.workers.close()


async def _finished(job: Future[Any]) -> None:
    """Wait for a job, whatever its outcome. Giving up the wait does not cancel it."""
    if not job.done():
        waiting = asyncio.wrap_future(job)
        waiting.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([waiting])
