import pytest

from nextstate.bytesized32.games.registry import builtin_names, get_game
from nextstate.core.step import Progress
from nextstate.envs.registry import open_world
from nextstate.envs.world import World
from nextstate.simulators.baselines import CopySimulator, OracleSimulator
from tests.evaluate.episodes.simulators import (
    changed,
    hot_sink,
    magic_examination,
    plan,
    truth,
    truth_as_text,
)


@pytest.mark.parametrize(
    "game",
    ["bird-life-cycle", "cooking", "make-campfire", "metal-detector", "sweep-floor", "volume"],
)
def test_the_oracles_plan_wins_the_real_game(game):
    episode, engine = plan(OracleSimulator(), game), get_game(game)
    state = engine.start()
    for command in episode.plan:
        assert not state.progress.over
        state = engine.step(state, command).after
    assert state.progress.won
    assert (episode.outcome, episode.first_error) == ("won", None)


def test_right_diffs_win_a_game_with_namesakes():
    assert plan(truth_as_text, "boil-water").outcome == "won"


def test_copy_wins_nothing():
    episodes = [plan(CopySimulator(), game) for game in builtin_names()]
    assert {episode.outcome for episode in episodes} == {"no_plan"}
    assert "tried every state" in episodes[0].explanation


@pytest.mark.parametrize("budget", [1, 7, 200])
def test_calls_are_counted_and_never_pass_the_budget(budget):
    asked = []
    episode = plan(lambda query: asked.append(query) or truth(query), "sweep-floor", budget)
    assert episode.calls == len(asked) == budget
    assert f"within the budget of {budget} calls" in episode.explanation


def test_a_planted_wrong_rule_gives_a_false_win_that_names_it():
    episode = plan(hot_sink, "boil-water")
    assert episode.outcome == "false_win"
    step = episode.steps[episode.first_error - 1]
    assert (
        f'first went wrong at step {episode.first_error}, "{step.command}": water: temperature is '
        "120, should be 20." in episode.explanation
    )
    assert episode.steps[-1].imagined.won
    assert not episode.steps[-1].progress.won


def test_replanning_recovers_from_a_wrong_prediction():
    assert plan(magic_examination, "boil-water").outcome == "false_win"
    episode = plan(magic_examination, "boil-water", replan=True)
    assert (episode.outcome, episode.plans, episode.first_error) == ("won", 2, 1)
    assert [step.planned for step in episode.steps[:3]] == [True, True, False]


def test_replanning_starts_from_what_was_observed():
    def moody(query):
        return changed(truth(query), "Agent", mood="fine")

    episode = plan(moody, "sunburn", replan=True)
    assert episode.outcome == "won"
    assert episode.plans == len(episode.steps) > 1


def test_a_lost_game_is_not_played_on():
    def anything_goes(query):
        after = truth(query)
        return after.replace(progress=Progress(1, True, True)) if after.progress.over else after

    episode = plan(anything_goes, "volume", replan=True)
    assert (episode.outcome, len(episode.steps)) == ("false_win", 1)
    assert "the real game is lost" in episode.explanation


def test_a_models_wrong_answer_is_kept():
    answer = '{"score": {"score": 1, "gameOver": true, "gameWon": true}}'
    assert plan(lambda query: answer, "sunburn").steps[0].response == answer


def test_the_search_uses_nothing_of_the_game_but_its_commands():
    real, used = open_world("space-walk"), []

    class Watched:
        def __getattr__(self, name):
            used.append(name)
            return getattr(real, name)

    World.register(Watched)
    episode = plan(lambda query: used.append("predict") or truth(query), Watched())
    assert episode.outcome == "won"
    searching = used[: len(used) - used[::-1].index("predict")]
    methods = {name for name in searching if name == "predict" or callable(getattr(real, name))}
    assert methods == {"start", "commands", "won", "suspect", "predict"}
    assert searching.count("start") == 1
    assert used.count("transition") == len(episode.plan)
