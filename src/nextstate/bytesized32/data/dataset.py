"""Games' rows as a dataset: the games behind their names, their rules, and their twins."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from nextstate.bytesized32.data.builtin import contrasting_rows, replayed
from nextstate.bytesized32.data.rules import AUTHORS_RULES, load_game_rules
from nextstate.bytesized32.data.store import store_rows
from nextstate.bytesized32.engine import Game
from nextstate.bytesized32.environment import GameWorld, games_of
from nextstate.bytesized32.twins.altered import AlteredGame, altered, laws_of, usual_values
from nextstate.bytesized32.twins.renamed import renamed
from nextstate.bytesized32.twins.spec import original_of
from nextstate.core.transition import Transition
from nextstate.data.dataset import Dataset, Twin
from nextstate.data.rules import RuleBook
from nextstate.envs.registry import find_world
from nextstate.envs.world import World
from nextstate.util.errors import NextstateError, WorldError

_ROWS_REPLAYED = 2000


class GameDataset(Dataset):
    """A row's name stands for the game of that name, unless the user gave another."""

    _other_rules = "FOLDER, or give the game's file to --games"

    def world(self, name: str) -> World | None:
        return find_world(name, self.given)

    def rule_warnings(self) -> list[str]:
        advice = "If the rows are from a twin, name it in --games."
        return [f"{mismatch} {advice}" for mismatch in self._mismatches()]

    def first_mismatch(self, game: str, most: int | None = None) -> int | None:
        """The first of a game's rows whose outcome is not the one that its code gives."""
        world = self.world(game)
        if world is None:
            return None
        ids = islice(self.rows.ids(game), most)
        return next((n for n in ids if not world.gives(self.rows[game, n])), None)

    def probe_rules(self, rules: str | None) -> str:
        if rules not in (None, "builtin", "none"):
            raise NextstateError("Only a game's own rules follow its twins: use builtin or none.")
        return rules or "builtin"

    def twins(
        self, given: Mapping[str, World], rules: str, examples: list[Transition]
    ) -> tuple[list[Twin], list[str]]:
        worlds = {}
        for name in self.games:
            world = given.get(name) or self.world(name)
            if world is None:
                raise NextstateError(
                    f"The twins of {name} need its code: give its file with --games."
                )
            worlds[name] = world
        games = games_of(worlds)
        if mismatch := next(self._mismatches(), None):
            raise NextstateError(
                f"{mismatch} A probe starts from the original's rows, and makes the twins."
            )

        twins = [Twin("original", self, []), self._renamed_twin(games, examples)]
        altered_games = set()
        if altered_twin := self._altered_twin(games, examples):
            twins.append(altered_twin)
            altered_games = set(altered_twin.dataset.games)
        notes = []
        if lacking := ", ".join(sorted(worlds.keys() - altered_games)):
            notes.append(
                f"Left out of the altered twin, as no altered law changes a test step: {lacking}."
            )
        return twins, notes + [note for game in games for note in _notes_on_visible_laws(game)]

    def _usual_rules(self) -> str:
        if any(world.twin for world in self.given.values()):
            return "builtin"
        has_human = self.folder and (self.folder / AUTHORS_RULES["human"]).is_dir()
        return "human" if has_human else "builtin"

    def _load_rules(self, source: str, games: Sequence[str]) -> RuleBook:
        return load_game_rules(source, games, self.given, self.folder)

    def _mismatches(self) -> Iterator[str]:
        """For each game, a row that its code would not give."""
        if self.official or self.books or self.name.startswith("builtin"):
            return
        for game in self.games:
            if (row_id := self.first_mismatch(game, _ROWS_REPLAYED)) is not None:
                yield f"Row {row_id} of {game} does not follow that game's built-in rules."

    def _renamed_twin(self, games: list[Game], examples: list[Transition]) -> Twin:
        twins = {game.name: renamed(original_of(game), self.seed) for game in games}

        def rename(rows: Iterable[Transition]) -> list[Transition]:
            return [twins[row.world].renaming.row(row) for row in rows if row.world in twins]

        rows = rename(self.rows[key] for key in self.keys("full"))
        return Twin("renamed", self._twin_dataset("renamed", rows, twins, None), rename(examples))

    def _altered_twin(self, games: list[Game], examples: list[Transition]) -> Twin | None:
        """A game that the user has not altered gets its usual other values."""
        twins, pairs = {}, []
        for game in games:
            twin = altered(game, usual_values(game)) if game is original_of(game) else game
            twins[game.name] = twin
            if isinstance(twin, AlteredGame):
                pairs += contrasting_rows(twin)
        if not pairs:
            return None
        dataset = self._twin_dataset("altered", [row for row, _ in pairs], twins, self.limit)
        examples = [_replayed(row, twins[row.world]) for row in examples if row.world in twins]
        return Twin("altered", dataset, examples, usual=[original for _, original in pairs])

    def _twin_dataset(
        self, twin: str, rows: list[Transition], games: Mapping[str, Game], limit: int | None
    ) -> "GameDataset":
        store = store_rows(enumerate(rows), Path(twin))
        given = {name: GameWorld(games[name]) for name in store.games()}
        return GameDataset(
            self.twin_name(twin), store, store.games(), limit, self.seed, given=given
        )


def _notes_on_visible_laws(game: Game) -> Iterator[str]:
    if not isinstance(game, AlteredGame):
        return
    for name in game.values:
        if laws_of(original_of(game))[name].in_state:
            yield (
                f"The law {name} of {game.name} also shows in the state, where the original game "
                "obeys it too. So the altered rows are only the steps that put it there."
            )


def _replayed(example: Transition, game: Game) -> Transition:
    try:
        return replayed(example, game)
    except WorldError as error:
        raise NextstateError(f"--examples, row {example.id} of {example.world}: {error}") from None
