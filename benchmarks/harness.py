"""Our overhead beside other harnesses', against one local stub. Run it from the checkout:

    python -m venv /tmp/peers
    /tmp/peers/bin/pip install "lm-eval[api]" inspect-ai openai anthropic
    python -m benchmarks.harness --data official --peers /tmp/peers/bin/python

We read the rows, build the prompts, give both verdicts and store everything. The peers get the
same prompts ready made. Each figure is for a whole process, start-up included.
Without --peers, only the providers' bare SDKs are measured beside ours, in this environment.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from msgspec import structs

from benchmarks.harness_peers import CLIENTS
from nextstate import Row
from nextstate.data.dataset import load_dataset
from nextstate.data.store import write_rows
from tests.models.answers import mostly_right, prompts_and_answers
from tests.models.stub import Stub

CONCURRENCY = 64
ANTHROPIC = "bare Anthropic SDK"
TARGETS = {"bare SDK": 1.8, ANTHROPIC: 1.8, "lm-evaluation-harness": 0.5, "Inspect": 0.2}


@dataclass
class Measure:
    requests: int
    cpu_ms: float
    peak_mb: float
    span: float
    """Seconds from the first request to the last reply."""


def measure(command, answer, latency=0.0):
    """Run `command(url, folder)` against a fresh stub, with an empty cache."""
    times = []
    with (
        Stub(answer, fault=lambda r: times.append(r.time), latency=latency, log=False) as stub,
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile() as output,
    ):
        report = Path(folder, "usage.json")
        # A child's peak memory starts at its parent's, so a small process stands between.
        subprocess.run(
            [sys.executable, "-c", _WATCH, report, *command(stub.url, folder)],
            env=os.environ | {"NEXTSTATE_CACHE": folder},
            cwd=folder,
            stdout=output,
            stderr=output,
            check=True,
        )
        status, seconds, peak = json.loads(report.read_text())
        if status:
            output.seek(0)
            sys.exit(output.read().decode()[-3000:])
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    span = max(times) - min(times + [check.time for check in stub.checks]) + latency
    return Measure(len(times), 1000 * seconds / len(times), megabytes, span)


_WATCH = """
import json, resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
with open(sys.argv[1], "w") as file:
    json.dump([status, used.ru_utime + used.ru_stime, used.ru_maxrss], file)
"""


def ours(data, *flags, model="openai:stub"):
    start = [Path(sys.executable).with_name("nextstate"), "run", model, "--price", "1,4"]
    rest = ["--data", data, "--concurrency", str(CONCURRENCY), *flags]
    return lambda url, folder: [*start, "--base-url", url, *rest]


def peer(python, name, prompts):
    script = Path(__file__).with_name("harness_peers.py")
    return lambda url, folder: [python, script, name, url, prompts, folder, str(CONCURRENCY)]


def compare_cpu(data, answer, prompts, python, repeats, names):
    models = {name: "anthropic:stub" if name == ANTHROPIC else "openai:stub" for name in names}
    commands = {model: ours(data, model=model) for model in models.values()}
    commands |= {name: peer(python, name, prompts) for name in names}
    runs = {name: [] for name in commands}
    for _ in range(repeats):  # In turn, so that a busy spell of the machine meets them all.
        for name, command in commands.items():
            if name == "Inspect" and runs[name]:  # It takes longer than all the rest together.
                continue
            runs[name].append(measure(command, answer))
            print(name, runs[name][-1], file=sys.stderr, flush=True)
    cpu = {name: median(run.cpu_ms for run in found) for name, found in runs.items()}
    print("| Client | Requests | CPU ms a request | Peak MB | Ours / theirs | Target |")
    print("|---|---|---|---|---|---|")
    for name, found in runs.items():
        peak, ratio = max(run.peak_mb for run in found), cpu[models.get(name, name)] / cpu[name]
        against = f"{ratio:.2f} | {TARGETS.get(name, '')}"
        print(f"| {name} | {found[0].requests:,} | {cpu[name]:.2f} | {peak:.0f} | {against} |")


def compare_memory(dataset, answer, folder):
    """The copies differ in their task text, so that no prompt repeats an earlier copy's."""

    def copies(count):
        for copy in range(count):
            for row in map(Row.of, dataset.rows):
                text = f"{row.before.task_text} ({copy})"
                states = {
                    name: structs.replace(getattr(row, name), task_text=text)
                    for name in ("before", "acted", "after")
                }
                yield structs.replace(
                    row, state_id=row.state_id * count + copy, **states
                ).transition()

    for count in (1, 10):
        file = folder / "rows.jsonl"
        rows = write_rows(file, copies(count))
        run = measure(ours(file), answer)
        print(f"{rows:,} rows, {run.requests:,} requests: peak {run.peak_mb:.0f} MB", flush=True)


def compare_throughput(data, answer):
    run = measure(ours(data), answer, latency=1.0)
    rate = run.requests / run.span
    print(f"At 1 s of latency: {rate:.1f} requests a second, {rate / CONCURRENCY:.0%} of the most")
    capped = measure(ours(data, "--max-cost", "100"), answer, latency=1.0)
    share = run.span / capped.span
    print(f"Under --max-cost, with its check of the token limit: {share:.1%} of that rate")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", default="official")
    parser.add_argument("--peers", type=Path, help="the Python of the peers' environment")
    parser.add_argument("--parts", default="cpu,memory,throughput")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--without", action="append", default=[], choices=CLIENTS)
    given = parser.parse_args()
    dataset = load_dataset(given.data)
    data = dataset.folder.resolve() if dataset.folder else Path(given.data).resolve()
    pairs = dict(prompts_and_answers(data))
    answer = mostly_right(pairs.items())
    with tempfile.TemporaryDirectory() as folder:
        prompts = Path(folder, "prompts.jsonl")
        lines = (json.dumps({"input": text, "target": right}) for text, right in pairs.items())
        prompts.write_text("\n".join(lines) + "\n")
        if "cpu" in given.parts:
            python = given.peers.absolute() if given.peers else sys.executable
            names = CLIENTS if given.peers else ["bare SDK", ANTHROPIC]
            names = [name for name in names if name not in given.without]
            compare_cpu(data, answer, prompts, python, given.repeats, names)
        if "memory" in given.parts:
            compare_memory(dataset, answer, Path(folder))
        if "throughput" in given.parts:
            compare_throughput(data, answer)


if __name__ == "__main__":
    main()
