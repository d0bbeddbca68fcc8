"""In a log of requests, each holds its chat's earlier ones. Find the last request of each run."""

from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from nextstate.core.json_values import encode_sorted
from nextstate.data.readers.traces.events import Call, Event, Message, Reply, Response


class Prefixes(NamedTuple):
    """A hash of each beginning of a request. Those from `first_call` on hold a call."""

    hashes: "array[int]"
    first_call: int
    goes_on: bool
    """Whether the response makes a call."""


def opening(events: Sequence[Event]) -> int:
    """How many events come before the user or the agent speaks: schemas and the system prompt."""
    for number, event in enumerate(events):
        if isinstance(event, Call | Reply) or (
            isinstance(event, Message) and event.role != "system"
        ):
            return number
    return len(events)


def prefixes(events: Sequence[Event], labels: Hashable) -> Prefixes:
    """Chats with other `labels` share none.

    The system prompt does not count, as it may give each request the time. Nor does the response,
    which differs when a request is sent again, unless it holds replies.
    """
    hashes, last = array("q"), hash(labels)
    first_call = last_call = request_end = None
    for event in events[opening(events) :]:
        if isinstance(event, Response):
            request_end = len(hashes)
        elif isinstance(event, Call):
            last_call = len(hashes)
            first_call = last_call if first_call is None else first_call
            hashes.append(last := hash((last, encode_sorted(event))))
        elif isinstance(event, Message | Reply):
            request_end = None if isinstance(event, Reply) else request_end
            hashes.append(last := hash((last, event)))
    goes_on = request_end is not None and last_call is not None and last_call >= request_end
    return Prefixes(
        hashes[:request_end], len(hashes) if first_call is None else first_call, goes_on
    )


class Repeats:
    """Requests are numbered as they are added, in any order. Equal ones go by the first."""

    def __init__(self) -> None:
        self._first: dict[int, int] = {}
        self._equals, self._runs, self._lengths = array("q"), array("q"), array("q")
        self._goes_on = bytearray()
        self.origins: dict[int, int] = {}
        """For a request that goes on from others, the first of those to hold a call."""

    def add(self, request: Prefixes) -> None:
        number = len(self._equals)
        first = self._first.setdefault(request.hashes[-1], number) if request.hashes else number
        self._equals.append(first)
        self._lengths.append(len(request.hashes))
        self._goes_on.append(request.goes_on)
        self._runs.append(0)
        self._runs[first] += 1

    def settle(self, requests: Iterable[Prefixes]) -> bytearray:
        """Given the same requests again, whether each is the last of a run."""
        parents = {}
        for number, (hashes, first_call, _) in enumerate(requests):
            earlier = [(at, self._first[h]) for at, h in enumerate(hashes[:-1]) if h in self._first]
            if earlier:
                parents[self._equals[number]] = earlier[-1][1]
                if (origin := next((n for at, n in earlier if at >= first_call), None)) is not None:
                    self.origins[number] = origin
        runs, branches = self._runs, Counter(parents.values())
        for number in sorted(parents, key=self._lengths.__getitem__):
            # More runs cannot reach a request than made the one before it: the rest are retries.
            parent = parents[number]
            runs[number] = min(runs[number], max(1, runs[parent] - branches[parent] + 1))
        ending = array("q", runs)
        for number, parent in parents.items():
            ending[parent] -= runs[number]
        is_last = bytearray(len(runs))
        # Of equal requests, a run ends in one whose response makes no call, or else in the latest.
        for goes_on in False, True:
            for number in reversed(range(len(runs))):
                if self._goes_on[number] == goes_on:
                    is_last[number] = ending[self._equals[number]] > 0
                    ending[self._equals[number]] -= 1
        return is_last
