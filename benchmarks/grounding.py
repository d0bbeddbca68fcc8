"""List the actions of a PDDL problem, and compare the CPU time with nested loops.

    python benchmarks/grounding.py [--side N]

The problem is a Sokoban on an empty grid, whose `push` has millions of well-typed choices. The
baseline loops over the parameters in their order, and tests each condition as soon as it can.
"""

import argparse
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from nextstate.envs.adapters.pddl import MOST_COMMANDS, open_pddl

DOMAIN = """\
(define (domain sokoban)
  (:types square heading box)
  (:predicates (player ?s) (holds ?s ?b) (leads ?from ?to ?h))
  (:action move :parameters (?from ?to - square ?h - heading)
    :precondition (and (player ?from) (leads ?from ?to ?h))
    :effect (and (player ?to) (not (player ?from))))
  (:action push :parameters (?b - box ?from ?over ?to - square ?h - heading)
    :precondition (and (player ?from) (holds ?over ?b) (leads ?from ?over ?h) (leads ?over ?to ?h))
    :effect (and (player ?over) (holds ?to ?b) (not (player ?from)) (not (holds ?over ?b)))))
"""
HEADINGS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
BOXES = ("a", "b", "c")


def grid(side):
    """The squares' names, and each (from, to, heading)."""
    names = {(x, y): f"s{x}_{y}" for x, y in product(range(side), repeat=2)}
    leads = {
        (name, names[x + dx, y + dy], heading)
        for (x, y), name in names.items()
        for heading, (dx, dy) in HEADINGS.items()
        if (x + dx, y + dy) in names
    }
    return list(names.values()), leads


def by_nested_loops(squares, leads):
    moves = list(product(squares, squares, HEADINGS))
    found = [f"move({', '.join(m)})" for m in moves if len(moves) <= MOST_COMMANDS or m in leads]
    # Both conditions need the heading, which is the last parameter.
    for box, start, over, end, heading in product(BOXES, squares, squares, squares, HEADINGS):
        if (start, over, heading) in leads and (over, end, heading) in leads:
            found.append(f"push({box}, {start}, {over}, {end}, {heading})")
    return found


def by_nextstate(squares, leads):
    with TemporaryDirectory() as folder:
        Path(folder, "domain.pddl").write_text(DOMAIN)
        Path(folder, "problem.pddl").write_text(
            f"(define (problem p) (:objects {' '.join(squares)} - square "
            f"{' '.join(HEADINGS)} - heading {' '.join(BOXES)} - box) (:init (player s0_0) "
            f"{' '.join('(leads {} {} {})'.format(*each) for each in leads)}) (:goal (and)))"
        )
        world = open_pddl(folder)
        return world.commands(world.start(0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=10, choices=range(6, 31), metavar="N")
    problem, seconds, listed = grid(parser.parse_args().side), [], []
    for method in (by_nested_loops, by_nextstate):
        began = time.process_time()
        listed.append(method(*problem))
        seconds.append(time.process_time() - began)
    if sorted(listed[0]) != sorted(listed[1]):
        raise SystemExit("The two lists of actions differ.")
    print(
        f"{len(listed[1]):,} actions in {seconds[1]:.3f} s of CPU, with reading the files. "
        f"Nested loops take {seconds[0]:.2f} s, or {seconds[0] / seconds[1]:.0f} times as long."
    )


if __name__ == "__main__":
    main()
