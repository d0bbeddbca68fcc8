import pytest

from nextstate import Row
from nextstate.bytesized32.data.builtin import TEST_VARIANTS
from nextstate.bytesized32.games.registry import builtin_names, get_game
from nextstate.envs.registry import open_world

pytestmark = pytest.mark.slow


def test_there_are_32_games():
    assert len(builtin_names()) == 32


@pytest.mark.parametrize("name", builtin_names())
def test_the_game_conforms(name):
    assert open_world(name).faults(10) == []


@pytest.mark.parametrize("name", builtin_names())
def test_many_more_variants_differ_and_are_won(name):
    game = get_game(name)
    variants = [*range(1, 61), *TEST_VARIANTS]
    starts = {game.start(variant) for variant in variants}
    assert game.start() not in starts
    assert len(starts) >= 30
    assert all(game.solve(variant) for variant in variants)


@pytest.mark.parametrize("name", builtin_names())
def test_a_solution_can_be_played_through_stored_rows(name):
    game = get_game(name)
    state = game.start(1)
    for command in game.solve(1):
        step = game.step(state, command)
        row = Row(name, 0, state, command, step.acted, step.after)
        state = Row.from_json(row.to_json()).after
    assert state.progress.won
