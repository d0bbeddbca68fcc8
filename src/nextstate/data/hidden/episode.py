"""The open values of each reply in an episode of a trace."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nextstate.core.tools.calls import Call
from nextstate.core.tools.open_values import Open
from nextstate.core.tools.replies import reply_value
from nextstate.data.hidden.memory import Memory
from nextstate.data.hidden.sorting import Sorter, root_place
from nextstate.data.hidden.survey import Survey


class Exchange(NamedTuple):
    """A call with its reply, after what the agent was `told` since the one before."""

    told: Iterable[dict[str, str]]
    call: Call
    reply: str
    failed: bool


def survey(episodes: Iterable[Iterable[Exchange]]) -> Survey:
    return Survey(
        (number, each.call, root_place(each.call, each.failed), reply_value(each.reply))
        for number, episode in enumerate(episodes)
        for each in episode
    )


def open_values(
    episode: Iterable[Exchange], places: Survey, earlier: Iterable[Exchange] = ()
) -> Iterator[list[Open]]:
    """For each exchange of an episode that comes after the `earlier` ones."""
    memory = Memory()

    def sort(each: Exchange) -> list[Open]:
        for message in each.told:
            memory.add_message(message["role"], message["content"])
        return Sorter(places, memory, each.call, reply_value(each.reply), each.failed).opens

    for each in earlier:
        sort(each)
    return map(sort, episode)
