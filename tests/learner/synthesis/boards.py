"""Small model-written boards. Each has `start(rng)`, `action(rng, state)` and `step`.

`step(state, action)` changes the state in place, and returns its reward if the episode is over.
"""

import random
from copy import deepcopy
from itertools import product

WAYS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
AROUND = [step for step in product((-1, 0, 1), repeat=2) if any(step)]


def log(world, rows, seed=0):
    rng, lines, episode = random.Random(seed), [], 0
    while len(lines) < rows:
        state, episode = world.start(rng), episode + 1
        for _ in range(world.steps):
            action, after = world.action(rng, state), deepcopy(state)
            reward = world.step(after, action)
            outcome = {"next_state": after, "reward": reward or 0, "done": reward is not None}
            lines.append({"episode": episode, "state": state, "action": action} | outcome)
            if reward is not None:
                break
            state = after
    return lines


def at(grid, row, column):
    return grid[row][column] if 0 <= row < len(grid) and 0 <= column < len(grid[0]) else None


class FourInARow:
    steps = 60

    def start(rng):
        return {"cells": [0] * 42, "turn": 0}

    def action(rng, state):
        return rng.randrange(7)

    def step(state, column):
        cells, own = state["cells"], state["turn"] + 1
        row = next((row for row in range(6) if not cells[7 * row + column]), None)
        if row is None:
            return None
        cells[7 * row + column] = own
        grid = [cells[start : start + 7] for start in range(0, 42, 7)]
        for r, c, (dr, dc) in product(range(6), range(7), AROUND):
            if all(at(grid, r + n * dr, c + n * dc) == own for n in range(4)):
                state["turn"] = None
                return 1 if own == 1 else -1
        state["turn"] = 1 - state["turn"]
        return None


class Flips:
    """A piece turns the lines that it encloses, and a player who has no move passes."""

    steps = 45

    def start(rng):
        return {
            "board": ["......", "......", "..wb..", "..bw..", "......", "......"],
            "player": "Black",
            "black": 2,
        }

    def flips(board, row, column, own):
        found = []
        for dr, dc in AROUND if at(board, row, column) == "." else ():
            line, r, c = [], row + dr, column + dc
            while at(board, r, c) not in (None, ".", own):
                line, r, c = [*line, (r, c)], r + dr, c + dc
            found += line if at(board, r, c) == own else []
        return found

    def moves(board, own):
        return [cell for cell in product(range(6), repeat=2) if Flips.flips(board, *cell, own)]

    def action(rng, state):
        legal = Flips.moves(state["board"], state["player"][0].lower())
        row, column = (
            rng.choice(legal) if rng.random() < 0.85 else (rng.randrange(6), rng.randrange(6))
        )
        return f"{'abcdef'[column]}{row + 1}"

    def step(state, square):
        row, column, own = int(square[1]) - 1, ord(square[0]) - 97, state["player"][0].lower()
        if not (turned := Flips.flips(state["board"], row, column, own)):
            return None
        board = state["board"]
        for r, c in (*turned, (row, column)):
            board[r] = board[r][:c] + own + board[r][c + 1 :]
        state["black"] = "".join(board).count("b")
        other = "White" if own == "b" else "Black"
        if Flips.moves(board, other[0].lower()):
            state["player"] = other
        elif not Flips.moves(board, own):
            lead = state["black"] - "".join(board).count("w")
            return (lead > 0) - (lead < 0)
        return None


class Crates:
    """One text, in which the mover and a crate look otherwise on a goal."""

    steps = 30

    def start(rng):
        size = rng.randint(4, 5)
        inner = ["@", "$", "$", "$", ".", ".", ".", "#"]
        inner += " " * (size * size - len(inner))
        rng.shuffle(inner)
        rows = ("#" + "".join(inner[n : n + size]) + "#" for n in range(0, size * size, size))
        return "\n".join(["#" * (size + 2), *rows, "#" * (size + 2)]).split("\n")

    def action(rng, state):
        return rng.choice(list(WAYS))

    def step(state, way):
        [(row, column)] = [
            (r, c) for r, line in enumerate(state) for c, s in enumerate(line) if s in "@+"
        ]
        dr, dc = WAYS[way]

        def put(steps, plain, on_goal):
            r, c = row + steps * dr, column + steps * dc
            state[r] = (
                state[r][:c] + (on_goal if state[r][c] in ".*+" else plain) + state[r][c + 1 :]
            )

        ahead = state[row + dr][column + dc]
        if ahead == "#" or (ahead in "$*" and state[row + 2 * dr][column + 2 * dc] not in " ."):
            return
        if ahead in "$*":
            put(2, "$", "*")
        put(1, "@", "+")
        put(0, " ", ".")
        return


class Pegs:
    steps = 25

    def start(rng):
        return {"pegs": [[int(rng.random() < 0.7) for _ in range(5)] for _ in range(5)]}

    def action(rng, state):
        row, column, (dr, dc) = rng.randrange(5), rng.randrange(5), rng.choice(list(WAYS.values()))
        far = rng.choice([2, 2, 2, 2, 1])
        return {"from": [row, column], "to": [row + far * dr, column + far * dc]}

    def step(state, move):
        pegs, (r, c), (r2, c2) = state["pegs"], move["from"], move["to"]
        if abs(r - r2) + abs(c - c2) == 2 and (
            pegs[r][c],
            at(pegs, (r + r2) // 2, (c + c2) // 2),
            at(pegs, r2, c2),
        ) == (1, 1, 0):
            pegs[r][c], pegs[(r + r2) // 2][(c + c2) // 2], pegs[r2][c2] = 0, 0, 1


class Life:
    steps = 5

    def start(rng):
        return [[rng.random() < 0.4 for _ in range(6)] for _ in range(6)]

    def action(rng, state):
        return "tick"

    def step(state, action):
        old = deepcopy(state)
        for r, c in product(range(6), repeat=2):
            around = sum(bool(at(old, r + dr, c + dc)) for dr, dc in AROUND)
            state[r][c] = around == 3 or (around == 2 and old[r][c])


class Digits:
    """A digit may be in a row, a column or a box only once."""

    steps = 40

    def start(rng):
        return {"grid": [[0] * 9 for _ in range(9)], "mistakes": 0}

    def action(rng, state):
        return f"[{rng.randint(1, 9)} {rng.randint(1, 9)} {rng.randint(1, 9)}]"

    def step(state, move):
        row, column, digit = map(int, move.strip("[]").split())
        grid, r, c = state["grid"], row - 1, column - 1
        box = [grid[r // 3 * 3 + i][c // 3 * 3 + j] for i, j in product(range(3), repeat=2)]
        if grid[r][c] or digit in (*grid[r], *(line[c] for line in grid), *box):
            state["mistakes"] += 1
        else:
            grid[r][c] = digit


class Raiders:
    """Pieces step forward, take on the diagonal, and win on the far row."""

    steps = 60

    def start(rng):
        return {"board": [[s] * 6 for s in "bb..ww"], "turn": "w"}

    def legal(state):
        own, board = state["turn"], state["board"]
        step = -1 if own == "w" else 1
        return [
            (r, c, r + step, c + dc)
            for r, c, dc in product(range(6), range(6), (-1, 0, 1))
            if board[r][c] == own
            and at(board, r + step, c + dc) in ((".", "b" if own == "w" else "w") if dc else (".",))
        ]

    def action(rng, state):
        r, c, r2, c2 = rng.choice(Raiders.legal(state))
        return f"{chr(97 + c)}{6 - r}{chr(97 + c2)}{6 - r2}"

    def step(state, move):
        c, r, c2, r2 = ord(move[0]) - 97, 6 - int(move[1]), ord(move[2]) - 97, 6 - int(move[3])
        own = state["board"][r2][c2] = state["board"][r][c]
        state["board"][r][c], state["turn"] = ".", "b" if own == "w" else "w"
        return (
            (1 if own == "w" else -1) if r2 in (0, 5) and r2 == (0 if own == "w" else 5) else None
        )
