"""The game boil-water, for `program:`. Model-written, from the game's rules and one of its states.

One line, on which namesake `take X from Y` means, was mended from its mistakes in a crawl.
`act` and `tick` let it be judged on the tasks `action` and `tick` too.
"""

NEW_WATER = {
    "isContainer": False,
    "isMoveable": True,
    "temperature": 20,
    "solidName": "ice",
    "liquidName": "water",
    "gasName": "steam",
    "boilingPoint": 100,
    "meltingPoint": 0,
    "stateOfMatter": "liquid",
}
SWITCHES = {
    "open ": ("isOpenable", "isOpen", True),
    "close ": ("isOpenable", "isOpen", False),
    "turn on ": ("isActivatable", "isOn", True),
    "turn off ": ("isActivatable", "isOn", False),
}


def step(state, action):
    state = tick(act(state, action))
    if any(item["name"] == "steam" for item in state["objects"]):
        state["progress"] = {"score": 1, "gameOver": True, "gameWon": True}
    else:
        state["progress"]["score"] = 0
    return state


def act(state, action):
    world = tree(state["objects"])
    everything = inside(world)
    agent = next(thing for thing in everything if thing.item["type"] == "Agent")
    names = {thing.item["name"]: thing for thing in reversed(everything) if thing is not agent}
    names["yourself"] = agent

    for verb, (needs, key, value) in SWITCHES.items():
        if action.startswith(verb) and (x := names.get(action[len(verb) :])) and x.has(needs):
            x.properties[key] = value
    verb, _, rest = action.partition(" ")
    if verb == "take":
        name, _, source = rest.partition(" from ")
        x, y = names.get(name), ({world.item["name"]: world} | names).get(source)
        x = next((each for each in y.held if each.item["name"] == name), x) if y else x
        named = x and x is not agent and (not source or (y and y is not x))
        if named and x.has("isMoveable") and x.holder.has("isOpen"):
            x.move(agent)
    elif verb == "put":
        for word in ("in", "on"):
            x, y = map(names.get, rest.partition(f" {word} ")[::2])
            fits = x and y and y is not x and y.properties.get("containerPrefix", "in") == word
            if fits and x.holder is agent and y.has("isContainer"):
                x.move(y if y.has("isOpen") else agent)  # Put into itself, it leaves the tree.
    elif verb == "eat" and (x := names.get(rest)) and x.holder is agent and x.has("isFood"):
        agent.held.remove(x)
    return listed(state, world)


def tick(state):
    world = tree(state["objects"])
    for thing in inside(world):
        kind, own = thing.item["type"], thing.properties
        if kind == "Stove" and thing.has("isOn"):
            for heated in inside(thing):
                hotter = heated.properties["temperature"] + own["tempIncreasePerTick"]
                heated.properties["temperature"] = min(hotter, own["maxTemperature"])
        elif kind == "Sink" and thing.has("isOn"):
            for vessel in inside(thing):
                dry = all(each.item["type"] != "Water" for each in vessel.held)
                if vessel.has("isContainer") and dry:
                    water = {"name": "water", "uuid": state["next_uuid"], "type": "Water"}
                    state["next_uuid"] += 1
                    Thing(water | {"properties": dict(NEW_WATER)}).move(vessel)
        elif kind == "Water":
            cold, hot = own["temperature"] <= 0, own["temperature"] > 100
            own["stateOfMatter"] = "solid" if cold else "gas" if hot else "liquid"
            thing.item["name"] = own[own["stateOfMatter"] + "Name"]
    return listed(state, world)


class Thing:
    """An object, linked to what holds it and to what it holds."""

    def __init__(self, item):
        self.item, self.properties = item, item["properties"]
        self.holder, self.held = None, []

    def has(self, key):
        return self.properties.get(key, False)

    def move(self, holder):
        if self.holder:
            self.holder.held.remove(self)
        self.holder = holder
        holder.held.append(self)


def tree(objects):
    """Objects are listed depth first, which tells namesakes apart."""
    items = iter(objects)

    def grow():
        thing = Thing(next(items))
        for _ in thing.item["contains"]:
            grow().move(thing)
        return thing

    return grow()


def inside(thing):
    return [each for held in thing.held for each in (held, *inside(held))]


def listed(state, world):
    things = [world, *inside(world)]
    state["objects"] = [
        thing.item | {"contains": [held.item["name"] for held in thing.held]} for thing in things
    ]
    return state
