"""The one retry policy, and the judgement that a server is down rather than unlucky."""

import random
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from nextstate.models.remote.endpoint import Endpoint
from nextstate.models.remote.faults import Fault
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

# How many seconds of nothing but faults end the run.
PATIENCE_UNREACHED = 1.0
PATIENCE_UNPROVEN = 5.0
PATIENCE = 15.0
PATIENCE_THROTTLED = 150.0

REJECTIONS = 20
"""So many rejected prompts in a row end the run; more, if others were answered."""

_ENOUGH = 3
"""So many faults of one request, or so many requests with faults, are no accident."""


class Retrier:
    """Shared by all threads, so that one fatal fault stops them all at once."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint = endpoint
        self._model = model
        self._lock = threading.Lock()
        self._fatal: NextstateError | None = None
        self._successes = 0
        self._streaks: dict[str, int] = {}  # The faults of each request that is under way.
        self._failing: set[str] = set()  # The requests with faults since the last success.
        self._failing_since: float | None = None
        self._given_up = 0  # Requests since the last success.

    def check(self) -> None:
        """Raise if the run must stop."""
        check_stop()
        if self._fatal:
            raise type(self._fatal)(str(self._fatal))

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.check()
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
            self.check()

    def halt(self, error: NextstateError) -> NoReturn:
        """Stop every thread with this error."""
        self._fatal = self._fatal or error
        raise error from None

    def run(self, name: str, attempt: Callable[[], T], suspect: Callable[[], bool]) -> T:
        """Try until it works. A `suspect` request failed in an earlier run.

        Its faults say nothing about the server, so a few bad prompts cannot block every resume.
        """
        successes, billed, slow = self._successes, 0, 0
        try:
            for number in range(1, ATTEMPTS + 1):
                self.check()
                try:
                    result = attempt()
                except Fault as fault:
                    excused = not fault.says_down and suspect()
                    self._judge(name, fault, excused)
                    hopeless = excused and number >= _ENOUGH and successes == self._successes
                    billed += fault.maybe_billed and fault.document is not None
                    slow += fault.slow
                    worn_out = billed == ATTEMPTS_BILLED or slow == ATTEMPTS_SLOW
                    may_pass = fault.kind == "passing" or (fault.throttled and number < _ENOUGH)
                    if number == ATTEMPTS or hopeless or worn_out or not may_pass:
                        self._give_up(fault, excused)
                    self.sleep(_wait(number, fault))
                else:
                    with self._lock:
                        self._successes += 1
                        self._failing, self._failing_since = set(), None
                        self._given_up = 0
                    return result
        finally:
            with self._lock:
                self._streaks.pop(name, None)
        raise AssertionError

    def sending(self, name: str) -> None:
        """Note that a request is really on its way, and so may yet prove the server well."""
        with self._lock:
            self._streaks.setdefault(name, 0)

    def unanswered(self, fault: Fault) -> Unanswered:
        return Unanswered(f"No answer from {self._endpoint.shown}: {self._cause(fault)}")

    def fatal(self, fault: Fault) -> NextstateError | None:
        """The error for a fault that every other request would meet too."""
        endpoint, cause = self._endpoint, self._cause(fault)
        if fault.kind == "quota":
            return Stopped(f"The quota at {endpoint.shown} is used up: {cause}")
        forbidden = fault.status == 403 and fault.kind == "rejected" and not fault.key_works
        if forbidden or fault.kind == "key":
            name = endpoint.key_variable
            if endpoint.has_key:
                return NextstateError(f"{endpoint.shown} refused the key: {cause} Check {name}.")
            return NextstateError(f"{endpoint.shown} needs a key, and {name} is not set: {cause}")
        if fault.kind == "missing":
            hint = "" if endpoint.is_makers else " and --base-url, which often ends in /v1"
            return NextstateError(
                f"{endpoint.shown} does not know the model {self._model!r}, or the route: {cause} "
                f"Check the model's name{hint}."
            )
        if (fault.retry_after or 0) > LONGEST_RETRY_AFTER:
            return Stopped(
                f"{endpoint.shown} asks for a wait of {fault.retry_after:.0f} s: {cause}"
            )
        return None

    def _judge(self, name: str, fault: Fault, excused: bool) -> None:
        if error := self.fatal(fault):
            self.halt(error)
        shown, cause = self._endpoint.shown, self._cause(fault)
        with self._lock:
            self._streaks[name] = self._streaks.get(name, 0) + 1
            if excused:
                return
            self._failing.add(name)
            self._failing_since = self._failing_since or time.monotonic()
            widespread = len(self._failing) >= _ENOUGH
            if (
                fault.kind == "passing"
                and (widespread or fault.says_down)
                and min(self._streaks.values()) >= _ENOUGH
                and time.monotonic() - self._failing_since >= self._patience(fault)
            ):
                state = "keeps limiting the rate" if fault.limits_rate else "seems to be down"
                self.halt(Stopped(f"The server at {shown} {state}: {cause}"))

    def _give_up(self, fault: Fault, excused: bool) -> NoReturn:
        """Leave a row unanswered, and stop the run if the others can be expected to go that way."""
        with self._lock:
            self._given_up += not excused
            most = REJECTIONS * (5 if self._successes else 1)
            if self._given_up >= (_ENOUGH if fault.maybe_billed or fault.general else most):
                what = "answers no" if fault.kind == "passing" else "rejects every"
                cause = self._cause(fault)
                self.halt(Stopped(f"The server at {self._endpoint.shown} {what} request: {cause}"))
        raise self.unanswered(fault) from None

    def _patience(self, fault: Fault) -> float:
        if fault.limits_rate or fault.retry_after:
            return PATIENCE_THROTTLED
        if self._successes:
            return PATIENCE
        return PATIENCE_UNREACHED if fault.unreachable else PATIENCE_UNPROVEN

    def _cause(self, fault: Fault) -> str:
        return self._endpoint.quote(str(fault)).removesuffix(".") + "."


def _wait(attempt: int, fault: Fault) -> float:
    if fault.retry_after is not None:
        return fault.retry_after + random.uniform(0, FIRST_WAIT * attempt)
    longest = LONGEST_WAIT * (4 if fault.limits_rate else 1)  # Rates are counted by the minute.
    return min(longest, FIRST_WAIT * 2.0 ** (attempt - 1)) * random.uniform(0.5, 1)
