"""Worlds of several rooms, under a root that is left out of the list of objects."""

from nextstate.bytesized32.engine.world import CONTAINER, FIXED, Thing, World
from nextstate.core.formats.objects.state import Object
from nextstate.core.formats.objects.tree import ImpossibleState

PLACE = FIXED | CONTAINER


class Rooms(World):
    """A world in which the agent goes from room to room."""

    unlisted_root = Object("world (ID: 1)", 1, "World", CONTAINER, ())

    @property
    def here(self) -> Thing:
        """The room that the agent is in."""
        room = self.agent.parent
        if room is None or room is self.root:
            raise ImpossibleState("the agent is in no room")
        return room

    def walk(self, room: Thing) -> str:
        """Move the agent."""
        self.agent.move_to(room)
        return f"You go to {room}."
