"""Random play, and how well a simulator predicts it."""

import random

from nextstate import Row
from tests.samples import differences, truth_of


def random_play(game, variants, steps, seed=0):
    """From a random point of each variant's solution, `steps` random commands.

    The verb is drawn first. Every other step draws up to 8 times for a command that does something.
    """
    dice, rows = random.Random(f"play {game.name} {seed}"), []
    for variant in variants:
        state, solution = game.start(variant), game.solve(variant)
        for command in solution[: dice.randrange(len(solution))]:
            state = game.step(state, command).after
        for number in range(steps):
            by_verb = {}
            for command in game.commands(state):
                by_verb.setdefault(command.partition(" ")[0], []).append(command)
            for _ in range(8 if number % 2 else 1):
                command = dice.choice(dice.choice(list(by_verb.values())))
                step = game.step(state, command)
                if step.acted.objects != state.objects:
                    break
            rows.append(Row(game.name, len(rows), state, command, step.acted, step.after))
            if step.after.memory is None:  # A row must follow from what it shows.
                state = step.after
    return rows


def accuracy(predict, rows, task="full"):
    """The share of dynamic rows that are right under `strict`."""
    dynamic = [row for row in rows if row.dynamic(task)]
    right = [
        not differences(task, truth_of(row, task), predict(row.query(task))) for row in dynamic
    ]
    return sum(right) / len(right)
