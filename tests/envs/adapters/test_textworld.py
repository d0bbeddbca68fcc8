import pickle
import shutil
from random import Random

import pytest

import nextstate
from nextstate import NextstateError
from nextstate.envs.adapters.textworld import open_textworld
from nextstate.envs.registry import open_world
from tests.envs.recorded import misses, rows_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    import textworld

    options = textworld.GameOptions()
    options.seeds, options.nb_rooms, options.nb_objects, options.quest_length = 1, 3, 6, 4
    options.path = str(tmp_path_factory.mktemp("games") / "game.z8")
    return textworld.make(options)[0]


def test_it_reproduces_every_recorded_step(shared, game):
    assert misses(open_textworld(game), rows_of(shared, "textworld")) == []


@pytest.mark.filterwarnings("ignore:.*not fully supported")
def test_facts_text_and_endings_are_those_of_textworld_itself(game):
    import textworld

    world, chance = pickle.loads(pickle.dumps(open_textworld(game))), Random(0)
    real = textworld.start(game, textworld.EnvInfos(facts=True))
    for solved in (99, 2):
        at, solution = world.start(0), world.solution(0)[:solved]
        assert at.observation in real.reset().feedback
        for number in range(30):
            choices = chance.choice([world.likely, world.commands])(at)
            command = solution[number] if number < len(solution) else chance.choice(choices)
            world.step(at, chance.choice(world.likely(at)))  # A branch leaves no trace.
            at, (seen, _, done) = world.step(at, command), real.step(command)
            facts = {f"{f.name}({', '.join(a.name for a in f.arguments)})" for f in seen.facts}
            assert {fact for fact in at.state if not fact.startswith(("goal_", "type("))} == facts
            assert (at.done, at.reward) == (done, seen.won)
            if done:
                break
            assert at.observation.split()[:3] == seen.feedback.split()[:3]
        assert at.done or solved == 2


def test_the_commands_do_not_tell_which_work(game):
    world = open_textworld(game)
    first = world.start(0)
    assert set(world.likely(first)) < set(world.commands(first))
    assert world.commands(world.step(first, world.solution(0)[0])) == world.commands(first)


def test_the_oracle_is_exact_and_wins_and_copy_does_neither(game, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    world = open_world(f"textworld:{game}")
    assert (world.faults(), list(world.warnings)) == ([], [])
    assert nextstate.rollout("oracle", world=world, horizon=50).exact_by_step[-1] == 1
    assert nextstate.rollout("copy", world=world, horizon=50).exact_by_step[-1] == 0
    assert nextstate.plan("oracle", world=world, budget=1000).won == 1
    assert nextstate.plan("copy", world=world).no_plan == 1


def test_several_quests_each_stay_achieved_and_one_can_be_lost(tmp_path):
    from textworld import GameMaker
    from textworld.generator.game import Event, Quest

    maker = GameMaker()
    maker.set_player(room := maker.new_room("shed"))
    room.add(bin := maker.new("c", "bin"), pear := maker.new("f", "pear"))
    bin.add_property("closed")

    def event(*fact):
        return [Event(conditions=[maker.new_fact(*fact)])]

    maker.quests = [Quest(event("open", bin), event("eaten", pear)), Quest(event("eaten", pear))]
    maker.build().save(str(tmp_path / "quests.json"))
    world = open_textworld(str(tmp_path))

    def ending(*commands):
        at = world.start(0)
        for command in commands:
            assert not at.done
            at = world.step(at, command)
        return at.done, at.reward

    assert ending("open bin", "close the bin", "take pear", "eat pear") == (True, 1)
    assert ending("take pear", "eat pear") == (True, 0)


def test_missing_and_broken_files_are_named(game, tmp_path):
    with pytest.raises(NextstateError, match="no TextWorld game"):
        open_textworld(str(tmp_path))
    (tmp_path / "a.z8").write_bytes(b"\x08 cut short")
    with pytest.raises(NextstateError, match=r"no .*a\.json"):
        open_textworld(str(tmp_path))
    (tmp_path / "a.json").write_text("{}")
    with pytest.raises(NextstateError, match=r"a\.json is no game"):
        open_textworld(str(tmp_path))
    shutil.copy(game.replace(".z8", ".json"), tmp_path / "a.json")
    with pytest.raises(NextstateError, match=r"a\.z8 is cut short"):
        open_textworld(str(tmp_path)).start(0)
