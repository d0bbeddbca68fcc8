"""The renamed twin of our games."""

import pickle
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextstate
from nextstate.bytesized32.games.registry import builtin_names, get_game
from nextstate.bytesized32.twins.renamed import renamed
from nextstate.core.renaming import Renaming
from nextstate.envs.random_play import RandomPlay
from nextstate.envs.registry import open_world

OF_THE_PROMPT = {"world", "objects", "tick", "Answer", "answer"}
"""Names in a few games, which the prompt's own wording needs."""
KEPT = {"conductivity": ["on"], "lit-lightbulb": ["on"], "plant-tree": ["type"]}
"""Properties whose rules also use that word as grammar, so that a twin must keep them."""


def names(states, commands):
    """Of objects, types, properties and verbs, as the original has them."""
    objects = [item for state in states for item in state.objects]
    found = {text for o in objects for text in (o.name.partition(" (ID")[0], o.type, *o.properties)}
    return (found | {command.split()[0] for command in commands}) - OF_THE_PROMPT


def left_in(text, wanted):
    return sorted(name for name in wanted if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


@pytest.mark.parametrize("name", builtin_names())
def test_no_original_name_is_left_in_a_prompt(name):
    original, twin = (nextstate.load_rows("builtin", game) for game in (name, f"{name}@renamed"))
    assert [(r.state_id, r.dynamic()) for r in twin] == [
        (r.state_id, r.dynamic()) for r in original
    ]
    wanted = names((s for r in original for s in (r.before, r.after)), (r.action for r in original))
    with nextstate.open_simulator("openai:any", games=f"{name}@renamed") as model:
        prompts = "\n".join(model.prompt(row.query("score")) for row in twin[::3])
    assert left_in(prompts, wanted) == KEPT.get(name, [])
    assert left_in(original[0].query().prompt(), wanted)


@pytest.mark.parametrize("name", builtin_names())
def test_the_twin_plays_as_the_original_far_from_the_solvers_path(name):
    world, twin = open_world(name), open_world(f"{name}@renamed=7")
    rename = twin.game.renaming
    assert all(verb.syntax in twin.rules.actions for verb in twin.game.verbs)
    for variant in (0, 300, 301):
        here, there, dice = world.start(variant), twin.start(variant), RandomPlay(str(variant))
        for _ in range(40):
            command = world.random_action(dice, here)
            here, there = world.step(here, command), twin.step(there, rename.name(command))
            assert there.state == world.format.renamed(here.state, rename)
            kept = names([here.state], [command]) & names([there.state], [rename.name(command)])
            assert kept <= set(KEPT.get(name, ()))


def test_the_original_words_are_no_commands_and_a_seed_gives_its_own_names():
    game = get_game("boil-water")
    twin, other = renamed(game, 0), renamed(game, 1)
    assert twin.step(twin.start(), game.solve()[0]).after == twin.start()
    assert twin.step(twin.start(), twin.solve()[0]).after != twin.start()
    assert twin.solve() != other.solve()
    assert pickle.loads(pickle.dumps(twin)) is twin


@given(st.lists(st.text("abeginsdOPé_1 (,", max_size=12), max_size=30), st.booleans())
def test_different_names_stay_different(texts, in_log):
    renaming = Renaming(texts, in_log=in_log)
    assert [renaming.inverse().name(renaming.name(text)) for text in texts] == texts


def test_in_a_log_a_word_of_grammar_is_a_name_except_in_prose():
    renaming = Renaming(["on(a, b1)", "pick-up(a)"], in_log=True)
    on, a, pick, up = map(renaming.name, ("on", "a", "pick", "up"))
    assert not {on, a, pick, up} & {"on", "a", "pick", "up"}
    said = renaming.prose("A block is on a table if on(a, a). `pick-up` picks it up.")
    assert said == f"A block is on a table if {on}({a}, {a}). `{pick}-{up}` {pick}s it up."
    assert renaming.prose("(and (on ?x ?y) (not (up)))") == f"(and ({on} ?x ?y) (not ({up})))"
    assert renaming.prose('"It is on a table"') == '"It is on a table"'
    call = renaming.value('{"pick": true, "a": "on\\n"}')
    assert call == f'{{"{pick}": true, "{a}": "{on}\\n"}}'
