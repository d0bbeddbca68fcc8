import json

import pytest

from nextstate.bytesized32.data.rules import load_game_rules
from nextstate.core.rules import Rules
from nextstate.data.rules import FILES, read_rules, write_rules
from nextstate.util.errors import NextstateError
from tests.saving import SAVED_AS, save

RULES = {
    "boil-water": Rules("Water boils at 100 °C.\n\nIce melts.", "take: «X» moves.", "Steam wins."),
    "mix-paint": Rules("Paint is inert.", "mix: colours blend.", ""),
}


@pytest.fixture
def folder(tmp_path):
    write_rules(tmp_path / "rules", RULES)
    return tmp_path / "rules"


def test_written_rules_are_read_back(folder):
    assert read_rules(folder) == RULES
    assert load_game_rules(str(folder), ["mix-paint"], {}) == {"mix-paint": RULES["mix-paint"]}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_read_like_clean_ones(folder, form):
    for path in (folder / name for name in FILES.values()):
        save(path, [json.loads(path.read_bytes())], form)
    assert read_rules(folder) == RULES


def test_windows_line_ends_inside_a_text_do_not_change_the_prompt(folder):
    path = folder / FILES["objects"]
    path.write_bytes(path.read_bytes().replace(b"\\n", b"\\r\\n"))
    assert read_rules(folder) == RULES


def test_an_array_may_have_a_table_a_game_but_not_two_texts_for_one(folder):
    tables = [{game: rules.actions} for game, rules in RULES.items()]
    save(folder / FILES["actions"], tables, "one array")
    assert read_rules(folder) == RULES
    save(folder / FILES["actions"], [*tables, {"mix-paint": "Other."}], "one array")
    with pytest.raises(NextstateError, match="two different texts for mix-paint"):
        read_rules(folder)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("score_rules.json", '{"boil-water": "x"}', "score_rules.json has no rules for mix-paint"),
        ("score_rules.json", '{\n"a": "x",\n}', r"score_rules.json, line 3"),
        ("action_rules.json", '{"mix-paint": 3}', "action_rules.json: Expected `str`"),
        ("object_rules.json", None, "Cannot read .*object_rules.json"),
        ("format.json", '{"format": 2}', "needs a newer nextstate"),
    ],
)
def test_a_bad_folder_is_refused_with_the_place(folder, name, content, message):
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    with pytest.raises(NextstateError, match=message):
        read_rules(folder, RULES)


@pytest.mark.parametrize(("source", "name"), [("human", "human_written"), ("llm", "llm_generated")])
def test_the_authors_rules_are_read_whole(shared, source, name):
    data = shared / "bytesized32-sp"
    objects = json.loads((data / f"rules/{name}_rules/object_rules.json").read_bytes())
    assert {g: r.objects for g, r in load_game_rules(source, objects, {}, data).items()} == objects
