"""A small world, and a simulator whose every error is listed, so that figures can be worked out."""

import nextstate
from nextstate import Row
from nextstate.core.formats.objects.state import Object, State
from nextstate.core.step import Progress
from nextstate.simulators.protocol import BaseSimulator
from tests.samples import truth_of, write_rows

# Each row's verb and planted error. `turn` sets isOn. `wait` lets the tick raise temperature and
# glow. `take` changes two `contains`. `mix` replaces the pot with paint, and wins.
ERRORS = {
    "alpha": [
        ("turn", None), ("turn", None), ("turn", "copy"), ("wait", None), ("wait", "miscount"),
        ("look", None), ("look", "meddle"),
    ],
    "beta": [("turn", None), ("wait", "garbage"), ("take", "half"), ("look", None)],
    "gamma": [("mix", None), ("mix", "copy"), ("wait", None), ("look", "invent")],
}  # fmt: skip


def world(on=False, temperature=20, glow=0, held=False, mixed=False, key="glow"):
    vessel = "paint" if mixed else "pot"
    return (
        Object("room", 1, "World", {}, ("agent", vessel, *([] if held else ["lamp"]))),
        Object("agent", 0, "Agent", {}, ("lamp",) if held else ()),
        Object("lamp", 2, "Lamp", {"isOn": on}, ()),
        Object(vessel, 4 if mixed else 3, "Thing", {"temperature": temperature, key: glow}, ()),
    )


def make_row(game, number, verb, key="glow"):
    before = State(world(key=key), 4, f"row {number}")
    effect = {"turn": {"on": True}, "take": {"held": True}, "mix": {"mixed": True}}.get(verb, {})
    acted = before.replace(objects=world(**effect, key=key))
    after = acted
    if verb == "wait":
        after = acted.replace(objects=world(temperature=30, glow=1, key=key))
    if verb == "mix":
        after = acted.replace(progress=Progress(1, True, True))
    return Row(game, number, before, f"{verb} it", acted, after)


class Planted(BaseSimulator):
    """Right but for the listed errors. An error that is not known by name is the answer itself."""

    def __init__(self, errors=ERRORS, name="planted", key="glow"):
        self.errors, self.name, self.key = errors, name, key

    def rows(self):
        for game, listed in self.errors.items():
            for number, (verb, _) in enumerate(listed):
                yield make_row(game, number, verb, self.key)

    def predict(self, query):
        number = int(query.state.task_text.split()[-1])
        verb, error = self.errors[query.game][number]
        truth = truth_of(make_row(query.game, number, verb, self.key), query.task)
        room, agent, lamp, pot = truth.objects
        if isinstance(error, Exception):
            raise error
        match error:
            case None:
                return truth
            case "copy":
                return query.state
            case "miscount":
                pot = pot.with_properties(temperature=pot.properties["temperature"] + 1)
            case "meddle":
                lamp = lamp.with_properties(isOn=True)
            case "half":
                agent = query.state.objects[1]
            case "invent":
                return truth.replace(objects=[*truth.objects, Object("ghost", 9, "Thing", {}, ())])
            case _:
                return error
        return truth.replace(objects=[room, agent, lamp, pot])


def run(folder, errors=ERRORS, name="planted", key="glow", **flags):
    """Run the planted simulator into a folder, on rows that are written beside it."""
    simulator = Planted(errors, name, key)
    rows = folder.parent / "world.jsonl"
    write_rows(rows, simulator.rows())
    flags = {"rules": "none", "data": rows, "progress": False} | flags
    nextstate.run(simulator, out=folder, **flags)
    return folder


ODD_TEXTS = [
    "<img src=x onerror=alert(1)>",
    '"></script></template><script>alert(2)</script>',
    r"$\frac{1$ \input{notes} 5% & ^^41",
    "[link](https://a.invalid) *b* _e_ `c` | ~~d~~ &amp;",
    "=SUM(1,2)",
    "@a;+1;-2\n=3",
    "[bold red]x[/nothing] :smile: 世 \x1b[2J\x1b]0;title\x07",
]


def odd_run(folder):
    """Runs in which each odd text names a game, a property and a simulator, and is an answer."""
    for number, text in enumerate(ODD_TEXTS):
        errors = {game: [("wait", game), (game, "meddle")] for game in ODD_TEXTS}
        run(folder / str(number), errors, name=text, key=text)
    right = {game: [("wait", None), (game, None)] for game in ODD_TEXTS}
    run(folder / "right", right, key=ODD_TEXTS[0])
    return folder
