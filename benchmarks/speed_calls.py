"""The child process of speed.py, and the baselines: what users would write without nextstate.

    python speed_calls.py CALL            makes one call, given as JSON
    python speed_calls.py WARM_UP CALL    makes both, and leaves the second's CPU time in a file

It imports little, since its start-up counts as the baseline's.
"""

import json
import os
import sys
from pathlib import Path

CONCURRENCY = 64


def read(*files):
    for file in files:
        with Path(file).open(encoding="utf-8") as lines:
            for line in lines:
                json.loads(line)


def rewrite(*files):
    with Path("copy.jsonl").open("w", encoding="utf-8") as out:
        for file in files:
            with Path(file).open(encoding="utf-8") as lines:
                for line in lines:
                    out.write(json.dumps(json.loads(line)) + "\n")


def read_document(file):
    json.loads(Path(file).read_bytes())


def gym_steps(name, steps):
    import gymnasium

    env = gymnasium.make(name)
    env.reset(seed=0)
    for _ in range(steps):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if terminated or truncated:
            env.reset()


def ask(url, prompts):
    import asyncio

    from openai import AsyncOpenAI

    async def work(client, lines):
        for line in lines:
            messages = [{"role": "user", "content": json.loads(line)}]
            await client.chat.completions.create(model="stub", messages=messages)

    async def everything(lines):
        async with AsyncOpenAI(base_url=url, api_key="none") as client:
            await asyncio.gather(*(work(client, lines) for _ in range(CONCURRENCY)))

    with Path(prompts).open(encoding="utf-8") as lines:
        asyncio.run(everything(lines))


def mcp_calls(arguments, sessions, calls):
    """Start a Python server so many times, and have the SDK's client make a file's calls."""
    import asyncio

    from mcp import Client, StdioServerParameters

    async def session():
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            for call in json.loads(Path(calls).read_bytes()):
                await client.call_tool(call["name"], call["arguments"])

    for _ in range(sessions):
        asyncio.run(session())


def make(call):
    module, _, name = call["function"].rpartition(".")
    function = getattr(__import__(module), name) if module else globals()[name]
    with Path(call["input"] or os.devnull).open(encoding="utf-8") as sys.stdin:
        function(*call["arguments"], **call["keywords"])


def cpu_seconds():
    """Of this process and its children."""
    import resource

    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(own.ru_utime + own.ru_stime for own in used)


def main():
    first, *timed = map(json.loads, sys.argv[1:])
    make(first)
    for call in timed:
        Path("timed").mkdir()
        os.chdir("timed")
        start = cpu_seconds()
        make(call)
        Path("seconds").write_text(str(cpu_seconds() - start))


if __name__ == "__main__":
    main()
