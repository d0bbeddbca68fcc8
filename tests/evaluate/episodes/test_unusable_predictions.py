import json

import msgspec
import pytest

from nextstate.bytesized32.games.registry import get_game
from nextstate.core.formats.objects.steps import step_of
from nextstate.evaluate.episodes.figures import curves
from nextstate.evaluate.episodes.records import Rollout
from nextstate.models.base import Reply
from nextstate.util.errors import NextstateError
from nextstate.util.files import to_json
from tests.evaluate.episodes.simulators import (
    changed,
    plan,
    roll,
    simulated,
    truth,
    truth_as_text,
)


def holding(state, type, *names):
    return state.replace(
        objects=[
            msgspec.structs.replace(o, contains=(*o.contains, *names)) if o.type == type else o
            for o in state.objects
        ]
    )


FAULTY = {
    "prose": (lambda q: "I cannot say.", "unreadable"),
    "nothing": (lambda q: "", "unreadable"),
    "a refusal": (lambda q: Reply("", "refused"), "unreadable"),
    "no number for a score": (lambda q: '{"score": {"score": NaN}}', "unreadable"),
    "a vast score": (lambda q: json.dumps({"score": {"score": 10**400}}), "unreadable"),
    "no objects": (lambda q: q.state.replace(objects=["pot"]), "unreadable"),
    "two places": (lambda q: holding(truth(q), "Stove", "orange (ID: 6)"), "impossible"),
    "a loop": (lambda q: holding(truth(q), "Stove", "kitchen (ID: 1)"), "impossible"),
    "a ghost": (lambda q: holding(truth(q), "Stove", "ghost"), "impossible"),
    "one uuid twice": (lambda q: q.state.replace(objects=q.state.objects * 2), "impossible"),
    "an empty world": (lambda q: q.state.replace(objects=[]), "impossible"),
    "a removed room": (lambda q: '{"removed": [1]}', "impossible"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_an_unusable_prediction_ends_its_episode_as_wrong(name):
    simulator, fault = FAULTY[name]
    episode = roll(simulator, "boil-water", 3)
    assert [step.fault for step in episode.steps] == [fault]
    assert msgspec.json.decode(to_json(episode), type=Rollout) == episode
    figures = curves([episode], 3)
    assert figures.exact_by_step == [0, 0, 0]
    assert figures.drift_by_step == [None, None, None]
    assert figures.first_broken == {f"({fault})": 1}


@pytest.mark.parametrize("name", FAULTY)
def test_an_unusable_prediction_prunes_its_branch(name):
    simulator, fault = FAULTY[name]
    episode = plan(lambda q: simulator(q) if "orange" in q.action else truth(q), "boil-water", 250)
    assert getattr(episode, fault) > 0
    assert episode.calls == 250


def test_a_win_in_an_impossible_state_is_no_plan():
    answer = '{"removed": [1], "score": {"score": 1, "gameOver": true, "gameWon": true}}'
    assert plan(lambda query: answer, "boil-water").outcome == "no_plan"


def test_a_state_on_which_the_games_code_raises_is_impossible():
    episode = roll(
        lambda q: changed(truth(q), "Stove", isOn=True, maxTemperature="hot"), "boil-water", 12
    )
    assert episode.steps[-1].fault == "impossible"
    assert "TypeError" in episode.steps[-1].errors[0]


def test_a_bug_in_a_users_own_code_is_an_error_and_no_figure():
    with pytest.raises(NextstateError, match="ZeroDivisionError"):
        roll(lambda query: 1 / 0, "boil-water", 2)
    with pytest.raises(NextstateError, match="must be hashable"):
        roll(lambda query: query.state.replace(memory=[]), "boil-water", 2)


def test_half_a_surrogate_pair_in_an_answer_can_be_stored_and_read():
    pot = {"name": "pot (ID: 4)", "uuid": 4, "type": "\ud800", "properties": {}, "contains": []}
    episode = roll(
        lambda query: json.dumps({"modified": [pot]}, ensure_ascii=False), "boil-water", 2
    )
    assert msgspec.json.decode(to_json(episode), type=Rollout).first_error == 1


def test_the_task_text_and_next_uuid_survive_a_prediction_without_them():
    start = get_game("boil-water").start()
    bare = simulated(lambda query: type(query.state)(query.state.objects), "boil-water")
    assert bare.predict(step_of(start), "look").step.state == start


def test_namesakes_keep_their_holders_through_diffs():
    game = get_game("make-ice-cubes")
    seen, state = simulated(truth_as_text, game), game.start()
    for command in (
        "open freezer (ID: 2)",
        "take ice cube tray (ID: 3)",
        "take pot (ID: 5)",
        "put pot (ID: 5) in sink (ID: 4)",
        "turn on sink (ID: 4)",
        "take pot (ID: 5)",
        "put ice cube tray (ID: 3) in sink (ID: 4)",
        "take ice cube tray (ID: 3)",
        "put pot (ID: 5) in sink (ID: 4)",  # The older water is now listed after the newer one.
    ):
        real, state = (
            game.step(state, command).after,
            seen.predict(step_of(state), command).step.state,
        )
        assert state == real
    assert sum(item.name == "water" for item in state.objects) == 2
