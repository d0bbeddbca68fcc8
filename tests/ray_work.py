"""Work for the cluster's tests, where the workers can import it."""

import os
import signal
import time

from nextstate.util.errors import NextstateError, Unanswered


class Whereabouts:
    """Says which node it is on, and how many items its worker has had."""

    count = 0

    def __call__(self, _):
        import ray

        self.count += 1
        time.sleep(0.02)
        return ray.get_runtime_context().get_node_id(), self.count


def obey(order):
    """Sleep for a number of seconds, or fail in the named way."""
    if order == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if order == "refuse":
        raise NextstateError("Refused.")
    if order == "pass":
        raise Unanswered("Passed.")
    time.sleep(order)
    return order
