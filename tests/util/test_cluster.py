"""Every test with a cluster uses real Ray nodes on loopback."""

import filecmp
import itertools
import json
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from nextstate.util import cluster as cluster_module
from nextstate.util import parallel
from nextstate.util.cluster import Cluster
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from tests.models.local.support import MODEL, save_adapter
from tests.ray_nodes import LOOPBACK_ONLY, order, start_cluster
from tests.ray_work import Whereabouts, obey

pytestmark = pytest.mark.slow


@pytest.fixture(scope="session")
def loopback():
    assert "ray" not in sys.modules, "Ray was imported before it could be held to loopback."
    with pytest.MonkeyPatch.context() as patch:
        for name, value in LOOPBACK_ONLY.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def nodes(loopback):
    with start_cluster(1, 1) as process:
        yield process


@contextmanager
def a_busy_worker_killed(nodes):
    """SIGKILL the first of these nodes' workers that is seen in the middle of an item."""
    finished = threading.Event()

    def kill():
        while not finished.wait(0.02):
            for process in psutil.Process(nodes.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if "ray::_Worker.run" in " ".join(process.cmdline()):
                        process.kill()
                        return True
        return False

    with ThreadPoolExecutor() as threads:
        killed = threads.submit(kill)
        try:
            yield
        finally:
            finished.set()
    assert killed.result()


def occupy_both_nodes(cluster):
    """Give out work until both nodes have done some. Returns each one's running counts."""
    counts = {}
    for _ in range(300):
        for node, count in cluster.map(range(10)):
            counts.setdefault(node, []).append(count)
        if len(counts) == 2:
            return counts
    pytest.fail("One node did all the work.")


def test_both_nodes_work_and_each_worker_keeps_its_state(nodes):
    with Cluster(nodes.address, Whereabouts()) as cluster:
        counts = occupy_both_nodes(cluster)
    assert all(seen == list(range(1, len(seen) + 1)) for seen in counts.values())


def test_results_keep_their_order_and_a_slow_item_bounds_the_reading(nodes):
    taken = itertools.count()
    delays = [3] + [n / 10_000 for n in range(40)]
    with Cluster(nodes.address, obey) as cluster:
        results = cluster.map(delay for delay, _ in zip(delays, taken, strict=False))
        assert next(results) == 3
        assert next(taken) <= 10
        assert list(results) == delays[1:]


def test_an_item_that_fails_or_kills_every_worker_spares_the_others(nodes):
    with Cluster(nodes.address, obey) as cluster:
        results = dict(cluster.map_unordered(enumerate([0, "die", "pass", 0.01])))
        assert (results[0], results[3]) == (0, 0.01)
        assert [type(results[at]) for at in (1, 2)] == [Unanswered, Unanswered]
        assert "3 Ray workers died" in str(results[1])
        with pytest.raises(Unanswered, match=r"^Passed\.$"):
            list(cluster.map(["pass"]))
        with pytest.raises(NextstateError, match=r"^Refused\.$"):
            list(cluster.map_unordered([(0, "refuse")]))


def test_ctrl_c_does_not_wait_for_the_workers(nodes):
    with Cluster(nodes.address, obey) as cluster:
        results = cluster.map([0, 600, 600])
        assert next(results) == 0
        threading.Timer(0.2, parallel.stopping.set).start()
        try:
            with pytest.raises(Stopped, match="Interrupted"):
                next(results)
        finally:
            parallel.stopping.clear()
        assert list(cluster.map([0, 0])) == [0, 0]


def test_a_cluster_that_others_have_filled_stops_the_run(nodes, monkeypatch):
    with Cluster(nodes.address, Whereabouts()) as other:
        occupy_both_nodes(other)
        monkeypatch.setattr(cluster_module, "WORKER_SECONDS", 0.2)
        with Cluster(nodes.address, obey) as ours, pytest.raises(Stopped, match="no room"):
            list(ours.map([0]))


def test_an_adapter_answers_as_in_one_process_though_a_worker_is_killed(nodes, cli, tmp_path):
    save_adapter(tmp_path / "tuned", MODEL, target_modules=["v_proj"])
    (tmp_path / "short.jinja").write_text("Name the object in this command: {{ row.action }}")
    command = ["--games", "mix-paint", "--limit", 4, "--json", "--no-cache"]
    command += ["--template", "short.jinja", "--max-tokens", 14, "--concurrency", 2]
    command += ["--temperature", 1.5, "--param", "seed=0"]

    def answers(model, folder, *flags):
        done = cli("run", f"hf:{model}", *command, "--out", folder, *flags)
        assert (done.status, done.json["conditions"][0]["failed"]) == (0, 0)
        lines = (tmp_path / folder / "answers.jsonl").read_text("utf-8").splitlines()
        return sorted((row["state_id"], row["response"]) for row in map(json.loads, lines))

    alone = answers("tuned", "alone")
    assert alone != answers(MODEL, "base")
    assert len({response for _, response in alone}) > 1
    with a_busy_worker_killed(nodes):
        assert answers("tuned", "spread", "--ray", nodes.address) == alone


def test_a_crawl_writes_the_file_of_one_process_though_a_worker_is_killed(nodes, cli, tmp_path):
    command = ["data", "crawl", "--games", "boil-water,mix-paint", "--variants", 4, "--json"]
    alone = cli(*command, "--out", "alone.jsonl", "--workers", 1)
    with a_busy_worker_killed(nodes):
        spread = cli(*command, "--out", "spread.jsonl", "--ray", nodes.address)
    assert (alone.status, spread.status) == (0, 0)
    assert spread.json["rows"] == alone.json["rows"] > 100
    assert filecmp.cmp(tmp_path / "alone.jsonl", tmp_path / "spread.jsonl", shallow=False)


def test_the_work_of_a_dead_node_goes_to_the_other_and_nothing_is_printed(nodes, capsys):
    # The last to need both of `nodes`, as it leaves only one.
    with Cluster(nodes.address, Whereabouts()) as cluster:
        occupy_both_nodes(cluster)
        results = cluster.map_unordered((n, n) for n in range(40))
        first = next(results)
        order(nodes, "kill")
        rest = list(results)
    assert sorted(key for key, _ in [first, *rest]) == list(range(40))
    assert len({node for _, (node, _) in rest[-20:]}) == 1
    assert not capsys.readouterr().out


def test_a_cluster_with_no_workers_is_asked_for_one_and_then_for_more(loopback, capsys):
    def autoscale():
        """Add a node only for a demand that Ray can't meet, as its autoscaler would."""
        while "Waiting for it to add a node" not in capsys.readouterr().err:
            if ended.wait(0.05):
                return
        groups = sys.modules["ray"].util.placement_group_table
        while not any(group["state"] == "PENDING" for group in groups().values()):
            time.sleep(0.05)
        order(head, "add")

    ended = threading.Event()
    with (
        start_cluster(0) as head,
        Cluster(head.address, Whereabouts(), cpus=4) as cluster,
        ThreadPoolExecutor() as threads,
    ):
        scaled = threads.submit(autoscale)
        try:
            assert [count for _, count in cluster.map(range(3))] == [1, 2, 3]
        finally:
            ended.set()
        scaled.result()
        order(head, "add")
        assert len(occupy_both_nodes(cluster)) == 2


def test_a_gpu_that_was_asked_for_is_waited_for(nodes, monkeypatch, capsys):
    monkeypatch.setattr(cluster_module, "WORKER_SECONDS", 0.2)
    with Cluster(nodes.address, obey, gpu=True) as cluster, pytest.raises(Stopped, match="no room"):
        list(cluster.map([0]))
    assert "has no GPUs" in capsys.readouterr().err


def test_a_closed_port_is_refused_at_once():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(NextstateError, match=f"at {address}: Connection refused"):
            list(Cluster(address, obey).map([0]))


@pytest.mark.parametrize("address", ["", "local", "6379", "127.0.0.1:x", "ray://127.0.0.1:1", "["])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(NextstateError, match="takes HOST:PORT"):
        list(Cluster(address, obey).map([0]))
