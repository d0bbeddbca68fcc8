"""Which columns name a group of episodes, such as a run, a session or one of many environments."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from nextstate.data.readers.column_map import ColumnMap
from nextstate.data.readers.columns import NONE
from nextstate.data.readers.episodes.jumps import SAMPLE_SIZE, Pair, States
from nextstate.data.readers.names import columns_for
from nextstate.data.readers.records import Row
from nextstate.data.readers.values.scalars import as_name, as_number, filled_cells, is_id


def group_columns(sample: Sequence[Row], columns: ColumnMap, from_next_row: bool) -> list[str]:
    """`from_next_row` says that outcomes are taken from the following rows."""
    if "group" in columns.given:
        return [columns.found["group"]] if "group" in columns.found else []
    if columns.given.get("episode") == NONE:
        return []
    named = "episode" in columns.present()
    candidates = columns_for("run", columns.unread())
    if from_next_row or not named:
        candidates += columns_for("session", columns.unread())
    groups = []
    for name in candidates:
        values = filled_cells(sample, name)
        if not (values and all(map(is_id, values))):
            continue
        # An id that no two rows share is the step's own, unless outcomes depend on it.
        matters = len(set(values)) < len(values) or (from_next_row and not named)
        if matters and not _episodes_span(name, sample, columns.present()):
            groups.append(name)
    return groups


def _episodes_span(name: str, sample: Sequence[Row], present: dict[str, str]) -> bool:
    """Whether episodes go on where a column changes, as when workers take turns at one."""
    episode = [present[key] for key in ("world", "episode") if key in present]
    labels = [as_name(row.get(name)) for row in sample]
    pairs = _neighbours(sample, episode)
    across = [(a, b) for a, b in pairs if labels[a] != labels[b]][:SAMPLE_SIZE]
    if not across:
        return False
    within = _neighbours(sample, [*episode, name])[:SAMPLE_SIZE]
    state = present.get("state") or present.get("observation", "")
    states = States(lambda row: sample[row].get(state), starts=[])
    if "episode" in present and _counts_rows(present.get("step", ""), sample, episode):
        return states.verdict(across, within, labels.__getitem__) != "jump"
    if 2 * len(across) < min(len(pairs), SAMPLE_SIZE):
        return False
    distant = [(a, (a + len(sample) // 2) % len(sample)) for a, _ in across]
    return states.further_apart(distant, across) and not states.further_apart(across, within)


def _counts_rows(step: str, sample: Sequence[Row], episode: list[str]) -> bool:
    """Whether a column counts the rows of each episode by one, from 0 or 1."""
    try:
        steps = [
            sorted(as_number(step, sample[row].get(step)) for row in rows)
            for rows in _grouped(sample, episode)
        ]
    except ValueError:
        return False
    return all(own[0] <= 1 and all(b - a == 1 for a, b in pairwise(own)) for own in steps)


def _neighbours(sample: Sequence[Row], names: list[str]) -> list[Pair]:
    """Each row with the next one that has the same values in some columns."""
    return sorted(pair for rows in _grouped(sample, names) for pair in pairwise(rows))


def _grouped(sample: Sequence[Row], names: list[str]) -> list[list[int]]:
    groups = defaultdict(list)
    for position, row in enumerate(sample):
        groups[tuple(as_name(row.get(name)) for name in names)].append(position)
    return list(groups.values())
