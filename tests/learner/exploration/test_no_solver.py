"""Exploring without solutions: in games, and in live worlds of facts and JSON."""

import random

import pytest

from nextstate import Environment, NextstateError, Step, train
from nextstate.bytesized32.environment import GameWorld
from nextstate.bytesized32.games.registry import get_game
from nextstate.core.query import Query
from nextstate.data.exclusion import Exclusion
from nextstate.envs.registry import open_world
from nextstate.learner.exploration.explore import Explorer
from nextstate.learner.loading import load_model
from nextstate.learner.predictor import predictor_for
from nextstate.learner.training import Exploration, run_job

pytestmark = pytest.mark.slow


class Watched(GameWorld):
    steps = asked = 0

    def step(self, position, command):
        self.steps += 1
        return super().step(position, command)

    def transition(self, position, command):
        self.steps += 1
        return super().transition(position, command)

    def solution(self, variant):
        self.asked += 1
        return super().solution(variant)


class Corridor(Environment):
    """Walk to the far end, where the episode is done."""

    variants = 3

    def start(self, variant):
        return Step({"walker": {"x": variant}})

    def commands(self, at):
        return ["on", "back", "rest"]

    def step(self, at, command):
        assert at.state["walker"]["x"] < 9, "a step after the end"
        x = max(0, at.state["walker"]["x"] + {"on": 1, "back": -1, "rest": 0}[command])
        return Step({"walker": {"x": x}}, reward=int(x == 9), done=x == 9)


class Slippery(Corridor):
    def step(self, at, command):
        return super().step(at, random.choice(["on", "back"]))


class Stalled(Corridor):
    def start(self, variant):
        return super().start(variant).replace(done=True)


def test_a_game_is_won_and_learned_without_its_solver_and_every_step_is_counted():
    game = get_game("make-campfire")
    world = Watched(game)
    model = run_job(Exploration(world, Exclusion(), 800, 20, solver=False).run)
    assert (world.asked, model.rows, model.steps) == (0, 800, world.steps)
    predictor, real = predictor_for(model), game.start(500)
    imagined = real
    for command in game.solve(500):
        real = game.step(real, command).after
        imagined = predictor.predict(Query("full", game.name, imagined, command)).state
    assert imagined == real
    assert real.progress.won


@pytest.mark.parametrize("no_solver", [False, True])
def test_solutions_are_asked_for_unless_that_is_forbidden(tmp_path, no_solver):
    world = Watched(get_game("sunburn"))
    options = {"no_solver": True} if no_solver else {}
    (learned,) = train(tmp_path / "m", games=[world], transitions=40, progress=False, **options)
    assert bool(world.asked) != no_solver
    assert learned.steps == world.steps > learned.transitions == 40


def test_a_small_world_is_explored_to_its_end_and_not_past_done():
    rows = Explorer(open_world(Corridor()), 100, Exclusion(), solver=False).rows(100)
    found = sorted((row.before.state["walker"]["x"], row.action) for row in rows)
    assert found == [(x, action) for x in range(9) for action in ("back", "on", "rest")]


def test_a_live_world_is_learned_with_its_ending(tmp_path):
    train(tmp_path / "m", world=Corridor(), transitions=100, progress=False)
    predictor = predictor_for(load_model(tmp_path / "m").games["corridor"])
    steps = [
        predictor.predict(Query("full", "corridor", {"walker": {"x": x}}, "on", shape="json")).state
        for x in (3, 8)
    ]
    assert steps == [Step({"walker": {"x": 4}}), Step({"walker": {"x": 9}}, 1, True)]


@pytest.mark.parametrize(
    ("world", "cause"), [(Slippery, "slippery is random: "), (Stalled, "offers no command")]
)
def test_a_world_that_cannot_be_explored_is_refused_with_the_cause(tmp_path, world, cause):
    with pytest.raises(NextstateError, match=cause):
        train(tmp_path / "m", world=world(), progress=False)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--data", "builtin", "--no-solver"], "does not go with --data"),
        (["--data", "builtin", "--world", "gym:Taxi-v4"], "does not go with --data"),
        (["--explore", "--games", "sunburn", "--world", "gym:Taxi-v4"], "does not go with --games"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(cli, flags, said):
    finished = cli("learn", *flags, "--out", "m.json")
    assert finished.status == 2
    assert said in finished.err


@pytest.mark.parametrize(
    ("world", "log", "transitions", "least"),
    [
        ("pddl:{}/pddl/blocksworld", "pddl-blocksworld", 500, 1),
        ("gym:Taxi-v4", "taxi", 3000, 0.97),
        ("gym:MiniGrid-DoorKey-6x6-v0", "minigrid-doorkey", 600, 0.97),
    ],
)
def test_an_explored_live_world_predicts_its_test_log(cli, shared, world, log, transitions, least):
    world, log = world.format(shared / "worlds"), shared / f"worlds/{log}-test.jsonl.xz"
    sizes = "--transitions", transitions, "--exclude", log
    learned = cli("learn", "--explore", "--no-solver", "--world", world, *sizes, "--out", "m.json")
    assert f"--world {world}" in learned.out
    unordered = ["--unordered", "objects"] * ("MiniGrid" in world)
    judged = cli("run", "learned:m.json", "--data", log, *unordered, "--json").json
    dynamic = judged["conditions"][0]["strict"]["dynamic"]
    assert dynamic["correct"] >= least * dynamic["n"] > 0
    assert judged["warnings"] == []
