"""Crawled rows as JSON, put together from pieces so that each state is encoded only once.

Nearly all of a row is its three states, and most rows share them with their neighbours. Pickle
keeps that sharing, so a worker sends back a small part of what is written.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Raw
from msgspec.json import encode

from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.engine.game import Phases
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.wire import ROW_FORMAT

Pieces = tuple[bytes, bytes, bytes, bytes, bytes]
"""A row without its game and id: its first state, its texts, two more states, and the rest."""

_LINE = (
    b'{"game":%b,"state_id":%d,"current_state":%b,"action_state":{%b,%b},"tick_state":{%b,%b},%b}\n'
)
_LINES_PER_WRITE = 32


class RowEncoder:
    """Encodes rows of one variant, from one state at a time."""

    def __init__(self, game: Game, variant: int) -> None:
        self._game, self._variant = game, variant
        self._encoded: dict[object, bytes] = {}

    def start(self, state: State, arrival: tuple[str, str], history: Sequence[str] | None) -> None:
        """The next rows are from this state. `arrival` is the command and observation before it."""
        self._state = state
        self._members = self._state_members(state)
        self._whole = b"{%b,%b}" % (_text_members(*arrival), self._members)
        self._extra_keys = {"variant": self._variant, "history": history, "format": ROW_FORMAT}
        if history is None:
            del self._extra_keys["history"]
        self._last_ending: tuple[State, bytes, bytes] | None = None

    def row(self, command: str, step: Phases) -> Pieces:
        acted = self._members if step.acted is self._state else self._state_members(step.acted)
        # All the commands that do nothing end in the very same state.
        if self._last_ending is None or self._last_ending[0] is not step.after:
            scores = {
                "current_score_state": self._state.progress,
                "next_score_state": step.after.progress,
            }
            rest = encode(scores | self._extra_keys)[1:-1]
            self._last_ending = step.after, self._state_members(step.after), rest
        _, after, rest = self._last_ending
        return self._whole, _text_members(command, step.observation), acted, after, rest

    def _state_members(self, state: State) -> bytes:
        # Known by their JSON: `==` takes 1 for true and 20 for 20.0, which are written differently.
        objects = encode(state.objects)
        key = objects, state.next_uuid, state.progress, state.memory
        if key not in self._encoded:
            look, inventory = self._game.views(state)
            members = {
                "look": look,
                "inventory": inventory,
                "taskDesc": state.task_text,
                "objects": Raw(objects),
                "max_UUID": state.next_uuid,
            }
            self._encoded[key] = encode(members)[1:-1]
        return self._encoded[key]


def join_lines(game: str, first_id: int, rows: Sequence[Pieces]) -> Iterator[bytes]:
    """The rows as JSON Lines, numbered from `first_id`, a few at a time."""
    name = encode(game)
    lines = (
        _LINE % (name, state_id, before, texts, acted, texts, after, rest)
        for state_id, (before, texts, acted, after, rest) in enumerate(rows, first_id)
    )
    while some := b"".join(islice(lines, _LINES_PER_WRITE)):
        yield some


def _text_members(command: str, observation: str) -> bytes:
    return b'"observation":%b,"lastAction":%b' % (encode(observation), encode(command))
