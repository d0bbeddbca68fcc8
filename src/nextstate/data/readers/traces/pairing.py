"""Give each reply to its call: by id, else by the tool's name, else in order."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from nextstate.data.readers.traces.events import Call, Event, Message, Reply, Unread

TOLD = "system", "user"
"""The roles whose messages a simulator sees."""


@dataclass
class Exchange:
    """A call, after the messages that came since the call before it."""

    messages: list[Message]
    call: Call
    reply: Reply | None = None


def pair(events: Sequence[Event]) -> tuple[list[Exchange], list[Unread]]:
    """The answered calls in the order in which they were made, and all that gives no row."""
    waiting = _Waiting({event.id for event in events if isinstance(event, Reply)})
    exchanges: list[Exchange] = []
    unread: list[Unread] = []
    messages: list[Message] = []
    for event in events:
        if isinstance(event, Call):
            exchanges.append(Exchange(messages, event))
            waiting.add(exchanges[-1])
            messages = []
        elif isinstance(event, Reply):
            if not waiting.answer(event):
                unread.append(Unread("replies to no call", event.name))
        elif isinstance(event, Message):
            messages.append(event)
            if event.role in TOLD:
                waiting.turn += 1
        elif isinstance(event, Unread):
            unread.append(event)
    return list(_answered(exchanges, unread)), unread


def _answered(exchanges: Iterable[Exchange], unread: list[Unread]) -> Iterator[Exchange]:
    """The messages before a call that is left out go to the next."""
    messages: list[Message] = []
    for exchange in exchanges:
        messages += exchange.messages
        if not exchange.call.name:
            unread.append(Unread("calls without a tool's name"))
        elif exchange.reply is None:
            unread.append(Unread("calls without a reply", exchange.call.name))
        else:
            exchange.messages, messages = messages, []
            yield exchange


class _Waiting:
    """The calls without a reply, under each key by which a reply may find them.

    Of those that fit, a reply takes the first of the latest turn: an earlier turn's call that is
    still waiting was given up. `replied` has the ids that the episode's replies name.
    """

    def __init__(self, replied: set[str | None]) -> None:
        self.turn = 0
        self._replied = replied
        self._turns: dict[Hashable, list[tuple[int, deque[Exchange]]]] = defaultdict(list)

    def add(self, exchange: Exchange) -> None:
        call = exchange.call
        keys: list[Hashable]
        if call.id is not None and call.id in self._replied:
            keys = [("id", call.id, call.name), ("id", call.id)]
        else:
            keys = [("name", call.name), "any"]
            if call.id is None:
                keys.append("no id")
        for key in keys:
            turns = self._turns[key]
            if not turns or turns[-1][0] != self.turn:
                turns.append((self.turn, deque()))
            turns[-1][1].append(exchange)

    def answer(self, reply: Reply) -> bool:
        """Whether there was a call for it."""
        self.turn += 1
        keys: list[Hashable]
        if ("id", reply.id) in self._turns:
            keys = [("id", reply.id, reply.name), ("id", reply.id)]
        elif reply.name and ("name", reply.name) in self._turns:
            keys = [("name", reply.name)]
        else:
            keys = ["any" if reply.id is None else "no id"]
        for key in keys:
            turns = self._turns.get(key, [])
            while turns:
                if not turns[-1][1]:
                    turns.pop()
                elif (exchange := turns[-1][1].popleft()).reply is None:
                    exchange.reply = reply
                    return True
        return False
