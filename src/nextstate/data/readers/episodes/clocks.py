"""Whether an unread column that falls from row to row is a counter or a time."""

import re

import numpy as np

from nextstate.data.readers.episodes.jumps import States
from nextstate.data.readers.episodes.links import Links, Values, is_constant, rises, sampled
from nextstate.data.readers.episodes.unread import BLANK, Column
from nextstate.data.readers.names import normalized
from nextstate.data.readers.values.scalars import MIN_TIMESTAMP

_INDEX = re.compile(r"unnamed0|indexlevel0|index|row(id)?|(global|total|env|num)(time)?steps?")
_TIME = re.compile(r"time|date|clock|stamp|elapsed|when|\Ats|(ts|at)\Z")
_CLOCK = re.compile(r"time|clock|elapsed|when|step|frame|tick|iter|order|idx|seq|sec|\At\Z")
_COUNTDOWN = re.compile(
    r"left|remain|togo|rtg|until|budget|countdown|timer|ttl|dist|fuel|lives|score|reward|return"
)


def may_order_rows(column: Column, links: Links, states: States) -> bool:
    """Whether the rows may truly follow each other in the order of a column, and not as linked."""
    name, values = normalized(column.name), np.asarray(column.values)
    filled = values[values != BLANK]
    if filled.min() < 0 or _COUNTDOWN.search(name) or _counts_down(values, links):
        return False
    other = links.sorted_by(values)
    sorted_rises = rises(values, other)
    distinct = len(np.unique(filled)) == len(filled)
    large = bool((filled >= MIN_TIMESTAMP).all())

    is_time = column.is_time or (large and bool(_TIME.search(name)))
    is_counter = (sorted_rises == 1).mean() >= 0.9 and (distinct or filled.min() in (0, 1))
    if is_time or is_counter or _INDEX.fullmatch(name):
        return not states.further_apart(sampled(other), sampled(links.pairs))

    is_serial = distinct and bool((filled == np.floor(filled)).all())
    may_be_clock = large or is_serial or bool(_CLOCK.search(name))
    if (rises(values, links.pairs) < 0).mean() >= 0.9:  # The rows may run newest first.
        return may_be_clock or (len(links.ends) > 2 and is_constant(values[links.ends]))
    if may_be_clock and (sorted_rises > 0).mean() >= 0.9:
        return states.further_apart(sampled(links.pairs), sampled(other))
    return False


def _counts_down(values: Values, links: Links) -> bool:
    """A countdown begins each episode with the same value. A counter in reverse ends with one."""
    starts, ends = values[links.starts], values[links.ends]
    return len(ends) > 2 and is_constant(starts) and not is_constant(ends)
