"""The learner knows no game."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

import nextstate.learner
from nextstate.data.exclusion import Exclusion
from nextstate.learner.predictor import predictor_for
from nextstate.learner.training import Recording, learn_games
from tests.learner.play import accuracy, random_play
from tests.learner.renaming import renamed
from tests.samples import read_rows, select_games

pytestmark = pytest.mark.slow

PACKAGE = Path(nextstate.learner.__file__).parent
SOURCES = sorted(PACKAGE.rglob("*.py"))
FORMAT_WORDS = {"type", "objects", "tick", "some"}
"""In some game by chance: two fields of every state, a phase of every step, and a quantifier."""
PROGRAM_WORDS = {"key", "put", "read", "set", "size", "take"}
"""In some game by chance too: operators and other names of the programs in `synthesis/`."""


def game_words():
    """Every game's name, and the types, names, properties, texts and verbs along its solution."""
    words = set()
    for game in select_games(None):
        state = game.start()
        words |= {game.name, *(command.split()[0] for command in game.commands(state))}
        for command in game.solve():
            state = game.step(state, command).after
            for item in state.objects:
                words |= {item.type, item.name.split(" (")[0], *item.properties}
                words |= {value for value in item.properties.values() if isinstance(value, str)}
    return words


def leaks(source, words):
    """Game words that are a string in the code, or are unmistakable and anywhere in the text."""
    nodes = ast.walk(ast.parse(source))
    strings = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    unmistakable = {word for word in words if re.search(r"[a-z][A-Z_-]", word)}
    return (strings & words) - FORMAT_WORDS | {word for word in unmistakable if word in source}


def test_no_word_of_any_game_is_in_the_learner():
    words = game_words()
    assert leaks('if verb == "take":  # or isOpen\n    pass', words) == {"take", "isOpen"}
    found = {}
    for path in SOURCES:
        exempt = PROGRAM_WORDS if path.is_relative_to(PACKAGE / "synthesis") else set()
        found[path.relative_to(PACKAGE)] = leaks(path.read_text(encoding="utf-8"), words - exempt)
    assert {name: leaked for name, leaked in found.items() if leaked} == {}


def test_the_learner_imports_no_game():
    assert [
        path
        for path in SOURCES
        if "nextstate.bytesized32.games" in path.read_text(encoding="utf-8")
    ] == []


def test_renaming_games_types_properties_and_verbs_changes_nothing(shared):
    games = select_games(["boil-water", "make-campfire", "mix-paint", "sunburn", "plant-tree"])
    fresh = [row for game in games for row in random_play(game, [0] * 6, 20)]
    names = {game.name for game in games}
    walks = [row for row in read_rows(shared / "recorded/walks.jsonl.xz") if row.game in names]

    def learned_accuracy(training, held_out):
        by_game = defaultdict(list)
        for row in held_out:
            by_game[row.game].append(row.transition())
        jobs = {game: Recording(game, Exclusion(rows)) for game, rows in by_game.items()}
        for row in training:
            jobs[row.game].add(row.transition())
        models = {game: predictor_for(m) for game, m in learn_games(jobs, progress=False).items()}
        return accuracy(lambda query: models[query.game].predict(query).state, held_out)

    disguised = list(map(renamed, fresh))
    assert not {item.type for row in disguised for item in row.before.objects} & game_words()
    plain = learned_accuracy(walks, fresh)
    assert plain >= 0.8
    assert abs(learned_accuracy(map(renamed, walks), disguised) - plain) <= 0.02
