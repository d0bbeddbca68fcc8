"""The two most common ways to score: reaching a goal, and answering with a number."""

from collections.abc import Callable

from nextstate.bytesized32.engine.commands import Verb, verb, words
from nextstate.bytesized32.engine.game import LOST, WON, Scoring
from nextstate.bytesized32.engine.world import World
from nextstate.core.step import Progress


def goal(condition: str) -> Callable[[Callable[[World], bool]], Scoring]:
    """Make a test the scoring of a game that is won when it holds, and cannot be lost."""
    rule = (
        f"If {condition}: score 1, gameOver and gameWon. Otherwise the score is 0 and the flags "
        "keep their values. The game cannot be lost."
    )
    return lambda reached: Scoring(rule, lambda world: WON if reached(world) else world.undecided())


def answer(pattern: str, numbers: range) -> Verb:
    """A verb such as `answer {N}g`, which hands its number to `answer_scoring`."""
    kind = "a whole number" if numbers.step == 1 else f"a multiple of {numbers.step}"
    rule = f"N is {kind} from {numbers[0]} to {numbers[-1]}. Changes no object; scoring judges it."

    def give(world: World, number: int) -> str:
        world.say(number)
        return f"Your answer is {number}."

    return verb(pattern, rule, N=words(numbers))(give)


def answer_scoring(quantity: str) -> Callable[[Callable[[World], float]], Scoring]:
    """Make a function that gives the right answer the scoring of a game."""
    rule = (
        f"The right answer is {quantity}. A right answer gives score 1, gameOver and gameWon; a "
        "wrong one gives score 0, gameOver true and gameWon false, whatever came before. No "
        "measuring is required. Any other command leaves the score and the flags as they were."
    )

    def scored(truth: Callable[[World], float]) -> Scoring:
        def judge(world: World) -> Progress:
            if world.said is None:
                return world.before.progress
            return WON if world.said == truth(world) else LOST

        return Scoring(rule, judge)

    return scored
