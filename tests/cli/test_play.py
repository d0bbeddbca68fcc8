import io
import os
import pty
import select
import subprocess
import sys

import pytest

from nextstate import Environment, Step
from nextstate.bytesized32.games.registry import get_game
from nextstate.evaluate.play.terminal import completions
from tests.evaluate.episodes.simulators import changed, truth


@pytest.fixture
def piped(cli, monkeypatch):
    def play(typed, *arguments):
        raw = typed if isinstance(typed, bytes) else typed.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(raw)))
        return cli("play", *(arguments or ["boil-water"]))

    return play


def test_a_piped_solution_wins_and_shows_each_phases_changes(piped):
    played = piped("\n".join(get_game("boil-water").solve()))
    assert played.status == 0
    assert (
        "  action sink (ID: 3): isOn goes from false to true\n  tick   pot (ID: 4) gains water"
        in played.out
    )
    assert "  score  gameWon goes from false to true\nYou have won" in played.out


def test_input_saved_on_windows_plays_the_same(piped):
    assert piped(b"\xef\xbb\xbftake pot\r\n\r\n inventory \r\n") == piped("take pot\ninventory")


def test_ids_may_be_left_out_unless_that_is_ambiguous(piped):
    assert "You take pot (ID: 4)." in piped("Take pot").out
    soap = "use bottle of dish soap on cup\n"
    assert "Which one?" in piped(f"{soap}{soap}take dish soap", "dishwasher").out


def test_undo_and_quit(piped):
    out = piped("take pot\n/undo\ninventory\n/quit\ntake orange").out
    assert "You carry nothing." in out
    assert "take orange" not in out


def test_a_typo_gets_a_suggestion_and_escape_codes_stay_text(piped):
    out = piped("tak pot\n\x1b[2J").out
    assert "Did you mean: take pot (ID: 4)" in out
    assert "\x1b" not in out


def test_an_endless_line_is_refused(piped):
    ended = piped("look\n" + "x" * 5000)
    assert ended.status == 2
    assert "Line 2" in ended.err


def test_completion_takes_the_beginnings_of_words():
    game = get_game("boil-water")
    offered = game.commands(game.start())
    assert completions("pu po st", offered) == ["put pot (ID: 4) on stove (ID: 2)"]
    assert completions("pot", offered) == []


def test_tab_completes_in_a_real_terminal():
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "nextstate", "play", "boil-water"],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
    )

    def wait_for(text):
        shown = b""
        while text not in shown:
            assert select.select([ours], [], [], 30)[0], shown
            shown += os.read(ours, 4096)

    try:
        wait_for(b"\x1b[?2004h")  # The prompt has taken over the terminal.
        os.write(ours, b"tu on sto")
        wait_for(b"turn on stove")
        os.write(ours, b"\t")
        wait_for(b"2)")
        os.write(ours, b"\r")
        wait_for(b"isOn goes from false to true")
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_the_oracles_world_shows_no_departure(piped):
    out = piped(
        "\n".join(get_game("boil-water").solve()), "boil-water", "--simulator", "oracle"
    ).out
    assert "You have won" in out
    assert "\n!" not in out


def test_a_wrong_rule_is_played_out_and_its_departures_are_marked(piped):
    simulator = "py:tests.evaluate.episodes.simulators:hot_sink"
    typed = "take pot\nput pot in sink\nturn on sink\nlook"
    out = piped(typed, "boil-water", "--simulator", simulator).out
    assert "! water: temperature is 120, should be 20\n" in out
    assert "! The real game is not won.\nYou have won" in out


def test_undo_takes_back_the_real_step_too(piped):
    out = piped("take pot\n/undo\ninventory", "boil-water", "--simulator", "copy").out
    before, _, after = out.partition("> /undo")
    assert "\n! agent (ID: 0): contains is []" in before
    assert "\n!" not in after


def test_an_unreadable_prediction_does_not_end_play(piped):
    out = piped("look\nlook", "boil-water", "--simulator", "py:builtins:repr").out
    assert out.count("! The prediction is unreadable") == 2


class Die(Environment):
    def start(self, variant):
        return Step({"face": 0})

    def commands(self, at):
        return ["roll"]

    def step(self, at, action):
        return Step({"face": at.rng.randrange(10**9)})


def test_a_seed_decides_the_draws_and_a_restart_takes_the_next(piped):
    def last_roll(typed, *flags):
        return piped(typed, "--world", "py:tests.cli.test_play:Die", *flags).out.split()[-1]

    assert last_roll("roll") == last_roll("roll", "--seed", 0) != last_roll("roll", "--seed", 7)
    assert last_roll("/restart\nroll", "--seed", 6) == last_roll("roll", "--seed", 7)


def test_a_models_flags_need_a_simulator(piped):
    assert "goes with --simulator" in piped("", "boil-water", "--temperature", 1).err


def hot_pot(query):
    after = truth(query)
    return changed(after, "Liquid", temperature=123) if "take" in query.action else after


def test_the_game_still_replies_after_a_departure_but_from_the_simulators_state(piped):
    typed = "take thermometer\nuse thermometer on water"
    out = piped(typed, "thermometer", "--simulator", "py:tests.cli.test_play:hot_pot").out
    reply = out.rpartition("(ID: 3))\n")[2].splitlines()[0]
    assert "123 degrees" in reply
