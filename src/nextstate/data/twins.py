"""The rows of a probe: those of a world, and of its renamed and altered twins."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from nextstate.bytesized32.data.builtin import contrasting_rows, replayed
from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.environment import GameWorld
from nextstate.bytesized32.twins.altered import AlteredGame, altered, laws_of, usual_values
from nextstate.bytesized32.twins.renamed import renamed
from nextstate.bytesized32.twins.spec import original_of
from nextstate.core.actions import verb_of
from nextstate.core.renaming import GRAMMAR, Renaming, names_in
from nextstate.core.transition import Transition
from nextstate.data.dataset import Dataset, store_rows
from nextstate.data.log import Log
from nextstate.data.rule_sources import RuleBook
from nextstate.util.errors import NextstateError, WorldError

TWINS = "original", "renamed", "altered"

_ROWS_READ = 20_000


class Twin(NamedTuple):
    """`examples` are those of `--examples`, as they are in this twin, if that differs.

    The altered twin's `usual` rows are its own, with the outcomes of the original laws.
    """

    name: str
    dataset: Dataset
    examples: list[Transition]
    usual: Sequence[Transition] = ()


def twins_of(
    data: Dataset, chosen: Sequence[Game], rules: str, examples: list[Transition]
) -> tuple[list[Twin], list[str]]:
    """The twins, and notes on what they lack. `chosen` games may bring values for their laws."""
    rows = [data.rows[key] for key in data.keys("full")]
    original = Twin("original", data, [])
    if isinstance(data.rows, Log):
        twin = _renamed_log(data, data.rows, rows, rules, examples)
        notes = ["A log has no altered twin: only a game's laws can be changed."]
        return [original, twin], notes + list(_ambiguous(rows, twin.dataset.rule_book(rules)))
    if stray := next(data.strays(), None):
        raise NextstateError(
            f"{stray} A probe starts from the original's rows, and makes the twins."
        )
    games = {game.name: renamed(original_of(game), data.seed) for game in chosen}

    def rename(some: Iterable[Transition]) -> list[Transition]:
        return [games[row.world].renaming.row(row) for row in some if row.world in games]

    twins = [
        original,
        Twin("renamed", _dataset(data, "renamed", rename(rows), games), rename(examples)),
    ]
    others = {game.name: _altered(game) for game in chosen}
    pairs = [
        pair
        for game in others.values()
        if isinstance(game, AlteredGame)
        for pair in contrasting_rows(game)
    ]
    if pairs:
        dataset = _dataset(data, "altered", [row for row, _ in pairs], others)
        dataset.limit = data.limit
        twins.append(
            Twin("altered", dataset, list(_replayed(examples, others)), [u for _, u in pairs])
        )
    lacking = ", ".join(sorted(others.keys() - {row.world for row, _ in pairs}))
    note = f"Left out of the altered twin, as no altered law changes a test step: {lacking}."
    return twins, [note] * bool(lacking) + [text for game in chosen for text in _visible(game)]


def _visible(game: Game) -> Iterator[str]:
    for name in game.values if isinstance(game, AlteredGame) else ():
        if laws_of(original_of(game))[name].in_state:
            yield (
                f"The law {name} of {game.name} also shows in the state, where the original game "
                "obeys it too. So the altered rows are only the steps that put it there."
            )


def _ambiguous(rows: list[Transition], book: RuleBook) -> Iterator[str]:
    """Names that are words of grammar, and that the renamed rules still hold."""
    names = {
        verb_of(name) for row in rows for name in names_in(row) if " " not in name or "(" in name
    }
    said = set(re.findall(r"[\w-]{2,}", " ".join(str(rules or "") for rules in book.values())))
    if left := sorted(names & said & GRAMMAR):
        yield (
            "These names are also ordinary words, which the renamed rules keep: "
            f"{', '.join(left)}. Where one means the name, put it in `backticks`, or the twin "
            "is unfair."
        )


def _altered(game: Game) -> Game:
    return altered(game, usual_values(game)) if game is original_of(game) else game


def _replayed(rows: Iterable[Transition], games: Mapping[str, Game]) -> Iterator[Transition]:
    for row in (row for row in rows if row.world in games):
        try:
            yield replayed(row, games[row.world])
        except WorldError as error:
            raise NextstateError(f"--examples, row {row.id} of {row.world}: {error}") from None


def _dataset(
    data: Dataset, twin: str, rows: list[Transition], games: Mapping[str, Game]
) -> Dataset:
    store = store_rows(enumerate(rows), Path(twin))
    worlds = {name: GameWorld(games[name]) for name in store.games()}
    return Dataset(_name(data, twin), store, store.games(), None, data.seed, given={**worlds})


def _renamed_log(
    data: Dataset, log: Log, rows: list[Transition], rules: str, examples: list[Transition]
) -> Twin:
    """The names are those of the whole log, so that the rules lose them even for a small sample."""
    for game in data.games:
        if log.shapes[game] == "text":
            raise NextstateError(f"{game} has only text, in which no name can be told from prose.")
    met = chain(rows, examples, islice(log, _ROWS_READ))
    names = Renaming((name for row in met for name in names_in(row)), data.seed, in_log=True)
    lines = enumerate((names.row(row).to_json() for row in rows), 1)
    twin = Log(log.path, lines, shapes={game: names.shape(log.shapes[game]) for game in data.games})
    book = {game: names.rules(own) for game, own in data.rule_book(rules).items()}
    dataset = Dataset(_name(data, "renamed"), twin, twin.games(), books={rules: book})
    return Twin("renamed", dataset, list(map(names.row, examples)))


def _name(data: Dataset, twin: str) -> str:
    return f"{data.name} ({twin}{' sample' * (data.limit is not None)})"
