"""A real Ray cluster that talks to nothing but 127.0.0.1.

Run by `start_cluster`, it prints the cluster's address, and runs until its standard input closes.
On that input, the line "add" starts a node with one CPU, and "kill" kills the newest node.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

LOOPBACK_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Makes 127.0.0.1 the node's address. Otherwise Ray aims a socket at a public DNS server to
    # find it. Ray reads this when it is imported.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_enable_metrics_collection": "0",
    # Without a token of ours, Ray writes one into the user's home.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}


@contextmanager
def start_cluster(*cpus):
    """Yield the process that runs nodes with these numbers of CPUs. It has their `address`."""
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    with subprocess.Popen(
        [sys.executable, "-P", __file__, *map(str, cpus)],
        env=os.environ | LOOPBACK_ONLY | {"PYTHONPATH": os.pathsep.join(paths)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        process.address = process.stdout.readline().strip()
        assert process.address.startswith("127.0.0.1:")
        yield process


def order(cluster, line):
    print(line, file=cluster.stdin, flush=True)
    assert cluster.stdout.readline() == "done\n"


def serve(head, *others):
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Even without a dashboard or usage statistics, the API server asks the cloud providers'
    # metadata addresses where it is. Nothing here needs it, and no public option leaves it out.
    assert callable(Node.start_api_server)
    Node.start_api_server = lambda *_, **__: None
    node = {
        "node_ip_address": "127.0.0.1",
        "num_gpus": 0,
        "resources": {"TPU": 0},  # A TPU is described by a metadata server.
        "object_store_memory": 80 * 2**20,
        "include_log_monitor": False,
    }
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        os.environ["RAY_TMPDIR"] = folder
        cluster = Cluster()
        try:
            cluster.add_node(**node, num_cpus=head, include_dashboard=False, no_monitor=True)
            nodes = [cluster.add_node(**node, num_cpus=cpus) for cpus in others]
            print(cluster.address, flush=True)
            for line in sys.stdin:
                if line == "add\n":
                    nodes.append(cluster.add_node(**node, num_cpus=1))
                else:
                    (raylet,) = nodes[-1].all_processes["raylet"]
                    workers = psutil.Process(raylet.process.pid).children(recursive=True)
                    cluster.remove_node(nodes.pop(), allow_graceful=False)
                    for worker in workers:
                        with suppress(psutil.NoSuchProcess):
                            worker.kill()
                print("done", flush=True)
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    assert LOOPBACK_ONLY.keys() <= os.environ.keys(), "Start this through start_cluster()."
    serve(*map(int, sys.argv[1:]))
