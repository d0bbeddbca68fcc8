"""Which of a log's columns is which: the usual names, `--columns`, and hints that lead to it."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from msgspec import Struct

from nextstate.core.formats.registry import shape_name
from nextstate.util.errors import NextstateError, unknown
from nextstate.util.generic import first_few

USUAL = {
    "episode": "episodeid episodeindex episodeidx episodenumber episodenum episodeno episodes "
    "episodeids ep epid epsid epidx trajectory trajectoryid trajid trajidx trajids rolloutid "
    "conversationid convid dialogueid dialogid chatid threadid",
    "step": "stepid stepindex stepidx stepnumber stepnum stepno stepcount episodestep timestep "
    "timesteps frameindex t turn",
    "time": "timestamp ts datetime createdat created eventtime starttime startedat loggedat t "
    "turnid turnindex seq sequence",
    "state": "states currentstate statebefore",
    "action": "actions",
    "next_state": "nextstates newstate statenext stateafter",
    "reward": "rewards rew rews nextreward stepreward",
    "terminated": "terminateds termination terminations terminal terminals isterminal "
    "isterminated nextterminated",
    "done": "dones isdone nextdone episodedone gameover isgameover",
    "truncated": "truncateds truncation truncations istruncated nexttruncated trunc timeout "
    "timeouts istimeout timedout timelimit timelimittruncated infotimelimittruncated",
    "last": "islast laststep islaststep episodeend episodeends endofepisode episodeover",
    "first": "isfirst firststep isfirststep episodestart episodestarts newepisode",
    "run": "runid envid envindex envidx worker workerid",
    "session": "sessionid traceid rollout trial trialid gameid matchid",
}
"""Other names that are read, in small letters and without marks, likeliest first."""

_MAY_MEAN = {
    "world": "game env environment envname domain",
    "task": "goal instruction mission taskdescription",
    "state": "s obs before",
    "observation": "observations",
    "action": "a act command cmd toolcall",
    "next_state": "nextobs newobs snext s2 after",
    "next_observation": "nextobservations reply response feedback result output",
    "reward": "r",
    "done": "finished ended end",
    "messages": "conversation conversations chat traj",
}
"""Names that are only suggested, as they may mean something else."""

FIELDS = (
    "world", "episode", "step", "task", "state", "observation", "action", "next_state",
    "next_observation", "reward", "done", "messages",
)  # fmt: skip
KEYS = (*FIELDS, "time", "truncated", "group")
NONE = "none"
"""As a value of `--columns`: the log has no such column, whatever it may seem."""
NULLS = ("absent", "real")
"""The values of `--columns nulls=`."""


class Layout(Struct, frozen=True):
    """`--columns`, from our key to the log's; `--shape`; and `--unordered`."""

    columns: Mapping[str, str] = {}
    shape: str | None = None
    unordered: tuple[str, ...] = ()
    learned_unordered: tuple[str, ...] = ()
    """Keys that a simulator was made with. They need not occur in this log."""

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
            if ours == "nulls" and theirs not in NULLS:
                raise NextstateError(f"--columns takes nulls=absent or nulls=real, not {theirs!r}.")
            if ours not in (*KEYS, "nulls"):
                turned = f" Our name goes first: {theirs}={ours}." if theirs in KEYS else ""
                raise NextstateError(f"--columns: {unknown('key', ours, KEYS)}{turned}")
        return cls(dict(columns), shape and shape_name(shape), tuple(unordered or ()))

    def refuse_for(self, source: object) -> None:
        """These flags would be silently untrue of rows of objects."""
        if self.columns or self.shape or self.unordered:
            raise NextstateError(
                f"--columns, --shape and --unordered are for logs: {source} is none."
            )


AS_IT_IS = Layout()


@lru_cache(maxsize=1024)
def word(name: object) -> str:
    """A column's name in small letters and without marks, so that `Next State` is `nextState`.

    `info.truncated` is `truncated`.
    """
    return re.sub(r"\A(infos?|meta|metadata)\.|[\W_]", "", str(name).lower())


def called(kind: str, names: Iterable[str]) -> list[str]:
    """The columns that have a usual name for something, likeliest first."""
    return _among((word(kind), *USUAL.get(kind, "").split()), names)


def names_in(rows: Iterable[Mapping[str, object]]) -> list[str]:
    """The columns that any of some rows has."""
    return list({name: None for row in rows for name in row})


def named_columns(columns: Mapping[str, str]) -> dict[str, str]:
    """The part of `--columns` that names columns."""
    return {ours: theirs for ours, theirs in columns.items() if ours in KEYS and theirs != NONE}


def placed(names: Collection[str], columns: Mapping[str, str], lax: bool = False) -> dict[str, str]:
    """Each of our keys with the column that holds it. Raises `ValueError` unless that makes a log.

    `lax` passes over any of `columns` that the log lacks. Other names for episodes, steps and
    endings are left to `EpisodeMarkers`, which sees their values.
    """
    given = {k: v for k, v in named_columns(columns).items() if v in names or not lax}
    for ours, theirs in given.items():
        if theirs not in names and not _sparse(ours):
            raise ValueError(f"--columns names {theirs!r}, but {_listed(names)}")
    free = [name for name in names if name not in given.values()]
    found = {
        key: key if key in free else next(iter(_among([word(key)], free)), key)
        for key in FIELDS
        if key not in given.values() and columns.get(key) != NONE
    } | given
    likely = resembling(names, found)
    for key in ("state", "action", "reward", "next_state", "next_observation"):
        if key not in columns and found.get(key) not in names:
            unread = [name for name in free if name not in found.values()]
            if others := _other_names(key, unread, found, names):
                found[key] = others[0]
    present = {key for key, name in found.items() if name in names}
    states = present & {"state", "observation", "next_observation"}
    if "messages" not in present and not (states and "action" in present):
        lacking = [
            key for key in ("state", "action") if key not in (present | (states and {"state"}))
        ]
        parts = [n for n in names if re.match(rf"{lacking[0]}[._\[]", str(n))]
        if len(parts) > 1:
            raise ValueError(
                f"`{lacking[0]}` seems to be spread over the columns {', '.join(first_few(parts))}."
                " Put them in one, as a list or an object, or name one with --columns"
            )
        likely = dict.fromkeys(lacking, "NAME") | likely
        raise ValueError(
            f"a log needs {' and '.join(f'`{key}`' for key in lacking)}, but {_listed(names)}. "
            f"Say which is which, as in {flag(given | likely)}"
        )
    return found


def _other_names(
    key: str, unread: list[str], found: Mapping[str, str], names: Collection[str]
) -> list[str]:
    """What follows a step is named after what precedes it: `obs` and `next_obs`, `s` and `s2`."""
    words = USUAL.get(key, "").split()
    if key == "state" and found.get("observation") not in names:
        words.append("observations")
    elif key == "reward" and found.get("action") == "a":
        words.append("r")
    elif key.startswith("next_") and (before := found.get(key[5:], "")) in names:
        stem = word(before)
        words += [f"next{stem}", f"new{stem}", f"{stem}next", f"{stem}2", f"{stem}prime"]
        words += [f"{stem}after", stem.replace("before", "after"), stem.replace("current", "next")]
        if key == "next_state" and not _among(["obs", "observation"], set(names) - {before}):
            words += ["nextobs", "newobs"]
    elif key == "next_state":
        words = []
    return _among(words, unread)


def resembling(names: Collection[str], found: Mapping[str, str]) -> dict[str, str]:
    """Columns that are not read, each by the missing key that it may stand for."""
    unread = [name for name in names if name not in found.values()]
    likely = {
        key: called(key, unread) + _among(words.split(), unread)
        for key, words in _MAY_MEAN.items()
        if found.get(key) not in names
    }
    return {key: own[0] for key, own in likely.items() if own}


def flag(columns: Mapping[str, str]) -> str:
    """As it is typed."""
    pairs = ",".join(f"{ours}={theirs}" for ours, theirs in columns.items())
    return f'--columns "{pairs}"' if " " in pairs else f"--columns {pairs}"


def _among(words: Iterable[str], names: Iterable[str]) -> list[str]:
    by_word = {word(name): name for name in names}
    return [by_word[each] for each in dict.fromkeys(words) if each in by_word]


def _sparse(key: str) -> bool:
    """Whether the first rows may well lack a key that later ones have."""
    return key in ("reward", "done", "truncated", "observation")


def _listed(names: Collection[str]) -> str:
    return f"its keys are {', '.join(first_few([f'{name!s:.60}' for name in names], 30)) or 'none'}"
