"""Train an agent with GRPO in a simulator of the example shop. It needs the extras train and mcp.

    python examples/train_agent.py Qwen/Qwen3-0.6B learned:runs/demo/shop.json

The real server gives each task's start and its goal. The simulator answers the agent's calls.
"""

import sys
from pathlib import Path

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import nextstate

SHOP = Path(__file__).parent / "shop"


def train(model, simulator, out="runs/agent", **settings):
    world, tasks = f"mcp:{SHOP / 'world.json'}", SHOP / "tasks.jsonl"
    with nextstate.environment_factory(simulator, world=world, tasks=tasks) as shop:
        trainer = GRPOTrainer(
            model=model,
            train_dataset=Dataset.from_list(shop.rows()),
            environment_factory=shop,  # It gives the reward too: 1 for a win.
            args=GRPOConfig(out, **{"max_completion_length": 1024} | settings),
        )
        trainer.train()
    trainer.save_model()
    return trainer


if __name__ == "__main__":
    train(*sys.argv[1:])
