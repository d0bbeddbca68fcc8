"""What is kept in memory of each row of a world."""

from array import array

ACTION, STATE, NEXT_STATE, OBSERVATION, NEXT_OBSERVATION, DONE, NEW_TASK, JOINS = (
    1 << bit for bit in range(8)
)
"""What a row has. `JOINS` says that it begins just as the world's row before it ended."""


class RowSummaries:
    """Arrays with an item for each row. Rows go by their position in the world."""

    def __init__(self) -> None:
        self.shape = ""
        self.flags = bytearray()
        self.lines = array("q")
        self.steps = array("d")
        """NaN for a row that has none."""
        self.times = array("d")
        """The same, but it ends at the last row that has one."""
        self.episodes = array("i")
        """A position in `names`, or for an unnamed episode the complement of its first row's."""
        self.names: list[str] = []
        self.groups: set[int] = set()
        """The `names` that are of a group of episodes, and then stand for its first one."""
        self.ids: dict[int, int] = {}
        """The position of each `state_id`, where rows bring their own."""
        self.in_order = True
        """Whether each episode's rows stand together, oldest first."""
        self.recorded = False
        """Whether nextstate wrote the rows."""

        self.before, self.after = array("i"), array("i")
        """Once linked, a row's neighbours in its episode, or -1."""
        self.judged = bytearray()
        """Once linked, whether a row has an action and an outcome."""
        self.broken: list[int] = []
        """The rows that don't begin where the step before them ended."""
