"""The open values of each reply in an episode of a trace."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nextstate.core.tools.calls import Call
from nextstate.core.tools.open_values import Open
from nextstate.core.tools.replies import reply_value
from nextstate.data.hidden.memory import Memory
from nextstate.data.hidden.records import Splitter, remember
from nextstate.data.hidden.request import MOST_OPERANDS, Request
from nextstate.data.hidden.sorting import Sorter
from nextstate.data.hidden.survey import Survey


class Exchange(NamedTuple):
    """A call with its reply, after what the agent was `told` since the one before."""

    told: Iterable[dict[str, str]]
    call: Call
    reply: str
    failed: bool


def survey(episodes: Iterable[Iterable[Exchange]]) -> Survey:
    return Survey(
        (number, each.call, _place(each), reply_value(each.reply))
        for number, episode in enumerate(episodes)
        for each in episode
    )


def open_values(
    episode: Iterable[Exchange], places: Survey, earlier: Iterable[Exchange] = ()
) -> Iterator[list[Open]]:
    """For each exchange of an episode that comes after the `earlier` ones."""
    memory = Memory()
    for each in earlier:
        _sort(each, places, memory)
    return (_sort(each, places, memory) for each in episode)


def _place(exchange: Exchange) -> str:
    """A tool's errors have their own places."""
    return f"{exchange.call.name} fails" if exchange.failed else exchange.call.name


def _sort(exchange: Exchange, places: Survey, memory: Memory) -> list[Open]:
    """The open values of an exchange, which is then added to the memory."""
    for message in exchange.told:
        memory.add_message(message["role"], message["content"])
    call, place = Request(exchange.call), _place(exchange)
    root = Splitter(places, call, place, reply_value(exchange.reply)).root
    sorter = Sorter(places, memory, call, exchange.failed)
    if place not in places.constant:
        sorter.sort(root)
    made = sorter.made(root)
    for _, value in call.values:
        memory.add_value(value)
    if not exchange.failed:
        memory.words.update(call.subjects)
        call.subjects += made[:MOST_OPERANDS]
        if not call.looks_up:
            memory.add_change(call)
        memory.made.update(made)
    remember(memory, root, call, places)
    return sorter.opens
