import asyncio
import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, MCPError

from tests.agents import savings
from tests.agents.server.serving import balance, refusal, serving
from tests.models.stub import Stub, completion

TOKEN = "a-token-for-this-test"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return savings.write_log(tmp_path_factory.mktemp("log") / "savings.jsonl")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_acts_in_its_own_episode(log, mode):
    async def act(url):
        async with (
            Client(f"{url}?episode=a&variant=3", mode=mode) as one,
            Client(f"{url}?episode=b", mode=mode) as other,
            Client(f"{url}?episode=a&variant=3", mode=mode) as same,
        ):
            assert (one.instructions, other.instructions) == ("Task 3", "Task 7")
            tool = (await one.list_tools()).tools[0]
            assert (tool.name, tool.description) == ("deposit", "Deposit money.")
            assert (tool.input_schema, tool.output_schema) == (
                savings.SCHEMAS[0]["inputSchema"],
                None,
            )
            assert tool.annotations.read_only_hint is False
            calls = [(one, "deposit", 5), (other, "deposit", 1), (same, "deposit", 2)]
            calls += [(one, "withdraw", 999), (one, "steal", 1), (one, "deposit", "x")]
            results = [await who.call_tool(name, {"amount": n}) for who, name, n in calls]
            assert [r.content[0].text for r in results[:3]] == list(map(balance, (108, 108, 110)))
            assert [r.is_error for r in results] == [False] * 3 + [True] * 3
        with pytest.RaisesGroup(
            pytest.RaisesExc(MCPError, match="episode=KEY"), flatten_subgroups=True
        ):
            async with Client(url, mode=mode):
                pass

    with serving(savings.simulator, data=log, variant=7, tools=savings.SCHEMAS) as server:
        asyncio.run(act(server.url))


@pytest.mark.slow
def test_the_openai_agents_sdk_acts_in_a_served_simulator(log):
    def model(request):
        """Deposits twice, and then says what it was told."""
        told = [m["content"] for m in request.body["messages"] if m["role"] == "tool"]
        if len(told) == 2:
            return completion(request, "".join(part["text"] for parts in told for part in parts))
        function = {"name": "deposit", "arguments": json.dumps({"amount": 5})}
        call = {"id": f"call{len(told)}", "type": "function", "function": function}
        return completion(request, None, "tool_calls", tool_calls=[call])

    with serving(savings.simulator, data=log) as server, Stub(fault=model) as stub:
        script = Path(__file__).with_name("outside_agent.py")
        command = sys.executable, script, f"{server.url}?episode=a&variant=1", stub.url
        said = subprocess.check_output(command, text=True)
    assert said.strip() == balance(106) + balance(111)


def test_bad_addresses_and_large_calls_are_refused_and_touch_no_episode(log):
    with serving(savings.simulator, data=log, max_call_bytes=100) as server:
        assert server.call("a", variant=2) == balance(107)
        for query, status, words in [
            ("", 400, "Name one episode"),
            ("episode=", 400, "Name one episode"),
            ("episode=a&episode=b", 400, "Name one episode"),
            ("episode=" + "k" * 201, 400, "200 characters"),
            ("episode=b&variant=two", 400, "whole number"),
            ("episode=b&variant=30", 400, "only 0 to 29"),
            ("episode=b&variant=-1", 400, "only 0 to 29"),
            ("episode=a&variant=3", 409, "of variant 2, not 3"),
            ("episode=a", 409, "of variant 2, not 0"),
        ]:
            found = refusal(server.post(query))
            assert found[0] == status and words in found[1], query
        query = "episode=a&variant=2"
        assert "at most 100 bytes" in server.call("a", "x" * 100, variant=2)
        assert refusal(server.post(query, arguments={"amount": "x" * 70_000}))[0] == 413
        garbled = {"content": "{", "headers": {"Content-Type": "application/json"}}
        assert server.http.post(f"{server.url}?{query}", **garbled).status_code == 400
        assert server.http.get(f"{server.url}?{query}").status_code == 405
        assert server.http.post(f"{server.url}s?{query}", json={}).status_code == 404
        assert server.call("a", variant=2) == balance(112)


def test_a_foreign_host_or_origin_is_refused_before_an_episode_opens(log):
    with serving(savings.simulator, data=log, allowed_hosts="sim.test", max_episodes=1) as server:
        assert refusal(server.post("episode=a", headers={"Host": "other.test"}))[0] == 421
        assert refusal(server.post("episode=a", headers={"Origin": "http://other.test"}))[0] == 403
        for own in {"Host": "sim.test:80"}, {"Origin": "http://localhost:3000"}:
            assert server.post("episode=b", headers=own).status_code == 200
        foreign = {"Origin": "http://other.test"}
        assert server.http.delete(f"{server.url}?episode=b", headers=foreign).status_code == 403
        assert server.call("b") == balance(115)


@pytest.mark.parametrize("source", ["file", "environment"])
def test_a_token_is_demanded_and_never_shown(log, tmp_path, monkeypatch, capfd, source):
    file = tmp_path / "token"
    file.write_text(TOKEN + "\n")
    if source == "environment":
        monkeypatch.setenv("NEXTSTATE_SERVE_TOKEN", TOKEN)
    with serving(
        savings.simulator, data=log, token_file=file if source == "file" else None
    ) as server:
        for given in "", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", b"Bearer \xe9":
            response = server.post("episode=a", headers={"Authorization": given})
            assert response.status_code == 401 and TOKEN not in response.text
        assert server.end("a").status_code == 401
        server.http.headers["Authorization"] = f"Bearer {TOKEN}"
        assert server.call("a") == balance(105)
    assert TOKEN not in "".join(capfd.readouterr())


def test_another_address_without_a_token_is_refused_before_any_socket(cli, log, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It listened."))
    command = "serve", "copy", "--data", log, "--http", 0, "--host", "0.0.0.0"
    result = cli(*command)
    assert result.status == 2 and "needs a token" in result.err
    monkeypatch.setenv("NEXTSTATE_SERVE_TOKEN", "tiny-one")
    result = cli(*command)
    assert "at least 16" in result.err and "tiny-one" not in result.err


def test_a_port_in_use_is_named(cli, log):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli("serve", "copy", "--data", log, "--http", port)
    assert result.status == 2 and f"Port {port} is in use" in result.err
