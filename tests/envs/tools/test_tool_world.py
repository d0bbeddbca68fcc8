import json

import pytest

import nextstate
from nextstate.api.arguments import live_world
from nextstate.util.errors import NextstateError, WorldError
from tests.envs.tools.backends import HiddenNotes, LiveNotes, Notes, PlainNotes, call, tool

ADD_A, ADD_B = call("add_note", title="a"), call("add_note", title="b")


def titles(step):
    return [note["title"] for note in step.state["notes"]]


def test_opening_takes_one_start_and_no_call():
    notes = Notes()
    world = live_world(notes)
    assert (notes.starts, notes.calls) == (1, [])
    assert (world.judging.judge, world.default_rules, world.overlaps) == ("both", "tools", False)
    assert live_world(HiddenNotes).judging.judge == "reply"


def test_a_reply_becomes_json_and_an_error_keeps_its_mark():
    with nextstate.open_episode("oracle", world=PlainNotes) as episode:
        note = {"id": "n1", "title": "a", "open": True}
        assert json.loads(episode.call("add_note", {"title": "A"})) == note
        assert episode.reply("get_note", {"note_id": "n2"}) == ("no such note", True)
        assert episode.reply("add_note", {}) == ("Error: the argument 'title' is required.", True)
        assert episode.state == {"notes": [note]}


def test_a_disposable_world_replays_to_interleave_episodes():
    world = live_world(PlainNotes)
    one = world.step(world.start(0), ADD_A)
    other = world.step(world.start(0), ADD_B)
    assert titles(world.step(one, ADD_A)) == ["a", "a"]
    assert titles(world.step(other, ADD_A)) == ["b", "a"]


def test_a_replay_that_goes_otherwise_is_refused():
    world = live_world(Notes)
    one = world.step(world.start(0), ADD_A)
    world.start(0)
    with pytest.raises(WorldError, match="led elsewhere"):
        world.step(one, ADD_B)


def test_no_other_world_repeats_a_call():
    notes = LiveNotes()
    world = live_world(notes)
    first = world.start(0)
    one = world.step(first, ADD_A)
    with pytest.raises(WorldError, match="only a disposable"):
        world.step(first, ADD_B)
    world.start(0)
    with pytest.raises(WorldError, match="only a disposable"):
        world.step(one, ADD_B)
    with pytest.raises(WorldError, match="their own steps"):
        world.step(one.without_memory(), ADD_B)
    assert notes.calls == [ADD_A]


def test_searches_and_checks_are_refused_without_a_call(tmp_path):
    notes = Notes()
    for attempt in (
        lambda: nextstate.plan("copy", world=notes, out=tmp_path / "plan"),
        lambda: nextstate.plan("oracle", games=[notes], out=tmp_path / "plan"),
        lambda: nextstate.train(tmp_path / "rules.json", games=[notes]),
        lambda: live_world(notes).faults(),
    ):
        with pytest.raises(NextstateError, match="has real tools"):
            attempt()
    assert notes.calls == []


def test_a_world_needs_commands_or_tools():
    class Neither(PlainNotes):
        tools = ()

    class Workshop(PlainNotes):
        tools = ("hammer", {"name": "saw"})

        def commands(self, at):
            return ["wait"]

    with pytest.raises(NextstateError, match="needs the method `commands`, or a list of `tools`"):
        live_world(Neither)
    assert not live_world(Workshop, examine=False).has_real_tools
    with pytest.raises(NextstateError, match="this one has none"):
        nextstate.rollout("copy", world=Workshop, errors="no")


# Tasks


@pytest.fixture
def tasks(tmp_path):
    def write(**fields):
        line = {"task": "Add b.", "setup": [ADD_A], "solution": [ADD_B]} | fields
        (path := tmp_path / "tasks.jsonl").write_text(json.dumps(line))
        return path

    return write


def test_a_task_is_won_with_other_fresh_ids_and_times(tasks):
    world = live_world(Notes, tasks=tasks())
    first = world.start(0)
    assert (first.task_text, titles(first), world.variants) == ("Add b.", ["a"], 1)
    last = world.step(first, ADD_B).without_memory()
    assert world.won_variant(0, last)
    assert not world.won_variant(0, first)
    a, b = last.state["notes"]
    imagined = b | {"id": "note-2", "created_at": "2001-01-01T00:00:00"}
    for notes, won in (
        ([a, imagined], True),
        ([a, b | {"title": "c"}], False),
        ([a | {"open": False}, b], False),
        ([a, b | {"id": a["id"]}], False),
        ([a, b, b], False),
    ):
        assert world.won_variant(0, nextstate.Step({"notes": notes})) is won


def test_ids_and_times_that_every_start_has_must_be_right(tasks):
    fixed = {"id": "3f2a9c1e-77b0-4d55-9a10-5c1de2f0ab34", "due": "2020-03-01T09:30:00"}

    class Seeded(Notes):
        def start(self, variant):
            super().start(variant)
            self.notes.append({"title": "old", **fixed})
            return nextstate.Step({"notes": self.notes})

    world = live_world(Seeded, tasks=tasks())
    last = world.step(world.start(0), ADD_B)
    old, *rest = last.state["notes"]
    assert world.won_variant(0, last)
    for change in {"id": fixed["id"].replace("3", "4")}, {"due": "2020-03-02T09:30:00"}:
        assert not world.won_variant(0, nextstate.Step({"notes": [old | change, *rest]}))


def test_a_simulators_episode_plays_no_solution(tasks):
    notes = Notes()
    with nextstate.open_episode("copy", world=notes, tasks=tasks()) as episode:
        episode.call("close_note", {"note_id": "x"})
    assert notes.calls == [ADD_A]


@pytest.mark.parametrize(
    ("world", "fields", "words"),
    [
        (LiveNotes, {}, "must be disposable"),
        (HiddenNotes, {}, "decides a win by the state"),
        (Notes, {"solution": []}, "line 1: the `solution` is empty"),
        (Notes, {"solution": [call("get_note", note_id="x")]}, "line 1: .* changes nothing"),
        (Notes, {"setup": [call("close_note", note_id="x")]}, "close_note fails: no such note"),
        (Notes, {"solution": [call("add_notes")]}, "Did you mean 'add_note'"),
        (Notes, {"solution": ["add_note"]}, "a call must be"),
        (Notes, {"set_up": []}, "Did you mean 'setup'"),
        (Notes, {"format": 2}, "newer nextstate"),
    ],
)
def test_a_task_that_cannot_be_decided_is_refused(tasks, world, fields, words):
    with pytest.raises(NextstateError, match=words):
        live_world(world, tasks=tasks(**fields)).won_variant(0, nextstate.Step({}))


def test_named_tools_replace_the_worlds_own():
    with nextstate.open_episode("oracle", world=Notes, tools=[tool("get_note")]) as episode:
        assert [each["function"]["name"] for each in episode.tools] == ["get_note"]
