"""Playing episodes in worker processes, for simulators that compute rather than wait."""

import multiprocessing
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import cache
from multiprocessing.connection import Connection

from msgspec import Struct

from nextstate.data.workers import interrupts_held, serve_parent
from nextstate.errors import Stopped
from nextstate.evaluate.episodes.imagination import Imagination
from nextstate.evaluate.episodes.plan import Plans
from nextstate.evaluate.episodes.records import Plan, Rollout
from nextstate.evaluate.episodes.rollout import Rollouts
from nextstate.games.registry import get_game
from nextstate.parallel import check_stop, stopping
from nextstate.simulators.registry import open_simulator
from nextstate.state.values import AnswerForm, Rules


class Job(Struct, frozen=True):
    """One episode. `place` is the game's address."""

    protocol: Rollouts | Plans
    place: str
    variant: int
    label: str
    answer: AnswerForm
    rules: Rules | None


@contextmanager
def in_processes(simulator: str, workers: int) -> Iterator[Callable[[Job], Rollout | Plan]]:
    """A function that has a worker play a job, for up to `workers` threads to call."""
    context = multiprocessing.get_context("spawn")
    listening, going_on = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (listening,))

    def play(job: Job) -> Rollout | Plan:
        try:
            with interrupts_held():
                future = pool.submit(_play, simulator, job)
            while not wait([future], timeout=0.1).done:
                check_stop()
            return future.result()
        except BrokenProcessPool:
            raise Stopped(
                "A worker process died. If memory ran out, lower --concurrency."
            ) from None

    try:
        yield play
    finally:
        going_on.close()
        pool.shutdown(cancel_futures=True)
        listening.close()


def _start_worker(listening: Connection) -> None:
    """A search can run for minutes, so it is told to stop when the parent closes the pipe."""
    serve_parent()

    def follow() -> None:
        try:
            listening.recv_bytes()
        except (EOFError, OSError):
            stopping.set()

    threading.Thread(target=follow, daemon=True).start()


_opened = cache(open_simulator)


def _play(simulator: str, job: Job) -> Rollout | Plan:
    imagination = Imagination(_opened(simulator), get_game(job.place), job.answer, job.rules)
    return job.protocol.play(imagination, job.variant, job.label)
