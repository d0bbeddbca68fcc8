"""The built-in test set: the paper's sampling, on variants that no crawl reaches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count, islice

from nextstate.bytesized32.engine import Dice, Game
from nextstate.bytesized32.engine.game import Phases
from nextstate.bytesized32.twins.altered import AlteredGame, altered
from nextstate.bytesized32.twins.renamed import RenamedGame
from nextstate.core.actions import verb_of
from nextstate.core.formats.objects.state import State
from nextstate.core.formats.objects.steps import transition_of
from nextstate.core.formats.registry import get_format
from nextstate.core.tasks import TASKS
from nextstate.core.transition import Transition
from nextstate.data.split import PER_VERB
from nextstate.util.errors import NextstateError, WorldError
from nextstate.util.generic import grouped, in_turn

FIRST_TEST_VARIANT = 1_000_000
"""A crawl counts its variants up from 0 and stops below this, so it never plays a test variant."""
TEST_VARIANTS = range(FIRST_TEST_VARIANT, FIRST_TEST_VARIANT + 3)
CONTRAST_VARIANTS = range(FIRST_TEST_VARIANT, FIRST_TEST_VARIANT + 8)
CONTRASTS = 20
"""The most dynamic rows of an altered twin. Few steps meet a law, so it takes more variants."""

_TRIED_PER_VERB = 8
"""How many commands of one verb are tried in a state. It can offer thousands."""
_PLAYS = 20
"""How often each variant is played, in search of different won states."""


Stratum = tuple[str, str, bool]
_Pair = tuple[Transition, Transition]


def stratum(row: Transition) -> Stratum:
    """The paper's group of a row: its game, its verb, and whether the action changes anything."""
    return row.world, verb_of(row.action), row.dynamic("action")


def contrasting_rows(game: AlteredGame) -> list[_Pair]:
    """Test rows of an altered game, each beside the same step under the original laws.

    In each dynamic row the two end differently, and the laws that decide that take turns. There
    are as many static rows, and up to half of them would be dynamic under the original laws.
    """
    rng = Dice(f"{game.name} contrasts")
    ids = count()
    found = _contrasts(game, rng.shuffled(_candidates(game, rng, CONTRAST_VARIANTS, ids)))
    by_law = grouped(found[True, True], lambda pair: _deciding_laws(game, pair[0]))
    dynamic = list(islice(in_turn(map(_by_verb_in_turn, by_law.values())), CONTRASTS))
    static = list(in_turn(_by_verb_in_turn(found[False, differ]) for differ in (True, False)))
    if len(static) < len(dynamic):  # In some games, time changes something until the very end.
        ended = _contrasts(game, rng.shuffled(_after_the_win(game, rng, ids)))
        static += _by_verb_in_turn(ended[False, True] + ended[False, False])
    return sorted([*dynamic, *static[: len(dynamic)]], key=lambda pair: pair[0].id)


def _contrasts(
    game: AlteredGame, rows: Iterable[Transition]
) -> dict[tuple[bool, bool], list[_Pair]]:
    """One pair for each input, by whether the row is dynamic and whether the two differ."""
    pairs: dict[tuple[State, object], _Pair] = {}
    for row in rows:
        with suppress(WorldError):
            pairs.setdefault((row.before.state, row.action), (row, replayed(row, game.original)))
    found = grouped(pairs.values(), lambda pair: (pair[0].dynamic(), _end_differently(*pair)))
    return defaultdict(list, found)


def _deciding_laws(game: AlteredGame, row: Transition) -> tuple[str, ...]:
    """The altered laws without any one of which the row would end otherwise."""

    def decides(law: str) -> bool:
        others = {name: value for name, value in game.values.items() if name != law}
        try:
            return _end_differently(row, replayed(row, altered(game.original, others)))
        except WorldError:
            return True

    return tuple(filter(decides, game.values) if len(game.values) > 1 else game.values)


def _end_differently(row: Transition, other: Transition) -> bool:
    return bool(get_format("objects").differences("full", row.after, other.after))


def _by_verb_in_turn(pairs: Iterable[_Pair]) -> Iterator[_Pair]:
    return in_turn(grouped(pairs, lambda pair: verb_of(pair[0].action)).values())


def _after_the_win(game: Game, rng: Dice, ids: Iterator[int]) -> Iterator[Transition]:
    """Steps from where the solver wins, also where it deviates from its plan and still does."""
    ends: dict[State, None] = {}
    for variant in CONTRAST_VARIANTS if game.varies else [0]:
        solution = game.solve(variant)
        for play in range(_PLAYS):
            state = game.start(variant)
            for planned in solution:
                deviates = play > 0 and rng.below(4) == 0
                command = rng.shuffled(game.commands(state))[0] if deviates else planned
                state = game.step(state, command).after
            if state.progress.won and state.memory is None:
                ends[state] = None
    for state in ends:
        tried = _tried(game, state, game.commands(state)[0], rng)
        for command, step in game.expand(state, tried):
            yield _row(game.name, next(ids), state, command, step)


def replayed(row: Transition, game: Game) -> Transition:
    """The same state and command, with the outcome that they have in a game."""
    state, command = row.before.state, str(row.action)
    return _row(row.world, row.id, state, command, game.step(state, command))


def builtin_rows(games: Sequence[Game]) -> Iterator[Transition]:
    """A seeded test split. A game's rows and ids depend on that game alone."""
    for game in games:
        if isinstance(game, RenamedGame):
            yield from map(game.renaming.row, builtin_rows([game.original]))
            continue
        rng = Dice(f"{game.name} test set")
        drawn = _draw(rng.shuffled(_candidates(game, rng, TEST_VARIANTS, count())))
        if not drawn:
            raise NextstateError(f"{game.name} gives no rows: all its states hold hidden memory.")
        yield from sorted(drawn, key=lambda row: row.id)


def _row(game: str, number: int, state: State, command: str, step: Phases) -> Transition:
    return transition_of(game, number, state, command, step.acted, step.after).without_memory()


def _candidates(game: Game, rng: Dice, variants: range, ids: Iterator[int]) -> Iterator[Transition]:
    for variant in variants if game.varies else [0]:
        state = game.start(variant)
        for planned in game.solve(variant):
            if state.memory is None:
                for command, step in game.expand(state, _tried(game, state, planned, rng)):
                    yield _row(game.name, next(ids), state, command, step)
            state = game.step(state, planned).after


def _tried(game: Game, state: State, planned: str, rng: Dice) -> Iterator[str]:
    others = (text for text in game.commands(state) if text not in (planned, "look around"))
    yield planned
    for commands in grouped(others, verb_of).values():
        for _ in range(min(len(commands), _TRIED_PER_VERB)):
            yield commands.pop(rng.below(len(commands)))


def _draw(shuffled: list[Transition]) -> list[Transition]:
    # One dynamic row of each task goes first, or a game's only win could be left out.
    required = [next((row for row in shuffled if row.dynamic(task)), None) for task in TASKS]
    drawn: dict[Stratum, list[Transition]] = defaultdict(list)
    for row in [*filter(None, required), *shuffled]:
        group = drawn[stratum(row)]
        # Stricter than `StateFormat.key`: the same objects under another task are a new test.
        repeats = (row.action == other.action and row.before == other.before for other in group)
        if len(group) < PER_VERB and not any(repeats):
            group.append(row)
    return [row for group in drawn.values() for row in group]
