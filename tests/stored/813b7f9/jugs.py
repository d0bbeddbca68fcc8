"""A world in one file: measure some litres of water with two jugs."""

from nextstate import Environment, Step

SIZES = {"small": 3, "large": 5}


class Jugs(Environment):
    rules = "The jugs hold 3 and 5 litres. Pouring stops when one is empty or the other is full."
    variants = 3

    def start(self, variant):
        goal = (4, 1, 2)[variant]
        state = {"small": 0, "large": 0, "goal": goal}
        return Step(state, task_text=f"Get {goal} litres into the large jug.")

    def commands(self, at):
        return [f"{verb} {jug}" for verb in ("fill", "empty", "pour") for jug in SIZES]

    def step(self, at, command):
        verb, jug = command.split()
        other = "large" if jug == "small" else "small"
        state = dict(at.state)
        if verb == "pour":
            litres = min(state[jug], SIZES[other] - state[other])
            state[jug] -= litres
            state[other] += litres
        else:
            state[jug] = {"fill": SIZES[jug], "empty": 0}[verb]
        won = state["large"] == state["goal"]
        return Step(state, reward=int(won), done=won)
