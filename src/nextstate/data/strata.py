"""The groups from which the paper draws a test set."""

from typing import NamedTuple

from nextstate.state.transition import Row
from nextstate.worlds.random_play import verb_of

PER_STRATUM = 5
"""The most rows that the paper takes from one group."""


class Stratum(NamedTuple):
    """The rows of one game and verb whose action changes the state, or those where it does not."""

    game: str
    verb: str
    dynamic: bool


def stratum(row: Row) -> Stratum:
    """The group of a row."""
    return Stratum(row.game, verb_of(row.action), row.dynamic("action"))
