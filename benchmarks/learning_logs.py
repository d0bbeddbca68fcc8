"""How well, and at what cost, rules are learned from logs. Run it from the checkout:

    python -m benchmarks.learning_logs $NEXTSTATE_TEST_DATA/{worlds,more-worlds} [FOLDER ...]

A folder has logs named NAME-train.jsonl and NAME-test.jsonl, packed or not. It prints Markdown
tables. Accuracy is that of `nextstate run` on the test log, in task `full`. CPU seconds and memory
are those of a whole process, start-up included. For `--peers`, see learning_peers.py.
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
from typing import NamedTuple

import nextstate
from benchmarks.log_lookup import LogLookup
from benchmarks.logs import measure
from nextstate.simulators.learned import LearnedSimulator
from nextstate.util.files.tables import read_table

PARTS = ("accuracy", "renamed", "scaling", "peers")
UNORDERED = {"minigrid-doorkey": ["objects"]}
SCALED = ("pddl-blocksworld", "pddl-depots", "minigrid-doorkey", "tickets", "slack", "tictactoe")
COPIED = {"pddl-depots": r"\w(?=(, \w+)*\))", "minigrid-doorkey": r'"color": "\w+'}
"""After what a copy's number is put: the name of each thing, or each colour."""
RECORDED = ("pddl-blocksworld",)
RECORDED_ROWS, START_UP_ROWS = 3000, 30
PEERS = ("SAM", "OffLAM")

_SYNTAX = r"\\u\w{4}|\\.|[0-9a-f-]{32,}|(?<=\d)[eTZ]|(?i:true|false|null|none|error|exception)"
"""Escapes, random ids, the letters of numbers and times, literals, and the signs of an error."""
_LETTER = re.compile(f"{_SYNTAX}|([A-Za-z])")
_WORD = re.compile(f"{_SYNTAX}|([A-Za-z]+)")


class Verdict(NamedTuple):
    """`state` is whether the state was right. `whole` also covers a reply, where one is judged."""

    dynamic: bool
    state: bool
    whole: bool


class Result(NamedTuple):
    model: Path
    verdicts: list[Verdict]
    seconds: float
    megabytes: float


def apart(function, *arguments):
    """A child's peak memory starts from its parent's, so the parent holds no rows."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def records(log):
    return (json.loads(text) for _, text in read_table(log))


def write_log(log, rows):
    with log.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def find_logs(folders):
    """Each world's train and test logs. Text without tool calls cannot be learned."""
    found = {}
    for train in (path for folder in folders for path in sorted(folder.glob("*-train.jsonl*"))):
        world, _, suffix = train.name.rpartition("-train")
        test = train.with_name(f"{world}-test{suffix}")
        if test.exists() and apart(is_learnable, test):
            found[world] = train, test
    return found


def is_learnable(log):
    first = next(records(log))
    return "state" in first or "messages" in first or isinstance(first.get("action"), dict)


def learn(log, model, unordered):
    flags = ["--unordered", ",".join(unordered)] if unordered else []
    return measure("-m", "nextstate", "learn", "--data", log, "--out", model, "--workers=1", *flags)


def verdicts(simulator, test, unordered=None, **more):
    with tempfile.TemporaryDirectory() as folder:
        nextstate.run(simulator, data=test, unordered=unordered, out=folder, progress=False, **more)
        answers = sorted(records(Path(folder, "answers.jsonl")), key=lambda a: a["state_id"])
    return [Verdict(a["dynamic"], a["strict"], a.get("whole", a["strict"])) for a in answers]


def lookup_verdicts(train, test, unordered):
    if "state" not in next(records(train)):
        return []
    lookup = LogLookup(nextstate.load_rows(train, unordered=unordered), unordered or ())
    return verdicts(lookup, test, unordered)


def doubted(model, test, unordered):
    simulator = LearnedSimulator(model)
    rows = sorted(nextstate.load_rows(test, unordered=unordered), key=lambda row: row.state_id)
    return [bool(simulator.forecast(row.query())[1]) for row in rows]


def percent(flags):
    return f"{100 * sum(flags) / len(flags):.1f}" if flags else "-"


def shares(judged):
    """Dynamic, then static."""
    kinds = ([v.state for v in judged if v.dynamic == dynamic] for dynamic in (True, False))
    return " / ".join(map(percent, kinds))


def all_shares(judged):
    """Dynamic, static, and whole steps."""
    return f"{shares(judged)} / {percent([verdict.whole for verdict in judged])}"


class Nonsense(dict):
    """Seeded words for the names in a log of facts."""

    def __init__(self, seed):
        self._random = random.Random(seed)

    def __missing__(self, name):
        self[name] = "".join(self._random.choices(string.ascii_lowercase, k=10))
        return self[name]

    def text(self, text):
        return re.sub(r"[^\s(),]+", lambda word: self[word[0]], text)

    def row(self, row):
        new = {key: row[key] for key in ("episode", "step", "reward", "done")}
        new |= {key: sorted(map(self.text, row[key])) for key in ("state", "next_state")}
        return new | {"world": self[row["world"]], "action": self.text(row["action"])}


class Cipher:
    """Permutes the letters of a JSON log's tools, arguments, keys, values and replies.

    That keeps lengths, case and substrings, on which replies depend, but not alphabetical order.
    With `kept`, those words stay as they are.
    """

    def __init__(self, seed, kept=()):
        letters = "".join(random.Random(seed).sample(string.ascii_lowercase, 26))
        self._table = str.maketrans(string.ascii_letters, letters + letters.upper())
        self._kept, self._pattern = {None, *kept}, _WORD if kept else _LETTER

    def text(self, text):
        return self._pattern.sub(self._replacement, text)

    def _replacement(self, found):
        return found[0] if found[1] in self._kept else found[0].translate(self._table)

    def value(self, value):
        match value:
            case dict():
                return {self.text(key): self.value(part) for key, part in value.items()}
            case list():
                return [self.value(item) for item in value]
            case str():
                return self.text(value)
        return value

    def action(self, action):
        """The two outer keys of a tool call stay."""
        if isinstance(action, str) and action.startswith("{"):
            return json.dumps(self.action(json.loads(action)))
        if isinstance(action, dict) and action.keys() == {"name", "arguments"}:
            return {key: self.value(part) for key, part in action.items()}
        return self.value(action)

    def row(self, row):
        keys = row.keys() & {"world", "state", "next_state", "observation", "next_observation"}
        new = {key: self.value(row[key]) for key in keys}
        return row | new | {"action": self.action(row["action"])}


def rename(sources, targets, unordered, seed):
    state = next(records(sources[0]))["state"]
    has_facts = isinstance(state, list) and all(str(fact).endswith(")") for fact in state)
    names = Nonsense(seed) if has_facts else Cipher(seed)
    for source, target in zip(sources, targets, strict=True):
        write_log(target, map(names.row, records(source)))
    return unordered and list(map(names.text, unordered))


def multiply(world, train, test, target):
    """Ten copies of a log, each with names of its own: those of `COPIED`, or that test lacks."""
    common = {word for _, text in read_table(test) for word in _words(json.loads(text))}

    def copied(row, copy):
        if world in COPIED:
            row = json.loads(re.sub(COPIED[world], rf"\g<0>_{copy}", json.dumps(row)))
        else:
            row = ciphers[copy].row(row)
        return row | {"episode": f"{copy}-{row['episode']}"}

    ciphers = [Cipher(copy, common) for copy in range(10)]
    write_log(target, (copied(row, copy) for copy in range(10) for row in records(train)))


def _words(row):
    return _WORD.findall(json.dumps(row).replace("\\\\", "\\"))


def shorten(source, target, size):
    rows = list(islice(records(source), size))
    assert len(rows) == size, f"{source} has only {len(rows)} rows"
    write_log(target, rows)


def count_inputs(log):
    """The rows, and how many of them differ in their state or their action."""
    inputs = Counter(hash(json.dumps([row["state"], row["action"]])) for row in records(log))
    return f"{inputs.total():,} / {len(inputs):,}"


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    line(*cells)
    line("---", *["---:"] * (len(cells) - 1))


class Bench:
    def __init__(self, options, scratch):
        self.options, self.scratch, self._ours = options, scratch, {}
        self.logs = find_logs(options.folders)
        self.worlds = options.worlds or list(self.logs)
        named = {*self.worlds, *(options.renamed or ()), *(options.scaled or ())}
        if unknown := named - self.logs.keys():
            sys.exit(f"These folders have no logs of {', '.join(sorted(unknown))}.")

    def domain(self, world):
        return self.logs[world][0].resolve().parent / "pddl" / world.removeprefix("pddl-")

    def ours(self, world):
        if world not in self._ours:
            train, test = self.logs[world]
            model = (self.options.models or self.scratch) / f"{world}.json"
            cost = learn(train, model, UNORDERED.get(world))
            judged = apart(verdicts, f"learned:{model}", test, UNORDERED.get(world))
            self._ours[world] = Result(model, judged, *cost)
        return self._ours[world]

    def accuracy(self):
        heading(
            *("World", "Dynamic / static rows", "Learned, %", "Whole steps, %", "Lookup, %"),
            *("Unsure, %", "Errors: unsure / all", "CPU s", "MB"),
        )
        for world in self.worlds:
            model, judged, seconds, megabytes = self.ours(world)
            (train, test), unordered = self.logs[world], UNORDERED.get(world)
            unsure = apart(doubted, model, test, unordered)
            errors = [flag for flag, v in zip(unsure, judged, strict=True) if not v.whole]
            dynamic = sum(verdict.dynamic for verdict in judged)
            line(
                world,
                f"{dynamic} / {len(judged) - dynamic}",
                shares(judged),
                percent([verdict.whole for verdict in judged]),
                shares(apart(lookup_verdicts, train, test, unordered)),
                percent(unsure),
                f"{sum(errors)} / {len(errors)}",
                f"{seconds:.1f}",
                f"{megabytes:.0f}",
            )

    def renamed(self):
        heading("World", "Dynamic / static / whole, %", "Renamed, %", "Verdicts that differ")
        train, test, model = (self.scratch / n for n in ("train.jsonl", "test.jsonl", "new.json"))
        for world in self.options.renamed or self.worlds:
            logs = self.logs[world]
            if "state" not in next(records(logs[0])):
                continue
            keys = apart(rename, logs, (train, test), UNORDERED.get(world), self.options.seed)
            learn(train, model, keys)
            old, new = self.ours(world).verdicts, apart(verdicts, f"learned:{model}", test, keys)
            differing = sum(a != b for a, b in zip(old, new, strict=True))
            line(world, all_shares(old), all_shares(new), differing)

    def scaling(self):
        heading(
            *("World", "Rows / inputs", "CPU s", "Ten times: rows / inputs", "CPU s", "MB"),
            *("Ratio", "Without start-up"),
        )
        tiny, large, model = (self.scratch / n for n in ("tiny.jsonl", "large.jsonl", "new.json"))
        for world in self.options.scaled or (world for world in SCALED if world in self.worlds):
            small, unordered = self.logs[world][0], UNORDERED.get(world)
            if world in RECORDED:
                small = self.record(world, large)
                before, _ = learn(small, model, unordered)
            else:
                apart(multiply, world, *self.logs[world], large)
                before = self.ours(world).seconds
            apart(shorten, small, tiny, START_UP_ROWS)
            start, _ = learn(tiny, model, unordered)
            after, megabytes = learn(large, model, unordered)
            line(
                world,
                *(apart(count_inputs, small), f"{before:.1f}"),
                *(apart(count_inputs, large), f"{after:.1f}", f"{megabytes:.0f}"),
                *(f"{after / before:.1f}", f"{(after - start) / (before - start):.1f}"),
            )

    def record(self, world, large):
        """Writes random play to `large`, and returns a log of its first tenth."""
        played, small = self.scratch / f"{world}.jsonl", self.scratch / "small.jsonl"
        measure(
            *("-m", "nextstate", "data", "record", "--world", f"pddl:{self.domain(world)}"),
            *("--out", played, "--episodes=200", "--steps=200", "--policy=random"),
            f"--seed={self.options.seed}",
        )
        apart(shorten, played, small, RECORDED_ROWS)
        apart(shorten, played, large, 10 * RECORDED_ROWS)
        return small

    def peers(self):
        if self.options.peers is None:
            return
        heading("World", *(f"{n}{what}" for n in ("Ours", *PEERS) for what in (", %", ": CPU s")))
        for world in (world for world in self.worlds if world.startswith("pddl-")):
            _, judged, seconds, _ = self.ours(world)
            cells = [cell for peer in PEERS for cell in self.peer(peer, world)]
            line(world, shares(judged), f"{seconds:.1f}", *cells)

    def peer(self, peer, world):
        (train, test), real = self.logs[world], self.domain(world)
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
    parser.add_argument("folders", nargs="+", type=Path, help="folders of logs")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--worlds", nargs="+", help="by default, all that the folders have")
    parser.add_argument("--renamed", nargs="+", help="the worlds to rename; by default, all")
    parser.add_argument("--scaled", nargs="+", help="the worlds to learn from ten times the rows")
    parser.add_argument("--models", type=Path, help="a folder in which to keep the models")
    parser.add_argument("--peers", type=Path, help="a Python that has the published learners")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
