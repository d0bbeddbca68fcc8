"""Plan every game with `oracle` through the command line, and print a table of wins and calls.

    python benchmarks/planning.py [--blind] [flags of `nextstate plan`]

The baseline, `--blind`, is breadth-first search over the same commands with the same budget.
The run goes to a temporary folder; give `--out` to keep it.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from collections import deque
from tempfile import TemporaryDirectory

from nextstate.bytesized32.games.registry import get_game


def blind_calls(game, variant, budget):
    """The calls that breadth-first search needs to win, or None."""
    calls = 0
    queue = deque([game.start(variant)])
    seen = set(queue)
    while queue:
        state = queue.popleft()
        for _, step in game.expand(state):
            if (calls := calls + 1) > budget:
                return None
            if step.after.progress.won:
                return calls
            if step.after is not state and not step.after.progress.over and step.after not in seen:
                seen.add(step.after)
                queue.append(step.after)
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--blind", action="store_true")
    options, flags = parser.parse_known_args()
    started = time.monotonic()
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "nextstate", "plan", "oracle", "--json", "--out", folder]
        done = subprocess.run([*command, *flags], stdout=subprocess.PIPE, check=True)
    seconds, used = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    summary = json.loads(done.stdout)

    print("| Game | Variant | Outcome | Steps | Solver's steps | Calls | Blind calls |")
    print("|---|--:|---|--:|--:|--:|--:|")
    blind_wins = 0
    for line in summary["by_episode"]:
        game, variant, blind = get_game(line["game"]), line["variant"], "not run"
        if options.blind:
            calls = blind_calls(game, variant, summary["budget"])
            blind, blind_wins = f"{calls:,}" if calls else "no plan", blind_wins + bool(calls)
        print(
            f"| {game.name} | {variant} | {line['outcome'].replace('_', ' ')} | {line['length']} "
            f"| {len(game.solve(variant))} | {line['calls']:,} | {blind} |",
            flush=True,
        )
    print(
        f"\nWon {summary['won']} of {summary['episodes']}, with {summary['false_wins']} false wins "
        f"and {summary['calls']:,} calls, in {seconds:.0f} s ({used.ru_utime + used.ru_stime:.0f} "
        f"s of CPU). The largest process took {used.ru_maxrss / 1024:.0f} MB."
    )
    if options.blind:
        print(f"Blind search won {blind_wins}.")


if __name__ == "__main__":
    main()
