"""What serving costs: a call against one to an empty server, open episodes, and calls a second.

python benchmarks/serving.py TRAIN_LOG TEST_LOG

Rules are learned from the first log, and the second one's episodes are played in them. The empty
server has the same SDK, settings and tools, and answers "ok". The official client calls the two in
turn, so that a busy machine slows both. It exits with status 1 if an aim is missed.
"""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx2
import psutil
import uvicorn
from mcp import Client, StdioServerParameters, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

CALLS, EPISODES, CALLS_AN_EPISODE = 1000, 1000, 4
MOST_RATIO, MOST_MEGABYTES, LEAST_RATE = 1.5, 500, 2000


def serve_nothing(schemas: list[dict], http: bool) -> None:
    tools = [types.Tool(name=s["name"], input_schema=s["parameters"]) for s in schemas]

    async def list_tools(context, params):
        return types.ListToolsResult(tools=tools)

    async def call_tool(context, params):
        return types.CallToolResult(content=[types.TextContent(type="text", text="ok")])

    async def on_stdio():
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())

    server = Server(
        "empty",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema={tool.name: tool.input_schema for tool in tools}.get,
    )
    if not http:
        asyncio.run(on_stdio())
        return
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
    app = server.streamable_http_app(json_response=True, stateless_http=True)
    uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False)).run([listener])


@contextmanager
def listening(arguments: list[str]) -> Iterator[tuple[str, int]]:
    """A server's address and process id."""
    command = [sys.executable, *arguments, "--http", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://\S+/mcp", line) for line in process.stderr)
            yield next(filter(None, found))[0], process.pid
        finally:
            process.terminate()


async def call_times(served, empty, calls: list[dict]) -> list[float]:
    """The median seconds of a call to each."""
    async with Client(served) as ours, Client(empty) as theirs:
        times = {0: [], 1: []}
        for call in calls:
            for side, client in enumerate((ours, theirs)):
                start = time.perf_counter()
                await client.call_tool(call["name"], call["arguments"])
                times[side].append(time.perf_counter() - start)
    return [median(own) for own in times.values()]


def wrong_replies(url: str, host, calls: list[dict]) -> int:
    """Of interleaved episodes, against the same calls made in each episode alone."""
    plays = []
    for number in range(EPISODES):
        variant = number % host.world.variants
        own = [calls[(number + 7 * step) % len(calls)] for step in range(CALLS_AN_EPISODE)]
        with host.open(variant) as episode:
            plays.append((variant, [(c, episode.call(c["name"], c["arguments"])) for c in own]))
    wrong = 0
    with httpx2.Client(headers={"Accept": "application/json, text/event-stream"}) as http:
        for step in range(CALLS_AN_EPISODE):
            for key, (variant, steps) in enumerate(plays):
                call, expected = steps[step]
                body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
                answer = http.post(f"{url}?episode={key}&variant={variant}", json=body).json()
                wrong += answer["result"]["content"][0]["text"] != expected
    return wrong


def calls_a_second(host, episodes: list[list[dict]]) -> float:
    """In CPU time, with the opening of each episode."""
    start = time.process_time()
    for variant, calls in enumerate(episodes):
        with host.open(variant) as episode:
            for call in calls:
                episode.call(call["name"], call["arguments"])
    return sum(map(len, episodes)) / (time.process_time() - start)


def logged_calls(log: str) -> list[list[dict]]:
    import nextstate
    from nextstate.core.tools.calls import as_call

    episodes = {}
    for row in nextstate.load_rows(log):
        call = as_call(row.action)
        own = episodes.setdefault(row.episode, [])
        own.append({"name": call.name, "arguments": call.arguments})
    return list(episodes.values())


def measure(simulator: str, test: str) -> bool:
    from nextstate.api.agents import open_host

    episodes = logged_calls(test)
    calls = [call for own in episodes for call in own][:CALLS]
    with open_host(simulator, data=test) as host:
        rate = calls_a_second(host, episodes)
        served = ["-m", "nextstate", "serve", simulator, "--data", test]
        empty = [__file__, "--empty", json.dumps([tool["function"] for tool in host.tools])]
        on_stdio = (
            StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
            for arguments in (served, empty)
        )
        times = {"stdio": asyncio.run(call_times(*on_stdio, calls))}
        with listening(served) as (url, pid), listening(empty) as (empty_url, _):
            times["HTTP"] = asyncio.run(call_times(f"{url}?episode=timed", empty_url, calls))
            wrong = wrong_replies(url, host, calls)
            megabytes = psutil.Process(pid).memory_info().rss / 1e6
    for name, (ours, theirs) in times.items():
        print(
            f"{name}: {1e3 * ours:.2f} ms a call, {ours / theirs:.2f} times the empty server's "
            f"{1e3 * theirs:.2f} ms (aim: at most {MOST_RATIO})"
        )
    print(
        f"{EPISODES:,} open episodes: {wrong} of {EPISODES * CALLS_AN_EPISODE:,} replies differ, "
        f"{megabytes:.0f} MB (aim: none, under {MOST_MEGABYTES})"
    )
    print(f"In one process: {rate:,.0f} calls a second (aim: at least {LEAST_RATE:,})")
    is_quick = all(ours <= MOST_RATIO * theirs for ours, theirs in times.values())
    return is_quick and not wrong and megabytes < MOST_MEGABYTES and rate >= LEAST_RATE


def main() -> None:
    if sys.argv[1:2] == ["--empty"]:
        serve_nothing(json.loads(sys.argv[2]), "--http" in sys.argv)
        return
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    import nextstate

    with tempfile.TemporaryDirectory() as folder:
        rules = Path(folder, "rules.json")
        nextstate.train(rules, data=sys.argv[1], progress=False)
        sys.exit(0 if measure(f"learned:{rules}", sys.argv[2]) else 1)


if __name__ == "__main__":
    main()
