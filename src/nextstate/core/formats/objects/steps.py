"""Between a game's `State`, which the engine and users' code see, and the core's `Step`."""

from math import inf

from msgspec import structs

from nextstate.core.formats.objects.state import State
from nextstate.core.step import Step
from nextstate.core.transition import Transition


def step_of(state: State, before: Step[State] | None = None, observation: str = "") -> Step[State]:
    """The step to a state. Its reward is what the score has gained since `before`."""
    progress, memory = state.progress, state.memory
    reward: float = 0
    if before is not None and progress is not before.state.progress:
        try:
            reward = progress.score - before.state.progress.score
        except OverflowError:  # An answer's score may be an integer too large for a float.
            reward = inf if progress.score > before.state.progress.score else -inf
    if memory is not None:
        state = structs.replace(state, memory=None)
    return Step(state, reward, progress.over, observation, memory, state.task_text)


def state_of(step: Step[State]) -> State:
    """A step's state, with its memory."""
    return step.state if step.memory is None else structs.replace(step.state, memory=step.memory)


def transition_of(
    game: str, number: int, before: State, action: str, acted: State, after: State
) -> Transition[State]:
    """A game's states before an action, after it, and after the tick and the scoring."""
    start = step_of(before)
    middle = start if acted is before else step_of(acted)
    return Transition(game, number, start, action, step_of(after, start), "objects", "", middle)
