from functools import partial

import pytest

from nextstate import Row
from nextstate.bytesized32.games.registry import get_game
from nextstate.core.query import Query
from nextstate.core.tasks import TASKS
from nextstate.data.exclusion import Exclusion
from nextstate.envs.registry import open_world
from nextstate.learner.exploration.explore import Explorer
from nextstate.learner.predictor import predictor_for
from nextstate.learner.training import Exploration
from tests.learner.play import accuracy, random_play
from tests.samples import transitions

pytestmark = pytest.mark.slow

UNSEEN = range(500, 504)


@pytest.mark.parametrize(
    "name",
    [
        "boil-water",  # Arithmetic with a limit, renaming, namesakes and creation on the tick.
        "mix-paint",  # Removal and creation by an action; a value from the task text.
        "inclined-plane",  # A table that gains and loses keys.
        "metal-detector",  # A word of the command as a key; no single root.
        "refrigerate-food",  # A score that counts; a tick that reads its own results.
        "scale-weigh",  # A number from the command; an object from the task text.
        "volume-container",  # Objects that go by their holder's name.
    ],
)
def test_explored_rules_predict_unseen_variants(explored, name):
    predictor = predictor_for(explored(name))
    rows = random_play(get_game(name), UNSEEN, 25)
    assert accuracy(lambda query: predictor.predict(query).state, rows) >= 0.9


@pytest.mark.parametrize("variant", UNSEEN)
@pytest.mark.parametrize("name", ["boil-water", "mix-paint", "scale-weigh"])
def test_a_rollout_of_the_solution_ends_in_the_very_same_state(explored, name, variant):
    game, predictor = get_game(name), predictor_for(explored(name))
    real = imagined = game.start(variant)
    for command in game.solve(variant):
        real = game.step(real, command).after
        query = Query("full", name, imagined, command)
        imagined = predictor.predict(query).state
    assert imagined == real
    assert imagined.progress.won


@pytest.mark.parametrize("task", TASKS)
def test_every_task_is_predicted(explored, task):
    predictor = predictor_for(explored("refrigerate-food"))
    rows = random_play(get_game("refrigerate-food"), range(500, 510), 20)
    assert accuracy(lambda query: predictor.predict(query).state, rows, task) >= 0.9


def test_the_task_text_may_be_worded_differently(explored):
    game, predictor = get_game("scale-weigh"), predictor_for(explored("scale-weigh"))
    state = game.start(500)
    fruits = [item for item in state.objects if "weight" in item.properties]
    for asked in fruits:
        reworded = state.replace(task_text=f"{asked.name.split()[0]}: how heavy, I wonder?")
        for answered in fruits:
            weight = answered.properties["weight"]
            guess = Query("full", game.name, reworded, f"answer {weight}g")
            won = predictor.predict(guess).state.progress.won
            assert won == (weight == asked.properties["weight"])


def test_excluded_inputs_are_never_learned_from_whatever_their_wording():
    game = get_game("sunburn")
    held_out = list(map(Row.of, Explorer(open_world(game), 1, Exclusion()).rows(150)))
    inputs = {(frozenset(row.before.objects), row.action) for row in held_out}
    reworded = [
        Row(row.game, 0, row.before.replace(task_text="?"), row.action, row.acted, row.after)
        for row in held_out
    ]
    seen = []
    exclusion = Exclusion(transitions(reworded))
    model = Exploration(open_world(game), exclusion, 200, 1, 0, seen.extend).run()
    assert len(seen) == model.rows == 200
    assert model.excluded > 0
    assert not inputs & {(frozenset(row.before.objects), row.action) for row in map(Row.of, seen)}


def test_the_same_seed_gives_the_same_model():
    job = partial(Exploration, open_world("mix-paint"), Exclusion(), 150, 5)
    assert job(1).run() == job(1).run() != job(2).run()


def test_only_commands_that_a_state_offers_are_tried():
    game = get_game("boil-water")
    rows = map(Row.of, Explorer(open_world(game), 10, Exclusion()).rows(500))
    assert [row.action for row in rows if row.action not in game.commands(row.before)] == []
