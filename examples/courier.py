"""The demo's world, in facts: a robot with one hand takes a parcel to where it is wanted."""

import random

from nextstate import Environment, Step

ROOMS = "hall", "attic", "cellar", "study", "porch", "garden"
PARCELS = "book", "lamp", "cake", "vase", "key"


class Courier(Environment):
    name = "courier"
    rules = (
        "The robot can go from its room to any other, take a parcel there if its hand is free, and "
        "drop what it holds. Dropping a parcel where it is wanted earns 1, and ends the episode."
    )

    def start(self, variant):
        dice = random.Random(variant)
        (here, there, goal), parcel = dice.sample(ROOMS, 3), dice.choice(PARCELS)
        facts = f"in({here})", f"at({parcel}, {there})", f"wanted({parcel}, {goal})", "free()"
        return Step(sorted(facts))

    def commands(self, at):
        parcel = next(name for name in PARCELS if name in " ".join(at.state))
        goes = [f"go({one}, {other})" for one in ROOMS for other in ROOMS if one != other]
        return goes + [f"{verb}({parcel}, {room})" for verb in ("take", "drop") for room in ROOMS]

    def step(self, at, command):
        verb, _, names = command.removesuffix(")").partition("(")
        first, room = names.split(", ")
        lying, held = {f"at({first}, {room})", "free()"}, {f"holding({first})"}
        stays, goes, comes = {
            "go": (set(), {f"in({first})"}, {f"in({room})"}),
            "take": ({f"in({room})"}, lying, held),
            "drop": ({f"in({room})"}, held, lying),
        }[verb]
        if not stays | goes <= set(at.state):
            return Step(at.state)
        won = verb == "drop" and f"wanted({first}, {room})" in at.state
        return Step(sorted(set(at.state) - goes | comes), reward=int(won), done=won)
