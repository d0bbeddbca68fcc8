import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextstate.bytesized32.games.registry import get_game
from nextstate.learner.language.commands import Grammar
from nextstate.learner.language.laws import Law, Rule
from nextstate.learner.language.operators import OPERATORS, compile_term, sort_of
from nextstate.learner.language.scene import Scene
from nextstate.learner.language.terms import Case, Slot, Term
from nextstate.learner.loading import load_model
from nextstate.learner.model import GameModel, LearnedModel
from nextstate.learner.wording.sentences import describe
from nextstate.util.errors import NextstateError


def test_a_model_survives_its_file(explored, tmp_path):
    model = LearnedModel(games={"boil-water": explored("boil-water")})
    model.save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").games == model.games
    assert json.loads((tmp_path / "model.json").read_text())["format"] == 2


def tick(slot, then, when=()):
    law = {"slot": slot, "rules": [{"when": when, "then": then}]}
    return {"format": 1, "games": {"g": {"tick": [law]}}}


def nested(depth):
    return ["holder", "", [nested(depth - 1)]] if depth else ["me"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"format": 4, "games": []}, "needs a newer nextstate"),
        ({"objects": []}, "is not a model"),
        ({"format": 1, "games": {"g": {"rows": "many"}}}, "Expected `int`"),
        (tick(["place"], ["__import__", "os"]), "unknown operator"),
        (tick(["place"], ["holder"]), "wrong operands"),
        (tick(["place"], ["constant", "99"]), "wrong sort"),
        (tick(["place"], ["argument", "-1"]), "wrong parameter"),
        (tick(["place"], ["me"], [["me"]]), "must be tests"),
        (tick(["place"], nested(60)), "nested too deeply"),
        (tick(["progress", "score"], ["constant", "1"]), "out of place"),
        (tick(["add", "on"], ["list"]), "out of place"),
        (tick(["name"], ["progress", "__class__"]), "wrong parameter"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, content, message):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(content))
    with pytest.raises(NextstateError, match=message) as error:
        load_model(path)
    assert str(path) in str(error.value)


PARAMETERS = {
    "argument": ["0", "5"],
    "word": ["1,0", "7,7"],
    "constant": ["0", "2.5", "null", '"terminal1"', "[1, 2]", '{"a": 1}', "true", "1e308"],
    "having": ['["on", false]'],
    "holds": ['["on", "oo"]', '["on", "o?_"]', '["=", ""]'],
    "filler": ['["on", "oo"]', '["on", "o?_"]', '["=", ""]'],
    "within": ["[]", '[["a", "b"], [0, 1]]'],
    "lookup": ["[]", '[["a", "b"], [0, 1]]'],
    "placed": ["[]", '["x", "y"]'],
    "among": ["[]", '["x", "y"]'],
    "fold": ["product", "minimum"],
    "progress": ["score"],
    "new progress": ["won"],
}


@st.composite
def terms(draw, sort, depth=3):
    names = [
        name
        for name, operator in OPERATORS.items()
        if operator.sorts.endswith(sort) and (depth > 0 or operator.sorts[0] == ">")
    ]
    name = draw(st.sampled_from(names))
    operands = OPERATORS[name].sorts.partition(">")[0].replace("*", "vv").replace("+", "o")
    data = draw(st.sampled_from(PARAMETERS.get(name, ["connects", "on", "Wire", "{0}"])))
    return Term(name, data, tuple(draw(terms(inner, depth - 1)) for inner in operands))


@given(terms("t"), terms("v"))
def test_any_well_formed_rule_can_be_run_and_worded(test, value):
    state = get_game("lit-lightbulb").start()
    scene = Scene(state.objects, state.task_text)
    case = Case(scene, {}, Grammar().parse(get_game("lit-lightbulb").solve()[0], scene), me=2)
    assert (sort_of(test), sort_of(value)) == ("t", "v")
    assert isinstance(compile_term(test)(case), bool)
    compile_term(value)(case)
    law = Law(Slot("property", "on"), (Rule((test,), value),))
    assert ", then on of X becomes " in describe(GameModel(tick=(law,))).objects
