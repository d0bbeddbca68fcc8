"""The explorer's tuning, for each state format."""

from typing import NamedTuple


class Settings(NamedTuple):
    """The defaults are for facts and JSON, where a rare state is a poorer guide to a win."""

    search_effort: int = 3
    """Multiplies the budget of the searches for a win."""
    scan_rate: float = 0.3
    """When guesses have no effect, the chance of trying all of one verb's commands."""
    plays_past_end: bool = False
    reuses_menus: bool = False
    """Whether to list commands less often, as that is slower than checking one."""
    fallback_commands: tuple[str, ...] = ()
    """What is tried where nothing is on offer. The empty command lets time pass."""


SETTINGS = {
    "objects": Settings(
        search_effort=1,
        scan_rate=0.02,
        plays_past_end=True,
        reuses_menus=True,
        fallback_commands=("",),
    )
}
