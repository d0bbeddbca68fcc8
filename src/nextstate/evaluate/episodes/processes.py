"""Playing episodes in worker processes, for simulators that compute rather than wait."""

from functools import cache

from msgspec import Struct

from nextstate.evaluate.episodes.imagination import Imagination
from nextstate.evaluate.episodes.plan import Plans
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.episodes.rollout import Rollouts
from nextstate.games.registry import get_game
from nextstate.simulators.registry import open_simulator
from nextstate.state.values import AnswerForm, Rules


class Job(Struct, frozen=True):
    """One episode. `simulator` is a name that opens it, and `place` is the game's address."""

    simulator: str
    protocol: Rollouts | Plans
    place: str
    variant: int
    label: str
    answer: AnswerForm
    rules: Rules | None


_opened = cache(open_simulator)


def play_job(job: Job) -> Rollout | Plan:
    """What a worker does."""
    simulator, game = _opened(job.simulator), get_game(job.place)
    simulator.check({game.name: game})
    imagination = Imagination(simulator, game, job.answer, job.rules)
    return job.protocol.play(imagination, job.variant, job.label)
