import ast
from pathlib import Path

from nextstate import planner
from nextstate.bytesized32.games.registry import builtin_names, get_game
from nextstate.core.formats.objects.state import Object, State
from nextstate.core.formats.objects.steps import step_of
from nextstate.core.step import Progress
from nextstate.planner.novelty import STALE, Novelty
from nextstate.planner.objects.features import FeatureIndex
from nextstate.planner.search import find_route


class Lamps:
    """A world that is not one of our games: light every lamp, then ring, with no score to help."""

    search = "objects"

    def __init__(self, lamps, calls):
        self.calls_left = calls
        self.names = [f"lamp {letter}" for letter in "abcdefghijklmnop"[:lamps]]
        self.start = step_of(
            State(
                tuple(
                    Object(name, i, "Lamp", {"lit": False}, ()) for i, name in enumerate(self.names)
                )
            )
        )

    def objects(self, at):
        return at.state.objects

    def won(self, at):
        return at.state.progress.won

    def commands(self, state):
        return ["wait", "ring", *(f"flip {name}" for name in self.names)]

    def predict(self, at, command):
        self.calls_left -= 1
        return step_of(self.after(at.state, command), at)

    def after(self, state, command):
        if command == "ring" and all(lamp.properties["lit"] for lamp in state.objects):
            return state.replace(progress=Progress(1, True, True))
        return state.replace(
            objects=[
                lamp.with_properties(lit=not lamp.properties["lit"])
                if command == f"flip {lamp.name}"
                else lamp
                for lamp in state.objects
            ]
        )


class Combination(Lamps):
    """The lamps' own rules, where the win is one pattern that nothing hints at."""

    def after(self, state, command):
        pattern = [lamp.properties["lit"] for lamp in state.objects]
        after = super().after(state, "wait" if command == "ring" else command)
        wins = command == "ring" and pattern == [True, False, True, True, False, True]
        return after.replace(progress=Progress(1, True, True)) if wins else after


def commands_of(route):
    return sorted(command for command, _ in route)


def test_a_task_about_many_peers_takes_few_calls_and_no_needless_step():
    world = Lamps(16, 3000)
    assert commands_of(find_route(world, world.start)) == [
        *(f"flip {name}" for name in world.names),
        "ring",
    ]


def test_a_win_behind_stale_states_and_a_command_that_always_failed_is_still_found():
    world = Combination(6, 10_000)
    assert {"flip lamp a", "ring"} <= set(commands_of(find_route(world, world.start)))


def test_the_seed_decides_the_route():
    def searched(seed):
        world = Combination(6, 10_000)
        return find_route(world, world.start, seed), world.calls_left

    assert searched(1) == searched(1) != searched(2)


def test_novelty_is_the_size_of_the_smallest_new_set():
    novelty = Novelty()
    assert [novelty.measure(atoms) for atoms in ("ab", "bc", "ac", "abc", "ba")] == [
        *(1, 1, 2),
        *(STALE, STALE),
    ]


def test_order_and_the_uuids_of_new_objects_make_no_new_state():
    game = get_game("clean-energy")
    index = FeatureIndex(step_of(game.start()), lambda at: at.state.objects)

    def key(*plants):
        state = game.start()
        for plant in plants:
            state = game.step(state, f"change region 0 (ID: 1) to {plant}").after
        return index.features(step_of(state)).key

    assert key("wind farm") == key("solar farm", "wind farm") != key("solar farm")


def test_the_planner_imports_no_engine_and_names_no_game():
    allowed = ("nextstate.planner", "nextstate.core", "nextstate.util")
    for path in Path(planner.__file__).parent.rglob("*.py"):
        source = path.read_text("utf-8")
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for module in [getattr(node, "module", None) or a.name for a in node.names]:
                    assert not module.startswith("nextstate") or module.startswith(allowed), path
        assert not [name for name in builtin_names() if name in source], path


class Credulous(Lamps):
    """Ringing is on offer only once the lamps are lit, but the model would obey it at any time."""

    def commands(self, at):
        lit = all(lamp.properties["lit"] for lamp in at.state.objects)
        return [command for command in super().commands(at) if lit or command != "ring"]

    def after(self, state, command):
        after = super().after(state, command)
        return after.replace(progress=Progress(1, True, True)) if command == "ring" else after


def test_trimming_keeps_the_steps_that_put_a_later_command_on_offer():
    world = Credulous(2, 1000)
    assert commands_of(find_route(world, world.start)) == ["flip lamp a", "flip lamp b", "ring"]
