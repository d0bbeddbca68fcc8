"""How well, and at what cost, rules are learned from logs. Run it from the checkout:

    python -m benchmarks.learning_logs $NEXTSTATE_TEST_DATA/worlds [--peers VENV/bin/python]

It prints Markdown tables. Accuracy is that of `nextstate run` on the test log, in task `full`. CPU
seconds and memory are those of a whole process, start-up included. For `--peers`, see
learning_peers.py.
"""

import argparse
import json
import random
import re
import string
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

import nextstate
from benchmarks.log_lookup import LogLookup
from benchmarks.logs import measure
from nextstate.simulators.learned import LearnedSimulator
from nextstate.util.files.tables import read_table

PARTS = ("accuracy", "renamed", "scaling", "peers")
OTHER_WORLDS = ("taxi", "minigrid-doorkey", "textworld", "retail-tools")
UNORDERED = {"minigrid-doorkey": ["objects"]}
COPIED = {"pddl-depots": r"\w(?=(, \w+)*\))", "minigrid-doorkey": r'"color": "\w+'}
"""After what a copy's number is put: the name of each thing, or each colour."""
RECORDED = ("pddl-blocksworld",)
SIZES = (30, 3000, 30_000)
"""The first is there to show what start-up costs."""
PEERS = ("SAM", "OffLAM")


def apart(function, *arguments):
    """A child's peak memory starts from its parent's, so the parent holds no rows."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def records(log):
    return (json.loads(text) for _, text in read_table(log))


def write_log(log, rows):
    with log.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def learn(log, model, unordered):
    flags = ["--unordered", ",".join(unordered)] if unordered else []
    return measure("-m", "nextstate", "learn", "--data", log, "--out", model, "--workers=1", *flags)


def verdicts(simulator, test, unordered=None, **more):
    """Whether each row is dynamic, and whether it was predicted rightly."""
    with tempfile.TemporaryDirectory() as folder:
        nextstate.run(simulator, data=test, unordered=unordered, out=folder, **more)
        answers = sorted(records(Path(folder, "answers.jsonl")), key=lambda a: a["state_id"])
    return [(answer["dynamic"], answer["strict"]) for answer in answers]


def lookup_verdicts(train, test, unordered):
    lookup = LogLookup(nextstate.load_rows(train, unordered=unordered), unordered or ())
    return verdicts(lookup, test, unordered)


def doubted(model, test, unordered):
    simulator = LearnedSimulator(model)
    rows = sorted(nextstate.load_rows(test, unordered=unordered), key=lambda row: row.state_id)
    return [bool(simulator.forecast(row.query())[1]) for row in rows]


def shares(judged):
    """Dynamic, then static."""
    n = Counter(judged)
    totals = {kind: n[kind, True] + n[kind, False] for kind in (True, False)}
    return " / ".join(f"{100 * n[k, True] / of:.1f}" if of else "-" for k, of in totals.items())


class Nonsense(dict):
    """Seeded words for names. Numbers and the two outer keys of a tool call stay as they are."""

    def __init__(self, seed):
        self._random = random.Random(seed)

    def __missing__(self, name):
        self[name] = "".join(self._random.choices(string.ascii_lowercase, k=10))
        return self[name]

    def words(self, text):
        return re.sub(r"[^\s(),]+", lambda word: self[word[0]], text)

    def value(self, value):
        match value:
            case dict():
                return dict(sorted((self[key], self.value(part)) for key, part in value.items()))
            case list():
                return [self.value(item) for item in value]
            case str():
                return self[value]
        return value

    def row(self, row):
        new = {key: row[key] for key in ("episode", "step", "reward", "done")}
        for key in ("state", "next_state"):
            facts = isinstance(row[key], list)
            new[key] = sorted(map(self.words, row[key])) if facts else self.value(row[key])
        if row["action"].startswith("{"):
            call = {key: self.value(part) for key, part in json.loads(row["action"]).items()}
            return new | {"world": self[row["world"]], "action": json.dumps(call)}
        return new | {"world": self[row["world"]], "action": self.words(row["action"])}


def rename(sources, targets, unordered, seed):
    names = Nonsense(seed)
    for source, target in zip(sources, targets, strict=True):
        write_log(target, map(names.row, records(source)))
    return unordered and [names[key] for key in unordered]


def multiply(source, target, pattern):
    """Ten copies of a log's first rows, each with names of its own."""
    rows = [json.dumps(row) for row in islice(records(source), SIZES[1])]
    copies = (
        json.loads(re.sub(f'{pattern}|"episode": "', rf"\g<0>_{copy}", row))
        for copy in range(10)
        for row in rows
    )
    write_log(target, copies)


def shorten(source, target, size):
    """Keeps the first rows, and counts their different inputs."""
    rows = list(islice(records(source), size))
    assert len(rows) == size, f"{source} has only {len(rows)} rows"
    write_log(target, rows)
    return len({json.dumps([row["state"], row["action"]]) for row in rows})


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    line(*cells)
    line("---", *["---:"] * (len(cells) - 1))


class Bench:
    def __init__(self, options, scratch):
        self.options, self.scratch, self._ours = options, scratch, {}
        domains = sorted(f"pddl-{path.name}" for path in (options.logs / "pddl").iterdir())
        self.worlds = options.worlds or [*domains, *OTHER_WORLDS]

    def pair(self, world):
        return [self.options.logs / f"{world}-{split}.jsonl.xz" for split in ("train", "test")]

    def ours(self, world):
        """The model's file, its verdicts, and the seconds and megabytes that it took."""
        if world not in self._ours:
            (train, test), model = self.pair(world), self.scratch / f"{world}.json"
            cost = learn(train, model, UNORDERED.get(world))
            judged = apart(verdicts, f"learned:{model}", test, UNORDERED.get(world))
            self._ours[world] = model, judged, *cost
        return self._ours[world]

    def accuracy(self):
        heading(
            *("World", "Dynamic / static rows", "Learned, %", "Lookup, %"),
            *("Unsure, %", "Errors: unsure / all", "CPU s", "MB"),
        )
        for world in self.worlds:
            model, judged, seconds, megabytes = self.ours(world)
            (train, test), unordered = self.pair(world), UNORDERED.get(world)
            unsure = apart(doubted, model, test, unordered)
            errors = [flag for flag, (_, right) in zip(unsure, judged, strict=True) if not right]
            dynamic = sum(dynamic for dynamic, _ in judged)
            line(
                world,
                f"{dynamic} / {len(judged) - dynamic}",
                shares(judged),
                shares(apart(lookup_verdicts, train, test, unordered)),
                f"{100 * sum(unsure) / len(unsure):.1f}",
                f"{sum(errors)} / {len(errors)}",
                f"{seconds:.1f}",
                f"{megabytes:.0f}",
            )

    def renamed(self):
        heading("World", "Learned, %", "Renamed, %", "Verdicts that differ")
        train, test, model = (self.scratch / n for n in ("train.jsonl", "test.jsonl", "new.json"))
        for world in self.worlds:
            keys = apart(
                rename, self.pair(world), (train, test), UNORDERED.get(world), self.options.seed
            )
            learn(train, model, keys)
            old, new = self.ours(world)[1], apart(verdicts, f"learned:{model}", test, keys)
            line(
                world, shares(old), shares(new), sum(a != b for a, b in zip(old, new, strict=True))
            )

    def scaling(self):
        sizes = (f"{size:,} rows: {what}" for size in SIZES for what in ("inputs", "CPU s"))
        heading("World", *sizes, "MB", "Ratio", "Without start-up")
        whole, log = self.scratch / "whole.jsonl", self.scratch / "part.jsonl"
        for world in (world for world in self.worlds if world in (*COPIED, *RECORDED)):
            if world in COPIED:
                apart(multiply, self.pair(world)[0], whole, COPIED[world])
            else:
                live = f"pddl:{self.options.logs / 'pddl' / world.removeprefix('pddl-')}"
                whole.unlink(missing_ok=True)
                measure(
                    *("-m", "nextstate", "data", "record", "--world", live, "--out", whole),
                    *("--episodes=200", "--steps=200", "--policy=random"),
                    f"--seed={self.options.seed}",
                )
            cells, times = [], []
            for size in SIZES:
                inputs = apart(shorten, whole, log, size)
                seconds, megabytes = learn(log, self.scratch / "new.json", UNORDERED.get(world))
                cells += [f"{inputs:,}", f"{seconds:.1f}"]
                times.append(seconds)
            start, small, large = times
            ratios = large / small, (large - start) / (small - start)
            line(world, *cells, f"{megabytes:.0f}", *(f"{ratio:.1f}" for ratio in ratios))

    def peers(self):
        if self.options.peers is None:
            return
        heading("World", *(f"{n}{what}" for n in ("Ours", *PEERS) for what in (", %", ": CPU s")))
        for world in (world for world in self.worlds if world.startswith("pddl-")):
            _, judged, seconds, _ = self.ours(world)
            cells = [cell for peer in PEERS for cell in self.peer(peer, world)]
            line(world, shares(judged), f"{seconds:.1f}", *cells)

    def peer(self, peer, world):
        train, test = self.pair(world)
        real = self.options.logs.resolve() / "pddl" / world.removeprefix("pddl-")
        folder = self.scratch / peer / real.name
        folder.mkdir(parents=True)
        script = Path(__file__).resolve().with_name("learning_peers.py")
        command = [
            self.options.peers.absolute(),
            script,
            peer,
            real / "domain.pddl",
            train.resolve(),
        ]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            print(f"{peer} on {world}: {done.returncode} {done.stderr[-1000:]}", file=sys.stderr)
            return "failed", "-"
        (folder / "problem.pddl").write_bytes((real / "problem-test.pddl").read_bytes())
        return shares(apart(domain_verdicts, folder, test)), done.stdout.split()[-1]


def domain_verdicts(folder, test):
    return verdicts("oracle", test, world=f"pddl:{folder / 'problem.pddl'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("logs", type=Path, help="the folder of logs")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--worlds", nargs="+")
    parser.add_argument("--peers", type=Path, help="a Python that has the published learners")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
