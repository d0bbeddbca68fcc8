"""The links between a world's rows as arrays, and the other links that a column suggests."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nextstate.data.readers.episodes.jumps import SAMPLE_SIZE, Pair

Rows = NDArray[np.int64]
Pairs = NDArray[np.int64]
"""Two columns: a row, and the row that follows it."""
Values = NDArray[np.float64]
Mask = NDArray[np.bool_]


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
        return pairs[~changes(values, pairs)]

    def shuffled(self) -> Pairs:
        """Random pairs of rows, each of one episode."""
        return self.sorted_by(np.random.default_rng(0).random(self.rows.max() + 1))

    def _pairs(self, rows: Rows) -> Pairs:
        joined = np.equal(self._episodes[:-1], self._episodes[1:])
        return np.column_stack((rows[:-1][joined], rows[1:][joined]))


def changes(values: Values, pairs: Pairs) -> Mask:
    """Whether a column's value differs within each pair."""
    return np.not_equal(values[pairs[:, 0]], values[pairs[:, 1]])


def rises(values: Values, pairs: Pairs) -> Values:
    """By how much a column rises within each pair, or 0 where a cell is empty."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(values[pairs[:, 1]] - values[pairs[:, 0]], posinf=0, neginf=0)


def is_constant(values: Values) -> bool:
    """Whether all of some values are the same."""
    return bool((values == values[0]).all())


def sampled(pairs: Pairs) -> list[Pair]:
    """Enough of some pairs to compare their states, and always the same ones."""
    if len(pairs) > SAMPLE_SIZE:
        pairs = np.random.default_rng(0).choice(pairs, SAMPLE_SIZE, replace=False)
    return [(first, second) for first, second in pairs.tolist()]
