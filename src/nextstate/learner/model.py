"""What was learned, and its file: versioned JSON that holds only data."""

from pathlib import Path
from sys import intern

import msgspec
from msgspec import Struct, structs

from nextstate.core.formats.registry import get_format
from nextstate.learner.language.commands import Grammar
from nextstate.learner.language.laws import Law
from nextstate.learner.language.migration import migrated
from nextstate.learner.language.operators import sort_of
from nextstate.learner.language.terms import FACTS
from nextstate.learner.record import TrainingRecord
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import bad_json, digest, read_text, to_json, write_bytes

MODEL_FORMAT = 2


class VerbModel(Struct, frozen=True, omit_defaults=True):
    """What a verb does, and what training showed of it."""

    laws: tuple[Law, ...] = ()
    rows: int = 0
    missed: int = 0
    """Rows with a change that no rule foresees."""
    missed_scores: int = 0
    forms: tuple[str, ...] = ()
    """The commonest shapes of its commands."""
    words: tuple[str, ...] = ()
    types: tuple[tuple[str, ...], ...] = ()
    """For each argument, the types that it had."""
    situations: tuple[str, ...] | None = None
    """In format 1, for a verb that was seldom seen at work, all that it was tried in."""


class GameModel(Struct, frozen=True, omit_defaults=True):
    """One game's actions, tick and scoring."""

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
    """Among facts, each with its number of places."""
    things: dict[str, str] = {}
    """Among facts, the type of each thing that a rule names."""
    flaws: tuple[str, ...] = ()
    """Why the rules of a log are not exact, if they are not."""
    cut_short: bool = False
    """Whether a time limit ended the learning."""
    training: TrainingRecord | None = None
    """Files of format 1 have none."""
    precedents: bytes | None = None
    """Hashes of the changes that training showed. Nor do those files have these."""

    def count_rules(self) -> int:
        """In all laws."""
        verbs = (law for verb in self.verbs.values() for law in verb.laws)
        return sum(len(law.rules) for law in (*self.tick, *self.scoring, *verbs))


class LearnedModel(Struct, frozen=True, kw_only=True):
    """The rules of some games."""

    format: int = MODEL_FORMAT
    games: dict[str, GameModel]

    def save(self, path: Path) -> None:
        """Write the model, all or nothing."""
        # A default is left out only if it is the very same object, which it isn't after pickling.
        games = {name: structs.replace(g, shape=intern(g.shape)) for name, g in self.games.items()}
        write_bytes(Path(path), to_json(structs.replace(self, games=games)) + b"\n")


class _Header(Struct):
    format: int
    games: msgspec.Raw


def load_model(path: Path) -> LearnedModel:
    """Read and check a model file."""
    return identified_model(path)[0]


def identified_model(path: Path) -> tuple[LearnedModel, str]:
    """The model in a file, and the hash by which runs know it."""
    text = read_text(path)
    try:
        header = msgspec.json.decode(text, type=_Header)
    except (msgspec.DecodeError, RecursionError) as error:
        raise NextstateError(
            f"{path} is not a model that `nextstate learn` wrote: {error}."
        ) from None
    check_format(path, header.format, MODEL_FORMAT)
    try:
        model = msgspec.json.decode(text, type=LearnedModel)
        identity = digest(model)  # As stored, so that runs which were begun with it resume.
        if model.format == 1:
            model = LearnedModel(games={name: _migrated(g) for name, g in model.games.items()})
    except (msgspec.DecodeError, RecursionError) as error:
        raise bad_json(path, None, error) from None
    for name, game in model.games.items():
        try:
            for verb in game.verbs.values():
                _check(verb.laws, scoring=False, of_facts=game.shape == "facts")
            _check(game.tick, scoring=False)
            _check(game.scoring, scoring=True)
            if game.training and game.training.shape != game.shape:
                raise ValueError("its record of training is of another shape")
            get_format(game.shape)
        except (ValueError, NextstateError) as error:
            raise bad_json(path, None, f"in the rules of {name!r}: {error}") from None
    return model, identity


def _migrated(game: GameModel) -> GameModel:
    verbs = {name: structs.replace(v, laws=migrated(v.laws)) for name, v in game.verbs.items()}
    tick, scoring = migrated(game.tick), migrated(game.scoring)
    return structs.replace(game, verbs=verbs, tick=tick, scoring=scoring)


def _check(laws: tuple[Law, ...], scoring: bool, of_facts: bool = False) -> None:
    if len({law.slot for law in laws}) != len(laws):
        raise ValueError("two laws change the same thing")
    for law in laws:
        kind, key, born = law.slot
        if scoring != (kind == "progress") or (scoring and key not in ("score", "won", "over")):
            raise ValueError(f"a law of {kind} {key!r:.40} is out of place")
        if kind != "works" and of_facts != (kind in FACTS):
            raise ValueError(f"a law of {kind} {key!r:.40} is out of place")
        if born is not None and kind not in ("name", "tag", "property"):
            raise ValueError(f"a new object has no law of {kind}")
        if law.subject is not None and sort_of(law.subject) != "o":
            raise ValueError("a law's subject must be an object")
        for rule in law.rules:
            if any(sort_of(test) != "t" for test in rule.when):
                raise ValueError("a rule's conditions must be tests")
            sort, special = ("o", "nowhere") if kind == "place" else ("v", "absent")
            if sort_of(rule.then) != sort and rule.then.op != special:
                raise ValueError(f"a rule gives the wrong sort of result for {kind}")
