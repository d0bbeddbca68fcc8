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
"""A row without its game and id: the first state, what was said, two more states, and the rest."""

_LINE = (
    b'{"game":%b,"state_id":%d,"current_state":%b,"action_state":{%b,%b},"tick_state":{%b,%b},%b}\n'
)
_LINES_A_WRITE = 32


class Origin:
    """A state that rows start from, with the command and the observation that led to it."""

    def __init__(
        self,
        game: Game,
        variant: int,
        state: State,
        arrival: tuple[str, str],
        history: Sequence[str] | None = None,
    ) -> None:
        self._game = game
        self._state = state
        self._members = _state_members(game, state)
        self._whole = b"{%b,%b}" % (_said(*arrival), self._members)
        self._ours = {"variant": variant, "history": history, "format": ROW_FORMAT}
        if history is None:
            del self._ours["history"]
        self._idle: tuple[State, bytes, bytes] | None = None

    def row(self, command: str, step: Phases) -> Pieces:
        """The row for one command."""
        said = _said(command, step.observation)
        if step.acted is self._state:
            if self._idle is None or self._idle[0] is not step.after:
                self._idle = step.after, *self._ending(step, self._members)
            return self._whole, said, self._members, self._idle[1], self._idle[2]
        same = _look_alike(step.acted, self._state)
        acted = self._members if same else _state_members(self._game, step.acted)
        return self._whole, said, acted, *self._ending(step, acted)

    def _ending(self, step: Phases, acted: bytes) -> tuple[bytes, bytes]:
        same = _look_alike(step.after, step.acted)
        scores = {
            "current_score_state": self._state.progress,
            "next_score_state": step.after.progress,
        }
        after = acted if same else _state_members(self._game, step.after)
        return after, encode(scores | self._ours)[1:-1]


def join_lines(game: str, first_id: int, rows: Sequence[Pieces]) -> Iterator[bytes]:
    """The rows as JSON Lines, numbered from `first_id`, a few at a time."""
    name = encode(game)
    lines = (
        _LINE % (name, state_id, before, said, acted, said, after, rest)
        for state_id, (before, said, acted, after, rest) in enumerate(rows, first_id)
    )
    while some := b"".join(islice(lines, _LINES_A_WRITE)):
        yield some


def _look_alike(one: State, other: State) -> bool:
    # By identity: `==` takes 1 for true and 20 for 20.0, which are written differently.
    return (
        one.next_uuid == other.next_uuid
        and len(one.objects) == len(other.objects)
        and all(mine is theirs for mine, theirs in zip(one.objects, other.objects, strict=True))
    )


def _said(command: str, observation: str) -> bytes:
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
