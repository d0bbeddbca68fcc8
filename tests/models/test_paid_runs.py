"""Whole runs of the official test set, through the command line, against a troubled server.

They use a sample. With NEXTSTATE_TEST_ROWS=2954 they use every row.
"""

import json
import os
import random
import signal
import threading
import time
from collections import Counter

import pytest

from nextstate.data.dataset import load_dataset
from nextstate.data.store import write_rows
from nextstate.models.ledger import spent
from nextstate.util.files import cache_folder
from tests.models.answers import mostly_right, prompts_and_answers
from tests.models.forked import Command
from tests.models.helpers import BOTH
from tests.models.stub import DROP, Response, Stub, completion, error, message

pytestmark = pytest.mark.slow

ROWS = int(os.environ.get("NEXTSTATE_TEST_ROWS", 160))
KEY = "key-4f1c9b27d6e0a853"


class Bench:
    """The rows, a model that gets most of them right, and the result of a run with no trouble."""

    def __init__(self, shared, folder):
        official = load_dataset(shared / "bytesized32-sp", limit=ROWS)
        self.data = folder / "rows.jsonl"
        write_rows(self.data, (official.rows[key] for key in official.keys("full")))
        self.answer = mostly_right(prompts_and_answers(self.data))
        with Stub(self.answer) as stub:
            self.clean = outcome(self.start(stub, folder, "--no-cache").finish())
        self.requests = len(stub.requests)
        assert 0.5 < self.clean["strict"]["dynamic"]["accuracy"] < 0.9

    def start(self, stub, folder, *flags, spec="openai:any", url=None):
        return Command(
            *("run", spec, "--base-url", url or stub.url, "--data", self.data, "--json"),
            *("--out", folder / "run", "--price", "1,4", *flags),
            logs=folder,
        )

    def check(self, command, *, usage=True):
        """Assert that a run ended just as the untroubled one did."""
        assert command.finish().status == 0, command.text("stderr")
        got = outcome(command)
        assert got | {"usage": None} == self.clean | {"usage": None}
        assert not usage or got["usage"] == pytest.approx(self.clean["usage"])


def outcome(command):
    [condition] = command.json["conditions"]
    return condition | {"simulator": None}


def recorded(folder):
    path = folder / "run" / "answers.jsonl"
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture(scope="module")
def bench(shared, tmp_path_factory):
    return Bench(shared, tmp_path_factory.mktemp("clean"))


def troubles(request, text):
    """Passing faults, and odd ways to say the text."""
    passing = [error(status) for status in (408, 409, 429, 500, 502, 503, 529)]
    passing += [DROP, error(200), Response({"choices": []}), Response(b"<html>")]
    passing += [error(429, headers={"Retry-After": "1"})]
    blocks = [{"type": "text", "text": part} for part in (text[:9], text[9:])]
    if request.anthropic:
        return [*passing, message(request, [{"type": "thinking", "thinking": "{}"}, *blocks])]
    return [
        *passing,
        completion(request, blocks),
        completion(request, text, reasoning="{}"),
        completion(request, text, reasoning_content="{}"),
        completion(request, f"<think>Perhaps {{}}?</think>\n{text}"),
        completion(request, f"Perhaps {{}}?</think>{text}"),
    ]


@pytest.mark.parametrize("spec", BOTH)
def test_trouble_on_three_requests_in_ten_changes_no_figure(bench, spec, tmp_path):
    tries, met = Counter(), []

    def fault(request):
        tries[request.prompt] += 1
        dice = random.Random(f"{tries[request.prompt]} {request.prompt}")
        if dice.random() < 0.3:
            met.append(dice.choice(troubles(request, bench.answer(request.prompt))))
            return met[-1]
        return None

    with Stub(bench.answer, fault=fault) as stub:
        bench.check(bench.start(stub, tmp_path, "--concurrency", 64, spec=spec), usage=False)
    assert 0.2 < len(met) / len(stub.requests) < 0.4


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (error(429, "You exceeded your current quota.", "insufficient_quota"), 3),
        (error(401, "Incorrect API key provided.", "invalid_api_key"), 2),
    ],
)
def test_no_quota_or_a_bad_key_stops_the_run_which_then_resumes(bench, fault, status, tmp_path):
    with Stub(bench.answer, fault=lambda _: len(stub.requests) > 40 and fault) as stub:
        stopped = bench.start(stub, tmp_path).finish()
        assert stopped.status == status
        assert stopped.text("stderr").count(fault.body["error"]["message"]) == 1
        assert len(stub.requests) <= 40 + 16
        stub.fault = None
        bench.check(bench.start(stub, tmp_path))


def test_a_server_that_is_down_gives_one_message(bench, tmp_path):
    with Stub() as stub:
        pass
    stopped = bench.start(stub, tmp_path).finish()
    assert (stopped.status, outcome(stopped)["failed"]) == (3, ROWS)
    assert stopped.text("stderr").count(f"The server at {stub.url} seems to be down") == 1


def test_twenty_kills_lose_no_answer_and_count_none_twice(bench, tmp_path):
    dice, concurrency, arrived = random.Random(0), 3, threading.Semaphore(0)
    sessions, kept = [], []
    with Stub(bench.answer, fault=lambda _: arrived.release(), latency=0.01) as stub:
        for kill in range(20):
            first, arrived = len(stub.requests), threading.Semaphore(0)
            command = bench.start(stub, tmp_path, "--concurrency", concurrency)
            if kill % 5:
                for _ in range(dice.randint(1, bench.requests // 25)):
                    assert arrived.acquire(timeout=120)
            time.sleep(dice.uniform(0, 0.02 if kill % 5 else 0.15))  # The latter hit the start-up.
            command.process.kill()
            assert command.finish().status == -signal.SIGKILL
            wait_until(lambda: not stub.open_connections)
            sessions.append((first, len(stub.requests)))
            assert recorded(tmp_path)[: len(kept)] == kept
            kept = recorded(tmp_path)
        bench.check(bench.start(stub, tmp_path))
    lines = recorded(tmp_path)
    assert lines[: len(kept)] == kept != []
    assert len({(r["game"], r["state_id"]) for r in map(json.loads, lines)}) == len(lines) == ROWS
    assert spent(tmp_path / "run").cost == pytest.approx(bench.clean["usage"]["cost"])
    prompts = stub.prompts
    for first, end in sessions:
        assert len(set(prompts[first:end]) & set(prompts[end:])) <= concurrency


def test_answers_that_only_the_ledger_got_are_charged_once(bench, tmp_path):
    with Stub(bench.answer) as stub:
        bench.check(bench.start(stub, tmp_path))
        lines = recorded(tmp_path)
        (tmp_path / "run" / "answers.jsonl").write_bytes(b"\n".join(lines[::2]) + b"\n")
        bench.check(bench.start(stub, tmp_path))
    assert len(stub.requests) == bench.requests


def test_ctrl_c_keeps_the_requests_in_flight(bench, tmp_path):
    with Stub(bench.answer, latency=0.3) as stub:
        command = bench.start(stub, tmp_path)
        wait_until(lambda: stub.requests)
        os.kill(command.process.pid, signal.SIGINT)
        assert command.finish().status == 3
        stub.latency = 0
        bench.check(bench.start(stub, tmp_path))
    assert len(stub.requests) == bench.requests


@pytest.mark.parametrize("spec", BOTH)
@pytest.mark.parametrize("killed_at", ["POST", "GET"])
def test_a_killed_batch_run_does_not_pay_twice(bench, spec, killed_at, tmp_path):
    def kill(method, path):
        """At POST, the batch is accepted but the run never hears of it."""
        if method == killed_at and "/batches" in path:
            command.process.kill()
            return DROP
        return None

    with Stub(bench.answer) as stub:
        stub.batch_fault = kill
        command = bench.start(stub, tmp_path, "--batch", spec=spec)
        assert command.finish().status == -signal.SIGKILL
        stub.batch_fault = None
        bench.check(bench.start(stub, tmp_path, "--batch", spec=spec))
    assert (len(stub.batches), len(stub.requests)) == (1, bench.requests)


def test_a_run_stops_under_its_cap_and_resumes_under_a_higher_one(bench, tmp_path):
    total = bench.clean["usage"]["cost"]
    with Stub(bench.answer) as stub:
        for cap in (total * 0.4, total * 0.7):
            stopped = bench.start(stub, tmp_path, "--max-cost", cap).finish()
            assert stopped.status == 3
            assert "cost cap" in stopped.text("stderr")
            billed = sum(len(p) // 4 + 4 * (len(bench.answer(p)) // 4) for p in stub.prompts) / 1e6
            [check] = stub.checks
            billed += (len(check.prompt) // 4 + 4) / 1e6
            assert cap - 0.2 < billed <= cap
            assert outcome(stopped)["usage"]["cost"] == pytest.approx(billed)
        bench.check(bench.start(stub, tmp_path, "--max-cost", total + 1), usage=False)
    assert spent(tmp_path / "run").cost == pytest.approx(total + (len(check.prompt) // 4 + 4) / 1e6)
    assert len(stub.requests) == bench.requests


def test_a_dry_run_foretells_the_requests_and_then_that_all_are_cached(bench, tmp_path):
    with Stub(bench.answer) as stub:
        estimate = bench.start(stub, tmp_path, "--dry-run").finish().json
        assert (estimate["requests"], stub.requests) == (bench.requests, [])
        assert estimate["usage"]["cost"] == pytest.approx(bench.clean["usage"]["cost"], rel=0.25)
        bench.check(bench.start(stub, tmp_path))
    other = tmp_path / "other"
    other.mkdir()
    assert bench.start(stub, other, "--dry-run", "--cache").finish().json["requests"] == 0
    bench.check(bench.start(stub, other, "--cache"), usage=False)


@pytest.mark.parametrize("spec", BOTH)
def test_no_key_reaches_a_file_or_a_message(bench, spec, tmp_path, monkeypatch):
    secrets = [KEY, "password-in-the-url", "token-in-the-query"]
    monkeypatch.setenv(f"{spec.removesuffix(':any').upper()}_API_KEY", KEY)
    echo = " ".join(secrets)

    def fault(request):
        if "stream" in request.body:
            return error(400, f"stream is not supported for {echo}")
        return {3: error(400, echo), 5: error(500, echo), 9: error(401, echo)}.get(
            len(stub.requests)
        )

    with Stub(lambda _: echo, fault=fault) as stub:
        url = stub.url.replace("//", f"//me:{secrets[1]}@") + f"?token={secrets[2]}"
        flags = "--limit", 20, "--concurrency", 1
        commands = [bench.start(stub, tmp_path, *flags, spec=spec, url=url).finish() for _ in "12"]
    assert [command.status for command in commands] == [2, 0]
    report = Command("report", tmp_path / "run", "--out", tmp_path / "report.html", logs=tmp_path)
    assert report.finish().status == 0
    files = [p for folder in (tmp_path, cache_folder()) for p in folder.rglob("*") if p.is_file()]
    everything = b"".join(bytes(path) + path.read_bytes() for path in files)
    assert {"replies.sqlite", "server-notes.json", "stderr"} <= {path.name for path in files}
    assert b"[hidden]" in everything
    assert not [secret for secret in secrets if secret.encode() in everything]
