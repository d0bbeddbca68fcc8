import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import nextstate
from nextstate.bytesized32.data.download import ANNOTATIONS, BENCHMARK, official_folder
from nextstate.util.errors import NextstateError
from nextstate.util.files import cache_folder

EXAMPLES = "data/examples.json"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/mirror/")
        self.server.asked.append(name)
        time.sleep(self.server.latency)
        content = (self.server.root / name).read_bytes()
        sent = self.server.spoil(content) if name == EXAMPLES else content
        if sent is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(max(len(content), len(sent))))
        self.end_headers()
        self.wfile.write(sent)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(shared, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.root, server.asked, server.latency = shared / "bytesized32-sp", [], 0
        server.spoil = bytes
        monkeypatch.setenv("NEXTSTATE_DATA_URL", f"http://127.0.0.1:{server.server_port}/mirror/")
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_the_files_arrive_once_in_the_authors_layout(mirror, capsys):
    folder = official_folder()
    assert official_folder() == folder
    assert contents(folder) == {name: (mirror.root / name).read_bytes() for name in BENCHMARK}
    assert mirror.asked == list(BENCHMARK)
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("Downloading")) == ("", 1)


def test_annotations_come_only_when_asked_for(mirror):
    official_folder()
    assert contents(official_folder(annotations=True)).keys() == {*BENCHMARK, *ANNOTATIONS}
    assert mirror.asked == [*BENCHMARK, *ANNOTATIONS]


def test_a_file_changed_in_the_cache_is_fetched_again(mirror):
    path = official_folder() / EXAMPLES
    true = path.read_bytes()
    path.write_bytes(true.replace(b"true", b"null"))
    official_folder()
    assert path.read_bytes() == true
    assert mirror.asked == [*BENCHMARK, EXAMPLES]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: None, "404"),
        (lambda content: content[:5000], "received 5000 bytes"),
        (lambda content: content.replace(b"true", b"null"), "SHA-256"),
        (lambda content: content + b"\n", "SHA-256"),
    ],
)
def test_a_bad_download_leaves_nothing_and_the_next_try_goes_on(mirror, spoil, cause):
    mirror.spoil = spoil
    with pytest.raises(NextstateError, match=f"{EXAMPLES}: .*{cause}.*--data PATH"):
        official_folder()
    assert [name.partition("/")[2] for name in contents(cache_folder())] == ["data/test.zip"]
    mirror.spoil = bytes
    assert contents(official_folder()).keys() == BENCHMARK.keys()
    assert mirror.asked.count("data/test.zip") == 1


def test_rules_that_cannot_be_downloaded_point_to_other_rules(mirror):
    mirror.spoil = lambda content: content[:10]
    with pytest.raises(NextstateError, match=r"--rules human needs .* Use --rules builtin"):
        nextstate.run("copy", games="boil-water", rules="human", limit=2, dry_run=True)


def test_a_server_that_is_down_points_to_the_data_option(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NEXTSTATE_DATA_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "*")
        with pytest.raises(NextstateError, match=r"refused.*--data PATH"):
            official_folder()


def test_a_base_url_must_be_a_web_address(monkeypatch, tmp_path):
    monkeypatch.setenv("NEXTSTATE_DATA_URL", str(tmp_path))
    with pytest.raises(NextstateError, match="NEXTSTATE_DATA_URL must be an http"):
        official_folder()


def test_a_cache_that_cannot_be_made_is_explained(mirror, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NEXTSTATE_CACHE", str(tmp_path / "file"))
    with pytest.raises(NextstateError, match="Set NEXTSTATE_CACHE"):
        official_folder()


def test_two_processes_share_one_download(mirror):
    mirror.latency = 0.05
    code = "from nextstate.bytesized32.data.download import official_folder; official_folder()"
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [process.wait(60) for process in processes] == [0, 0]
    assert mirror.asked == list(BENCHMARK)


def test_the_command_prints_the_folder_and_official_names_it(cli, mirror):
    assert cli("data", "download").out == f"{official_folder()}\n"
    assert cli("data", "stats", "official", "--json").json["rows"] == 2954
    assert mirror.asked == list(BENCHMARK)
