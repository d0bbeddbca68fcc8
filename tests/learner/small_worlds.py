"""Small worlds as plain functions, each with something that the learner must find."""

import copy
import random

STEPS = {"n": (0, -1), "s": (0, 1), "e": (1, 0), "w": (-1, 0)}


def played(world, sizes, episodes, seed=0, steps=30):
    """A log. Two actions in three are drawn again until one works."""
    dice, rows = random.Random(seed), []
    for episode in range(episodes):
        state = world.start(dice, dice.choice(sizes))
        for _ in range(steps):
            for _ in range(60 if dice.random() < 0.67 else 1):
                action = world.action(dice, state)
                after, reward = world.step(copy.deepcopy(state), action)
                if after != state:
                    break
            done = reward > 0
            step = {"state": state, "action": action, "next_state": after}
            rows.append({"episode": episode, **step, "reward": reward, "done": done})
            state = after
            if done:
                break
    return rows


def named(state, relation):
    found = (fact.partition("(") for fact in state)
    return [rest[:-1].split(", ") for own, _, rest in found if own == relation]


class Barge:
    """Sailing moves whatever is aboard. A broken barge stays, and is mended only at the yard."""

    def start(self, dice, size):
        ports, crates = ["yard", *(f"p{n}" for n in range(size))], [f"c{n}" for n in range(size)]
        facts = [*(f"port({p})" for p in ports), *(f"crate({c})" for c in crates)]
        facts += [f"lies({c}, {dice.choice(ports)})" for c in crates]
        return sorted([*facts, f"moored({dice.choice(ports)})"])

    def action(self, dice, state):
        (port,), (other,) = dice.choices(named(state, "port"), k=2)
        (crate,) = dice.choice(named(state, "crate"))
        calls = f"sail({port}, {other})", f"load({crate}, {port})", f"unload({crate})"
        return dice.choices([*calls, "crash()", "mend()"], [6, 9, 2, 0.1, 1])[0]

    def step(self, state, action):
        facts, verb = set(state), action.partition("(")[0]
        [things] = named([action], verb)
        if verb == "sail" and f"moored({things[0]})" in facts and "broken()" not in facts:
            aboard = [crate for (crate,) in named(state, "aboard")]
            facts -= {f"moored({things[0]})", *(f"lies({c}, {things[0]})" for c in aboard)}
            facts |= {f"moored({things[1]})", *(f"lies({c}, {things[1]})" for c in aboard)}
        if verb == "load" and {f"lies({things[0]}, {things[1]})", f"moored({things[1]})"} <= facts:
            facts.add(f"aboard({things[0]})")
        if verb == "unload":
            facts.discard(f"aboard({things[0]})")
        if verb == "crash":
            facts.add("broken()")
        if verb == "mend" and "moored(yard)" in facts:
            facts.discard("broken()")
        return sorted(facts), 0


class Ring:
    """Rooms in a ring. No command says where one is, and the task is among the facts."""

    def start(self, dice, size):
        rooms = dice.sample([f"room {n}" for n in range(12)], size)
        toys = dice.sample(["red ball", "blue ball", "kite", "top", "drum"], 3)
        facts = [f"after({b}, {a})" for a, b in zip(rooms, [*rooms[1:], rooms[0]], strict=True)]
        facts += [f"at({thing}, {dice.choice(rooms)})" for thing in ("me", *toys)]
        facts += [f"toy({toy})" for toy in toys]
        return sorted([*facts, *(f"wanted({toy})" for toy in toys[:2])])

    def action(self, dice, state):
        (toy,) = dice.choice(named(state, "toy"))
        return dice.choice(["walk on", "walk back", f"grab {toy}", f"leave {toy}"])

    def step(self, state, action):
        facts, (verb, _, rest) = set(state), action.partition(" ")
        here = dict(named(state, "at"))["me"]
        if verb == "walk":
            ways = dict(pair[:: -1 if rest == "on" else 1] for pair in named(state, "after"))
            facts ^= {f"at(me, {here})", f"at(me, {ways[here]})"}
        elif (f"at({rest}, {here})" if verb == "grab" else f"held({rest})") in facts:
            facts ^= {f"at({rest}, {here})", f"held({rest})"}
        return sorted(facts), int(all(f"held({toy})" in facts for (toy,) in named(state, "wanted")))


class Crates:
    """A porter pushes crates, which have no ids, on a board of any size. Actions are JSON."""

    def start(self, dice, size):
        wide, high = size, size + dice.randrange(3)
        cells = dice.sample([[x, y] for x in range(wide) for y in range(high)], 1 + size)
        things = [{"kind": dice.choice(["crate", "rock"]), "at": cell} for cell in cells[1:]]
        return {"high": high, "wide": wide, "porter": {"at": cells[0]}, "things": things}

    def action(self, dice, state):
        return {"name": "push", "way": dice.choice([*STEPS])}

    def step(self, state, action):
        dx, dy = STEPS[action["way"]]
        x, y = state["porter"]["at"]
        near, far = [x + dx, y + dy], [x + 2 * dx, y + 2 * dy]

        def free(cell):
            inside = 0 <= cell[0] < state["wide"] and 0 <= cell[1] < state["high"]
            return inside and all(thing["at"] != cell for thing in state["things"])

        for thing in state["things"]:
            if thing["at"] == near and thing["kind"] == "crate" and free(far):
                thing["at"] = far
        if free(near):
            state["porter"]["at"] = near
        state["things"].sort(key=lambda thing: thing["at"])
        return state, 0


class Maze:
    """Its walls and its prize are in no state. Actions are numbers."""

    cells = tuple((x, y) for x in range(8) for y in range(8))
    walls = frozenset(random.Random(1).sample(cells[1:-1], 18))

    def start(self, dice, size):
        return list(dice.choice(sorted({*self.cells[:-1]} - self.walls)))

    def action(self, dice, state):
        return dice.randrange(4)

    def step(self, state, action):
        dx, dy = [*STEPS.values()][action]
        cell = state[0] + dx, state[1] + dy
        if cell not in self.cells or cell in self.walls:
            return state, -1
        return list(cell), 9 if cell == (7, 7) else -1


class Shop:
    """A table of counts whose keys differ from shop to shop, and a list with repeats."""

    def start(self, dice, size):
        return {
            "stock": {f"sku{n}": dice.randrange(4) for n in dice.sample(range(40), size)},
            "cart": [],
        }

    def action(self, dice, state):
        return f"{dice.choice(['add', 'drop'])} {dice.choice([*state['stock']])}"

    def step(self, state, action):
        verb, item = action.split()
        if verb == "add" and state["stock"][item]:
            state["stock"][item] -= 1
            state["cart"].append(item)
        if verb == "drop" and item in state["cart"]:
            state["stock"][item] += 1
            state["cart"].remove(item)
        return state, 0


class Bank:
    """A register of accounts, and calls of a tool that name one and a sum."""

    def start(self, dice, size):
        names = dice.sample(range(100, 999), size)
        return {"accounts": {f"a{n}": {"funds": dice.randrange(90), "open": True} for n in names}}

    def action(self, dice, state):
        arguments = {"account": dice.choice([*state["accounts"]]), "sum": dice.randrange(1, 60)}
        return {
            "name": dice.choices(["pay", "draw", "close"], [5, 8, 1])[0],
            "arguments": arguments,
        }

    def step(self, state, action):
        account, amount = (
            state["accounts"][action["arguments"]["account"]],
            action["arguments"]["sum"],
        )
        if account["open"] and action["name"] == "close":
            account["open"] = False
        elif account["open"] and (action["name"] == "pay" or amount <= account["funds"]):
            account["funds"] += amount if action["name"] == "pay" else -amount
        return state, 0
