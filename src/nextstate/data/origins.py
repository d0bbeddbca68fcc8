"""Clustering a log's rows by episode and start state, as rows of a cluster are not independent."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path

from msgspec import Struct

from nextstate.data.inputs import action_key
from nextstate.data.store import RowKey, Store
from nextstate.util.files import to_json, write_bytes
from nextstate.util.generic import grouped

ORIGINS_FILE = "origins.json"
"""Beside a run's sample of a log, since a sample does not show how its rows join up.

A whole trace with ids of tasks has it too, as rows do not hold those.
"""
UNNAMED = "from row "
"""How the name that we give to an episode begins, also in the files of a run or a split."""

_FEWEST_SETUPS = 6
"""Fewer setups than this are probably kinds of episode, such as easy and hard."""
_MOST_ISOLATED = 0.05
"""If more of the chains are a single row that ends nothing, rows are missing between them."""
_ROWS_SAMPLED = 2000
"""How many rows are read to see which parts of the state change."""


class Origin(Struct, frozen=True, array_like=True, gc=False):
    """Where a row is from, as numbers that hold within its world.

    Copies of an episode are one `episode`, and their rows have the same `turn`. Turns follow the
    steps. An episode is `chained` if only its states say which rows belong to it, and `partial` if
    it may be just a segment of one, as the rows that would join it to the rest are missing.
    """

    start: int
    episode: int
    turn: int
    chained: bool
    partial: bool


class _Segment(Struct, gc=False):
    """An episode as the file gives it. `end` is None unless another segment may go on from it."""

    ids: list[int]
    task: str
    begin: int
    end: int | None = None
    chained: bool = False
    unnamed: bool = False
    task_id: str | None = None


def origins(store: Store, world: str) -> dict[int, Origin]:
    """The origin of each row of a world, by its id."""
    segments = list(_segments(store, world))
    copies = _copies(store, world, segments)
    episodes = _chains([same[0] for same in copies])
    firsts = [copies[indexes[0]][0] for indexes in episodes]
    starts: Sequence[Hashable] = [first.task_id or (first.task, first.begin) for first in firsts]
    partial = False
    single = sum(len(segment.ids) == 1 and not segment.task_id for segment in segments)
    if 2 * single > len(segments):
        # Rows may be missing, so a chain need not begin where its episode did.
        setups = _setups(store, world, firsts)
        if len(set(setups)) >= _FEWEST_SETUPS:
            starts = setups
        else:
            alone = (own for own, chain in zip(firsts, episodes, strict=True) if len(chain) == 1)
            isolated = sum(
                own.unnamed and len(own.ids) == 1 and own.end is not None for own in alone
            )
            partial = isolated > _MOST_ISOLATED * len(episodes)
    numbers = dict(zip(dict.fromkeys(starts), count()))
    found, turn = {}, 0
    for episode in sorted(range(len(episodes)), key=lambda episode: numbers[starts[episode]]):
        for index in episodes[episode]:
            for segment in copies[index]:
                for step, number in enumerate(segment.ids, turn):
                    start = numbers[starts[episode]]
                    found[number] = Origin(start, episode, step, segment.chained, partial)
            turn += len(segment.ids)
    return found


def write_origins(folder: Path, store: Store, keys: Iterable[RowKey]) -> None:
    """Keep the origins of some rows in a run's folder, unless they are there."""
    if (folder / ORIGINS_FILE).exists():
        return
    kept = {}
    for world, own in grouped(keys, lambda key: key[0]).items():
        found = origins(store, world)
        kept[world] = {number: found[number] for _, number in own}
    write_bytes(folder / ORIGINS_FILE, to_json(kept))


def _segments(store: Store, world: str) -> Iterator[_Segment]:
    """The name of an episode is trusted, unless it is our own or stands for a single row."""
    named: dict[str, _Segment] = {}
    for path in store.paths(world):
        first = store[world, path[0]]
        if first.episode in named:
            named[first.episode].ids += path
        else:
            begin = first.format.present_key(first.before.state)
            named[first.episode] = _Segment(path, first.before.task_text, begin)
    for name, segment in named.items():
        segment.task_id = store.task_ids.get((world, name))
        segment.unnamed = name.startswith(UNNAMED)
        segment.chained = segment.unnamed or len(segment.ids) == 1
        if segment.chained:
            last = store[world, segment.ids[-1]]
            if not last.after.done:
                segment.end = last.format.present_key(last.after.state)
        yield segment


def _copies(store: Store, world: str, segments: list[_Segment]) -> list[list[_Segment]]:
    """The segments, with those together that take the same actions from one state to another.

    Under chance, those are independent draws that came out alike.
    """
    alike = Counter((segment.begin, len(segment.ids)) for segment in segments)
    if len(alike) == len(segments) or store.is_random(world):
        return [[segment] for segment in segments]

    def fingerprint(segment: _Segment) -> Hashable:
        if alike[segment.begin, len(segment.ids)] == 1:  # Its rows need not be read.
            return segment.ids[0]
        actions = action_key(segment.begin, [store[world, number].action for number in segment.ids])
        last = store[world, segment.ids[-1]]
        return segment.task, actions, last.format.present_key(last.after.state)

    return list(grouped(segments, fingerprint).values())


def _chains(segments: list[_Segment]) -> list[list[int]]:
    """The indexes of the segments that join up, each chain in the order of its steps.

    Where episodes meet in a state, it is unknown which went which way, so they are one chain.
    """
    chained = [index for index, segment in enumerate(segments) if segment.chained]
    leaving: dict[int | None, list[int]] = grouped(chained, lambda index: segments[index].begin)
    reached = {segments[index].end for index in chained}
    links = [
        (index, leaving[state][0])
        for index in chained
        for state in (segments[index].begin, segments[index].end)
        if state in reached and state in leaving
    ]
    labels = _components(len(segments), links)

    def continues(index: int) -> bool:
        return segments[index].chained and segments[index].begin in reached

    order: dict[int, None] = {}
    for root in sorted(range(len(segments)), key=continues):
        waiting = [root]
        while waiting:  # Depth first, which keeps the steps of a branch together.
            if (index := waiting.pop()) not in order:
                order[index] = None
                following = leaving.pop(segments[index].end, [])
                waiting += sorted(following, key=lambda p: segments[p].begin == segments[p].end)
    return list(grouped(order, labels.__getitem__).values())


def _components(size: int, links: list[tuple[int, int]]) -> Sequence[int]:
    """A label for each node of a graph, equal where links join them."""
    if not links:  # As with named episodes. SciPy takes longer to load than a small run does.
        return range(size)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array(([1.0] * len(links), tuple(zip(*links, strict=True))), shape=(size, size))
    labels: list[int] = connected_components(graph, directed=False)[1].tolist()
    return labels


def _setups(store: Store, world: str, segments: list[_Segment]) -> list[int]:
    """For each segment, a hash of its task and of all that no step changes, such as a level."""
    atoms = store.format(world).atoms
    changing = set()
    for number in islice(store.ids(world), _ROWS_SAMPLED):
        row = store[world, number]
        changing |= {name for name, _ in set(atoms(row.before.state)) ^ set(atoms(row.after.state))}

    def setup(segment: _Segment) -> int:
        row = store[world, segment.ids[0]]
        fixed = frozenset(part for part in atoms(row.before.state) if part[0] not in changing)
        return hash((segment.task, fixed))

    return list(map(setup, segments))
