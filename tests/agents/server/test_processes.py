"""`nextstate serve` as a process: standard input and output, signals, and real MCP servers."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from mcp import Client, StdioServerParameters

from tests.agents.server.serving import Served, address, balance, client

pytestmark = pytest.mark.slow

SERVE = [sys.executable, "-m", "nextstate", "serve"]
SHOP = Path(__file__).parents[3] / "examples" / "shop"
NOISY = """
import atexit, json, os, sys
from nextstate import Step

print("on import")
atexit.register(print, "at exit")

def predict(query):
    print("in a call", sys.stdin.read())
    os.write(1, b"below Python")
    state = {"balance": query.state["balance"] + query.action["arguments"]["amount"]}
    return Step(state, observation=json.dumps(state))
"""


@pytest.fixture
def noisy(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("noisy.py").write_text(NOISY)
    return [*SERVE, "py:noisy:predict", "--data", str(log)]


@contextmanager
def started(*command):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(list(map(str, command)), text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def messages(calls):
    who = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": who}
    call = {"name": "deposit", "arguments": {"amount": 1}}
    sent = [{"id": 0, "method": "initialize", "params": hello}]
    sent += [{"method": "notifications/initialized"}]
    sent += [{"id": n + 1, "method": "tools/call", "params": call} for n in range(calls)]
    return "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in sent)


def test_the_official_client_acts_on_standard_input_and_output(noisy):
    async def act():
        arguments = [*noisy[1:], "--variant", "4"]
        server = StdioServerParameters(command=noisy[0], args=arguments, env=dict(os.environ))
        async with Client(server) as agent:
            assert agent.instructions == "Task 4"
            assert [t.name for t in (await agent.list_tools()).tools] == ["deposit", "withdraw"]
            assert (await agent.call_tool("steal", {})).is_error
            for expected in 109, 114:
                result = await agent.call_tool("deposit", {"amount": 5})
                assert (result.content[0].text, result.is_error) == (balance(expected), False)

    asyncio.run(act())


def test_standard_output_has_only_the_protocol_and_every_reply(noisy):
    done = subprocess.run(noisy, input=messages(3), capture_output=True, text=True)
    hello, *replies = (json.loads(line)["result"] for line in done.stdout.splitlines())
    assert (done.returncode, hello["instructions"]) == (0, "Task 0")
    assert [r["content"][0]["text"] for r in replies] == list(map(balance, (101, 102, 103)))
    assert all(text in done.stderr for text in ("on import", "in a call", "below", "at exit"))


def test_two_processes_share_a_log_that_is_whole_after_a_kill_or_a_signal(noisy):
    command = *noisy, "--record", "calls.jsonl"
    with started(*command) as one, started(*command) as other:
        for process in one, other:
            process.stdin.write(messages(40))
            process.stdin.flush()
        for process in one, other:
            assert all("result" in process.stdout.readline() for _ in range(41))
        one.kill()
        other.terminate()
        assert other.wait() == 0
    episodes = {}
    for row in map(json.loads, Path("calls.jsonl").read_text().splitlines()):
        episodes.setdefault(row["episode"], []).append(row["next_state"]["balance"])
    assert list(episodes.values()) == [list(range(101, 141))] * 2


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_proxy_records_a_real_server_and_a_signal_closes_its_episodes(tmp_path, ending):
    world, record = tmp_path / "shop.json", tmp_path / "calls.jsonl"
    spec = json.loads((SHOP / "world.json").read_text())
    spec |= {"command": sys.executable, "args": [str(SHOP / "server.py"), "{dir}/shop.db"]}
    world.write_text(json.dumps(spec))
    command = *SERVE, "oracle", "--world", f"mcp:{world}", "--http", 0, "--record", record
    with started(*command) as process, client() as http:
        server = Served(address(process.stderr.readline()), http)
        for key in "aba":
            server.post(f"episode={key}", "pack_order", {"order_id": 1})
        children = psutil.Process(process.pid).children(recursive=True)
        folders = [Path(child.cmdline()[-1]).parent for child in children]
        assert len(children) >= 2 and all(folder.exists() for folder in folders)
        process.send_signal(ending)
        assert (process.wait(), process.stderr.read()) == (0, "")
    assert not any(map(psutil.Process.is_running, children)) and not any(map(Path.exists, folders))
    first, other, second = map(json.loads, record.read_text().splitlines())
    assert first["state"] == other["state"] != first["next_state"] == second["state"]
    assert [row.get("error", False) for row in (first, other, second)] == [False, False, True]


def test_a_log_that_cannot_grow_stops_the_server_and_stays_whole(noisy):
    with started(*noisy, "--record", "calls.jsonl") as process:
        *greeting, calls = messages(60).split("\n", 2)
        process.stdin.write("\n".join(greeting) + "\n")
        process.stdin.flush()
        process.stdout.readline()
        psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (4000, 4000))
        process.stdin.write(calls)
        process.stdin.flush()
        assert process.wait() == 2 and "Cannot write calls.jsonl" in process.stderr.read()
    rows = list(map(json.loads, Path("calls.jsonl").read_text().splitlines()))
    assert rows and [row["step"] for row in rows] == list(range(len(rows)))
