"""Small logs of each shape, and answers that are worked out without the product."""

import json


def corridor(episodes=3, steps=4):
    """A JSON world: `right` moves until the wall at 2, which pays once."""
    rows = []
    for episode in range(episodes):
        x = 0
        for step in range(steps):
            action = "wait" if step == 1 else "right"
            moved = min(x + (action == "right"), 2)
            rows.append(
                {
                    "world": "corridor",
                    "episode": f"e{episode}",
                    "step": step,
                    "state": {"x": x, "room": episode, "bag": ["key", "map"]},
                    "observation": f'At {x}, "é",\nstill.',
                    "action": action,
                    "next_state": {"x": moved, "room": episode, "bag": ["key", "map"]},
                    "next_observation": f'At {moved}, "é",\nstill.',
                    "reward": int(x < moved == 2),
                    "done": step == steps - 1,
                }
            )
            x = moved
    return rows


def as_facts(rows):
    def facts(state):
        return [f"at(me, c{state['x']})", f"room(r{state['room']})", "awake()"]

    return [r | {"state": facts(r["state"]), "next_state": facts(r["next_state"])} for r in rows]


def without(rows, *keys):
    return [{key: value for key, value in row.items() if key not in keys} for row in rows]


def saved(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def counts(summary):
    """(n, correct) of the dynamic rows, and of the static ones."""
    strict = summary.conditions[0].strict
    return (strict.dynamic.n, strict.dynamic.correct), (strict.static.n, strict.static.correct)
