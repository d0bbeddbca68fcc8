from functools import cache

import pytest

from tests.learner.synthesis.back_ends import as_trace, log
from tests.learner.synthesis.support import learn


@pytest.fixture(scope="session")
def model_of(tmp_path_factory):
    """The model file of a back end's log, or of its trace, which is learned once."""

    @cache
    def learned(world, trace=False):
        rows = log(world, 60)
        return learn(tmp_path_factory.mktemp("model") / "m.json", as_trace(rows) if trace else rows)

    return learned
