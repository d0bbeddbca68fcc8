"""Which rows of a log are not independent: those of one episode, of its copies, or of one start."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from msgspec import Struct

from nextstate.data.inputs import action_key
from nextstate.data.store import RowKey, Store
from nextstate.util.files import to_json, write_bytes
from nextstate.util.generic import grouped

ORIGINS_FILE = "origins.json"
"""Beside a run's sample of a log, since a sample does not show how its rows join up."""
UNNAMED = "from row "
"""How the name that we give to an episode begins, also in the files of a run or a split."""

_FEWEST_SETUPS = 6
"""Fewer are more likely kinds of episode, such as easy and hard, than episodes."""
_MOST_STRAYS = 0.05
"""If more of the chains are a single row that ends nothing, rows are missing between them."""
_ROWS_WATCHED = 2000
"""So many rows show which parts of the state change."""


class Origin(Struct, frozen=True, array_like=True, gc=False):
    """Where a row is from, as numbers that hold within its world.

    Copies of an episode are one `episode`, and their rows have the same `turn`. Turns follow the
    steps. An episode is `chained` if only its states say which rows belong to it, and `partial` if
    it may be just a piece of one, as the rows that would join it to the rest are missing.
    """

    start: int
    episode: int
    turn: int
    chained: bool
    partial: bool


class _Piece(Struct, gc=False):
    """An episode as the file gives it. `end` is None unless another piece may go on from it."""

    ids: list[int]
    task: str
    begin: int
    end: int | None = None
    chained: bool = False
    unnamed: bool = False


def origins(log: Store, world: str) -> dict[int, Origin]:
    """The origin of each row of a world, by its id."""
    pieces = list(_pieces(log, world))
    copies = _copies(log, world, pieces)
    episodes = _chains([same[0] for same in copies])
    firsts = [copies[places[0]][0] for places in episodes]
    starts: Sequence[Hashable] = [(first.task, first.begin) for first in firsts]
    partial = False
    if 2 * sum(len(piece.ids) == 1 for piece in pieces) > len(pieces):
        # Rows may be missing, so a chain need not begin where its episode did.
        setups = _setups(log, world, firsts)
        if len(set(setups)) >= _FEWEST_SETUPS:
            starts = setups
        else:
            alone = (own for own, chain in zip(firsts, episodes, strict=True) if len(chain) == 1)
            strays = sum(own.unnamed and len(own.ids) == 1 and own.end is not None for own in alone)
            partial = strays > _MOST_STRAYS * len(episodes)
    numbers = dict(zip(dict.fromkeys(starts), count()))
    found, turn = {}, 0
    for episode in sorted(range(len(episodes)), key=lambda episode: numbers[starts[episode]]):
        for place in episodes[episode]:
            for piece in copies[place]:
                for step, number in enumerate(piece.ids, turn):
                    start = numbers[starts[episode]]
                    found[number] = Origin(start, episode, step, piece.chained, partial)
            turn += len(piece.ids)
    return found


def write_origins(folder: Path, log: Store, keys: Iterable[RowKey]) -> None:
    """Keep the origins of some rows in a run's folder, unless they are there."""
    if (folder / ORIGINS_FILE).exists():
        return
    kept = {}
    for world, own in grouped(keys, lambda key: key[0]).items():
        found = origins(log, world)
        kept[world] = {number: found[number] for _, number in own}
    write_bytes(folder / ORIGINS_FILE, to_json(kept))


def _pieces(log: Store, world: str) -> Iterator[_Piece]:
    """The name of an episode is trusted, unless it is our own or stands for a single row."""
    named: dict[str, _Piece] = {}
    for path in log.paths(world):
        first = log[world, path[0]]
        if first.episode in named:
            named[first.episode].ids += path
        else:
            begin = first.format.present_key(first.before.state)
            named[first.episode] = _Piece(path, first.before.task_text, begin)
    for name, piece in named.items():
        piece.unnamed = name.startswith(UNNAMED)
        piece.chained = piece.unnamed or len(piece.ids) == 1
        if piece.chained and not (last := log[world, piece.ids[-1]]).after.done:
            piece.end = last.format.present_key(last.after.state)
        yield piece


def _copies(log: Store, world: str, pieces: list[_Piece]) -> list[list[_Piece]]:
    """The pieces, with those together that take the same actions from one state to another."""
    times = Counter((piece.begin, len(piece.ids)) for piece in pieces)

    def play(piece: _Piece) -> Hashable:
        if times[piece.begin, len(piece.ids)] == 1:  # Its rows need not be read.
            return piece.ids[0]
        actions = action_key(piece.begin, [log[world, number].action for number in piece.ids])
        last = log[world, piece.ids[-1]]
        return piece.task, actions, last.format.present_key(last.after.state)

    return list(grouped(pieces, play).values())


def _chains(pieces: list[_Piece]) -> list[list[int]]:
    """The places of the pieces that join up, each chain in the order of its steps.

    Where episodes meet in a state, it is unknown which went which way, so they are one chain.
    """
    import numpy as np
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    loose = [place for place, piece in enumerate(pieces) if piece.chained]
    leaving: dict[int | None, list[int]] = grouped(loose, lambda place: pieces[place].begin)
    reached = {pieces[place].end for place in loose}
    links = [
        (place, leaving[state][0])
        for place in loose
        for state in (pieces[place].begin, pieces[place].end)
        if state in reached and state in leaving
    ]
    ends = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (ends[0], ends[1])), shape=(len(pieces), len(pieces)))
    labels = connected_components(graph, directed=False)[1].tolist()

    def goes_on(place: int) -> bool:
        return pieces[place].chained and pieces[place].begin in reached

    order: dict[int, None] = {}
    for root in sorted(range(len(pieces)), key=goes_on):
        waiting = [root]
        while waiting:  # Depth first, which keeps the steps of a branch together.
            if (place := waiting.pop()) not in order:
                order[place] = None
                following = leaving.pop(pieces[place].end, [])
                waiting += sorted(following, key=lambda p: pieces[p].begin == pieces[p].end)
    return list(grouped(order, labels.__getitem__).values())


def _setups(log: Store, world: str, pieces: list[_Piece]) -> list[int]:
    """For each piece, a hash of its task and of all that no step changes, such as a level."""
    atoms = log.format(world).atoms
    changing = set()
    for _, number in zip(range(_ROWS_WATCHED), log.ids(world), strict=False):
        row = log[world, number]
        changing |= {name for name, _ in set(atoms(row.before.state)) ^ set(atoms(row.after.state))}

    def setup(piece: _Piece) -> int:
        row = log[world, piece.ids[0]]
        fixed = frozenset(part for part in atoms(row.before.state) if part[0] not in changing)
        return hash((piece.task, fixed))

    return list(map(setup, pieces))
