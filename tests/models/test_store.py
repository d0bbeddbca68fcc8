"""When a stored answer may be reused, and what a run says it has spent."""

import json
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date
from itertools import count, cycle

import pytest

from nextstate.models import database
from nextstate.models.ledger import spent
from nextstate.models.server_notes import figure_warnings, read_notes
from nextstate.util.errors import NextstateError
from nextstate.util.files import cache_folder
from tests.models.helpers import ask, ask_all, opened, prompt, rows
from tests.models.stub import Response, Stub, as_asked, completion
from tests.samples import rows_file

NOTHING = '{"modified": [], "removed": [], "score": {}}'
JUNK = '{"modified": [], "removed": [1], "score": {}}'


def weights(text, **names):
    return lambda request: Response(completion(request, text).body | names)


@pytest.fixture
def run(cli, tmp_path):
    data = rows_file(tmp_path)
    return lambda stub, *flags: cli(
        "run", "openai:local", "--base-url", stub.url, "--data", data, "--cache", *flags
    )


def static(finished):
    return finished.json["conditions"][0]["strict"]["static"]["accuracy"]


@pytest.mark.parametrize("key", ["model", "system_fingerprint"])
def test_a_server_with_other_weights_is_not_answered_for_by_the_cache(run, key):
    with Stub(fault=weights(NOTHING, **{key: "old"})) as stub:
        assert static(run(stub, "--limit", 12, "--json")) == 1
        stub.fault = weights(JUNK, **{key: "new"})
        cached = run(stub, "--limit", 12, "--out", "again")
        assert f"equal prompt: 12, the oldest bought on {date.today()}" in cached.out
        assert ("old" in cached.out, len(stub.requests)) == (True, 12)
        more = run(stub, "--json")
        assert (static(more), more.json["reused"], len(stub.requests)) == (0, 0, 12 + 16)
        assert static(run(stub, "--limit", 12, "--out", "third", "--json")) == 0


def test_the_same_weights_are_answered_for_by_the_cache(run):
    with Stub(fault=weights(NOTHING, model="old")) as stub:
        run(stub, "--limit", 12)
        summary = run(stub, "--price", "1,1", "--json").json
    assert (summary["reused"], summary["answered_by"], len(stub.requests)) == (12, "old", 16)
    tokens = sum(len(text) // 4 for text in stub.prompts[12:])
    assert summary["conditions"][0]["usage"]["input_tokens"] == tokens


def test_a_run_does_not_go_on_with_another_model_unless_told_to(run, tmp_path):
    def serve(request):
        return weights(NOTHING, model="old" if len(stub.requests) <= 5 else "new")(request)

    with Stub(fault=serve) as stub:
        for _ in ("as it happens", "on resuming"):
            stopped = run(stub, "--out", "run", "--concurrency", 1)
            assert stopped.status == 2
            assert "answers as new, but this run holds answers of old" in stopped.err
            assert len((tmp_path / "run" / "answers.jsonl").read_text().splitlines()) == 5
        mixed = run(stub, "--out", "run", "--allow-mixed", "--json")
    assert mixed.status == 0
    assert mixed.json["warnings"] == ["The answers come from both old and new."]


def test_fingerprints_that_take_turns_pass_for_one_model_with_a_warning(tmp_path):
    marks = cycle("abc")
    with Stub(fault=lambda r: weights("{}", system_fingerprint=next(marks))(r)) as stub:
        assert len(ask_all(stub, rows(20), folder=tmp_path)) == 20
        assert len(ask_all(stub, rows(30), folder=tmp_path)) == 30
        assert len(ask_all(stub, rows(40))) == 40
        assert len(ask_all(stub, rows(40), folder=tmp_path / "cached")) == 40
    assert len(stub.requests) == 40
    for folder in (tmp_path, tmp_path / "cached"):
        assert "may come from more than one model" in figure_warnings(read_notes(folder))[0]


def test_a_second_run_that_samples_gets_new_samples_unless_it_has_a_seed():
    numbers = count()
    with Stub(lambda _: str(next(numbers))) as stub:
        assert [ask(stub, temperature=0.8).text for _ in "12"] == ["0", "1"]
        assert [ask(stub, temperature=0.8, params={"seed": 1}).text for _ in "12"] == ["2", "2"]


def test_a_cache_that_cannot_be_made_does_not_stop_a_run(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NEXTSTATE_CACHE", str(tmp_path / "file" / "cache"))
    with Stub() as stub:
        assert len(ask_all(stub, rows(3))) == 3
    assert capsys.readouterr().err.count("no more replies go into the shared cache") == 1


def test_a_read_only_cache_still_serves(monkeypatch):
    connect = sqlite3.connect

    def read_only(address, *arguments, **options):  # Permissions do not bind root.
        address += "?mode=ro" * address.endswith("replies.sqlite")
        return connect(address, *arguments, **options)

    with Stub() as stub:
        ask(stub)
        monkeypatch.setattr(database.sqlite3, "connect", read_only)
        assert ask(stub).reused
        assert not ask(stub, asked=prompt("new")).reused


def test_no_file_needs_the_shared_memory_that_network_file_systems_lack(tmp_path, request):
    shutil.copy(request.path.parents[1] / "stored/v1/cache/replies.sqlite", cache_folder())
    with Stub() as stub, opened(stub, folder=tmp_path) as model:
        model.complete(prompt())
        for path in (cache_folder() / "replies.sqlite", tmp_path / "requests.sqlite"):
            with closing(sqlite3.connect(path)) as other:
                assert other.execute("PRAGMA journal_mode").fetchone() == ("delete",)
    assert [path.name for path in cache_folder().iterdir()] == ["replies.sqlite"]


def billed(stub):
    return sum(len(text) // 4 for text in stub.prompts) / 1e6


def test_the_cap_does_not_start_again_without_the_ledger(run, tmp_path):
    flags = "--out", "run", "--price", "1,0", "--max-cost", 0.02, "--no-cache", "--json"
    with Stub(lambda _: NOTHING) as stub:
        assert run(stub, *flags).status == 3
        (tmp_path / "run" / "requests.sqlite").unlink()
        again = run(stub, *flags)
    assert again.status == 3
    assert 0.01 < billed(stub) <= 0.02
    assert again.json["conditions"][0]["usage"]["cost"] == pytest.approx(billed(stub))


@pytest.mark.slow
@pytest.mark.parametrize("size", [100_000, 150_000, 220_000])
@pytest.mark.parametrize("cache", [[], ["--no-cache"]])
def test_on_a_full_disk_no_reply_is_bought_twice_or_left_out_of_the_cost(tmp_path, size, cache):
    def command(**options):
        flags = "--games", "mix-paint", "--price", "1,0", "--out", tmp_path / "run", "--json"
        arguments = "-m", "nextstate", "run", "openai:any", "--base-url", stub.url, *flags, *cache
        quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            [sys.executable, *arguments], capture_output=True, env=quiet, **options
        )
        return done.returncode, json.loads(done.stdout)["conditions"][0]["usage"]["cost"]

    with Stub(lambda _: NOTHING + " " * 7000, latency=0.05) as stub:
        full = command(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
        assert stub.requests
        assert full == (3, pytest.approx(billed(stub)))
        assert command() == (0, pytest.approx(billed(stub)))
    assert len(set(stub.prompts)) == len(stub.prompts)


@pytest.mark.parametrize(
    ("spec", "options", "counts_on_it"),
    [
        ("openai:any", {"price": "1,1,0.1"}, True),
        ("openai:any", {"price": "1,1,0.1", "batch": True}, False),
        ("openai:gpt-5", {}, False),
        ("openai:gpt-5", {"base_url": None}, True),
        ("anthropic:claude-sonnet-4-5", {"base_url": None}, True),
        ("anthropic:claude-haiku-4-5", {"base_url": None}, False),
    ],
)
def test_an_estimate_counts_on_a_prefix_cache_only_where_one_applies(spec, options, counts_on_it):
    with Stub() as stub, opened(stub, spec, **options) as model:
        estimate = model.estimate([prompt(n, "JSON " * 1440) for n in range(9)])
    assert (estimate.usage.cost < 0.99 * estimate.cost_without_prefix_cache) == counts_on_it


def test_a_cap_is_refused_where_no_cost_is_tracked(cli):
    refusal = cli("run", "py:json:dumps", "--max-cost", 1)
    assert (refusal.status, "is not tracked" in refusal.err) == (2, True)


def test_a_damaged_ledger_is_named(tmp_path):
    (tmp_path / "requests.sqlite").write_text("not a database " * 100)
    with Stub() as stub, pytest.raises(NextstateError, match=r"requests\.sqlite.*Move it away"):
        ask(stub, folder=tmp_path)


@pytest.mark.parametrize("batch", [False, True])
def test_replies_of_another_model_are_kept_for_a_run_that_allows_them(batch, tmp_path):
    options = {"folder": tmp_path, "batch": batch, "cache": False, "price": "1,0"}
    with Stub(fault=weights("old", model="old")) as stub:
        ask_all(stub, rows(2), **options)
        stub.fault = weights("new", model="new")
        for _ in range(1 + batch):
            with pytest.raises(NextstateError, match="answers as new"):
                ask_all(stub, rows(9), **options)
            assert spent(tmp_path).cost == pytest.approx(billed(stub))
        results = ask_all(stub, rows(9), allow_mixed=True, **options)
    assert [results[key].text for key in range(9)] == ["old"] * 2 + ["new"] * 7
    assert (len(stub.requests), spent(tmp_path).cost) == (9, pytest.approx(billed(stub)))
    assert figure_warnings(read_notes(tmp_path)) == ["The answers come from both old and new."]


def test_cached_replies_that_name_no_model_are_counted_beside_those_that_do(run):
    with Stub(fault=weights(NOTHING, model="old")) as stub:
        run(stub, "--limit", 12)
        with closing(sqlite3.connect(cache_folder() / "replies.sqlite")) as cache, cache:
            cache.execute("UPDATE replies SET notes = '{}'")
            cache.execute("DROP TABLE servers")
        assert not run(stub, "--limit", 12, "--out", "cached", "--json").json["warnings"]
        stub.fault = weights(NOTHING, model="new")
        for _ in ("as it happens", "on resuming"):
            [warning] = run(stub, "--out", "more", "--json").json["warnings"]
            assert "may not be from new: 12." in warning


def test_replies_without_counts_leave_the_rest_of_the_cost_known(run):
    def serve(request):
        whole = completion(request, NOTHING)
        return as_asked(request, Response(whole.body | {"usage": None}))

    with Stub(lambda _: NOTHING, fault=lambda r: "stream" in r.body and serve(r)) as stub:
        summary = run(stub, "--price", "1,0", "--concurrency", 1, "--json").json
    del stub.requests[0]
    assert summary["warnings"] == [
        f"Replies of unknown cost: 1. The rest cost ${billed(stub):.4f}."
    ]
    assert summary["conditions"][0]["usage"]["cost"] is None
    assert summary["maybe_billed"] > 0
