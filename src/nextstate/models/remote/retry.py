"""When to retry a request, and when to decide that the server is down."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

from nextstate.models.remote.endpoint import Endpoint
from nextstate.models.remote.errors import RequestError
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from nextstate.util.generic import T
from nextstate.util.parallel import check_stop

ATTEMPTS = 10
ATTEMPTS_BILLED = 5
"""For a request that the server says it bills."""
ATTEMPTS_SLOW = 2
"""For one that we gave up on, and that the server may well have finished and billed."""
FIRST_WAIT = 0.25
LONGEST_WAIT = 8.0
LONGEST_RETRY_AFTER = 300.0

# How many seconds of nothing but errors end the run.
PATIENCE_UNREACHED = 1.0
PATIENCE_UNPROVEN = 5.0
PATIENCE = 15.0
PATIENCE_THROTTLED = 150.0

REJECTIONS = 20
"""So many rejected prompts in a row end the run; more, if others were answered."""

_SIGNIFICANT = 3
"""So many errors of one request, or so many requests with errors, are no accident."""


class Retrier:
    """Shared by all requests, so that one fatal error stops them all at once."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint = endpoint
        self._model = model
        self._fatal: NextstateError | None = None
        self._successes = 0
        self._streaks: dict[str, int] = {}  # The errors of each request that is under way.
        self._failing: set[str] = set()  # The requests with errors since the last success.
        self._failing_since: float | None = None
        self._given_up = 0  # Requests since the last success.

    def check(self) -> None:
        """Raise if the run must stop."""
        check_stop()
        if self._fatal:
            raise type(self._fatal)(str(self._fatal))

    async def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.check()
        while (left := end - time.monotonic()) > 0:
            await asyncio.sleep(min(left, 0.1))
            self.check()

    def halt(self, error: NextstateError) -> NoReturn:
        """Stop every request with this error."""
        self._fatal = self._fatal or error
        raise error from None

    async def run(
        self, name: str, attempt: Callable[[], Awaitable[T]], failed_before: Callable[[], bool]
    ) -> T:
        """Try until it works.

        The errors of a request that `failed_before`, in an earlier run, say nothing about the
        server. So a few bad prompts cannot block every resume.
        """
        successes = self._successes
        billed = slow = 0
        try:
            for number in range(1, ATTEMPTS + 1):
                self.check()
                try:
                    result = await attempt()
                except RequestError as error:
                    known_bad = not error.says_down and failed_before()
                    self._judge(name, error, known_bad)
                    hopeless = known_bad and number >= _SIGNIFICANT and successes == self._successes
                    billed += error.maybe_billed and error.document is not None
                    slow += error.slow
                    worn_out = billed == ATTEMPTS_BILLED or slow == ATTEMPTS_SLOW
                    may_pass = error.kind == "transient" or (
                        error.throttled and number < _SIGNIFICANT
                    )
                    if number == ATTEMPTS or hopeless or worn_out or not may_pass:
                        self._give_up(error, known_bad)
                    await self.sleep(_wait(number, error))
                else:
                    self._successes += 1
                    self._failing = set()
                    self._failing_since = None
                    self._given_up = 0
                    return result
        finally:
            self._streaks.pop(name, None)
        raise AssertionError

    def sending(self, name: str) -> None:
        """Note that a request is really on its way, and so may yet prove the server well."""
        self._streaks.setdefault(name, 0)

    def unanswered(self, error: RequestError) -> Unanswered:
        return Unanswered(f"No answer from {self._endpoint.shown}: {self._cause(error)}")

    def fatal(self, error: RequestError) -> NextstateError | None:
        """What to stop the run with, if every other request would fail in this way too."""
        endpoint, cause = self._endpoint, self._cause(error)
        if error.kind == "quota":
            return Stopped(f"The quota at {endpoint.shown} is used up: {cause}")
        forbidden = error.status == 403 and error.kind == "rejected" and not error.key_works
        if forbidden or error.kind == "key":
            name = endpoint.key_variable
            if endpoint.has_key:
                return NextstateError(f"{endpoint.shown} refused the key: {cause} Check {name}.")
            return NextstateError(f"{endpoint.shown} needs a key, and {name} is not set: {cause}")
        if error.kind == "missing":
            hint = "" if endpoint.is_official else " and --base-url, which often ends in /v1"
            return NextstateError(
                f"{endpoint.shown} does not know the model {self._model!r}, or the route: {cause} "
                f"Check the model's name{hint}."
            )
        if (error.retry_after or 0) > LONGEST_RETRY_AFTER:
            return Stopped(
                f"{endpoint.shown} asks for a wait of {error.retry_after:.0f} s: {cause}"
            )
        return None

    def _judge(self, name: str, error: RequestError, known_bad: bool) -> None:
        if fatal := self.fatal(error):
            self.halt(fatal)
        shown, cause = self._endpoint.shown, self._cause(error)
        self._streaks[name] = self._streaks.get(name, 0) + 1
        if known_bad:
            return
        self._failing.add(name)
        self._failing_since = self._failing_since or time.monotonic()
        widespread = len(self._failing) >= _SIGNIFICANT
        if (
            error.kind == "transient"
            and (widespread or error.says_down)
            and min(self._streaks.values()) >= _SIGNIFICANT
            and time.monotonic() - self._failing_since >= self._patience(error)
        ):
            state = "keeps limiting the rate" if error.limits_rate else "seems to be down"
            self.halt(Stopped(f"The server at {shown} {state}: {cause}"))

    def _give_up(self, error: RequestError, known_bad: bool) -> NoReturn:
        """Leave a row unanswered, and stop the run if the others can be expected to go that way."""
        if not known_bad:
            self._given_up += 1
        most = REJECTIONS * (5 if self._successes else 1)
        if self._given_up >= (_SIGNIFICANT if error.maybe_billed or error.general else most):
            what = "answers no" if error.kind == "transient" else "rejects every"
            cause = self._cause(error)
            self.halt(Stopped(f"The server at {self._endpoint.shown} {what} request: {cause}"))
        raise self.unanswered(error) from None

    def _patience(self, error: RequestError) -> float:
        if error.limits_rate or error.retry_after:
            return PATIENCE_THROTTLED
        if self._successes:
            return PATIENCE
        return PATIENCE_UNREACHED if error.unreachable else PATIENCE_UNPROVEN

    def _cause(self, error: RequestError) -> str:
        return self._endpoint.quote(str(error)).removesuffix(".") + "."


def _wait(attempt: int, error: RequestError) -> float:
    if error.retry_after is not None:
        return error.retry_after + random.uniform(0, FIRST_WAIT * attempt)
    longest = LONGEST_WAIT * (4 if error.limits_rate else 1)  # Rates are counted by the minute.
    return min(longest, FIRST_WAIT * 2.0 ** (attempt - 1)) * random.uniform(0.5, 1)
