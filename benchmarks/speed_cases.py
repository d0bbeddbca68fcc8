"""What speed.py times: each case gives a command's call and its baseline's, for some inputs."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import nextstate
from benchmarks.speed_calls import CONCURRENCY
from benchmarks.speed_inputs import EXAMPLES, Inputs

TAXI = "Taxi-v4"
SHOP = EXAMPLES / "shop"
SHOP_WORLD = f"mcp:{SHOP}/world.json"
SHOP_CALL = {"name": "get_product", "arguments": {"sku": "mug"}}


class Call:
    """Of a command, or of a baseline in speed_calls.py. `piped` is its standard input."""

    def __init__(self, name: str, *arguments, piped: Path | None = None, **keywords):
        self.name, self.arguments, self.piped, self.keywords = name, arguments, piped, keywords


class Case(NamedTuple):
    command: str
    title: str
    baseline: str
    calls: Callable[[Inputs], tuple[Call, Call]]


cases: list[Case] = []


def case(command: str, rest: str, baseline: str):
    """`rest` goes on from the command's name: its flags, a closing backtick, and its input."""

    def add(calls):
        cases.append(Case(command, f"`{command}{rest}", baseline, calls))
        return calls

    return add


READ, REWRITE = "`json` reads the input", "`json` reads and writes the rows"
SDK, GYM = "The async SDK sends the prompts", "Gymnasium takes as many steps"
MCP = "The MCP client makes as many calls"


def on_log(command: str, rest: str, kind: str, *arguments, most: int = 100_000, **keywords):
    """A command that takes a log as `--data`, against reading that log."""

    @case(command, rest, READ)
    def calls(inputs):
        log = inputs.log(kind, most)
        return Call(command, *arguments, data=log, **keywords), Call("read", log)


def stub_flags(inputs: Inputs) -> dict:
    return {"base_url": inputs.stub.url, "price": "1,4", "concurrency": CONCURRENCY}


def shop_calls(inputs: Inputs, sessions: int, calls: int) -> Call:
    return Call(
        "mcp_calls", [SHOP / "server.py"], sessions, inputs.calls("shop", [SHOP_CALL], calls)
    )


# One step

for kind in ("text", "facts", "JSON", "tools", "trace"):
    on_log("run", f" copy`, {kind}", kind, "copy")


@case("run", " oracle`, games", READ)
def _(inputs):
    return Call("run", "oracle", data=inputs.crawled), Call("read", inputs.crawled)


for kind in ("facts", "tools"):

    @case("run", f" learned:`, {kind}", "`run copy`")
    def _(inputs, kind=kind):
        log = inputs.log(kind)
        return Call("run", f"learned:{inputs.model(kind)}", data=log), Call("run", "copy", data=log)


@case("run", " program:`, Taxi", "The same function as `py:`")
def _(inputs):
    log = inputs.log("taxi", 4800)
    program = f"program:{inputs.taxi_program}"
    return Call("run", program, data=log), Call("run", inputs.taxi_function, data=log)


@case("run", " openai:`, games", SDK)
def _(inputs):
    flags = stub_flags(inputs) | {"data": inputs.game_rows}
    prompts = inputs.prompts("run", lambda out: nextstate.run("openai:stub", out=out, **flags))
    return Call("run", "openai:stub", **flags), Call("ask", inputs.stub.url, prompts)


@case("run", " --dry-run --examples`, facts", "The same without examples")
def _(inputs):
    parts = inputs.made("parts", lambda out: nextstate.split(inputs.log("facts", 3000), out=out))
    flags = stub_flags(inputs) | {"data": parts / "test.jsonl", "dry_run": True}
    return (
        Call("run", "openai:stub", examples=parts / "train.jsonl", **flags),
        Call("run", "openai:stub", **flags),
    )


@case("score", "`, facts", READ)
def _(inputs):
    log = inputs.log("facts")
    return Call("score", inputs.answers, data=log), Call("read", inputs.answers, log)


@case("study", " oracle`", "`run oracle`, one condition")
def _(inputs):
    rows = inputs.game_rows
    return Call("study", "oracle", data=rows), Call("run", "oracle", data=rows)


@case("probe", " copy`, facts", "`run copy`")
def _(inputs):
    log = inputs.log("facts", 10_000)
    return Call("probe", "copy", data=log), Call("run", "copy", data=log)


# Many steps


@case("rollout", " learned:`, facts", "`run learned:`")
def _(inputs):
    log, model = inputs.log("facts", 10_000), f"learned:{inputs.model('facts')}"
    return Call("rollout", model, data=log, horizon=1000), Call("run", model, data=log)


@case("plan", " oracle`, Taxi", GYM)
def _(inputs):
    flags = {"world": f"gym:{TAXI}", "variants": inputs.size(1, 50)}
    plans = nextstate.plan("oracle", out=inputs.folder / "plans", progress=False, **flags)
    return Call("plan", "oracle", **flags), Call("gym_steps", TAXI, plans.calls)


@case("play", "`, Taxi", GYM)
def _(inputs):
    steps = inputs.size(20, 5000)
    moves = inputs.made("moves", lambda out: out.write_text("north\nsouth\n" * (steps // 2)))
    return Call("play", world=f"gym:{TAXI}", piped=moves), Call("gym_steps", TAXI, steps)


# Agents


@case("serve", "`, tools", "A server that answers nothing")
def _(inputs):
    log = inputs.log("tools", 3000)
    logged = [row.action for row in nextstate.load_rows(log)]
    calls = inputs.calls("served", logged, inputs.size(20, 3000))
    names = dict.fromkeys(call["name"] for call in logged)
    schemas = [{"name": name, "parameters": {"type": "object"}} for name in names]
    ours = ["-m", "nextstate", "serve", f"learned:{inputs.model('tools')}", "--data", log]
    empty = [Path(__file__).with_name("serving.py"), "--empty", json.dumps(schemas)]
    return Call("mcp_calls", ours, 1, calls), Call("mcp_calls", empty, 1, calls)


@case("transfer", "`, the shop", "The MCP client makes three calls for each agent and task")
def _(inputs):
    def learn(out):
        log = out.with_suffix(".jsonl")
        nextstate.record(world=SHOP_WORLD, episodes=50, steps=30, out=log, progress=False)
        nextstate.train(out, data=log, progress=False)

    names = inputs.size(["careful"], ["careful", "hasty", "reckless"])
    agents = ",".join(f"py:{SHOP}/agents.py:{name}" for name in names)
    model, tasks = f"learned:{inputs.made('shop.json', learn)}", SHOP / "tasks.jsonl"
    real_episodes = len(names) * len(tasks.read_text().splitlines())
    return (
        Call("transfer", model, world=SHOP_WORLD, tasks=tasks, agents=agents),
        shop_calls(inputs, real_episodes, 3),
    )


# Making simulators

for kind in ("facts", "tools"):

    @case("learn", f"`, {kind}", READ)
    def _(inputs, kind=kind):
        log = inputs.log(kind, 3000)
        return Call("learn", data=log, out="rules.json"), Call("read", log)


@case("write", "`, one round, Taxi", READ)
def _(inputs):
    log, program = inputs.log("taxi", 4000), inputs.taxi_program.read_text()
    inputs.stub.answer = lambda _: f"```python\n{program}```"
    flags = stub_flags(inputs) | {"data": log, "rounds": 1, "out": "taxi.py"}
    return Call("write", "openai:stub", **flags), Call("read", log)


@case("rules generate", "`", SDK)
def _(inputs):
    flags = stub_flags(inputs) | inputs.size({"games": "boil-water"}, {})
    inputs.stub.answer = lambda _: "Nothing happens."
    prompts = inputs.prompts(
        "rules", lambda out: nextstate.generate_rules("openai:stub", out=out, **flags)
    )
    generate = Call("rules generate", "openai:stub", out="rules", **flags)
    return generate, Call("ask", inputs.stub.url, prompts)


@case("rules show", "`, tools", READ)
def _(inputs):
    model = inputs.model("tools")
    return Call("rules show", model), Call("read_document", model)


@case("rules export", "`, tools", READ)
def _(inputs):
    model = inputs.model("tools")
    return Call("rules export", model, out="slack.py"), Call("read_document", model)


# Data


@case("data crawl", "`", REWRITE)
def _(inputs):
    return Call("data crawl", out="rows.jsonl", **inputs.crawl), Call("rewrite", inputs.crawled)


@case("data record", "`, Taxi", GYM)
def _(inputs):
    flags = {"world": f"gym:{TAXI}", "episodes": inputs.size(5, 100)}
    rows = nextstate.record(out=inputs.folder / "taxi.jsonl", progress=False, **flags).rows
    return Call("data record", out="taxi.jsonl", **flags), Call("gym_steps", TAXI, rows)


@case("data record", "`, the shop", MCP)
def _(inputs):
    episodes = inputs.size(2, 50)
    record = Call("data record", world=SHOP_WORLD, episodes=episodes, steps=30, out="shop.jsonl")
    return record, shop_calls(inputs, episodes, 30)


@case("data split", "`, facts", REWRITE)
def _(inputs):
    log = inputs.log("facts")
    return Call("data split", log, out="parts"), Call("rewrite", log)


@case("data split", "`, games", REWRITE)
def _(inputs):
    return Call("data split", inputs.crawled, out="parts"), Call("rewrite", inputs.crawled)


@case("data stats", "`, tools", READ)
def _(inputs):
    return Call("data stats", inputs.log("tools")), Call("read", inputs.log("tools"))


@case("data verify", "`", READ)
def _(inputs):
    return Call("data verify", inputs.crawled), Call("read", inputs.crawled)


@case("data export", "`, facts", REWRITE)
def _(inputs):
    log = inputs.log("facts")
    return Call("data export", log, out="pairs.jsonl"), Call("rewrite", log)


@case("data overlap", "`, facts", READ)
def _(inputs):
    train, test = inputs.log("facts"), inputs.log("facts", 3000)
    return Call("data overlap", train, test), Call("read", train, test)


# Reports

ANSWERS = "`json` reads the answers"


@case("report", "`, facts", ANSWERS)
def _(inputs):
    run = inputs.run("copy")
    return Call("report", run), Call("read", run / "answers.jsonl")


@case("report", " --out report.html`, facts", "`json` reads the answers and the log")
def _(inputs):
    run = inputs.run("copy")
    files = run / "answers.jsonl", inputs.log("facts")
    return Call("report", run, out="report.html"), Call("read", *files)


@case("compare", "`, facts", ANSWERS)
def _(inputs):
    runs = inputs.run("copy"), inputs.run(f"learned:{inputs.model('facts')}")
    return Call("compare", *runs), Call("read", *(run / "answers.jsonl" for run in runs))


# The games


@case("games", " --check`", "`data crawl` of the same games")
def _(inputs):
    check = Call("games", *inputs.size(["boil-water"], []), check=True, variants=1)
    return check, Call("data crawl", out="rows.jsonl", **inputs.size({"games": "boil-water"}, {}))


@case("human annotations", "`", "`json` reads their rows")
def _(inputs):
    data = inputs.reference / "bytesized32-sp"
    rows = data / "human_annotation/data/test.jsonl"
    return Call("human annotations", data=data), Call("read", rows)
