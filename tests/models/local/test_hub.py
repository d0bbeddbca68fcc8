"""`hf:` from the command line, against a Hub on loopback."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.models.local.support import save_adapter, save_tiny_model

pytestmark = pytest.mark.slow

COMMIT = "c" * 40
LOG = {"state": {"n": 0}, "action": "up", "next_state": {"n": 1}}


class Hub(BaseHTTPRequestHandler):
    """Serves its server's `folder`, but for paths that end as a key of `refusals` does."""

    def do_HEAD(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.requests.append(path)
        names = [file.name for file in hub.folder.iterdir()]
        refusal = next((hub.refusals[end] for end in hub.refusals if path.endswith(end)), None)
        if refusal:
            status, page = refusal[0], b""
        elif path.startswith("/api/models/"):
            files = [{"rfilename": name} for name in names]
            info = {"id": "some/model", "sha": COMMIT, "siblings": files}
            status, page = 200, json.dumps(info).encode()
        elif (name := path.rpartition("/")[2]) in names:
            status, page = 200, (hub.folder / name).read_bytes()
        else:
            status, page = 404, b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(page)))
        self.send_header("ETag", hashlib.sha256(page).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        if refusal:
            self.send_header("X-Error-Message", refusal[1])
        self.end_headers()
        return page

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def hub(tiny):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.requests, server.refusals = tiny, [], {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(hub, tmp_path):
    """Runs the Hub's model in a new process, as the client reads its settings once."""
    (tmp_path / "log.jsonl").write_text(json.dumps(LOG))
    command = "nextstate run hf:some/model --data log.jsonl --template compact --max-tokens 1"
    settings = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "0",
    }

    def run(out):
        hub.requests.clear()
        return subprocess.run(
            [sys.executable, "-m", *command.split(), "--no-cache", "--out", out],
            cwd=tmp_path,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )

    return run


def downloaded(model, tmp_path, *lacking):
    """The cache as transformers leaves it: the files, and no list of them."""
    repository = tmp_path / "hub/models--some--model"
    snapshot = repository / "snapshots" / COMMIT
    shutil.copytree(model, snapshot, ignore=shutil.ignore_patterns(*lacking))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(COMMIT)


def test_a_model_that_transformers_downloaded_needs_no_request(hub, run, tiny, tmp_path):
    downloaded(tiny, tmp_path)
    assert (run("run").returncode, hub.requests) == (0, [])


def test_a_refused_download_is_finished_and_then_needs_no_request(hub, run, tiny, tmp_path):
    hub.folder = tmp_path / "adapter"
    save_adapter(hub.folder, tiny)
    hub.refusals[".safetensors"] = 403, "This token may not read weights."
    assert "403: This token may not read weights" in run("first").stderr
    hub.refusals.clear()
    assert run("first").returncode == 0
    assert (run("second").returncode, hub.requests) == (0, [])


@pytest.mark.parametrize(
    ("lacking", "status"),
    [("*", 401), ("*", 503), ("*.safetensors", 403), ("tokenizer*", 403)],
)
def test_the_hubs_own_error_is_shown(hub, run, tiny, tmp_path, lacking, status):
    if lacking != "*":
        downloaded(tiny, tmp_path, lacking)
    hub.refusals[""] = status, "Ask your administrator."
    done = run("run")
    assert done.returncode == 2
    assert f"the Hub answered {status}: Ask your administrator" in done.stderr
