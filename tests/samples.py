"""Small rows to test with, played on the real engine."""

from nextstate import Row
from nextstate.bytesized32.data import rows as stored
from nextstate.bytesized32.environment import games_of
from nextstate.bytesized32.games.registry import get_game
from nextstate.core.formats.registry import get_format
from nextstate.data import store
from nextstate.envs.registry import open_worlds
from nextstate.simulators.llm import examples


def select_games(names):
    return games_of(open_worlds(names))


def read_rows(path):
    return (Row.of(row) for _, _, row in stored.read_wire_rows(path))


def write_rows(path, rows):
    return store.write_rows(path, transitions(rows))


def transitions(rows):
    """`Row`s as the core has them."""
    return [row.transition() for row in rows]


def truth_of(row, task):
    """The state that a task must arrive at."""
    return row.acted if task == "action" else row.after


def right_answer(row, task, answer):
    return examples.right_answer(row.transition(), task, answer)


def differences(task, expected, got):
    """Where two states of a game disagree under `strict`."""
    objects = get_format("objects")
    return objects.differences(task, objects.to_step(expected), objects.to_step(got))


def played(name, commands=None):
    """The rows of some commands from a game's start; by default, of its solution."""
    game = get_game(name)
    state, rows = game.start(), []
    for number, command in enumerate(commands or game.solve()):
        step = game.step(state, command)
        rows.append(Row(name, number, state, command, step.acted, step.after))
        state = step.after
    return rows


def mixing():
    """A step that removes three objects, creates one and wins."""
    return played("mix-paint")[-1]


def looking():
    """A step on which nothing changes."""
    return played("mix-paint", ["look"])[0]


def rows_file(folder):
    """A file of 16 rows of two games. Under `full`, 13 are dynamic."""
    path = folder / "rows.jsonl"
    paint = get_game("mix-paint").solve()
    write_rows(
        path, played("boil-water") + played("mix-paint", ["look", "inventory", "xyzzy", *paint])
    )
    return path
