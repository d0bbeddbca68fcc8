"""A world that shares nothing with our games: a list of digits, and a hidden counter."""

from nextstate.errors import Unreadable, WorldError
from nextstate.state.differences import Difference, progress_differences
from nextstate.state.reading.attempts import Keys
from nextstate.state.shape import Shape
from nextstate.state.transition import Row, has_progress
from nextstate.state.values import Object, Progress, Snapshot
from nextstate.worlds.environment import Environment, Position

CODE = [2, 1, 3]


class Digits(Shape):
    def differences(self, task, expected, got):
        pairs = enumerate(zip(expected.value, got.value, strict=True)) if task != "score" else ()
        found = [Difference("value", "digit", None, f"dial {n}", a, b) for n, (a, b) in pairs]
        found = [each for each in found if each.expected != each.got]
        return found + progress_differences(expected.progress, got.progress) * has_progress(task)

    def keys(self, query):
        return Keys(("digits",))

    def write(self, query, predicted):
        return {"digits": predicted.value, "open": predicted.progress.won}

    def take(self, query, attempt):
        digits = attempt.answer["digits"]
        if not (isinstance(digits, list) and len(digits) == len(CODE)):
            raise Unreadable("a digit is missing")
        return query.state.replace(value=digits, progress=progress(attempt.answer.get("open")))

    def as_objects(self, state):
        return tuple(
            Object(f"dial {n}", n, "dial", {"digit": digit}, ())
            for n, digit in enumerate(state.value)
        )


def progress(won):
    return Progress(int(bool(won)), bool(won), bool(won))


class Lock(Environment):
    """Three dials of four digits. The handle counts the steps, and every third turn sticks."""

    name, shape = "lock", "digits"

    def start(self, variant):
        return Position(Snapshot([variant % 2, 0, 0], "Open the lock."), 0, "It is shut.")

    def commands(self, position):
        return [*(f"turn {n}" for n in range(len(CODE))), "wait"]

    def step(self, position, command):
        digits, steps = list(position.state.value), (position.handle or 0) + 1
        if not all(digit in range(4) for digit in digits):
            raise WorldError("no dial has such a digit")
        if command.startswith("turn") and steps % 3:
            digits[int(command[-1])] = (digits[int(command[-1])] + 1) % 4
        state = position.state.replace(value=digits, progress=progress(digits == CODE))
        return Position(state, steps, "Click.")

    def solution(self, variant):
        turns = ["turn 0"] * (2 - variant % 2) + ["turn 1"] + ["turn 2"] * 3
        for place in range(2, 9, 3):
            turns[place:place] = ["wait"] * (place < len(turns))
        return turns


def never_sticks(query):
    """Right except on every third step."""
    return Lock().step(Position(query.state), query.action).state


def rows():
    world, found = Lock(), []
    position = world.start(0)
    for number, command in enumerate(["turn 0", "wait", "turn 1", "turn 2"]):
        after = world.step(position, command)
        found.append(Row("lock", number, position.state, command, *[after.state] * 2, "digits"))
        position = after
    return found
