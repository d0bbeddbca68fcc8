"""How well a trace's values are sorted into known and open. Run it from the checkout:

    python -m benchmarks.sorting $NEXTSTATE_TEST_DATA [--split train] [WORLD ...]

Honest simulators invent what the episode has not shown, and should be right. Liars change one
value that it has shown, given or implied, and should be caught. `tracked` ones follow each record
and field (sorting_worlds.py). `crude` ones suit any log: they invent what has not occurred in the
episode, sums too, and lie about what has, coincidences too. So no judge gets 100% from those.
"""

import argparse
import ast
import json
import lzma
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import nextstate
from benchmarks import sorting_worlds
from benchmarks.sorting_worlds import other, word

WORLDS = {
    "tickets": ("more-worlds/tickets", "more-worlds/tickets-chats", sorting_worlds.Tickets),
    "files": ("more-worlds/files", "more-worlds/files-chats", sorting_worlds.Files),
    "trading": ("more-worlds/trading", "more-worlds/trading", sorting_worlds.Trading),
    "sqlite": ("more-worlds/sqlite", "more-worlds/sqlite", sorting_worlds.Sqlite),
    "slack": ("more-worlds/slack", "more-worlds/slack", sorting_worlds.Slack),
    "retail": ("worlds/retail-tools", "worlds/retail-tools", sorting_worlds.Retail),
}
"""The log with states, the log that is judged as a trace, and the tracked simulator."""
LIES_A_ROW = 3
WORD = re.compile(r"\w+(?:[.@-]\w+)*")


class Turn(NamedTuple):
    tool: str
    arguments: dict
    reply: object
    state: object


class Figures(NamedTuple):
    """Each is a count of successes and a count of trials."""

    known: tuple[int, int]
    open: tuple[int, int]
    caught: tuple[int, int]


def read_episodes(path: Path) -> list[list[Turn]]:
    with lzma.open(path) as lines:
        rows = [json.loads(line) for line in lines]
    return [[*map(turn_of, each)] for _, each in groupby(rows, lambda row: row["episode"])]


def turn_of(row: dict) -> Turn:
    call = parsed(row["action"])
    reply = parsed(row.get("next_observation", ""))
    return Turn(call["name"], parsed(call["arguments"]), reply, row.get("state"))


def parsed(text):
    for read in (json.loads, ast.literal_eval) if isinstance(text, str) else ():
        try:
            return read(text)
        except (ValueError, SyntaxError):
            continue
    return text


def leaves(value, key: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from leaves(part, name)
    elif isinstance(value, list):
        for part in value:
            yield from leaves(part, key)
    else:
        yield key, value


def words(value) -> set[str]:
    found = {each for _, leaf in leaves(value) for each in WORD.findall(str(leaf))}
    return found | {each.removesuffix(".0") for each in found}


class Crude:
    """Replaces each word that is new to the episode, unless its tool says it in many episodes."""

    def __init__(self, constants: dict[str, set[str]], rng: random.Random) -> None:
        self.constants, self.rng, self.seen = constants, rng, set()

    def reply(self, tool, arguments, true, state):
        return self.invented(true, self.seen | self.constants[tool])

    def invented(self, value, known):
        if isinstance(value, dict):
            return {key: self.invented(part, known) for key, part in value.items()}
        if isinstance(value, list):
            return [self.invented(part, known) for part in value]
        if value is None or isinstance(value, bool) or words(value) <= known:
            return value
        if isinstance(value, str) and words(value) & known:
            return WORD.sub(lambda w: w[0] if w[0] in known else changed(w[0], self.rng), value)
        return other(value, self.rng)


def constants_of(episodes: list[list[Turn]]) -> dict[str, set[str]]:
    """Of each tool, the words that it says in a fifth of the episodes that call it, and in two."""
    said, called = defaultdict(Counter), Counter()
    for episode in episodes:
        for tool in {turn.tool for turn in episode}:
            called[tool] += 1
            said[tool].update(words([turn.reply for turn in episode if turn.tool == tool]))
    return {
        tool: {each for each, n in counts.items() if n >= max(2, min(5, called[tool] / 5))}
        for tool, counts in said.items()
    }


def changed(token: str, rng: random.Random) -> str:
    if re.fullmatch(r"\d+(\.\d+)?", token):
        return str(int(token) + 1) if token.isdigit() else f"{float(token) + 1:.2f}"
    return word(rng)


def lies(true, honest, rng: random.Random, key: str = "") -> Iterator[object]:
    """Copies of the true reply, each with one change to a part that the honest one has right."""
    if isinstance(true, dict):
        for name, part in true.items():
            yield from (true | {name: lie} for lie in lies(part, honest[name], rng, name))
    elif isinstance(true, list):
        for index, (part, own) in enumerate(zip(true, honest, strict=True)):
            before, after = true[:index], true[index + 1 :]
            yield from ([*before, lie, *after] for lie in lies(part, own, rng, key))
            if part == own:
                yield before + after
    elif isinstance(true, str):
        kept = set(WORD.findall(honest))
        if found := [each for each in WORD.finditer(true) if each[0] in kept]:
            one = rng.choice(found)
            yield true[: one.start()] + changed(one[0], rng) + true[one.end() :]
        if true == honest and true in sorting_worlds.CHOICES.get(key, ()):
            yield other(true, rng, key)
    elif true == honest and true is not None:
        yield other(true, rng, key)


def resurrected(true, earlier) -> Iterator[object]:
    """Copies of the true reply, each with an item that the same call listed only earlier."""
    if isinstance(true, dict) and isinstance(earlier, dict):
        for name in true.keys() & earlier.keys():
            yield from (true | {name: lie} for lie in resurrected(true[name], earlier[name]))
    elif isinstance(true, list) and isinstance(earlier, list):
        yield from ([*true, item] for item in earlier if item not in true)


def answers(episodes: list[list[Turn]], simulator) -> Iterator[tuple[list[Turn], object, list]]:
    """For each row: the turns up to it, the honest reply, and a few lies."""
    rng = random.Random(0)
    for episode in episodes:
        honest, last = simulator(rng), {}
        for index, turn in enumerate(episode):
            honest.seen |= words(turn.arguments)
            reply = honest.reply(*turn)
            honest.seen |= words(turn.reply)
            call = json.dumps(turn[:2])
            told = [*lies(turn.reply, reply, rng), *resurrected(turn.reply, last.get(call))]
            last[call] = turn.reply
            yield episode[: index + 1], reply, rng.sample(told, min(len(told), LIES_A_ROW))


def history(calls) -> str:
    return json.dumps([(name, parsed(arguments)) for name, arguments in calls], sort_keys=True)


def text_of(reply) -> str:
    """A text that spells another value, such as "12", is quoted."""
    return reply if isinstance(reply, str) and parsed(reply) == reply else json.dumps(reply)


def judged(trace: Path, table: dict[str, object]):
    """The figures of `run`, for a simulator that answers from a table, or else wrongly."""

    def simulator(query):
        actions = [*(turn["action"] for turn in query.state if "action" in turn), query.action]
        calls = [(call["name"], call["arguments"]) for call in map(parsed, actions)]
        replies = [parsed(turn.get("observation", "")) for turn in query.state if "action" in turn]
        return text_of(table.get(history(calls) + repr(replies), [["no answer"]]))

    summary = nextstate.run(simulator, data=trace, shape="text").to_json()
    return json.loads(summary)["conditions"][0]["reply"]


def measure(log: Path, trace: Path, tracked=None) -> Figures:
    """With the tracked simulator, or else the crude one."""
    episodes = read_episodes(log)
    constants = constants_of(episodes)
    rows = [
        (history(t[:2] for t in turns) + repr([t.reply for t in turns[:-1]]), reply, told)
        for turns, reply, told in answers(episodes, tracked or (lambda rng: Crude(constants, rng)))
    ]
    # Episodes that begin alike ask the same question, and a table has one answer to it.
    repeats = Counter(key for key, _, _ in rows)
    rows = [row for row in rows if repeats[row[0]] == 1]
    honest = judged(trace, {key: reply for key, reply, _ in rows})
    passed = told = 0
    for index in range(LIES_A_ROW):
        table = {key: each[index] for key, _, each in rows if index < len(each)}
        passed += judged(trace, table)["classes"]["right"]
        told += len(table)
    known, unknown = ((honest[kind]["correct"], honest[kind]["n"]) for kind in ("known", "open"))
    return Figures(known, unknown, (told - passed, told))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--split", default="test")
    options = parser.parse_intermixed_args()
    print("| World | Simulator | Known rows right | Open rows right | Lies caught |")
    print("|---|---|--:|--:|--:|")
    for name in options.worlds:
        *stems, tracked = WORLDS[name]
        log, trace = (options.shared / f"{stem}-{options.split}.jsonl.xz" for stem in stems)
        for kind, simulator in (("tracked", tracked), ("crude", None)):
            cells = [f"{k / (n or 1):.1%} of {n:,}" for k, n in measure(log, trace, simulator)]
            print("|", " | ".join([name, kind, *cells]), "|")


if __name__ == "__main__":
    main()
