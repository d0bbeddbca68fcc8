"""Small rows to test with, played on the real engine."""

from nextstate.bytesized32.games.registry import get_game
from nextstate.core.transition import Row
from nextstate.data.rows import read_wire_rows, write_rows
from nextstate.envs.registry import games_of, open_worlds


def select_games(names):
    return games_of(open_worlds(names))


def read_rows(path):
    return (row for _, _, row in read_wire_rows(path))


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
