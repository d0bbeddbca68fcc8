"""The part of an episode that fits in a prompt."""

from typing import TYPE_CHECKING

from msgspec import Struct

from nextstate.core.actions import action_text
from nextstate.util.generic import both_ends

if TYPE_CHECKING:
    from nextstate.core.formats.text import Turn, Turns

_LEAST_MESSAGE = 200
"""No message is cut to fewer characters."""


class ShownTurn(Struct, frozen=True):
    action: str | None
    observation: str
    error: bool
    told: list[dict[str, str]]

    @property
    def size(self) -> int:
        said = sum(len(message["content"]) for message in self.told)
        return len(self.action or "") + len(self.observation) + said


class History(Struct, frozen=True):
    """The `system` messages with which an episode opens, and its latest `turns`."""

    system: str
    turns: list[ShownTurn]
    left_out: int


def recent_history(episode: "Turns", room: int) -> History:
    """As much as fits in `room` characters, and always the last reply.

    The system's messages and the turns can each count on half of the room, and get what the other
    leaves.
    """
    opening = episode[0].get("told", [])
    system = "\n\n".join(each["content"] for each in opening if each["role"] == "system")
    first = episode[0] | {"told": [each for each in opening if each["role"] != "system"]}
    turns = [first, *episode[1:]]
    reserved = min(len(system), room // 2)
    room -= reserved
    shown: list[ShownTurn] = []
    for turn in reversed(turns):
        latest = _shown(turn, None if shown else room)
        if shown and latest.size > room:
            break
        shown.append(latest)
        room -= latest.size
    left_out = sum(
        bool("action" in turn or turn["observation"] or turn.get("told"))
        for turn in turns[: len(turns) - len(shown)]
    )
    # Unless all turns fit, the cut stays in one place, where a provider can cache it.
    spare = 0 if left_out else max(room, 0)
    return History(_cut(system, reserved + spare), shown[::-1], left_out)


def _shown(turn: "Turn", room: int | None) -> ShownTurn:
    """If the turn does not fit in a given `room`, its messages share what its reply leaves."""
    action = None if turn.get("action") is None else action_text(turn["action"])
    shown = ShownTurn(action, turn["observation"], turn.get("error", False), turn.get("told", []))
    if room is None or shown.size <= room or not shown.told:
        return shown
    share = (room - len(action or "") - len(shown.observation)) // len(shown.told)
    told = [each | {"content": _cut(each["content"], share)} for each in shown.told]
    return ShownTurn(action, shown.observation, shown.error, told)


def _cut(message: str, most: int) -> str:
    return both_ends(message, max(most, _LEAST_MESSAGE))
