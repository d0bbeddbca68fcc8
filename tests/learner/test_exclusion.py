"""Overlaps are counted on the lessons that the search is given, without the product's hashes."""

import pytest

import nextstate
from nextstate.bytesized32.data.builtin import TEST_VARIANTS, builtin_rows
from nextstate.bytesized32.environment import GameWorld
from nextstate.bytesized32.games.registry import get_game
from nextstate.core.formats.objects.steps import transition_of
from nextstate.data.exclusion import Exclusion
from nextstate.data.inputs import input_keys
from nextstate.learner.search.laws import LawLearner
from tests.learner.play import random_play

pytestmark = pytest.mark.slow


@pytest.fixture
def taught(monkeypatch):
    """The states that the tick and the scoring are taught on."""
    found, add = {"tick": set(), "score": set()}, LawLearner.add

    def watched(section, example):
        case = example.case
        if case.earlier is not None or not case.command.verb:
            found["tick" if case.earlier is None else "score"].add(frozenset(case.scene.objects))
        add(section, example)

    monkeypatch.setattr(LawLearner, "add", watched)
    return found


def overlap(taught, rows):
    ticks = sum(frozenset(row.acted.objects) in taught["tick"] for row in rows)
    return ticks, sum(frozenset(row.after.objects) in taught["score"] for row in rows)


@pytest.mark.parametrize("explore", [False, True])
def test_no_tick_and_no_score_of_an_excluded_row_is_taught(tmp_path, taught, explore):
    game = get_game("refrigerate-food")
    judged = random_play(game, [0, 0], 10, seed=1)
    source = {"games": game.name, "variants": 1, "transitions": 150}
    source = source if explore else {"data": random_play(game, [0] * 15, 10)}
    nextstate.train(tmp_path / "all.json", **source)
    assert min(overlap(taught, judged)) > 0
    for states in taught.values():
        states.clear()
    (learned,) = nextstate.train(tmp_path / "fair.json", exclude=judged, **source)
    assert overlap(taught, judged) == (0, 0)
    assert min(map(len, taught.values())) > 10
    assert learned.transitions > 120  # A row that only shares a tick still teaches its action.


def test_no_layout_of_the_builtin_rows_is_explored(tmp_path, monkeypatch):
    game, states, step = get_game("mix-paint"), set(), GameWorld.transition
    layouts = {frozenset(game.start(variant).objects) for variant in TEST_VARIANTS}
    assert layouts <= {frozenset(game.start(variant).objects) for variant in range(100)}

    def watched(world, position, command):
        states.add(frozenset(position.state.objects))
        return step(world, position, command)

    monkeypatch.setattr(GameWorld, "transition", watched)
    nextstate.train(tmp_path / "m.json", games=game.name, exclude="builtin", transitions=500)
    assert len(states) > 50
    assert not layouts & states


def test_a_game_whose_layouts_are_all_kept_out_is_still_explored():
    world, exclusion = GameWorld(get_game("mix-paint")), Exclusion()
    exclusion.add_variants(world, range(200))
    assert exclusion.variants(world, 3) == [0, 1, 2]


def test_an_input_is_known_whatever_its_order_and_its_spelling_of_numbers():
    def respelt(state):
        def floats(item):
            values = reversed(item.properties.items())
            properties = {key: float(v) if type(v) is int else v for key, v in values}
            return type(item)(item.name, item.uuid, item.type, properties, item.contains[::-1])

        return state.replace(objects=map(floats, reversed(state.objects)), task_text="?")

    rows = list(builtin_rows([get_game("boil-water")]))
    for row in rows:
        before, acted, after = (respelt(s.state) for s in (row.before, row.acted, row.after))
        assert input_keys(
            transition_of("other", 0, before, row.action, acted, after)
        ) == input_keys(row)
    assert len({input_keys(row)["action"] for row in rows}) == len(rows)
