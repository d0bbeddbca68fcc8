import gc
from contextlib import ExitStack

from nextstate.util.parallel import FEW_OBJECTS, rare_collection


def test_runs_that_overlap_leave_the_collector_as_it_was():
    usual = gc.get_threshold()
    with ExitStack() as later, rare_collection(FEW_OBJECTS):
        assert gc.get_threshold()[0] == FEW_OBJECTS > usual[0]
        later.enter_context(rare_collection())
    assert gc.get_threshold() == usual
