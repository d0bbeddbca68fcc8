from itertools import pairwise, product

import pytest

from nextstate import Step
from nextstate.core.formats.registry import get_format
from nextstate.planner.search import find_route

CELLS = [f"c{number}" for number in range(20)]


class Ladder:
    """Of 8,000 commands, one works in each state. Each step costs, and none ends the episode."""

    search = "atoms"
    objects = staticmethod(get_format("facts").as_objects)

    def __init__(self, calls):
        self.calls_left = calls
        self.start = Step(["at(c0)", *(f"next({a}, {b})" for a, b in pairwise(CELLS))])

    def commands(self, state):
        return [f"leap({', '.join(cells)})" for cells in product(CELLS, repeat=3)]

    def won(self, state):
        return "at(c18)" in state.state

    def works(self, facts, a, b, c):
        return {f"at({a})", f"next({a}, {b})", f"next({b}, {c})"} <= facts

    def predict(self, state, command):
        self.calls_left -= 1
        facts, (a, b, c) = set(state.state), command[5:-1].split(", ")
        if self.works(facts, a, b, c):
            facts = facts - {f"at({a})"} | {f"at({c})"}
        return Step(sorted(facts), reward=-self.calls_left)


class Secret(Ladder):
    """The last leap follows no rule that the others teach."""

    def works(self, facts, a, b, c):
        if "at(c2)" in facts:
            return (a, b, c) == ("c9", "c9", "c18")
        return super().works(facts, a, b, c)


def test_what_a_command_needs_is_learned_within_a_language_models_budget():
    world = Ladder(300)
    assert [command for command, _ in find_route(world, world.start)] == [
        f"leap(c{n}, c{n + 1}, c{n + 2})" for n in range(0, 18, 2)
    ]


def test_no_lesson_rules_a_win_out():
    world = Secret(20_000)
    assert find_route(world, world.start)[-1][0] == "leap(c9, c9, c18)"


class Plaster(Ladder):
    """No coat goes under another, and none comes off. Switches make each dead end vast."""

    def __init__(self, calls):
        self.calls_left = calls
        things = [*(f"wall({cell})" for cell in CELLS[:3]), *(f"off(s{n})" for n in range(20))]
        self.start = Step(things, task_text=" and ".join(f"coat({cell})" for cell in CELLS[:3]))

    def commands(self, state):
        return [*(f"coat({cell})" for cell in CELLS[:3]), *(f"flip(s{n})" for n in range(20))]

    def won(self, state):
        return all(f"coat({cell})" in state.state for cell in CELLS[:3])

    def predict(self, state, command):
        self.calls_left -= 1
        facts, thing = set(state.state), command[5:-1]
        if command.startswith("flip"):
            facts ^= {f"off({thing})", f"on({thing})"}
        elif thing != "c2" or ({"on(s0)", "on(s1)", "on(s2)"} <= facts and "coat(c0)" not in facts):
            facts.add(command)
        return Step(sorted(facts), task_text=state.task_text)


@pytest.mark.slow
def test_a_wanted_fact_that_others_spoil_is_met_first():
    world = Plaster(12_000)
    commands = [command for command, _ in find_route(world, world.start)]
    assert commands.index("coat(c2)") < commands.index("coat(c0)")
