"""Tell the user which columns are read under other names, and which may be misread."""

from collections.abc import Iterator
from pathlib import Path

from nextstate.data.readers.column_map import ColumnMap, suggestions
from nextstate.data.readers.columns import NONE, columns_flag
from nextstate.data.readers.episodes.markers import EpisodeMarkers
from nextstate.data.readers.names import normalized
from nextstate.data.readers.records import RECORD_NUMBER
from nextstate.util.terminal import tell


def note_other_names(path: Path, columns: ColumnMap, markers: EpisodeMarkers) -> None:
    """Print the columns that are read, though neither we nor `--columns` call them so."""
    roles = {
        name: key
        for key, name in columns.present().items()
        if normalized(key) != normalized(name) and key not in columns.given
    }
    roles |= markers.roles()
    roles.pop(RECORD_NUMBER, None)
    if roles:
        read = ", ".join(f"`{name}` for {role}" for name, role in roles.items())
        tell(f"Note: {path} is read with {read}.")


def column_warnings(
    path: Path, columns: ColumnMap, markers: EpisodeMarkers, may_hold_replies: bool
) -> Iterator[str]:
    """`may_hold_replies` says that every row has an action, and few have an outcome."""
    given, present = columns.given, columns.present()
    needless = {"messages", *given}
    if "state" in present:
        needless |= {"observation", "next_observation"}
    if markers.has_ending():
        needless.add("done")
    names = [name for name in columns.names if name not in markers.roles()]
    likely = {k: name for k, name in suggestions(names, columns.found).items() if k not in needless}
    if likely:
        yield (
            f"{path} has columns that are not read: {', '.join(likely.values())}. If they are "
            f"what they seem, give {columns_flag({**given, **likely})}; if not, "
            f"{columns_flag({**given, **dict.fromkeys(likely, NONE)})}"
        )
    settled = "state" in present or "observation" in given or "next_observation" in given
    if may_hold_replies and "observation" in present and not settled:
        name = present["observation"]
        yield (
            f"In {path}, `{name}` is read as the text before each action. If it is the reply, "
            f"give {columns_flag({**given, 'next_observation': name})}; if not, "
            f"{columns_flag({**given, 'next_observation': NONE})}"
        )
