"""Taxi from Gymnasium, for `program:`. Model-written, from its rules and three logged steps."""

STANDS = {(0, 0): "Red", (0, 4): "Green", (4, 0): "Yellow", (4, 3): "Blue"}
MOVES = {"south": (1, 0), "north": (-1, 0), "east": (0, 1), "west": (0, -1)}
WALLS = {(0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2)}
"""The cells that have a wall on their east side."""


def step(state, action):
    taxi = state["taxi"]
    row, col = taxi["row"], taxi["col"]
    stand = STANDS.get((row, col))
    if action in MOVES:
        down, right = MOVES[action]
        walled = right and (row, min(col, col + right)) in WALLS
        if not walled and 0 <= row + down < 5 and 0 <= col + right < 5:
            taxi.update(row=row + down, col=col + right)
    elif action == "pickup" and state["passenger"] == stand:
        state["passenger"] = "in taxi"
    elif action == "dropoff" and state["passenger"] == "in taxi" and stand:
        state["passenger"] = stand
        if stand == state["destination"]:
            return state, 20, True
    else:
        return state, -10, False
    return state, -1, False
