"""Crawled rows as JSON, put together from pieces so that each state is encoded only once.

Nearly all of a row is its three states, and most rows share them with their neighbours. Pickle
keeps that sharing, so a worker sends back a small part of what is written.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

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
    """Encodes the rows from one state. `arrival` is the command and observation that led to it."""

    def __init__(
        self,
        game: Game,
        variant: int,
        state: State,
        arrival: tuple[str, str],
        history: Sequence[str] | None,
    ) -> None:
        self._game = game
        self._state = state
        self._members = _state_members(game, state)
        self._whole = b"{%b,%b}" % (_text_members(*arrival), self._members)
        self._extra_keys = {"variant": variant, "history": history, "format": ROW_FORMAT}
        if history is None:
            del self._extra_keys["history"]
        self._no_op: tuple[State, bytes, bytes] | None = None

    def row(self, command: str, step: Phases) -> Pieces:
        texts = _text_members(command, step.observation)
        if step.acted is self._state:
            if self._no_op is None or self._no_op[0] is not step.after:
                self._no_op = step.after, *self._ending(step, self._members)
            return self._whole, texts, self._members, self._no_op[1], self._no_op[2]
        same = _same_objects(step.acted, self._state)
        acted = self._members if same else _state_members(self._game, step.acted)
        return self._whole, texts, acted, *self._ending(step, acted)

    def _ending(self, step: Phases, acted: bytes) -> tuple[bytes, bytes]:
        same = _same_objects(step.after, step.acted)
        scores = {
            "current_score_state": self._state.progress,
            "next_score_state": step.after.progress,
        }
        after = acted if same else _state_members(self._game, step.after)
        return after, encode(scores | self._extra_keys)[1:-1]


def join_lines(game: str, first_id: int, rows: Sequence[Pieces]) -> Iterator[bytes]:
    """The rows as JSON Lines, numbered from `first_id`, a few at a time."""
    name = encode(game)
    lines = (
        _LINE % (name, state_id, before, texts, acted, texts, after, rest)
        for state_id, (before, texts, acted, after, rest) in enumerate(rows, first_id)
    )
    while some := b"".join(islice(lines, _LINES_PER_WRITE)):
        yield some


def _same_objects(one: State, other: State) -> bool:
    # By identity: `==` takes 1 for true and 20 for 20.0, which are written differently.
    return (
        one.next_uuid == other.next_uuid
        and len(one.objects) == len(other.objects)
        and all(mine is theirs for mine, theirs in zip(one.objects, other.objects, strict=True))
    )


def _text_members(command: str, observation: str) -> bytes:
    return b'"observation":%b,"lastAction":%b' % (encode(observation), encode(command))


def _state_members(game: Game, state: State) -> bytes:
    look, inventory = game.views(state)
    members = {
        "look": look,
        "inventory": inventory,
        "taskDesc": state.task_text,
        "objects": state.objects,
        "max_UUID": state.next_uuid,
    }
    return encode(members)[1:-1]
