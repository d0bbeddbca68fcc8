"""Reading and validating a model file."""

from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from nextstate import migrations
from nextstate.core.formats.registry import get_format
from nextstate.learner.language.laws import Law
from nextstate.learner.language.operators import sort_of
from nextstate.learner.language.terms import OBJECT_KINDS, PROGRESS_KEYS
from nextstate.learner.model import MODEL_FORMAT, GameModel, LearnedModel
from nextstate.learner.registry import get_view
from nextstate.learner.synthesis.expressions import compiled
from nextstate.learner.synthesis.predictor import ProgramPredictor
from nextstate.learner.synthesis.program import Program
from nextstate.learner.synthesis.wording import describe_program
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import bad_json, digest, read_text


class _Header(Struct):
    format: int
    games: msgspec.Raw


def load_model(path: Path) -> LearnedModel:
    """Read and check a model file."""
    return identified_model(path)[0]


def identified_model(path: Path) -> tuple[LearnedModel, str]:
    """The model in a file, and the hash that identifies it in a run's manifest."""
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
        identity = digest(model)  # Before any upgrade, so that runs begun with the file resume.
        if model.format == 1:
            upgraded = migrations.upgrade_learned_model(msgspec.to_builtins(model))
            model = msgspec.convert(upgraded, LearnedModel)
    except (msgspec.DecodeError, RecursionError) as error:
        raise bad_json(path, None, error) from None
    for name, game in model.games.items():
        try:
            if game.program:
                model.games[name] = structs.replace(game, program=_checked(game.program))
            _check_game(game)
        except (ValueError, NextstateError) as error:
            raise bad_json(path, None, f"in the rules of {name!r}: {error}") from None
    return model, identity


def _checked(program: Program) -> Program:
    try:
        program = program.with_tuples()
        ProgramPredictor(program)
        for rule in (rule for tool in program.tools.values() for rule in tool.rules):
            replies = () if rule.reply is None else (rule.reply,)
            compiled(("items", *rule.expects, *replies))
        describe_program(program, evidence=False)
    except (LookupError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"an expression is malformed ({error})") from None
    return program


def _check_game(game: GameModel) -> None:
    if game.training and game.training.shape != game.shape:
        raise ValueError("its record of training is of another shape")
    get_format(game.shape)
    if game.program:
        return
    action_kinds = get_view(game.shape).slot_kinds
    for verb in game.verbs.values():
        _check_laws(verb.laws, action_kinds)
    _check_laws(game.tick, OBJECT_KINDS)
    _check_laws(game.scoring, ["progress"])


def _check_laws(laws: Sequence[Law], kinds: Collection[str]) -> None:
    if len({law.slot for law in laws}) != len(laws):
        raise ValueError("two laws change the same thing")
    for law in laws:
        kind, key, born = law.slot
        if kind not in kinds or (kind == "progress" and key not in PROGRESS_KEYS):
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
