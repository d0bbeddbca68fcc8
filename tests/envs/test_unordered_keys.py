"""`--unordered` must name keys that a live world's states have."""

import gymnasium
import pytest

import nextstate
from nextstate import Environment, NextstateError, Step
from tests.envs.tools.backends import HiddenNotes

SHELF = "py:tests.envs.test_unordered_keys:Shelf"


class Shelf(Environment):
    """`sold` is not there at the start."""

    def start(self, variant):
        return Step({"rooms": [{"items": ["cup", "pot"]}]})

    def commands(self, at):
        return ["sell"]

    def step(self, at, command):
        return Step(at.state | {"sold": ["cup", "pot"]})


@pytest.mark.parametrize(
    "command", [("rollout", "copy"), ("plan", "copy"), ("data", "record", "--out", "log.jsonl")]
)
@pytest.mark.parametrize(
    ("key", "hint"),
    [("item", "Did you mean 'items'?"), ("price", "Keys with lists: items, rooms, sold.")],
)
def test_a_key_that_no_state_has_is_refused(cli, command, key, hint):
    refused = cli(*command, "--world", SHELF, "--unordered", f"rooms,{key}")
    assert refused.status == 2
    assert f"the key {key!r}. {hint}" in " ".join(refused.err.split())


def test_a_nested_key_a_later_one_and_a_declared_one_are_taken(cli):
    class Rare(Shelf):
        unordered = ("heirlooms",)

    def reverses(query):
        return Step({"rooms": [{"items": ["pot", "cup"]}], "sold": ["pot", "cup"]})

    assert nextstate.rollout(reverses, world=Rare, unordered="items,sold,heirlooms").exact == 2


def test_without_real_steps_only_a_misspelling_is_refused():
    gymnasium.make("nextstate.gym:nextstate/World-v0", world=Shelf, unordered="sold")
    with pytest.raises(NextstateError, match="Did you mean 'items'"):
        gymnasium.make("nextstate.gym:nextstate/World-v0", world=Shelf, unordered="item")


def test_states_without_keys_are_refused(cli):
    refused = cli("rollout", "copy", "--world", SHELF, "--shape", "text", "--unordered", "items")
    assert (refused.status, "is read as text" in refused.err) == (2, True)


def test_tools_without_a_state_take_no_keys():
    with pytest.raises(NextstateError, match="names keys of JSON states"):
        nextstate.rollout("copy", world=HiddenNotes, unordered="notes")
