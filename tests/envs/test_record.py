import lzma
from itertools import pairwise
from pathlib import Path

import pytest

import nextstate
from nextstate import Environment, NextstateError, Step
from nextstate.envs.registry import open_world
from nextstate.evaluate.episodes.search_model import Solver
from nextstate.util.generic import grouped
from tests.envs.own import Corridor, Haystack, Lock, Parrot, lines, walks


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def recorded(world, **settings):
    summary = nextstate.record(world=world, out="log.jsonl", **settings)
    rows = lines("log.jsonl")
    assert summary.rows == len(rows)
    return rows


def test_a_log_is_seeded_packed_and_read_back(cli):
    command = "data", "record", "--world", "py:tests.envs.own:Corridor", "--episodes", 5
    rows = cli(*command, "--out", "a.jsonl.xz", "--json").json["rows"]
    cli(*command, "--out", "b.jsonl")
    cli(*command, "--out", "c.jsonl", "--seed", 1)
    assert lzma.decompress(Path("a.jsonl.xz").read_bytes()) == Path("b.jsonl").read_bytes()
    assert [r["action"] for r in lines("b.jsonl")] != [r["action"] for r in lines("c.jsonl")]
    strict = nextstate.run(walks, data="a.jsonl.xz").conditions[0].strict
    assert strict.dynamic.correct + strict.static.correct == rows


def test_lines_are_spelt_as_other_logs_and_stop_at_the_end():
    rows = recorded(Lock, episodes=1, policy="solver")
    assert [row["action"] for row in rows] == Lock().solution(0)
    assert rows[-1] == {
        "world": "lock", "episode": "variant0-seed0-0", "step": 7, "task": "Open the lock.",
        "state": [2, 1, 2], "observation": "Click.", "action": "turn 2", "next_state": [2, 1, 3],
        "next_observation": "Click.", "reward": 1, "done": True, "log_format": 1, "shape": "json",
    }  # fmt: skip


def test_an_episode_stops_at_a_goal_that_is_no_ending():
    class Goal(Corridor):
        def won(self, at):
            return at.state["at"] == 2

    episodes = grouped(recorded(Goal, episodes=5), lambda row: row["episode"]).values()
    assert [[r["next_state"]["at"] for r in rows].count(2) for rows in episodes] == [1] * 5


def test_a_text_world_has_no_states():
    rows = recorded(Parrot, episodes=1, steps=9)
    assert not any("state" in row for row in rows)
    assert all(b["next_observation"] == a["action"] for a, b in pairwise(rows))


def test_mixed_play_wins_some_episodes_in_several_ways():
    class Known(Corridor):
        variants = 1

        def start(self, variant):
            return super().start(10)

        def solution(self, variant):
            return [1] * 13

    def wins(policy):
        rows = recorded(Known, episodes=20, steps=20, policy=policy)
        return [row["step"] for row in rows if row["done"]]

    assert (wins("random"), wins("solver")) == ([], [12] * 20)
    assert 5 < len(mixed := wins("mixed")) < 20
    assert len(set(mixed)) > 2


def test_a_world_without_a_solution_gets_one_from_the_planner():
    rows = recorded(Corridor, episodes=3, first_variant=20, policy="solver")
    assert [row["step"] + 1 for row in rows if row["done"]] == [23, 24, 25]


@pytest.mark.slow
def test_play_finds_the_one_command_in_thousands_and_also_fails():
    rows = recorded(Haystack, episodes=2, steps=30, policy="random")
    assert 0.5 < sum(row["state"] != row["next_state"] for row in rows) / len(rows) < 0.8


def test_likely_commands_spare_the_search():
    class Hinted(Haystack):
        steps = 0

        def likely(self, at):
            return [at.state[0].replace("at", "leave")]

        def step(self, at, command):
            self.steps += 1
            return super().step(at, command)

    rows = recorded(world := Hinted(), episodes=1, steps=30, policy="random")
    assert sum(row["state"] != row["next_state"] for row in rows) > 15
    assert world.steps < 3000


def test_train_and_test_can_have_other_variants():
    def exits(**settings):
        return {row["state"]["exit"] - 3 for row in recorded(Corridor, episodes=4, **settings)}

    assert exits() == {0, 1, 2, 3}
    assert exits(first_variant=10, variants=2) == {10, 11}
    with pytest.raises(NextstateError, match="no variant 2, only 0 to 1"):
        recorded(Lock, first_variant=2)


def test_a_failure_leaves_the_old_file():
    class Failing(Corridor):
        def start(self, variant):
            return super().start(variant) if variant != 501 else 1 / 0

    Path("log.jsonl").write_text("old")
    with pytest.raises(NextstateError, match=r"ZeroDivisionError.*test_record.py"):
        recorded(Failing, first_variant=500, episodes=2)
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_our_games_are_pointed_to_the_crawl():
    with pytest.raises(NextstateError, match="data crawl --games sunburn"):
        recorded("sunburn")


def test_searches_do_not_take_the_same_real_steps_again():
    class Counted(Environment):
        steps = 0

        def start(self, variant):
            return Step({"at": variant % 10})

        def commands(self, at):
            return list(range(-1, 30))

        def step(self, at, command):
            self.steps += 1
            place = at.state["at"] + (command == 17)
            return Step({"at": place}, int(place == 15), place == 15)

    def steps(episodes):
        rows = recorded(world := Counted(), episodes=episodes, policy="solver")
        assert sum(row["done"] for row in rows) == episodes
        return world.steps

    # Each solution is checked, played and played again, and has 15 steps at most.
    assert steps(21) - steps(1) < 20 * 3 * 15


@pytest.mark.parametrize("in_memory", [True, False])
def test_variants_that_differ_only_out_of_sight_each_get_their_own_solution(in_memory):
    class FarExit(Environment):
        def start(self, variant):
            self.exit = (30, 35, 25)[variant % 3]
            return Step({"at": 0}, memory={"exit": self.exit} if in_memory else None)

        def commands(self, at):
            return ["on"]

        def step(self, at, command):
            place = at.state["at"] + 1
            won = place == (at.memory["exit"] if in_memory else self.exit)
            return Step({"at": place}, int(won), won, memory=at.memory)

    solve = Solver(open_world(FarExit))
    assert [len(solve(variant)) for variant in range(3)] == [30, 35, 25]


def test_another_order_of_the_same_facts_is_no_change():
    class Shuffler(Environment):
        def start(self, variant):
            return Step(["on(a)", "on(b)"])

        def commands(self, at):
            return ["wait"]

        def step(self, at, command):
            return Step(at.state[::-1])

    found = nextstate.record(world=Shuffler, out="log.jsonl", episodes=1, steps=5)
    assert (found.rows, found.changing) == (5, 0)
