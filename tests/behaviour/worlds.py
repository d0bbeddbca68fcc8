"""A small world in each state format, and a partly wrong simulator for all of them.

Run settings hold this file's hash, so an edit changes the expected values.
"""

import random

from nextstate import Environment, State, Step

ROOMS = "hall", "attic", "cellar", "porch"


class Courier(Environment):
    """Facts: carry a parcel to where it is wanted."""

    name = "courier"
    rules = "The robot can go to any room, take the parcel there, and drop it."

    def start(self, variant):
        here, there, goal = random.Random(variant).sample(ROOMS, 3)
        facts = [f"at({there})", f"in({here})", f"wanted({goal})"]
        return Step(facts, task_text=f"Take the parcel to the {goal}.")

    def commands(self, at):
        return [f"{verb}({room})" for verb in ("go", "take", "drop") for room in ROOMS]

    def step(self, at, command):
        verb, room = command.removesuffix(")").split("(")
        facts = set(at.state)
        here = f"in({room})" in facts
        if verb == "go":
            facts = {fact for fact in facts if not fact.startswith("in(")} | {f"in({room})"}
        elif verb == "take" and here and f"at({room})" in facts:
            facts = facts - {f"at({room})"} | {"holding()"}
        elif verb == "drop" and here and "holding()" in facts:
            facts = facts - {"holding()"} | {f"at({room})"}
        won = f"at({room})" in facts and f"wanted({room})" in facts
        return Step(sorted(facts), reward=int(won), done=won)


class Lift(Environment):
    """JSON: ride to a floor and open the door."""

    name = "lift"
    rules = "The lift moves between floors 0 and 4 while its door is shut."

    def start(self, variant):
        floor, goal = random.Random(variant).sample(range(5), 2)
        state = {"lift": {"floor": floor, "open": False}, "goal": goal, "metres": 0.0}
        return Step(state, task_text=f"Open the door on floor {goal}.")

    def commands(self, at):
        return ["up", "down", "open", "shut"]

    def step(self, at, command):
        lift, metres = dict(at.state["lift"]), at.state["metres"]
        floor = lift["floor"] + {"up": 1, "down": -1}.get(command, 0)
        if command in ("open", "shut"):
            lift["open"] = command == "open"
        elif not lift["open"] and 0 <= floor < 5:
            lift["floor"], metres = floor, metres + 2.5
        won = lift["open"] and lift["floor"] == at.state["goal"]
        return Step(at.state | {"lift": lift, "metres": metres}, reward=int(won), done=won)


class Packing(Environment):
    """JSON with lists whose order means nothing: pack all the fruit."""

    name = "packing"
    rules = "Fruit can be packed from the shelf into the bag, and unpacked."
    FRUIT = "fig", "pear", "lime", "plum"

    def start(self, variant):
        return Step({"shelf": random.Random(variant).sample(self.FRUIT, 3), "bag": []})

    def commands(self, at):
        return [f"{verb} {fruit}" for verb in ("pack", "unpack") for fruit in self.FRUIT]

    def step(self, at, command):
        verb, fruit = command.split()
        source, target = ("shelf", "bag") if verb == "pack" else ("bag", "shelf")
        state = {key: list(value) for key, value in at.state.items()}
        if fruit in state[source]:
            state[source].remove(fruit)
            state[target].insert(0, fruit)
        return Step(state, reward=int(not state["shelf"]), done=not state["shelf"])


class ToldLift(Lift):
    """The lift with replies, which `--shape text` judges."""

    name = "told-lift"

    def start(self, variant):
        return told(super().start(variant))

    def step(self, at, command):
        return told(super().step(at, command))


def told(step):
    lift = step.state["lift"]
    door = "open" if lift["open"] else "shut"
    return step.replace(observation=f"You are on floor {lift['floor']}. The door is {door}.")


def partly(query):
    """Right about some steps of each world, and wrong about others."""
    if isinstance(query.state, State):
        return switches(query)
    if query.shape == "text":
        return replies(query)
    at = Step(query.state)
    if query.shape == "facts":
        if query.action.startswith("take") and query.action.replace("take", "at") in at.state:
            return Step([fact for fact in at.state if not fact.startswith("at(")] + ["holding()"])
        return at if query.action == "go(porch)" else Courier().step(at, query.action)
    if "lift" in at.state:
        return at if query.action == "down" else Lift().step(at, query.action)
    after = Packing().step(at, query.action)
    if query.action == "unpack fig":
        return at
    return after.replace(state={key: sorted(value) for key, value in after.state.items()})


def switches(query):
    def switched(item):
        named = query.action.startswith(f"turn on {item.name}")
        return item.with_properties(isOn=True) if named else item

    return query.state.replace(objects=[switched(item) for item in query.state.objects])


def replies(query):
    command = query.action["name"] if isinstance(query.action, dict) else query.action
    last = query.state[-1]["observation"] or ""
    if command in ("open", "shut"):
        return f"{last.partition(' The door')[0]} The door is {command}."
    return last
