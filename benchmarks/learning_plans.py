"""Rollouts and plans of a learned model, beside the oracle's plans. Run it from the checkout:

    python -m benchmarks.learning_plans runs/learning/explore.json

The episodes are those of `nextstate rollout` and `nextstate plan`, but on variants that are laid
out unlike any that was explored.
"""

import argparse
from collections import Counter
from pathlib import Path

from benchmarks.learning import unseen_variants
from nextstate.envs.registry import open_worlds
from nextstate.evaluate.episodes.plan import Plans
from nextstate.evaluate.episodes.rollout import Rollouts
from nextstate.simulators.baselines import OracleSimulator
from nextstate.simulators.environment import simulate
from nextstate.simulators.learned import LearnedSimulator
from nextstate.simulators.protocol import Workload

FIRST_VARIANT = 3_000_000
STEPS = (1, 5, 10, 20, 30, 40, 50)


def episodes(protocol, simulator, variants):
    worlds = open_worlds(None)
    simulator.bind(Workload(worlds))
    for world in worlds.values():
        env = simulate(simulator, world, "diff", "builtin")
        for variant in unseen_variants(world, FIRST_VARIANT, variants):
            for label in protocol.labels:
                yield protocol.play(env, variant, label)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--variants", type=int, default=1, help="variants to plan in; 0 for none")
    parser.add_argument("--budget", type=int, default=10_000)
    given = parser.parse_args()
    learned = LearnedSimulator(given.model)

    rollouts = list(episodes(Rollouts(STEPS[-1]), learned, 4))
    print(f"Of {len(rollouts)} rollouts, still exactly right after each number of steps:")
    for step in STEPS:
        exact = sum((e.first_error or step + 1) > step for e in rollouts) / len(rollouts)
        copy = sum((e.first_change or step + 1) > step for e in rollouts) / len(rollouts)
        print(f"  {step:2}  learned {exact:6.1%}  copy {copy:6.1%}", flush=True)

    inexact = Counter(episode.game for episode in rollouts if episode.first_error)
    print(f"Not exact to the end: {dict(inexact)}", flush=True)
    if not given.variants:
        return

    won = []
    for name, simulator in (("learned", learned), ("oracle", OracleSimulator())):
        plans = list(episodes(Plans(given.budget), simulator, given.variants))
        outcomes = Counter(plan.outcome for plan in plans)
        lost = ", ".join(f"{plan.game} {plan.outcome}" for plan in plans if plan.outcome != "won")
        print(f"{name}: {dict(outcomes)} ({lost})", flush=True)
        won.append(outcomes["won"])
    print(f"Wins as a share of the oracle's: {won[0] / max(won[1], 1):.0%}")


if __name__ == "__main__":
    main()
