"""Setting a live world against the play that was recorded in it."""

import json
import lzma

from nextstate import Step


def rows_of(shared, name):
    files = (shared / "worlds" / f"{name}-{split}.jsonl.xz" for split in ("train", "test"))
    return [
        json.loads(line) for f in files for line in lzma.decompress(f.read_bytes()).splitlines()
    ]


def misses(world, rows):
    """The actions that go otherwise from the bare state."""
    return [
        row["action"]
        for row in rows
        if world.step(Step(row["state"]), row["action"])
        != Step(row["next_state"], row["reward"], row["done"])
    ]
