"""The names that logs usually give their columns."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from nextstate.data.readers.values.scalars import as_name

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

SUGGESTED = {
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

_SUFFIXES = re.compile(
    r"(\.(jsonl?|ndjson|csv|tsv|parquet|txt|log|gz|xz|bz2|zst|zip))+\Z", re.IGNORECASE
)
MAX_NAME = 200


def world_of(path: Path) -> str:
    """The world of the rows that name none."""
    return _SUFFIXES.sub("", path.name) or path.name


def world_name(cell: object, default: str) -> str:
    """Raises `ValueError`."""
    name = as_name(cell) or default
    if len(name) > MAX_NAME:
        raise ValueError(f"`world` is longer than the limit of {MAX_NAME} characters")
    return name


@lru_cache(maxsize=1024)
def normalized(name: object) -> str:
    """A column's name in small letters and without marks, so that `Next State` is `nextState`.

    `info.truncated` is `truncated`.
    """
    return re.sub(r"\A(infos?|meta|metadata)\.|[\W_]", "", str(name).lower())


def matching(words: Iterable[str], names: Iterable[str]) -> list[str]:
    """The columns whose normalized names are among some words, in the order of the words."""
    by_word = {normalized(name): name for name in names}
    return [by_word[word] for word in dict.fromkeys(words) if word in by_word]


def columns_for(kind: str, names: Iterable[str]) -> list[str]:
    """The columns that have a usual name for something, likeliest first."""
    return matching((normalized(kind), *USUAL.get(kind, "").split()), names)


def is_episode_total(name: str) -> bool:
    """Whether one value under this name would be of the whole episode, and not of each step."""
    return any(columns_for(kind, [name]) for kind in ("reward", "done", "terminated", "truncated"))
