import os
import sys
from contextlib import closing

import pytest

from nextstate.util.errors import Stopped
from nextstate.util.processes import ProcessPool, spread


def test_windows_gets_no_more_workers_than_its_pools_allow(monkeypatch):
    with closing(ProcessPool(64, "--workers")) as pool:
        assert pool.workers == 64
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")  # The standard library's own check reads this.
        pool = ProcessPool(64, "--workers")
    with closing(pool):
        assert pool.workers == 61


def test_a_worker_that_dies_stops_the_work():
    with pytest.raises(Stopped, match="lower --workers"):
        list(spread(os._exit, [1] * 20, 2))
