import os
import signal
import subprocess
import sys
import time

import pytest

from tests.data.support import lamp_file, load


def test_a_users_game_goes_from_crawl_to_run(cli, tmp_path):
    own = "--games", lamp_file(tmp_path, "print('debug')")
    made = cli("data", "crawl", *own, "--variants", 4, "--walks", 1, "--out", "a.gz", "--json").json
    assert cli("data", "verify", "a.gz", *own, "--json").json["matched"] == made["rows"]
    parts = cli("data", "split", "a.gz", "--out", "set", "--disjoint", "--zip", "--json").json
    assert parts["rows"] == made["rows"]
    pairs = cli("data", "export", "set/train.zip", *own, "--out", "pairs.jsonl", "--json").json
    assert pairs["pairs"] == parts["train"]
    (run,) = cli("run", "oracle", "--data", "set", *own, "--json").json["conditions"]
    assert run["strict"]["dynamic"]["correct"] + run["strict"]["static"]["correct"] == parts["test"]


def test_every_games_variants_and_walks_follow_from_their_rows(cli):
    walks = "--only-walks", "--walks", 1, "--steps", 15, "--variants", 2, "--workers", 1
    assert cli("data", "crawl", *walks, "--out", "walks.jsonl", "--json").json["rows"] == 32 * 30
    assert cli("data", "verify", "walks.jsonl", "--json").json["mismatches"] == []


def test_a_paths_file_chooses_the_games_and_unknown_commands_get_a_note(cli, tmp_path):
    (tmp_path / "paths.json").write_text('{"mix-paint": ["dance"]}')
    done = cli("data", "crawl", "--paths", "paths.json", "--out", "rows.jsonl")
    assert {row["game"] for row in load(tmp_path / "rows.jsonl")} == {"mix-paint"}
    assert "mix-paint does not know 1 of its path's commands, first 'dance'" in done.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("crawl --out new --games boil-watr", "Did you mean 'boil-water'"),
        ("crawl --out new --paths typo.json", "typo.json: Unknown game 'boil'"),
        ("crawl --out new --paths paths.json --games cooking", "has no path for cooking"),
        ("crawl --out new --only-walks", "goes with --walks"),
        ("crawl --out paths.json --paths paths.json", "would be JSON Lines"),
        ("export train.jsonl --out train.jsonl", "which is an input"),
        ("crawl --out . --games mix-paint", "it is a folder"),
        ("split gone.jsonl --out new", "Cannot read gone.jsonl"),
        ("split train.jsonl --out .", "which is an input"),
        ("split train.jsonl --out old", "already has the test split"),
        ("split train.jsonl --out paths.json", "is not a folder"),
        ("split old --out new", "must be a plain file"),
        ("stats paths.json", "paths.json, line 1"),
        ("verify gone", "gone does not exist"),
        ("export train.jsonl --out train.jsonl", "which is an input"),
        ("export train.jsonl --out new --task ful", "Unknown task 'ful'"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, crawled, tmp_path, line, message):
    def everything():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    (tmp_path / "paths.json").write_text('{"mix-paint": ["look"]}')
    (tmp_path / "typo.json").write_text('{"boil": ["look"]}')
    (tmp_path / "train.jsonl").write_bytes(crawled.read_bytes().partition(b"\n")[0])
    (tmp_path / "old").mkdir()
    (tmp_path / "old/test.zip").touch()
    before = everything()
    done = cli("data", *line.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert everything() == before


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.killpg, signal.SIGINT, 3), (os.kill, signal.SIGTERM, 3), (os.kill, signal.SIGKILL, -9)],
    ids=["Ctrl-C", "SIGTERM", "SIGKILL"],
)
def test_a_stopped_crawl_leaves_no_output_and_no_workers(tmp_path, send, number, status):
    folder = tmp_path / "out"
    command = [sys.executable, "-c", "from nextstate.cli.app import main; main()", "data", "crawl"]
    command += ["--games", lamp_file(tmp_path), "--variants", "100000", "--workers", "2"]
    command += ["--out", folder / "rows.jsonl"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        while process.poll() is None and not any(p.stat().st_size for p in folder.glob(".*")):
            time.sleep(0.05)
        send(process.pid, number)
        # The workers share this pipe, so it ends only when they all have.
        said = process.communicate(timeout=60)[1].decode()
    assert (process.returncode, "Traceback" in said) == (status, False)
    assert not (folder / "rows.jsonl").exists()
    if status == 3:
        assert "Nothing was written" in said
        assert list(folder.iterdir()) == []
