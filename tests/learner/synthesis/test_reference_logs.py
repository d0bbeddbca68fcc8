"""What is learned of the logs of outside code, from the train file to the test file."""

from functools import cache

import pytest

from benchmarks.learning_logs import Cipher
from tests.learner.synthesis.support import (
    answers,
    figures,
    is_right,
    learn,
    memorised,
    read_log,
    share,
    unsure,
)

pytestmark = pytest.mark.slow

BACK_ENDS = "tickets", "files", "trading", "slack", "sqlite"
BOARDS = "tictactoe", "lightsout", "fifteen", "hanoi"


@pytest.fixture(scope="module")
def logs(shared):
    return lambda world: [shared / f"more-worlds/{world}-{s}.jsonl.xz" for s in ("train", "test")]


@pytest.fixture(scope="module")
def learned(logs, tmp_path_factory):
    """A world's model file, and its answers to the test rows."""

    @cache
    def judged(world):
        (train, test), folder = logs(world), tmp_path_factory.mktemp(world)
        model = learn(folder / "m.json", train)
        return model, answers(f"learned:{model}", test, folder / "run")

    return judged


@pytest.mark.parametrize("world", BACK_ENDS)
def test_a_back_end_is_learned_with_its_replies(world, learned):
    dynamic, static, whole = figures(learned(world)[1])
    assert dynamic >= 0.95
    assert static >= 0.99
    assert whole >= 0.92


@pytest.mark.parametrize("world", BOARDS)
def test_a_board_is_learned(world, learned):
    assert figures(learned(world)[1])[0] >= 0.98


@pytest.mark.parametrize("world", [*BACK_ENDS, *BOARDS, "tickets-chats"])
def test_where_there_are_ten_errors_it_is_unsure_of_most(world, learned, logs, tmp_path):
    model, records = learned(world)
    wrong = [at for at, record in enumerate(records) if not is_right(record)]
    if len(wrong) >= 10:
        flags = unsure(model, logs(world)[1], tmp_path)
        assert share(flags[at] for at in wrong) >= 0.8
        assert share(flags) <= (0.1 if world in BACK_ENDS else 0.95)


@pytest.mark.parametrize("world", BACK_ENDS)
def test_no_id_or_name_of_a_training_episode_is_in_the_model(world, learned, logs):
    assert memorised(learned(world)[0], *map(read_log, logs(world))) == set()


@pytest.mark.parametrize("world", ["slack", "tictactoe"])
def test_the_results_hold_when_every_name_is_changed(world, learned, logs, tmp_path):
    train, test = (list(map(Cipher(seed=1).row, read_log(log))) for log in logs(world))
    records = answers(f"learned:{learn(tmp_path / 'm.json', train)}", test, tmp_path / "run")
    assert figures(records) == pytest.approx(figures(learned(world)[1]), abs=0.005)
