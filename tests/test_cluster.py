"""Every test with a cluster uses two real Ray nodes on loopback."""

import filecmp
import itertools
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from nextstate import cluster as cluster_module
from nextstate import parallel
from nextstate.cluster import Cluster
from nextstate.errors import NextstateError, Stopped, Unanswered
from tests.models.local.support import MODEL
from tests.ray_nodes import LOOPBACK_ONLY, two_nodes
from tests.ray_work import Whereabouts, obey


@pytest.fixture(scope="module")
def nodes():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in LOOPBACK_ONLY.items():
            patch.setenv(name, value)
        from ray._private.ray_constants import ENABLE_RAY_CLUSTER

        assert not ENABLE_RAY_CLUSTER, "Ray was imported before it could be held to loopback."
        with two_nodes() as process:
            yield process


@contextmanager
def a_busy_worker_killed(nodes):
    """SIGKILL the first of these nodes' workers that is seen in the middle of an item."""
    import psutil  # Ray brings its own.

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


def test_a_local_model_answers_as_in_one_process_though_a_worker_is_killed(nodes, cli, tmp_path):
    (tmp_path / "short.jinja").write_text("Name the object in this command: {{ row.action }}")
    command = ["run", f"hf:{MODEL}", "--games", "mix-paint", "--limit", 4, "--json", "--no-cache"]
    command += ["--template", "short.jinja", "--max-tokens", 14, "--concurrency", 2]

    def answers(folder, *flags):
        done = cli(*command, "--out", folder, *flags)
        assert (done.status, done.json["conditions"][0]["failed"]) == (0, 0)
        lines = (tmp_path / folder / "answers.jsonl").read_text("utf-8").splitlines()
        return sorted((row["state_id"], row["response"]) for row in map(json.loads, lines))

    alone = answers("alone")
    assert len({response for _, response in alone}) > 1
    with a_busy_worker_killed(nodes):
        assert answers("spread", "--ray", nodes.address) == alone


def test_a_crawl_writes_the_file_of_one_process_though_a_worker_is_killed(nodes, cli, tmp_path):
    command = ["data", "crawl", "--games", "boil-water,mix-paint", "--variants", 4, "--json"]
    alone = cli(*command, "--out", "alone.jsonl", "--workers", 1)
    with a_busy_worker_killed(nodes):
        spread = cli(*command, "--out", "spread.jsonl", "--ray", nodes.address)
    assert (alone.status, spread.status) == (0, 0)
    assert spread.json["rows"] == alone.json["rows"] > 100
    assert filecmp.cmp(tmp_path / "alone.jsonl", tmp_path / "spread.jsonl", shallow=False)


def test_the_work_of_a_dead_node_goes_to_the_other_and_nothing_is_printed(nodes, capsys):
    # The last to use `nodes`, as it leaves only one.
    with Cluster(nodes.address, Whereabouts()) as cluster:
        occupy_both_nodes(cluster)
        results = cluster.map_unordered((n, n) for n in range(40))
        first = next(results)
        print(file=nodes.stdin, flush=True)
        assert nodes.stdout.readline() == "stopped\n"
        rest = list(results)
    assert sorted(key for key, _ in [first, *rest]) == list(range(40))
    assert len({node for _, (node, _) in rest[-20:]}) == 1
    assert not capsys.readouterr().out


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
