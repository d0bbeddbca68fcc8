"""The learned rules, as they are stored: versioned JSON that holds only data."""

from pathlib import Path
from sys import intern

from msgspec import Struct, field, structs

from nextstate.learner.language.commands import Grammar
from nextstate.learner.language.laws import Law
from nextstate.learner.record import TrainingRecord
from nextstate.learner.synthesis.program import Program
from nextstate.util.files import to_json, write_bytes

MODEL_FORMAT = 3
"""A file with no `program` is written as format 2."""


class VerbModel(Struct, frozen=True, omit_defaults=True):
    """What a verb does, and what training showed of it."""

    laws: tuple[Law, ...] = ()
    rows: int = 0
    missed: int = 0
    """The number of rows with a change that no rule predicts."""
    missed_scores: int = 0
    forms: tuple[str, ...] = ()
    """The most common forms of its commands."""
    words: tuple[str, ...] = ()
    types: tuple[tuple[str, ...], ...] = ()
    """For each argument, the types that it had."""
    situations: tuple[str, ...] | None = None
    """Only in format 1: see `older.situations`."""


class GameModel(Struct, frozen=True, omit_defaults=True):
    """The rules of one world."""

    grammar: Grammar = Grammar()
    verbs: dict[str, VerbModel] = {}
    tick: tuple[Law, ...] = ()
    scoring: tuple[Law, ...] = ()
    types: tuple[str, ...] = ()
    rows: int = 0
    """Transitions learned from."""
    excluded: int = 0
    """Transitions left out because their input is to be evaluated."""
    steps: int = 0
    """Real steps that exploring took, of which `rows` were chosen."""
    ticks: int = 0
    missed_ticks: int = 0
    shape: str = "objects"
    relations: dict[str, int] = {}
    """For facts, the arity of each relation."""
    things: dict[str, str] = {}
    """For facts, the type of each object that a rule names."""
    warnings: tuple[str, ...] = field(default=(), name="flaws")
    """Why the rules are not exact on their training rows, if they are not."""
    cut_short: bool = False
    """Whether a time limit ended the learning."""
    training: TrainingRecord | None = None
    """Files of format 1 have none."""
    coverage: bytes | None = field(default=None, name="precedents")
    """See `hash_coverage`. Files of format 1 have none."""
    program: Program | None = None
    """For JSON states and for traces, it takes the place of all the laws."""

    def count_rules(self) -> int:
        if self.program:
            return sum(len(tool.rules) for tool in self.program.tools.values())
        verbs = (law for verb in self.verbs.values() for law in verb.laws)
        return sum(len(law.rules) for law in (*self.tick, *self.scoring, *verbs))


class LearnedModel(Struct, frozen=True, kw_only=True):
    """A model file: the rules of each world, by its name."""

    format: int = MODEL_FORMAT
    games: dict[str, GameModel]

    def save(self, path: Path) -> None:
        """Write the model atomically."""
        games = {name: _as_stored(game) for name, game in self.games.items()}
        version = MODEL_FORMAT if any(game.program for game in games.values()) else 2
        write_bytes(Path(path), to_json(LearnedModel(format=version, games=games)) + b"\n")


def _as_stored(game: GameModel) -> GameModel:
    """A program holds no name from its log, and the paths in its warnings may."""
    warnings = () if game.program else game.warnings
    # A default is left out only if it is the very same object, which it isn't after pickling.
    return structs.replace(game, shape=intern(game.shape), warnings=warnings)
