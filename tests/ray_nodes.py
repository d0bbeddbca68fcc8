"""A real two-node Ray cluster that talks to nothing but 127.0.0.1.

Run by `two_nodes`, it prints the cluster's address, and runs until its standard input closes.
A line on that input kills the second node.
"""

import importlib
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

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
def two_nodes():
    """Yield the process that runs the cluster, with the cluster's `address`."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__],
        env=os.environ | LOOPBACK_ONLY | {"PYTHONPATH": str(Path(__file__).parents[1])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        process.address = process.stdout.readline().strip()
        assert process.address.startswith("127.0.0.1:")
        yield process


def serve():
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    psutil = importlib.import_module("psutil")  # Ray brings its own, once it is imported.

    # Even without a dashboard or usage statistics, the API server asks the cloud providers'
    # metadata addresses where it is. Nothing here needs it.
    assert callable(Node.start_api_server)
    Node.start_api_server = lambda *_, **__: None
    node = {
        "node_ip_address": "127.0.0.1",
        "num_cpus": 1,
        "num_gpus": 0,
        "resources": {"TPU": 0},  # A TPU is described by a metadata server.
        "object_store_memory": 80 * 2**20,
        "include_log_monitor": False,
    }
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        os.environ["RAY_TMPDIR"] = folder
        cluster = Cluster()
        try:
            cluster.add_node(**node, include_dashboard=False, no_monitor=True)
            second = cluster.add_node(**node)
            print(cluster.address, flush=True)
            for _ in sys.stdin:
                (raylet,) = second.all_processes["raylet"]
                workers = psutil.Process(raylet.process.pid).children(recursive=True)
                cluster.remove_node(second, allow_graceful=False)
                for worker in workers:
                    with suppress(psutil.NoSuchProcess):
                        worker.kill()
                print("stopped", flush=True)
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    assert LOOPBACK_ONLY.keys() <= os.environ.keys(), "Start this through two_nodes()."
    serve()
