"""Write each world's train and test logs, and the back ends' schemas and test chats."""

import argparse
import json
import lzma
from pathlib import Path

from . import backend_a, backend_b, board
from .recording import Draw, chat

WORLDS = {"backend-a": backend_a, "backend-b": backend_b, "board": board}
SPLITS = {"train": (0, 3000), "test": (10000, 800)}  # the first episode, and the fewest rows


def record(name, split):
    """Whole episodes, until the split has enough rows."""
    number, wanted = SPLITS[split]
    episodes = []
    while sum(map(len, episodes)) < wanted:
        steps = WORLDS[name].episode(Draw(f"{name} {number}", split))
        head = {"world": name, "episode": number}
        episodes.append([{**head, "step": i, **step} for i, step in enumerate(steps)])
        number += 1
    return episodes


def write(path, rows):
    lines = [json.dumps(row, separators=(",", ":")) + "\n" for row in rows]
    path.write_bytes(lzma.compress("".join(lines).encode()))
    print(f"{path}: {len(lines)} lines")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write to")
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    for name, world in WORLDS.items():
        splits = {split: record(name, split) for split in SPLITS}
        for split, episodes in splits.items():
            write(out / f"{name}-{split}.jsonl.xz", [row for rows in episodes for row in rows])
        if world is not board:
            chats = [chat(f"{name}-chats", rows, world.TOOLS) for rows in splits["test"]]
            write(out / f"{name}-chats-test.jsonl.xz", chats)
            (out / f"{name}-schemas.json").write_text(json.dumps(world.TOOLS, indent=1) + "\n")


if __name__ == "__main__":
    main()
