"""Small worlds, written as users write them."""

import json
import random
from pathlib import Path

from nextstate import Environment, Step

CODE = [2, 1, 3]


def lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


class Lock(Environment):
    """Three dials of four digits. The memory counts the steps, and every third turn sticks."""

    rules, variants = "A turn adds one to a dial.", 2

    def start(self, variant):
        return Step([variant, 0, 0], observation="Shut.", memory=0, task_text="Open the lock.")

    def commands(self, at):
        return [*(f"turn {n}" for n in range(len(CODE))), "wait"]

    def step(self, at, command):
        assert not at.done, "a step after the end"
        digits, steps = list(at.state), (at.memory or 0) + 1
        if command != "wait" and steps % 3:
            digits[int(command[-1])] = (digits[int(command[-1])] + 1) % 4
        return Step(digits, int(digits == CODE), digits == CODE, "Click.", steps % 3)

    def solution(self, variant):
        turns = ["turn 0"] * (2 - variant) + ["turn 1"] + ["turn 2"] * 3
        for place in range(2, 9, 3):
            turns[place:place] = ["wait"] * (place < len(turns))
        return turns


def never_sticks(query):
    """Right except on every third step."""
    return Lock().step(Step(query.state), query.action).replace(observation="", memory=None)


class Corridor(Environment):
    """Actions are numbers, and variant N has its exit at 3 + N."""

    def start(self, variant):
        return Step({"at": 0, "exit": 3 + variant})

    def commands(self, at):
        return [-1, 0, 1]

    def step(self, at, command):
        assert not at.done, "a step after the end"
        return moved(at.state, command)


def moved(state, by):
    place = max(state["at"] + by, 0)
    return Step(state | {"at": place}, 5 if place == state["exit"] else -1, place == state["exit"])


def walks(query):
    return moved(query.state, query.action)


class InSelf(Corridor):
    name = "corridor"

    def start(self, variant):
        self.now = super().start(variant)
        return self.now

    def step(self, at, command):
        self.now = super().step(self.now, command)
        return self.now


class InMemory(Corridor):
    name = "corridor"

    def start(self, variant):
        first = super().start(variant)
        return first.replace(memory=dict(first.state))

    def step(self, at, command):
        at.memory.update((after := moved(at.memory, command)).state)
        return after.replace(memory=at.memory)


class ExitInSelf(Corridor):
    """Its steps are pure, until another variant starts."""

    name = "corridor"

    def start(self, variant):
        self.exit = 3 + variant
        return super().start(variant)

    def step(self, at, command):
        return moved(at.state | {"exit": self.exit}, command)


class Icy(InSelf):
    """A move fails half the time, and no start resets the dice."""

    def __init__(self):
        self.dice = random.Random(0)

    def step(self, at, command):
        return super().step(at, command * (self.dice.random() < 0.5))


class SeededIcy(Icy):
    def start(self, variant):
        self.dice = random.Random(variant)
        return super().start(variant)


class Parrot(Environment):
    """Only text: it says the command before the last."""

    def start(self, variant):
        return Step(None, observation="Hello.")

    def commands(self, at):
        return ["a", "b", "c"]

    def step(self, at, command):
        return Step(None, observation=at.state[-1].get("action", "Nothing yet."))


class Haystack(Environment):
    """One of 3,000 commands works."""

    def start(self, variant):
        return Step([f"at(p{variant})"])

    def commands(self, at):
        return [f"leave(p{n})" for n in range(3000)]

    def step(self, at, command):
        if command.replace("leave", "at") not in at.state:
            return Step(at.state)
        return Step({f"at(p{(int(command[7:-1]) * 7 + 1) % 3000})"})
