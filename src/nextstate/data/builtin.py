"""The built-in test set: the paper's sampling, on variants that no crawl reaches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

from nextstate.engine import Dice, Game
from nextstate.errors import NextstateError
from nextstate.state.actions import verb_of
from nextstate.state.transition import Row
from nextstate.state.values import TASKS, State
from nextstate.worlds.random_play import by_verb
from nextstate.worlds.reality import Position

FIRST_TEST_VARIANT = 1_000_000
"""A crawl counts its variants up from 0 and stops below this, so it never plays a test variant."""
TEST_VARIANTS = range(FIRST_TEST_VARIANT, FIRST_TEST_VARIANT + 3)

PER_STRATUM = 5
"""The most rows that the paper takes from one group."""
_TRIED_PER_VERB = 8
"""In each state. A state can offer thousands of commands, nearly all of them refused."""


Stratum = tuple[str, str, bool]


def stratum(row: Row) -> Stratum:
    """The paper's group of a row: its game, its verb, and whether the action changes anything."""
    return row.game, verb_of(row.action), row.dynamic("action")


def builtin_rows(games: Sequence[Game]) -> Iterator[Row]:
    """A seeded test split. A game's rows and ids depend on that game alone."""
    for game in games:
        dice = Dice(f"{game.name} test set")
        drawn = _draw(dice.shuffled(_candidates(game, dice)))
        if not drawn:
            raise NextstateError(f"{game.name} gives no rows: all its states hold hidden memory.")
        yield from sorted(drawn, key=lambda row: row.state_id)


def _candidates(game: Game, dice: Dice) -> Iterator[Row]:
    ids = count()
    for variant in TEST_VARIANTS if game.varies else [0]:
        state = game.start(variant)
        for planned in game.solve(variant):
            if state.memory is None:
                for command, step in game.expand(state, _tried(game, state, planned, dice)):
                    acted, after = (Position.of(s).state for s in (step.acted, step.after))
                    yield Row(game.name, next(ids), state, command, acted, after)
            state = game.step(state, planned).after


def _tried(game: Game, state: State, planned: str, dice: Dice) -> Iterator[str]:
    others = (text for text in game.commands(state) if text not in (planned, "look around"))
    yield planned
    for commands in by_verb(others).values():
        for _ in range(min(len(commands), _TRIED_PER_VERB)):
            yield commands.pop(dice.below(len(commands)))


def _draw(shuffled: list[Row]) -> list[Row]:
    # One dynamic row of each task goes first, or a game's only win could be left out.
    musts = [next((row for row in shuffled if row.dynamic(task)), None) for task in TASKS]
    drawn: dict[Stratum, list[Row]] = defaultdict(list)
    for row in [*filter(None, musts), *shuffled]:
        group = drawn[stratum(row)]
        if len(group) < PER_STRATUM and not any(_same_input(row, other) for other in group):
            group.append(row)
    return [row for group in drawn.values() for row in group]


def _same_input(row: Row, other: Row) -> bool:
    return bool(row.action == other.action and row.before == other.before)
