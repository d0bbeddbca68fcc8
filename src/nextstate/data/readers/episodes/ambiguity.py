"""Refuse a log without outcomes if an unread column shows that the next row may not be one.

A column's values say where to look: an id changes, a rare flag is set, a counter restarts or runs
backward. The states then decide, by whether they jump there. Names count only where they cannot.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from nextstate.core.log_line import LogLine
from nextstate.data.readers.columns import NONE, columns_flag
from nextstate.data.readers.episodes.index import EpisodeIndex, RowError
from nextstate.data.readers.episodes.jumps import SAMPLE_SIZE, Pair, States
from nextstate.data.readers.episodes.unread import BLANK, Column
from nextstate.data.readers.names import normalized
from nextstate.data.readers.values.scalars import MIN_TIMESTAMP

Rows = NDArray[np.int64]
Pairs = NDArray[np.int64]
"""Two columns: a row, and the row that follows it."""
Values = NDArray[np.float64]
Mask = NDArray[np.bool_]
_ID = re.compile(r"(?:(?i:(?:\A|[\W_])(?:id|uuid|uid|key|seed))|[a-z]I[dD])\Z")
_OF_A_STEP = re.compile(r"action|state|step|obs|tool|call|score|reward|return|total")
_ACTOR = re.compile(
    r".*seed|(agent|user|player|env|worker|actor|run|trial|fold|policy|game|match)"
    r"(id|idx|index|name|no|num|number)?"
)
_ENDING = re.compile(
    r"(is|was|has|not|ep|episode|game|env)?(done|end(ed)?|eos|finish(ed)?|final|over|reset(next)?"
    r"|term(inal|inated)?(state)?|trunc(ated)?|cutoff|(timelimit|maxsteps)(reached)?)"
)
_MAYBE_ENDING = re.compile(
    r"(is|was|has|not|episode|game)?(completed?|stop(ped)?|success|solved|won|win|lost|failed|dead"
    r"|alive|start|continues?|cont|masks?|discounts?|timeouts?|steptype|status|event|outcome"
    r"|(end|stop|done|termination)reason)"
)
_MAX_FLAG_VALUES = 8
_INDEX = re.compile(r"unnamed0|indexlevel0|index|row(id)?|(global|total|env|num)(time)?steps?")
_TIME = re.compile(r"time|date|clock|stamp|elapsed|when|\Ats|(ts|at)\Z")
_CLOCK = re.compile(r"time|clock|elapsed|when|step|frame|tick|iter|order|idx|seq|sec|\At\Z")
_COUNTDOWN = re.compile(
    r"left|remain|togo|rtg|until|budget|countdown|timer|ttl|dist|fuel|lives|score|reward|return"
)


class Links:
    """The episodes as they were read. `before` and `after` give each row's neighbours, or -1."""

    def __init__(self, before: Sequence[int], after: Sequence[int]) -> None:
        rows, episodes = [], []
        starts = [row for row, earlier in enumerate(before) if earlier < 0 <= after[row]]
        for episode, row in enumerate(starts):
            while row >= 0:
                rows.append(row)
                episodes.append(episode)
                row = after[row]
        self.rows: Rows = np.array(rows, np.int64)
        self._episodes: Rows = np.array(episodes, np.int64)
        self.starts: Rows = np.array(starts, np.int64)
        self.ends: Rows = self.rows[np.asarray(after)[self.rows] < 0]
        self.pairs = self._pairs(self.rows)

    def sorted_by(self, values: Values) -> Pairs:
        """The links that there would be if each episode were sorted by a column."""
        return self._pairs(self.rows[np.lexsort((values[self.rows], self._episodes))])

    def split_by(self, values: Values) -> Pairs:
        """The links that there would be if each value of a column were an episode of its own."""
        pairs = self.sorted_by(values)
        return pairs[~_changes(values, pairs)]

    def shuffled(self) -> Pairs:
        """Random pairs of rows, each of one episode."""
        return self.sorted_by(np.random.default_rng(0).random(self.rows.max() + 1))

    def _pairs(self, rows: Rows) -> Pairs:
        joined = np.equal(self._episodes[:-1], self._episodes[1:])
        return np.column_stack((rows[:-1][joined], rows[1:][joined]))


def _changes(values: Values, pairs: Pairs) -> Mask:
    """Whether a column's value differs within each pair."""
    return np.not_equal(values[pairs[:, 0]], values[pairs[:, 1]])


def _rises(values: Values, pairs: Pairs) -> Values:
    """By how much a column rises within each pair, or 0 where a cell is empty."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(values[pairs[:, 1]] - values[pairs[:, 0]], posinf=0, neginf=0)


def _is_constant(values: Values) -> bool:
    return bool((values == values[0]).all())


def _sampled(pairs: Pairs) -> list[Pair]:
    """Enough of some pairs to compare their states, and always the same ones."""
    if len(pairs) > SAMPLE_SIZE:
        pairs = np.random.default_rng(0).choice(pairs, SAMPLE_SIZE, replace=False)
    return [(first, second) for first, second in pairs.tolist()]


class AmbiguityCheck:
    """For one world. `read` says which of `episode`, `group` and `step` the log's columns give."""

    def __init__(
        self,
        index: EpisodeIndex,
        entry_at: Callable[[int], LogLine],
        read: Collection[str],
        given: Mapping[str, str],
    ) -> None:
        def state_at(position: int) -> object:
            entry = entry_at(position)
            return entry.observation if entry.state is None else entry.state

        links = Links(index.before, index.after)
        self._links, self._read, self._given = links, read, given
        self._states = States(state_at, links.starts[:SAMPLE_SIZE].tolist())
        self._named = "episode" in read
        self._marked = self._named or len(links.starts) > 1
        """Whether anything has shown where an episode ends."""

    def run(self, columns: Sequence[Column]) -> None:
        """Raises `RowError` with the first column that leaves an outcome in doubt."""
        checks = []
        ordered = bool({"step", "time"} & {*self._read, *self._given})
        if not ordered:
            checks.append(self._check_order)
        if NONE not in (self._given.get("episode"), self._given.get("group")):
            checks.append(self._check_interleaving)
            if not (self._named and "step" in self._read):
                checks += [self._check_restart, self._check_id, self._check_flag]
        for check in checks:
            for column in columns:
                values = np.asarray(column.values)
                if _changes(values, self._links.pairs).any():
                    check(column, values)
        if self._named and not ordered and "group" not in self._given:
            self._check_reused_names()

    def _check_order(self, column: Column, values: Values) -> None:
        """A counter or a time by which the rows run backward, or are shuffled."""
        falls = _rises(values, self._links.pairs) < 0
        if column.is_numeric and falls.any() and _may_order_rows(column, self._links, self._states):
            self._refuse_order(column, self._links.pairs[falls])

    def _check_reused_names(self) -> None:
        """An episode's name that comes again further down, for what is another episode."""
        pairs = self._links.pairs
        apart = np.diff(pairs).ravel() != 1
        if apart.mean() < 0.4 and self._resets(apart, np.zeros(pairs.max() + 1), likely=False):
            raise RowError(
                _first(pairs[apart]),
                "the row's `episode` was used further up, but the state jumps, so it may be of "
                "another episode of that name. If so, add a column to tell them apart, and give "
                f"{self._flag('group', 'NAME')}. If not, give {self._flag('group', NONE)}",
            )

    def _check_interleaving(self, column: Column, values: Values) -> None:
        """An id whose values take turns, so that several episodes may be mixed."""
        links = self._links
        changed = _changes(values, links.pairs)
        own = links.split_by(values)
        is_id = _has_id_name(column.name)
        if not _could_be_id(values) or len(own) <= (~changed).sum():
            return
        is_actor = bool(_ACTOR.fullmatch(normalized(column.name)))
        # A column that only goes with the state or the action also joins rows that are alike.
        takes_turns = changed.mean() >= 0.5 and not self._states.often_equal(_sampled(own))
        if not (is_id or is_actor or takes_turns):
            return
        suspect = links.pairs[changed]
        verdict = self._states.verdict(
            _sampled(suspect), _sampled(own), values.item, _sampled(links.shuffled())
        )
        likely = (is_id and not self._has_ids_or_steps()) or (is_actor and not self._marked)
        if verdict == "jump" or (verdict == "unclear" and likely):
            self._refuse_id(column, suspect)

    def _check_id(self, column: Column, values: Values) -> None:
        """An id that stays the same for some rows, and then changes."""
        pairs = self._links.pairs
        changed = _changes(values, pairs)
        if not _could_be_id(values) or changed.mean() > 0.5:
            return
        never_returns = (values[1:] != values[:-1]).sum() < len(np.unique(values))
        is_id = _has_id_name(column.name)
        if self._named:  # Episodes may be numbered afresh for each seed, but may span levels.
            apart = np.diff(pairs).ravel() != 1
            reused = apart[changed].all() and not apart[~changed].any()
            possible, likely = (
                reused or bool(_ACTOR.fullmatch(normalized(column.name))),
                reused and is_id,
            )
        elif self._marked:
            possible, likely = is_id or never_returns, is_id and not self._has_ids_or_steps()
        else:
            likely = is_id or (never_returns and not _OF_A_STEP.search(normalized(column.name)))
            possible = likely or (changed.mean() < 0.25 and not _is_binary(values))
        if possible and not _marks_endings(column.name) and self._resets(changed, values, likely):
            self._refuse_id(column, pairs[changed])

    def _check_flag(self, column: Column, values: Values) -> None:
        """A value that is seldom there, in an episode's last row or in its first."""
        links, pairs = self._links, self._links.pairs
        is_ending = bool(_ENDING.fullmatch(normalized(column.name)))
        if self._given.get("done") == NONE or (self._named and not is_ending):
            return
        if (_rises(values, pairs) == 1).mean() > 0.6:  # A counter's rare values are no flags.
            return
        for rare in _rare_values(values, needs_default=self._marked):
            at_last, at_first = rare[pairs[:, 0]], rare[pairs[:, 1]]
            alone = not (at_last & at_first).any()
            if self._marked:
                likely_last = is_ending and alone and not self._named
                likely_first = False
            else:  # A log usually ends with an episode's last row, and begins with a first one.
                regular = alone and _is_binary(values) and 3 <= int(rare.sum()) <= len(rare) / 3
                likely_last = _marks_endings(column.name) or (regular and rare.item(links.ends[0]))
                likely_first = regular and rare.item(links.starts[0])
            for suspect, likely, known in (
                (at_last, likely_last, links.starts),
                (at_first, likely_first, links.ends),
            ):
                explained = rare[known].sum() == rare[links.rows].sum()
                if not explained and self._resets(suspect, values, likely):
                    self._refuse_flag(column, pairs[suspect])

    def _check_restart(self, column: Column, values: Values) -> None:
        """A number that mostly moves one way, and now and then goes back."""
        if not column.is_numeric or _is_binary(values) or self._given.get("step") == NONE:
            return
        pairs = self._links.pairs
        rise = _rises(values, pairs)
        for direction in (1, -1):
            back = direction * rise < 0
            if not back.any() or (direction * rise > 0).sum() < 1.5 * back.sum():
                continue
            counts = (rise[~back] == direction).all() and _is_constant(values[pairs[back, 1]])
            if self._named and not counts:
                continue
            if self._resets(back, values, likely=counts and not self._marked):
                if direction == 1:
                    self._refuse_order(column, pairs[back])
                self._refuse_flag(column, pairs[back])

    def _resets(self, suspect: Mask, values: Values, likely: bool) -> bool:
        """Whether the states suggest a reset at some links. `likely` decides if they can't tell."""
        if not suspect.any():
            return False
        pairs = self._links.pairs
        doubted = _sampled(pairs[suspect])
        verdict = self._states.verdict(doubted, _sampled(pairs[~suspect]), values.item)
        if likely:
            return verdict != "smooth"
        return verdict == "jump" and not self._states.are_no_starts([row for _, row in doubted])

    def _has_ids_or_steps(self) -> bool:
        return self._named or "group" in self._read or ("step" in self._read and self._marked)

    def _refuse_order(self, column: Column, pairs: Pairs) -> NoReturn:
        raise RowError(
            _first(pairs),
            f"`{column.name}` falls here, so the row may not show the outcome of the one above it. "
            f"If that column orders the steps, give {self._flag('step', column.name)}. If the rows "
            f"are in order, give {self._flag('step', NONE)}",
        )

    def _refuse_id(self, column: Column, pairs: Pairs) -> NoReturn:
        key = "group" if self._named else "episode"
        raise RowError(
            _first(pairs),
            f"`{column.name}` changes here, so the row may be of another episode, and not show the "
            f"outcome of the one above it. If so, give {self._flag(key, column.name)}. If not, "
            f"give {self._flag(key, NONE)}",
        )

    def _refuse_flag(self, column: Column, pairs: Pairs) -> NoReturn:
        key = "truncated" if "done" in self._read else "done"
        raise RowError(
            _first(pairs),
            f"`{column.name}` changes here, and may mark where episodes end or begin, so a reset "
            "could be taken for an outcome. If it is true at an episode's last step, give "
            f"{self._flag(key, column.name)}; if it marks them otherwise, add a column `episode`. "
            f"If it does not, give {self._flag('group' if self._named else 'episode', NONE)}",
        )

    def _flag(self, key: str, name: str) -> str:
        return columns_flag({**self._given, key: name})


def _first(pairs: Pairs) -> int:
    """The earliest row that may be no outcome."""
    return int(pairs[:, 1].min())


def _is_binary(values: Values) -> bool:
    return len(np.unique(values)) == 2


def _could_be_id(values: Values) -> bool:
    """An id is text or a whole number, and several rows share each."""
    return bool((values == np.floor(values)).all()) and 2 * len(np.unique(values)) <= len(values)


def _has_id_name(name: str) -> bool:
    return bool(_ID.search(name)) and not _OF_A_STEP.search(normalized(name))


def _marks_endings(name: str) -> bool:
    return bool(_ENDING.fullmatch(normalized(name)) or _MAYBE_ENDING.fullmatch(normalized(name)))


def _rare_values(values: Values, needs_default: bool) -> Iterator[Mask]:
    """The rows without a column's commonest value, and then those with each of its others.

    With `needs_default`, a column has none unless most rows have the same value.
    """
    distinct, counts = np.unique(values, return_counts=True)
    others = np.delete(distinct, counts.argmax())
    if 2 * counts.max() >= len(values):
        yield np.isin(values, others)
    elif needs_default:
        return
    if 1 < len(others) <= _MAX_FLAG_VALUES:
        for value in others:
            yield values == value


def _may_order_rows(column: Column, links: Links, states: States) -> bool:
    """Whether the rows may truly follow each other in the order of a column, and not as linked."""
    name, values = normalized(column.name), np.asarray(column.values)
    filled = values[values != BLANK]
    # A countdown begins each episode with the same value. A counter in reverse ends with one.
    ends_alike = len(links.ends) > 2 and _is_constant(values[links.ends])
    counts_down = len(links.ends) > 2 and _is_constant(values[links.starts]) and not ends_alike
    if filled.min() < 0 or _COUNTDOWN.search(name) or counts_down:
        return False
    other = links.sorted_by(values)
    sorted_rises = _rises(values, other)
    distinct = len(np.unique(filled)) == len(filled)
    large = bool((filled >= MIN_TIMESTAMP).all())

    is_time = column.is_time or (large and bool(_TIME.search(name)))
    is_counter = (sorted_rises == 1).mean() >= 0.9 and (distinct or filled.min() in (0, 1))
    if is_time or is_counter or _INDEX.fullmatch(name):
        return not states.further_apart(_sampled(other), _sampled(links.pairs))

    is_serial = distinct and bool((filled == np.floor(filled)).all())
    may_be_clock = large or is_serial or bool(_CLOCK.search(name))
    if (_rises(values, links.pairs) < 0).mean() >= 0.9:  # The rows may run newest first.
        return may_be_clock or ends_alike
    if may_be_clock and (sorted_rises > 0).mean() >= 0.9:
        return states.further_apart(_sampled(links.pairs), _sampled(other))
    return False
