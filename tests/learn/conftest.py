from functools import cache, partial

import pytest

from nextstate.games.registry import get_game
from nextstate.learn.exploration.exclusion import Exclusion
from nextstate.learn.training import Exploration, run_job


@pytest.fixture(scope="session")
def explored():
    """The model of a game after a short exploration of its first 30 variants."""

    @cache
    def learn(name):
        transitions = 2500 if name == "boil-water" else 1000  # Its sink is seldom met at work.
        return run_job(Exploration(partial(get_game, name), Exclusion(), transitions, 30))

    return learn
