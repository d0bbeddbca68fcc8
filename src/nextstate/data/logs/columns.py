"""Which of a log's columns is which: `--columns`, and the hints that lead to it."""

import re
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct

from nextstate.errors import NextstateError, unknown
from nextstate.generic import first_few
from nextstate.state.shapes import shape_name

_ALSO_CALLED = {
    "world": "game env environment envid envname domain",
    "episode": "episodeid episodeindex episodeidx ep trajectory trajectoryid trajid sessionid",
    "step": "t timestep stepid stepindex stepidx turn frameindex",
    "task": "goal instruction mission taskdescription",
    "state": "s obs states currentstate before statebefore",
    "observation": "observations",
    "action": "a act actions command cmd toolcall",
    "next_state": "nextstate nextstates nextobs newobs newstate snext s2 after stateafter",
    "next_observation": "nextobservation nextobservations reply response feedback result output",
    "reward": "r rew rewards",
    "done": "dones terminal terminals terminated isterminal isdone",
    "messages": "conversation conversations chat traj",
}
KEYS = tuple(_ALSO_CALLED)


class Layout(Struct, frozen=True):
    """`--columns`, from our key to the log's; `--shape`; and `--unordered`."""

    columns: Mapping[str, str] = {}
    shape: str | None = None
    unordered: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        columns: Mapping[str, str] | Iterable[str] | None,
        shape: str | None,
        unordered: Iterable[str] | None,
    ) -> "Layout":
        """From the flags, checked."""
        if not isinstance(columns, Mapping):
            pairs = [item.partition("=") for item in columns or ()]
            if odd := [ours for ours, _, theirs in pairs if not theirs]:
                raise NextstateError(
                    f"--columns takes OURS=YOURS, as in state=obs, not {odd[0]!r}."
                )
            columns = {ours.strip(): theirs.strip() for ours, _, theirs in pairs}
        for ours, theirs in columns.items():
            if ours not in KEYS:
                turned = f" Our name goes first: {theirs}={ours}." * (theirs in KEYS)
                raise NextstateError(f"--columns: {unknown('key', ours, KEYS)}{turned}")
        return cls(dict(columns), shape and shape_name(shape), tuple(unordered or ()))

    def refuse_for(self, source: object) -> None:
        """These flags would be silently untrue of rows of objects."""
        if self != AS_IT_IS:
            raise NextstateError(
                f"--columns, --shape and --unordered are for logs: {source} is none."
            )


AS_IT_IS = Layout()


def placed(names: Collection[str], columns: Mapping[str, str], lax: bool = False) -> dict[str, str]:
    """Each of our keys with the column that holds it. Raises `ValueError` unless that makes a log.

    `lax` passes over any of `columns` that the log lacks.
    """
    for ours, theirs in columns.items():
        if theirs not in names and not lax and not _sparse(ours):
            raise ValueError(f"--columns names {theirs!r}, but {_listed(names)}")
    given = {k: v for k, v in columns.items() if v in names or not lax}
    headings = {str(name).lower().replace(" ", "_"): name for name in names}  # "Next State".
    own = {key: key if key in names else headings.get(key, key) for key in KEYS}
    found = {key: name for key, name in own.items() if name not in given.values()} | given
    present = {key for key, name in found.items() if name in names}
    states = present & {"state", "observation", "next_observation"}
    if "messages" not in present and not (states and "action" in present):
        lacking = [
            key for key in ("state", "action") if key not in (present | (states and {"state"}))
        ]
        likely = dict.fromkeys(lacking, "NAME") | resembling(names, found)
        raise ValueError(
            f"a log needs {' and '.join(f'`{key}`' for key in lacking)}, but {_listed(names)}. "
            f"Say which is which, as in {flag(given | likely)}"
        )
    return found


def resembling(names: Collection[str], found: Mapping[str, str]) -> dict[str, str]:
    """Columns that are not read, each by the missing key that it may stand for."""
    unread = {re.sub(r"[\W_]", "", n.lower()): n for n in names if n not in found.values()}
    likely = {
        key: next((unread[word] for word in (key, *words.split()) if word in unread), "")
        for key, words in _ALSO_CALLED.items()
        if found.get(key) not in names
    }
    return {key: name for key, name in likely.items() if name}


def flag(columns: Mapping[str, str]) -> str:
    """As it is typed."""
    return "--columns " + ",".join(f"{ours}={theirs}" for ours, theirs in columns.items())


def _sparse(key: str) -> bool:
    """Whether the first row may well lack a key that later ones have."""
    return key in ("reward", "done", "observation")


def _listed(names: Collection[str]) -> str:
    return f"its keys are {', '.join(first_few([f'{name!s:.60}' for name in names], 30)) or 'none'}"
