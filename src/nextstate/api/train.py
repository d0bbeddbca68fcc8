"""Making the file that `learned:FILE` runs: the Python counterpart of `nextstate learn`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from nextstate.data.builtin import builtin_rows
from nextstate.data.dataset import locate
from nextstate.data.rows import read_rows
from nextstate.errors import NextstateError, unknown
from nextstate.games.registry import (
    address,
    find_game,
    get_game,
    given_games,
    plain_names,
    select_games,
)
from nextstate.learn.exploration.exclusion import Exclusion
from nextstate.learn.language.model import GameModel, LearnedModel
from nextstate.learn.training import Exploration, Recording, exclusions, learn_games
from nextstate.state.transition import Row
from nextstate.terminal import progress_bar, tell

TRANSITIONS = 3000
VARIANTS = 100


class Learned(Struct, frozen=True):
    """What was learned of one game."""

    game: str
    transitions: int
    excluded: int
    rules: int


def train(
    out: str | Path,
    *,
    data: str | Path | None = None,
    games: str | Sequence[str] | None = None,
    exclude: str | Path | Sequence[str | Path] = (),
    transitions: int | None = None,
    variants: int | None = None,
    seed: int = 0,
    workers: int | None = 1,
    progress: bool = True,
) -> list[Learned]:
    """Learn from `data`, or without it by exploring, and write the model to `out`.

    The arguments are the flags of `nextstate learn`. `workers=None` uses every core; a script that
    asks for more than one needs the `if __name__ == "__main__":` guard of `multiprocessing`.
    """
    out = Path(out).expanduser()
    names = [name.strip() for name in games.split(",")] if isinstance(games, str) else games
    sources = [exclude] if isinstance(exclude, str | Path) else list(exclude)
    for flag, value in (("transitions", transitions), ("variants", variants), ("workers", workers)):
        if value is not None and value < 1:
            raise NextstateError(f"--{flag} must be at least 1, not {value}.")
    if data is not None and (transitions or variants):
        raise NextstateError("--transitions and --variants go with --explore, not with --data.")
    _check_destination(out, [*sources, *([] if data is None else [data])])

    given = given_games(names)
    recorded = exclusions(row for s in sources if s != "builtin" for row in _rows(s, names))

    def kept_out(name: str) -> Exclusion:
        exclusion = recorded.get(name, Exclusion())
        if "builtin" in sources:
            game = find_game(name, given)
            if game is None:
                tell(f"Note: --exclude builtin does nothing for {name}: give --games its file.")
            for row in builtin_rows([game] if game else []):
                exclusion.add(row)
        return exclusion

    jobs: dict[str, Exploration] | dict[str, Recording]
    if data is None:
        jobs = {
            game.name: Exploration(
                partial(get_game, address(game)),
                kept_out(game.name),
                transitions or TRANSITIONS,
                variants or VARIANTS,
                seed,
            )
            for game in select_games(names)
        }
    else:
        jobs = _recordings(data, names, kept_out, seed, progress)
    learned = learn_games(jobs, workers, progress)
    LearnedModel(games=learned).save(out)
    return [Learned(name, g.rows, g.excluded, _count_rules(g)) for name, g in learned.items()]


def _check_destination(out: Path, sources: Iterable[str | Path]) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after minutes of learning."""
    if out.is_dir():
        raise NextstateError(f"Cannot write {out}: it is a folder. Give the name of a file.")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not out.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise NextstateError(f"Cannot write {out}: {folder} is not a folder open to writing.")
    for source in sources:
        if source != "builtin" and out.exists() and out.samefile(locate(source)[0]):
            raise NextstateError(f"--out would overwrite the rows in {out}. Name another file.")


def _rows(source: str | Path, games: Sequence[str] | None) -> Iterator[Row]:
    if source == "builtin":
        return builtin_rows(select_games(games))
    return _some(locate(source)[0])


def _some(path: Path) -> Iterator[Row]:
    row = None
    for row in read_rows(path):
        yield row
    if row is None:
        raise NextstateError(f"{path} holds no rows.")


def _recordings(
    data: str | Path,
    games: Sequence[str] | None,
    kept_out: Callable[[str], Exclusion],
    seed: int,
    progress: bool,
) -> dict[str, Recording]:
    wanted = None if games is None else plain_names(games)
    jobs: dict[str, Recording] = {}
    present = set()
    with progress_bar("Reading rows", None, show=progress) as advance:
        for row in _rows(data, games):
            present.add(row.game)
            if wanted is None or row.game in wanted:
                if row.game not in jobs:
                    jobs[row.game] = Recording(row.game, kept_out(row.game), seed)
                jobs[row.game].add(row)
            advance(1)
    for game in wanted or ():
        if game not in jobs:
            raise NextstateError(f"{data}: {unknown('game', game, sorted(present))}")
    return dict(sorted(jobs.items()))


def _count_rules(model: GameModel) -> int:
    laws = [*model.tick, *model.scoring, *(law for v in model.verbs.values() for law in v.laws)]
    return sum(len(law.rules) for law in laws)
