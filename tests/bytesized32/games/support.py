import re
from pathlib import Path

from nextstate.bytesized32.games.registry import get_game
from nextstate.core.step import Progress

NOTHING = Progress(0, False, False)
WON = Progress(1, True, True)
LOST = Progress(0, True, False)
WON_THEN_UNDONE = Progress(0, True, True)


def bare(text):
    return re.sub(r" \(ID: \d+\)", "", text)


class Play:
    """A game in progress. Commands and names may leave out IDs, and must be on offer."""

    def __init__(self, name, *commands, variant=0):
        self.game = get_game(name)
        self.state = self.acted = self.game.start(variant)
        self.observation = ""
        self.do(*commands)

    @classmethod
    def solved(cls, name, *, but_last=0, variant=0):
        path = get_game(name).solve(variant)
        return cls(name, *path[: len(path) - but_last], variant=variant)

    def do(self, *commands):
        for command in commands:
            if not self.game.offers(self.state, command):
                meant = [text for text in self.game.commands(self.state) if bare(text) == command]
                assert meant, f"{command!r} is not on offer"
                command = meant[0]
            step = self.game.step(self.state, command)
            self.observation, self.acted, self.state = step.observation, step.acted, step.after
        return self

    def wait(self, ticks):
        return self.do(*["look"] * ticks)

    def refuses(self, command):
        before = self.state
        return self.do(command).acted.objects == before.objects

    def offers(self, command):
        return command in map(bare, self.game.commands(self.state))

    def series(self, name, key, ticks):
        """A property now, and after each of some ticks."""
        return [self[name][key], *(self.wait(1)[name][key] for _ in range(ticks))]

    def object(self, name):
        return next(item for item in self.state.objects if name in (item.name, bare(item.name)))

    def __getitem__(self, name):
        return self.object(name).properties

    def holds(self, name):
        return [bare(inner) for inner in self.object(name).contains]

    @property
    def names(self):
        return [bare(item.name) for item in self.state.objects]

    @property
    def progress(self):
        return self.state.progress

    @property
    def view(self):
        return bare(self.game.look(self.state))


TUTORIAL = Path(__file__).parents[3] / "examples" / "brew_tea.py"


def tea_file(folder, old="", new=""):
    """The tutorial's game with one edit, and the line of that edit."""
    source = TUTORIAL.read_text()
    assert not old or source.count(old) == 1
    path = folder / "tea.py"
    path.write_text(source.replace(old, new))
    return path, source[: source.index(old)].count("\n") + 1
