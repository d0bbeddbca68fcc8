"""Work spread over a Ray cluster, which carries on when a worker or a node dies."""

import logging
import os
import pickle
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Generic
from urllib.parse import urlsplit

from nextstate.util.errors import NextstateError, Stopped, Unanswered, require_extra
from nextstate.util.generic import K, R, T
from nextstate.util.parallel import check_stop, pause
from nextstate.util.terminal import tell
from nextstate.util.workers import Workers

if TYPE_CHECKING:
    from ray import ObjectRef
    from ray.actor import ActorHandle

    _Ref = ObjectRef[object]
    _Handle = ActorHandle["_Worker"]

ATTEMPTS = 3
"""An item that has been on this many workers when they died is taken to be the cause."""
CONNECT_SECONDS = 20.0
WORKER_SECONDS = 600.0
"""How long work may wait while no worker at all is alive. A cloud takes minutes to add a node."""
_AHEAD = 4
"""Ordered results wait for a slow item; at most this many for each worker."""


@dataclass
class _Job(Generic[K]):
    key: K
    item: object
    deaths: int = 0


class Cluster(AbstractContextManager["Cluster[T, R]"], Generic[T, R]):
    """Calls `work` on items, on as many workers as the cluster has room for.

    Each worker unpickles `work` once, so what it keeps on itself lasts from item to item. An item
    may be done twice, but gives one result. A worker reserves `cpus` cores (or all of the largest
    node's), and with `gpu` one GPU; None takes one if the cluster has any. One worker more than
    there is room for is asked for, which makes an autoscaling cluster grow while work is waiting.
    Use it from one thread at a time.
    """

    def __init__(
        self, address: str, work: Callable[[T], R], *, cpus: int = 1, gpu: bool | None = False
    ) -> None:
        require_extra("ray", "--ray", "ray")
        self._address = address
        self._work = pickle.dumps(work)
        self._cpus = cpus
        self._gpu = gpu
        self._gpus = 0
        self._ray: Any = None
        self._connected_here = False
        self._actor: Any = None
        self._size = 1
        self._idle: list[_Handle] = []
        self._starting: dict[_Ref, _Handle] = {}
        self._failed_starts = 0

    def map_unordered(self, items: Iterable[tuple[K, T]]) -> Iterator[tuple[K, R | Unanswered]]:
        """Yield (key, result) as results arrive, with one item in flight for each worker.

        Keys stay in this process. `Unanswered` is yielded as a result; other errors are raised.
        """
        return self._run(iter(items), lambda: True)

    def map(self, items: Iterable[T]) -> Iterator[R]:
        """Yield the results in the items' order, as the built-in `map` would."""
        early: dict[int, R | Unanswered] = {}
        due = 0
        for at, result in self._run(enumerate(items), lambda: len(early) < _AHEAD * self._size):
            early[at] = result
            while due in early:
                result = early.pop(due)
                if isinstance(result, Unanswered):
                    raise result
                yield result
                due += 1

    def close(self) -> None:
        """End our workers and disconnect. The cluster keeps running."""
        for worker in [*self._idle, *self._starting.values()]:
            self._ray.kill(worker)
        self._idle, self._starting = [], {}
        if self._connected_here:
            self._ray.shutdown()
        self._ray = self._actor = None
        self._connected_here = False

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(
        self, items: Iterator[tuple[K, T]], has_room: Callable[[], bool]
    ) -> Iterator[tuple[K, R | Unanswered]]:
        waiting: deque[_Job[K]] = deque()
        running: dict[_Ref, tuple[_Handle, _Job[K]]] = {}
        last_busy = time.monotonic()
        try:
            while True:
                check_stop()
                while len(waiting) + len(running) <= self._size and has_room():
                    if (pair := next(items, None)) is None:
                        break
                    waiting.append(_Job(*pair))
                    if self._actor is None:
                        self._connect()
                if not waiting and not running:
                    return
                self._assign(waiting, running)
                if running:
                    last_busy = time.monotonic()
                elif time.monotonic() - last_busy > WORKER_SECONDS:
                    raise self._no_room()
                for ready in self._ray.wait([*running, *self._starting], timeout=0.5)[0]:
                    if ready in self._starting:
                        self._add_worker(ready)
                    else:
                        yield from self._collect(ready, *running.pop(ready), waiting)
                        last_busy = time.monotonic()
        finally:
            if self._ray:
                for worker, _ in running.values():
                    self._ray.kill(worker)

    def _assign(
        self, waiting: deque[_Job[K]], running: "dict[_Ref, tuple[_Handle, _Job[K]]]"
    ) -> None:
        # Only a worker that has answered gets an item: one whose node is gone may never start.
        while waiting and self._idle:
            worker, job = self._idle.pop(), waiting.popleft()
            running[worker.run.remote(job.item)] = worker, job
        while len(self._starting) < len(waiting):
            worker = self._actor.remote(self._work)
            self._starting[worker.version.remote()] = worker

    def _add_worker(self, ready: "_Ref") -> None:
        worker = self._starting.pop(ready)
        try:
            theirs = self._ray.get(ready)
        except self._ray.exceptions.RayError as error:
            self._failed_starts += 1
            if self._failed_starts >= ATTEMPTS * self._size:
                cause = str(error).strip().rpartition("\n")[2]
                raise NextstateError(
                    f"Workers fail to start on the Ray cluster at {self._address}. "
                    f"Is nextstate installed on every node? Ray says: {cause}"
                ) from None
            return
        self._idle.append(worker)
        self._failed_starts = 0
        self._count_room()
        if theirs != (ours := version("nextstate")):
            raise NextstateError(f"A Ray node has nextstate {theirs}, and this one has {ours}.")

    def _collect(
        self, ready: "_Ref", worker: "_Handle", job: _Job[K], waiting: deque[_Job[K]]
    ) -> Iterator[tuple[K, R | Unanswered]]:
        exceptions = self._ray.exceptions
        try:
            result = self._ray.get(ready)
        except exceptions.RayTaskError:
            self._idle.append(worker)
            raise
        except exceptions.RayError:
            self._ray.kill(worker)
            job.deaths += 1
            if job.deaths < ATTEMPTS:
                waiting.appendleft(job)
                return
            result = Unanswered(
                f"{ATTEMPTS} Ray workers died on the same work. Do the nodes have enough memory?"
            )
        else:
            self._idle.append(worker)
        if isinstance(result, NextstateError) and not isinstance(result, Unanswered):
            raise result
        yield job.key, result

    def _connect(self) -> None:
        """Connect, and fit what a worker reserves to the nodes."""
        _check_reachable(self._address)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        # Ray reports a dead worker on standard output, which belongs to `--json`, even without
        # `log_to_driver`. Only this filter stops it, and Ray reads it when it is imported.
        os.environ.update(RAY_DEDUP_LOGS="1", RAY_DEDUP_LOGS_SKIP_REGEX="^")
        import ray

        if not ray.is_initialized():
            _join(self._address)
            self._connected_here = True
        self._ray = ray
        self._gpus = int(bool(self._gpu))
        if not self._nodes():
            self._await_node()
        if self._gpu is None:
            self._gpus = int(any(gpus for _, gpus in self._nodes()))
        shares = [int(cpus / gpus if self._gpus else cpus) for cpus, gpus in self._nodes()]
        self._cpus = min(self._cpus, max([1, *shares]))
        self._count_room()
        self._actor = self._ray.remote(num_cpus=self._cpus, num_gpus=self._gpus)(_Worker)

    def _nodes(self) -> list[tuple[float, float]]:
        """The CPUs and GPUs of each node that could hold a worker."""
        alive = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        nodes = [(node.get("CPU", 0), node.get("GPU", 0)) for node in alive]
        return [(cpus, gpus) for cpus, gpus in nodes if cpus >= 1 and gpus >= self._gpus]

    def _count_room(self) -> None:
        room = (gpus if self._gpus else cpus // self._cpus for cpus, gpus in self._nodes())
        self._size = max(1, sum(map(int, room)))

    def _await_node(self) -> None:
        """An autoscaler adds nodes only for a demand, and the least one fits any kind of node."""
        resource = "GPU" if self._gpus else "CPU"
        tell(
            f"The Ray cluster at {self._address} has no {resource}s. Waiting for it to add a node."
        )
        demand = self._ray.util.placement_group([{"CPU": 1, resource: 1}])
        deadline = time.monotonic() + WORKER_SECONDS
        try:
            while not self._nodes():
                if time.monotonic() > deadline:
                    raise self._no_room()
                pause(0.5)
        finally:
            self._ray.util.remove_placement_group(demand)

    def _no_room(self) -> Stopped:
        return Stopped(f"The Ray cluster at {self._address} has no room for a worker.")


class _Worker:
    def __init__(self, work: bytes) -> None:
        self._work = pickle.loads(work)

    def version(self) -> str:
        return version("nextstate")

    def run(self, item: object) -> object:
        try:
            return self._work(item)
        except NextstateError as error:
            # Returned, because Ray would wrap a raised one in a traceback.
            return error


def _check_reachable(address: str) -> None:
    """Refuse at once what Ray would retry for many minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit("//" + address)
        if not (parts.hostname and parts.port and parts.netloc == address):
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), timeout=5).close()
    except ValueError:
        raise NextstateError(
            f"--ray takes HOST:PORT, as `ray start --head` prints it, or auto; not {address!r}."
        ) from None
    except OSError as error:
        raise _unreachable(address, error.strerror or str(error)) from None


def _join(address: str) -> None:
    import ray

    # On a thread: `ray.init` has no time limit, and on the main one it takes over SIGTERM.
    with closing(Workers()) as thread:
        joined = thread.submit(
            lambda: ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        )
    deadline = time.monotonic() + CONNECT_SECONDS
    while not joined.done():
        if time.monotonic() > deadline:
            raise _unreachable(address, f"no answer from Ray in {CONNECT_SECONDS:.0f} seconds")
        pause(0.05)
    if error := joined.exception():
        raise _unreachable(address, " ".join(str(error).split()).rstrip("."))


def _unreachable(address: str, cause: str) -> NextstateError:
    return NextstateError(
        f"Could not join a Ray cluster at {address}: {cause}. Start one with `ray start --head`, "
        "and run this command on one of its nodes."
    )
