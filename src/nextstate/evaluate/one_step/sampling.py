"""Whether a run gets a proper score, and how often each of its rows is asked."""

from msgspec import Struct

from nextstate.data.dataset import Dataset
from nextstate.simulators.protocol import BaseSimulator
from nextstate.util.errors import NextstateError
from nextstate.util.terminal import tell

SAMPLES = 4
NOT_SAMPLED = (
    "the world is random, and this run has no proper score, so it is not ranked. Matching one "
    "draw favours whatever always gives the likeliest outcome. To sample it, run it with --random "
    "into a new folder."
)


class Sampling(Struct, frozen=True):
    """A row is asked `samples` times for a proper score. With 0 it is asked once, and gets none.

    `chosen` says that flags asked for it, which makes it one of the run's settings.
    """

    random: bool = False
    samples: int = 0
    chosen: bool = False


def choose_sampling(
    simulator: BaseSimulator, dataset: Dataset, samples: int | None, random: bool
) -> Sampling:
    """From `--samples` and `--random`, for a simulator that is bound to the dataset's worlds."""
    chosen = random or samples is not None
    if not (random or dataset.is_random()):
        if chosen:
            tell("Note: the data is not found to be random, so --samples needs --random to count.")
        return Sampling()
    if not simulator.varies:
        return Sampling(True, 1, chosen)
    if simulator.zero_temperature and chosen:
        raise NextstateError("A proper score needs samples that can differ: drop temperature 0.")
    if simulator.zero_temperature or (simulator.paid and not chosen):
        return Sampling(True)
    return Sampling(True, samples or SAMPLES, chosen)
