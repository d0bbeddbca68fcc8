"""The whole grid's uncached input tokens, with and without our savings. Run it from the checkout:

    python -m benchmarks.savings --data official

The real command runs against a stub with a prefix cache that follows each provider's rules. A
prefix counts from 1,024 tokens, and only once a request that held it has been answered. OpenAI's is
found in steps of 128 tokens, and Anthropic's only where it is marked. Both forget after a while.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import OrderedDict
from pathlib import Path
from threading import Lock

from nextstate.data.source import locate
from nextstate.models.estimate import CHARS_PER_TOKEN, rough_tokens
from tests.models.stub import Stub, completion, message

GRID = "--task full,action,tick,score --answer state,diff --rules human,llm,none"
LATENCY = 0.02
MEMORY = 500
"""A prefix is forgotten after this many requests without it: five minutes, at 100 a minute."""
STEP = round(128 * CHARS_PER_TOKEN)


class PrefixCache:
    def __init__(self):
        self._last_used = OrderedDict()
        self._requests = 0
        self._lock = Lock()

    def reply(self, request):
        prefixes, size = dict(prefixes_of(request)), rough_tokens(len(request.prompt))
        with self._lock:
            cached = max((n for name, n in prefixes.items() if name in self._last_used), default=0)
        time.sleep(LATENCY)
        self._remember(prefixes)
        if request.anthropic:
            usage = {"input_tokens": size - cached, "cache_read_input_tokens": cached}
            return message(request, "{}", usage=usage)
        usage = {"prompt_tokens": size, "prompt_tokens_details": {"cached_tokens": cached}}
        return completion(request, "{}", usage=usage)

    def _remember(self, prefixes):
        with self._lock:
            self._requests += 1
            for name in prefixes:
                self._last_used[name] = self._requests
                self._last_used.move_to_end(name)
            oldest = self._requests - MEMORY
            while self._last_used and next(iter(self._last_used.values())) < oldest:
                self._last_used.popitem(last=False)


def prefixes_of(request):
    """(Name, tokens) of each prefix that the provider would cache."""
    if request.anthropic:
        blocks = request.body["messages"][0]["content"]
        pieces = [(block["text"], "cache_control" in block) for block in blocks]
    else:
        text = request.prompt
        pieces = [(text[end - STEP : end], True) for end in range(STEP, len(text), STEP)]
    name = chars = 0
    for piece, is_boundary in pieces:
        name, chars = hash((name, piece)), chars + len(piece)
        if is_boundary and rough_tokens(chars) >= 1024:  # Neither provider caches less.
            yield name, rough_tokens(chars)


def nextstate(provider, url, data, folder, *flags):
    command = [Path(sys.executable).with_name("nextstate"), "run", f"{provider}:stub"]
    command += ["--base-url", url, "--data", data, *GRID.split(), "--price", "1,4,0.1", "--json"]
    command += ["--out", Path(folder, "run"), *flags]
    environment = os.environ | {"NEXTSTATE_CACHE": folder}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", default="official")
    parser.add_argument("--providers", default="anthropic,openai")
    given = parser.parse_args()
    data = locate(given.data)[1].resolve()
    whole = None
    for provider in given.providers.split(","):
        with (
            Stub(fault=PrefixCache().reply, log=False) as stub,
            tempfile.TemporaryDirectory() as folder,
        ):
            if whole is None:
                plan = nextstate(provider, stub.url, data, folder, "--dry-run")
                whole, distinct = (
                    plan["input_tokens_without_savings"],
                    plan["usage"]["input_tokens"],
                )
                print("| Savings | Requests | Uncached input tokens | Share |\n|---|---|---|---|")
                print(f"| none | {plan['prompts']:,} | {whole:,} | 100% |")
                print(
                    f"| no repeats | {plan['requests']:,} | {distinct:,} | {distinct / whole:.1%} |"
                )
            conditions = nextstate(provider, stub.url, data, folder)["conditions"]
        left = sum(c["usage"]["input_tokens"] - c["usage"]["cached_tokens"] for c in conditions)
        row = f"| and {provider}'s prefix cache | {plan['requests']:,} | {left:,} |"
        print(f"{row} {left / whole:.1%} |", flush=True)


if __name__ == "__main__":
    main()
