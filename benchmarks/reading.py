"""How the time and memory of reading an answer grow with texts that are made to be awkward.

python benchmarks/reading.py
"""

import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from nextstate.bytesized32.games.registry import get_game
from nextstate.core.answers.literals import parse_json
from nextstate.core.formats.objects.answers import take_answer
from nextstate.core.formats.objects.steps import transition_of
from nextstate.core.query import Query
from nextstate.models.base import Reply
from nextstate.simulators.llm.examples import right_answer
from nextstate.simulators.protocol import predicted_step
from nextstate.util.errors import Unreadable

SIZE = 25_000
ANSWER = '{"modified": []}'
UNITS = [
    *("{", "}", "[", "[{", "{}", "{#", "{/*", "{//\n", '{"', "{'", '{"\\', '{"a":', '{"a"#', "{a:"),
    *('{"a": 1}', "'\"{", " ", "\n", "`", "a", "9", "1,", "score:", "score:{", "removed:\n- ", '"'),
    *("<", "<think>", "</think>", '{"</think>', "{#</think>", "<|end|>", "<|channel|>final"),
    *(ANSWER, ANSWER + "removed:[#", ANSWER + '{"removed": []}', "score:\n a:", '{"a":...,'),
]
FRAMES = ["@", ANSWER + "@", "{'modified': [@]}", "</think>x@x</think>" + ANSWER, "</think>x@x"]


def seconds(work: Callable[[], object], times: int = 1) -> float:
    start = time.process_time()
    for _ in range(times):
        work()
    return time.process_time() - start


def read(query: Query, text: str) -> None:
    with suppress(Unreadable):
        predicted_step(query, Reply(text))


def main() -> None:
    game = get_game("boil-water")
    state, command = game.start(), game.solve()[0]
    step = game.step(state, command)
    row = transition_of(game.name, 0, state, command, step.acted, step.after)

    query, text = row.query("full", "state"), right_answer(row, "full", "state")
    floor = seconds(lambda: take_answer(query, parse_json(text)), 1000)
    for name, reply in (
        ("whole", text),
        ("fenced", f"```\n{text}\n```"),
        ("in prose", f"A: {text}"),
    ):
        ratio = seconds(partial(read, query, reply), 1000) / floor
        print(f"JSON, {name}: {ratio:.1f} times the time of decoding it and making the state")

    query, growth = row.query("full", "diff"), []
    for frame in FRAMES:
        for unit in UNITS:
            texts = [frame.replace("@", unit * (n * SIZE // len(unit))) for n in (1, 4)]
            short, long = (seconds(partial(read, query, text)) for text in texts)
            if long > 0.02:  # Shorter times are mostly noise.
                growth.append((long / short, frame, unit))
    print("4 times the text takes at most {:.1f} times as long: {!r} of {!r}".format(*max(growth)))

    literal = "{'modified': [" + "1," * 250_000 + "]}"
    tracemalloc.start()
    read(query, literal)
    peak = tracemalloc.get_traced_memory()[1]
    print(f"A Python literal takes {peak / len(literal):.0f} times its size in memory")


if __name__ == "__main__":
    main()
