"""Planning and rollouts with a learned model, beside planning with the oracle:

    python -m benchmarks.learning_plans runs/learning/explore.json --out runs/learning

Each figure comes from the ordinary command, so a second call resumes.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path


def nextstate(*arguments):
    command = [sys.executable, "-c", "from nextstate.cli.app import main; main()"]
    command += [*map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--variants", type=int, default=1, help="variants to plan in")
    parser.add_argument("--budget", type=int, default=10_000)
    given = parser.parse_args()
    learned = f"learned:{given.model}"

    flags = ("--variants", 4, "--horizon", 50, "--out", given.out / "rollout")
    rollout = nextstate("rollout", learned, *flags)
    print(f"Of {rollout['episodes']} rollouts, still exactly right after each number of steps:")
    for step in (1, 5, 10, 20, 30, 40, 50):
        exact, copy = (rollout[key][step - 1] for key in ("exact_by_step", "copy_by_step"))
        print(f"  {step:2}  learned {exact:6.1%}  copy {copy:6.1%}", flush=True)

    won = {}
    for name, simulator in (("learned", learned), ("oracle", "oracle")):
        flags = ("--variants", given.variants, "--budget", given.budget)
        plans = nextstate("plan", simulator, *flags, "--out", given.out / f"plan-{name}")
        won[name] = plans["won"]
        figures = {key: plans[key] for key in ("episodes", "won", "false_wins", "no_plan")}
        print(f"{name}: {figures}", flush=True)
    print(f"Wins as a share of the oracle's: {won['learned'] / max(won['oracle'], 1):.0%}")


if __name__ == "__main__":
    main()
