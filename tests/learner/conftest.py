from functools import cache

import pytest

from nextstate.data.exclusion import Exclusion
from nextstate.envs.registry import open_world
from nextstate.learner.training import Exploration, run_job


@pytest.fixture(scope="session")
def explored():
    """The model of a game after a short exploration of its first 30 variants."""

    @cache
    def learn(name):
        return run_job(Exploration(open_world(name), Exclusion(), 600, 30).run)

    return learn
