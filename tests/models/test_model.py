import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from msgspec import structs

from nextstate.models.base import Usage
from nextstate.models.ledger import spent
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from nextstate.util.files import cache_folder
from tests.models.helpers import ask, ask_all, cost, opened, prompt, rows
from tests.models.stub import Stub, error


@pytest.mark.parametrize("cache", [True, False])
def test_identical_prompts_are_sent_and_charged_once(cache):
    prompts = [(number, prompt(number % 3)) for number in range(700)]
    with Stub(lambda text: text[-1], latency=0.02) as stub:
        results = ask_all(stub, prompts, cache=cache)
    assert len(stub.requests) == 3
    assert [results[number].text for number in range(700)] == [str(n % 3) for n in range(700)]
    assert sorted(key for key, reply in results.items() if not reply.reused) == [0, 1, 2]
    assert all(reply.usage == Usage() for reply in results.values() if reply.reused)


def test_threads_that_ask_the_same_at_once_share_one_request():
    with Stub(latency=0.1) as stub, opened(stub) as model, ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(model.complete, [prompt()] * 8))
    assert len(stub.requests) == 1
    assert sum(not reply.reused for reply in replies) == 1


def test_more_threads_than_the_concurrency_must_wait():
    with Stub(latency=0.03) as stub, opened(stub, concurrency=2) as model:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(model.complete, map(prompt, range(8))))
        assert max(request.in_flight for request in stub.requests) == 2


def test_a_wholly_cached_run_needs_no_server_and_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "right")
    with Stub(lambda text: f"é☃ {text}", key="right") as stub:
        first = ask_all(stub, rows(5))
    monkeypatch.delenv("OPENAI_API_KEY")
    again = ask_all(stub, rows(5))
    assert {k: r.text for k, r in again.items()} == {k: r.text for k, r in first.items()}
    assert all(reply.reused for reply in again.values())


def test_cached_replies_are_streamed_not_gathered():
    read = 0

    def prompts():
        nonlocal read
        for read in range(100_000):
            yield read, prompt()

    with Stub() as stub, opened(stub) as model:
        for _, (key, _) in zip(range(1000), model.complete_all(prompts()), strict=False):
            assert read - key <= 256


@pytest.mark.parametrize(
    "change",
    [
        {"spec": "openai:other"},
        {"spec": "anthropic:any"},
        {"temperature": 0.5},
        {"max_tokens": 99},
        {"reasoning_effort": "high"},
        {"params": {"seed": 1}},
        {"asked": structs.replace(prompt(), schema=None)},
        {"cache": False},
    ],
)
def test_whatever_can_change_a_reply_misses_the_cache(change):
    with Stub() as stub:
        ask(stub)
        assert ask(stub, concurrency=3, timeout=5, price="1,1", max_cost=9, temperature=0).reused
        assert not ask(stub, **change).reused


def test_another_server_misses_the_cache():
    with Stub(lambda _: "one") as one, Stub(lambda _: "two") as two:
        assert (ask(one).text, ask(two).text) == ("one", "two")


def test_without_the_cache_only_the_run_folder_remembers(tmp_path):
    with Stub() as stub:
        ask(stub, folder=tmp_path, cache=False)
        assert ask(stub, folder=tmp_path, cache=False).reused
    assert not list(cache_folder().iterdir())


def test_a_failure_is_not_cached():
    with Stub(fault=lambda _: error(400)) as stub:
        results = ask_all(stub, [(1, prompt()), (2, prompt())])
        assert all(isinstance(result, Unanswered) for result in results.values())
        stub.fault = None
        assert ask(stub).text == "{}"


@pytest.mark.parametrize("cache", [True, False])
def test_a_reply_that_a_kill_kept_from_the_run_is_charged_exactly_once(tmp_path, cache):
    options = {"folder": tmp_path, "price": "1,2", "cache": cache}
    with Stub() as stub:
        first = ask_all(stub, [("written", prompt(1)), ("unwritten", prompt(2))], **options)
        pending = [("like written", 1), ("like unwritten", 2), ("unwritten", 2)]
        second = ask_all(stub, [(key, prompt(row)) for key, row in pending], **options)
        assert len(stub.requests) == 2
        assert second["unwritten"].usage == first["unwritten"].usage
        assert cost(second) + first["written"].usage.cost == pytest.approx(spent(tmp_path).cost)
        elsewhere = options | {"folder": tmp_path / "other"}
        assert ask_all(stub, [("unwritten", prompt(2))], **elsewhere)["unwritten"].reused == cache


def test_several_processes_share_one_cache():
    code = (
        "import sys; from nextstate.models.cache import *\n"
        "cache = ReplyCache()\n"
        "for n in range(300): cache.put(f'{sys.argv[1]} {n}', Reply(str(n)), ServerNotes())\n"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, str(n // 2)]) for n in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    with closing(sqlite3.connect(cache_folder() / "replies.sqlite")) as database:
        assert database.execute("SELECT COUNT(*) FROM replies").fetchone() == (600,)


def test_a_damaged_cache_names_the_file_and_the_way_out():
    (cache_folder() / "replies.sqlite").write_text("not a database " * 100)
    with Stub() as stub, pytest.raises(NextstateError, match=r"replies\.sqlite.*--no-cache"):
        ask(stub)


@pytest.mark.parametrize("name", ["replies.sqlite", "requests.sqlite", "server-notes.json"])
def test_a_newer_format_is_refused(name):
    path = cache_folder() / name
    if path.suffix == ".json":
        path.write_text('{"version": 2}')
    else:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 2")
    with Stub() as stub, pytest.raises(NextstateError, match=f"{name} has format 2"):
        ask(stub, folder=cache_folder())


def test_on_a_full_disk_paid_replies_still_arrive_and_no_more_are_bought(tmp_path):
    results = {}
    options = {"folder": tmp_path, "concurrency": 2, "price": "1,1", "max_cost": 1}
    with Stub(lambda text: text * 2000) as stub, opened(stub, **options) as model:
        model._store.ledger._database.run("PRAGMA max_page_count = 50")
        with pytest.raises(Stopped, match="disk is full"):
            results.update(model.complete_all(rows(50)))
    assert 0 < len(results) == len(stub.requests) < 10
    check = (len(stub.checks[0].prompt) // 4 + 1) / 1e6
    assert cost(results) + check == pytest.approx(spent(tmp_path).cost)


def test_an_estimate_leaves_out_repeats_and_cached_replies_and_sends_nothing():
    shared = "JSON " * 1440  # 2,000 tokens
    prompts = [prompt(f"{row:036}", shared) for row in (1, 2, 3, 3, 4)]
    with Stub() as stub:
        ask(stub, asked=prompts[-1])
        with opened(stub, price="10,100,1") as model:
            estimate = model.estimate(prompts)
        with opened(stub) as model:
            assert model.estimate(prompts).usage.cost is None
    assert len(stub.requests) == 1
    assert (estimate.prompts, estimate.requests) == (5, 3)
    assert estimate.input_tokens_without_savings == 5 * 2010
    dollars = pytest.approx((2030 * 10 + 4000 * 1 + 33 * 100) / 1e6)
    assert structs.astuple(estimate.usage) == (3 * 2010, 4000, 33, 0, dollars)
