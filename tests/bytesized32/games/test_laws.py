"""The laws of our games."""

import pytest

from nextstate.bytesized32.data.builtin import contrasting_rows, replayed
from nextstate.bytesized32.environment import GameWorld
from nextstate.bytesized32.games.registry import builtin_names, get_game
from nextstate.bytesized32.twins.altered import altered, laws_of, unworded_laws, usual_values


@pytest.mark.slow
@pytest.mark.parametrize("name", builtin_names())
def test_each_law_changes_the_rules_and_some_outcome_and_the_solver_still_wins(name):
    game = get_game(name)
    assert usual_values(game) and not unworded_laws(game)
    for law in laws_of(game).values():
        for value in {law.altered, *law.choices} - {law.value}:
            twin = altered(game, {law.name: value})
            assert twin.rules != game.rules
            assert all(twin.solve(variant) for variant in range(10))
            if not law.in_state:
                assert all(twin.start(n).objects == game.start(n).objects for n in range(10))
                assert contrasting_rows(twin), (law.name, value)


@pytest.mark.slow
@pytest.mark.parametrize("name", builtin_names())
def test_the_altered_twin_is_a_sound_game_whose_dynamic_rows_turn_on_its_laws(name):
    game = get_game(name)
    twin = altered(game, usual_values(game))
    assert GameWorld(twin).faults(2) == []
    dynamic = [row for row, _ in contrasting_rows(twin) if row.dynamic()]
    assert len(dynamic) >= 8
    assert all(row == replayed(row, twin) != replayed(row, game) for row in dynamic)
