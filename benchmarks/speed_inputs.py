"""The small and the large inputs of speed.py, each made when a case first asks for it."""

import json
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import nextstate
from benchmarks.logs import lengthen
from tests.models.stub import Stub

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
SMALL_ROWS, LARGE_ROWS, MEGABYTES = 200, 100_000, 100
LOGS = {
    "text": "worlds/textworld-express-train",
    "facts": "worlds/pddl-depots-train",
    "JSON": "more-worlds/mancala-train",
    "tools": "more-worlds/slack-train",
    "trace": "more-worlds/files-chats-train",
    "taxi": "worlds/taxi-train",
}


class Inputs:
    def __init__(self, reference: Path, scratch: Path, stub: Stub, large: bool):
        self.reference, self.stub, self.large = reference, stub, large
        self.folder = scratch / ("large" if large else "small")
        self.folder.mkdir()

    def size(self, small, large):
        return large if self.large else small

    def log(self, kind: str, most: int = LARGE_ROWS) -> Path:
        """A log's first rows, or the log repeated with new names for its episodes."""
        if kind == "trace":  # A line is an episode of about 20 calls.
            most //= 20
        rows = self.size(10 if kind == "trace" else SMALL_ROWS, most)
        source = self.reference / f"{LOGS[kind]}.jsonl.xz"
        return self.made(f"{kind}-{rows}.jsonl", lambda out: lengthen(source, out, rows, MEGABYTES))

    def made(self, name: str, make) -> Path:
        """A file or folder that `make` writes, once."""
        path = self.folder / name
        if not path.exists():
            make(path)
        return path

    @cached_property
    def crawl(self) -> dict:
        """The keywords of a crawl: of one game, or of all along the paper's paths."""
        paths = self.reference / "recorded/gold-paths.json"
        return self.size({"games": "boil-water"}, {"paths": paths})

    @property
    def crawled(self) -> Path:
        return self.made(
            "crawled.jsonl", lambda out: nextstate.crawl(out, **self.crawl, progress=False)
        )

    @property
    def game_rows(self) -> Path:
        """A test split of the crawl, as the paper's test set is."""
        folder = self.made(
            "split", lambda out: nextstate.split(self.crawled, out=out, progress=False)
        )
        return folder / "test.jsonl"

    def model(self, kind: str) -> Path:
        rows = self.log(kind, 3000)
        return self.made(
            f"{kind}.json", lambda out: nextstate.train(out, data=rows, progress=False)
        )

    def run(self, simulator: str) -> Path:
        """A finished run on the log of facts."""
        rows = self.log("facts")
        return self.made(
            f"run-{simulator.partition(':')[0]}",
            lambda out: nextstate.run(simulator, data=rows, out=out, progress=False),
        )

    @property
    def answers(self) -> Path:
        """The right answer to each row of the log of facts."""

        def write(out):
            pairs = out.with_name("pairs.jsonl")
            nextstate.export(self.log("facts"), out=pairs, progress=False)
            with pairs.open() as lines, out.open("w") as file:
                for pair in map(json.loads, lines):
                    row = {key: pair[key] for key in ("game", "state_id")}
                    file.write(json.dumps(row | {"response": pair["completion"]}) + "\n")

        return self.made("answers.jsonl", write)

    def prompts(self, name: str, ask) -> Path:
        """Those that the stub gets from `ask(folder)`, one a line."""

        def write(out):
            self.stub.log, self.stub.requests = True, []
            ask(self.folder / f"asked-{name}")
            self.stub.log = False
            out.write_text("".join(json.dumps(prompt) + "\n" for prompt in self.stub.prompts))

        return self.made(f"prompts-{name}.jsonl", write)

    @property
    def taxi_program(self) -> Path:
        return EXAMPLES / "programs/taxi.py"

    @property
    def taxi_function(self) -> str:
        """The same program, as a `py:` simulator."""
        wrapper = """

def predict(query):
    from nextstate import Step

    return Step(*step(deepcopy(query.state), query.action))
"""
        source = f"from copy import deepcopy\n{self.taxi_program.read_text()}{wrapper}"
        return f"py:{self.made('taxi.py', lambda out: out.write_text(source))}:predict"

    def calls(self, name: str, calls: list[dict], number: int) -> Path:
        """A file of so many tool calls, which repeats these."""
        text = json.dumps(list(islice(cycle(calls), number)))
        return self.made(f"calls-{name}-{number}.json", lambda out: out.write_text(text))
