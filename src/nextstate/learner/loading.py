"""Reading and checking a model file."""

from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, structs

from nextstate import migrations
from nextstate.core.formats.registry import get_format
from nextstate.learner.forecast import Predictor
from nextstate.learner.model import MODEL_FORMAT, GameModel, LearnedModel
from nextstate.learner.predictor import predictor_for
from nextstate.learner.synthesis.expressions import compiled
from nextstate.learner.synthesis.program import Program
from nextstate.learner.synthesis.wording import describe_program
from nextstate.util.errors import NextstateError, check_format
from nextstate.util.files import bad_json, digest, read_text


class _Header(Struct):
    format: int
    games: msgspec.Raw


class LoadedModel(NamedTuple):
    """Each world's rules and their predictor. `identity` is the file's hash in a run's manifest."""

    games: dict[str, GameModel]
    predictors: dict[str, Predictor]
    identity: str


def load_model(path: Path) -> LoadedModel:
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
    loaded = LoadedModel({}, {}, identity)
    for name, game in model.games.items():
        try:
            loaded.games[name], loaded.predictors[name] = _checked(game)
        except (ValueError, NextstateError) as error:
            raise bad_json(path, None, f"in the rules of {name!r}: {error}") from None
    return loaded


def _checked(game: GameModel) -> tuple[GameModel, Predictor]:
    """Making a predictor checks the rules that it runs."""
    if game.training and game.training.shape != game.shape:
        raise ValueError("its record of training is of another shape")
    get_format(game.shape)
    try:
        if game.program:
            game = structs.replace(game, program=_checked_program(game.program))
        return game, predictor_for(game)
    except (LookupError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"an expression is malformed ({error})") from None


def _checked_program(program: Program) -> Program:
    program = program.with_tuples()
    for rule in (rule for tool in program.tools.values() for rule in tool.rules):
        replies = () if rule.reply is None else (rule.reply,)
        compiled(("items", *rule.expects, *replies))
    describe_program(program, evidence=False)
    return program
