"""Every command works on a user's `Environment`."""

import io
import re
import shutil
import sys
from pathlib import Path

import pytest

import nextstate
from nextstate import NextstateError, Step
from nextstate.envs.registry import open_world
from tests.envs.own import Corridor, Lock, Parrot, lines, never_sticks, walks
from tests.models.stub import Stub

ROOT = Path(__file__).parents[2]
JUGS = f"py:{ROOT}/examples/jugs.py:Jugs"
LOCK = "py:tests.envs.own:Lock"


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("world", [Lock, Corridor(), Parrot, JUGS])
def test_it_conforms_and_the_oracle_stays_exact_where_copy_does_not(world):
    assert nextstate.inspect_games(world=world, check=True, variants=3).passed()
    exact = nextstate.rollout("oracle", world=world, horizon=50, variants=2)
    assert (exact.exact_by_step, exact.episodes_by_step) == ([1] * 50, [4] * 50)
    copy = nextstate.rollout("copy", world=world, horizon=50, variants=2)
    assert copy.exact_by_step == copy.copy_by_step
    assert copy.exact_by_step[-1] == 0


@pytest.mark.parametrize(
    ("method", "broken", "fault"),
    [
        ("solution", lambda *_: ["wait"], "do not win"),
        ("solution", lambda *_: ["kick 1"], "not on offer"),
        ("solution", lambda *_: [*Lock().solution(0), "wait"], "after the episode is done"),
        ("step", lambda *_: 1 / 0, "ZeroDivisionError"),
        ("step", lambda *_: Step([float("nan")]), "NaN"),
        ("commands", lambda *_: [], "no command at the start"),
    ],
)
def test_the_check_finds_a_broken_world(method, broken, fault):
    found = nextstate.inspect_games(world=type("Bad", (Lock,), {method: broken}), check=True)
    assert not found.passed()
    assert fault in " ".join(found.games[0]["faults"])


def test_a_simulator_gets_plain_values_and_only_the_oracle_gets_the_secret():
    class Hasty(Lock):
        def start(self, variant):
            return super().start(variant).replace(memory=1)

        def solution(self, variant):
            return ["turn 0"] * 4

    asked, settings = [], {"world": Hasty, "policy": "solver", "horizon": 4}
    assert nextstate.rollout("oracle", **settings).exact_by_step == [1, 1, 1, 1]
    summary = nextstate.rollout(lambda q: asked.append(q) or never_sticks(q), **settings)
    assert summary.exact_by_step == [1, 0, 0, 0]
    assert [(q.state[0], q.action, q.memory, q.rules) for q in asked] == [
        (digit, "turn 0", None, None) for digit in range(4)
    ]
    assert nextstate.plan("oracle", world=Hasty).won == 1


def test_after_done_both_start_again_and_earlier_errors_still_count():
    def spoils_the_end(query):
        step = walks(query)
        return step.replace(state=step.state | {"exit": 9}) if step.done else step

    summary = nextstate.rollout(
        spoils_the_end, world=Corridor, horizon=80, policy="random", out="run"
    )
    [episode] = nextstate.load_run(summary).episodes()
    ends = [n for n, step in enumerate(episode.steps, 1) if step.progress.over and n < 80]
    assert len(ends) > 1
    assert [n for n, step in enumerate(episode.steps) if step.restarted] == ends
    assert all(step.exact != step.progress.over for step in episode.steps)
    assert summary.exact_by_step == [1] * (ends[0] - 1) + [0] * (81 - ends[0])


def test_plans_win_or_fail_in_the_real_world_and_variants_end(cli):
    done = cli("plan", "oracle", "--world", LOCK, "--variants", 5, "--json")
    assert (done.json["episodes"], done.json["won"]) == (2, 2)
    assert "only 2 of the 5 variants" in done.err
    assert nextstate.plan(never_sticks, world=Lock).false_wins == 1
    assert nextstate.plan(never_sticks, world=Lock, replan=True).won == 1
    assert nextstate.plan("copy", world=Lock).no_plan == 1


def test_workers_open_a_world_by_name_and_an_object_stays_here():
    class Local(Lock):
        name, unpicklable = "lock", (n for n in ())

    def played(world, out):
        nextstate.plan("oracle", world=world, variants=2, concurrency=2, out=out)
        return nextstate.load_run(out).episodes()

    assert played(LOCK, "named") == played(Local(), "local")


def test_an_edited_file_or_a_changed_object_is_another_world(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    file = Path(shutil.copy(ROOT / "examples/jugs.py", "edited_jugs.py"))
    command = "rollout", "copy", "--world", "py:edited_jugs:Jugs", "--out", "run"
    assert [cli(*command).status for _ in range(2)] == [0, 0]
    file.write_text(file.read_text().replace("int(won)", "2 * int(won)"))
    assert "other settings" in cli(*command).err

    world, folders = Corridor(), []
    for world.settings in (None, None, {"toll": 1}, {"toll": 1}, {"toll": 2}):
        folders.append(nextstate.rollout("copy", world=world).run.folder)
    assert [folders.index(folder) for folder in folders] == [0, 1, 2, 2, 4]


def test_a_model_gets_the_worlds_rules_only_when_asked(cli):
    Path("mine.txt").write_text("Dials are stiff.")
    with Stub(lambda _: "{}") as stub:
        for rules in ((), ("--rules", "builtin"), ("--rules", "mine.txt")):
            flags = "--base-url", stub.url, "--horizon", 1, "--policy", "solver", *rules
            assert cli("rollout", "openai:any", "--world", LOCK, *flags).status == 0
        told = [(Lock.rules in prompt, "stiff" in prompt) for prompt in stub.prompts]
        assert told == [(False, False), (True, False), (False, True)]
        flags = "--base-url", stub.url, "--rules", "builtin"
        refused = cli("plan", "openai:any", "--world", "py:tests.envs.own:Parrot", *flags)
        assert "no rules of its own" in refused.err
        flags = "--base-url", stub.url, "--shape", "text", "--dry-run"
        assert "finds no plan" in cli("plan", "openai:any", "--world", LOCK, *flags).out


def test_shape_and_unordered_override_the_worlds_own():
    class Bag(Corridor):
        def start(self, variant):
            return Step({"items": [0]})

        def step(self, at, command):
            return Step({"items": [*at.state["items"], len(at.state["items"])]})

    def prepends(query):
        return Step({"items": [len(query.state["items"]), *query.state["items"]]})

    assert nextstate.rollout(prepends, world=Bag, horizon=3).exact == 0
    assert nextstate.rollout(prepends, world=Bag, horizon=3, unordered="items").exact == 2
    for simulator, exact in (("oracle", 2), (lambda _: "Click.", 2), ("copy", 0)):
        assert nextstate.rollout(simulator, world=Lock, shape="text").exact == exact


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"world": "gim:Taxi"}, "Did you mean 'gym'"),
        ({"world": "py:tests.envs.own:walks"}, "must be a nextstate.Environment"),
        ({"world": "py:nowhere"}, "py:MODULE:OBJECT"),
        ({"world": nextstate.Environment}, "abstract"),
        ({"world": object()}, "is no world"),
        ({"world": Lock, "games": "sunburn"}, "--world does not go with --games"),
        ({"world": Parrot, "shape": "json"}, "has only text"),
        ({"world": Corridor, "shape": "facts"}, "list of strings"),
        ({"games": "sunburn", "unordered": "a"}, "go with a live --world"),
        ({"world": Lock, "limit": 3}, "goes with --data"),
    ],
)
def test_bad_input_is_named(settings, cause):
    with pytest.raises(NextstateError, match=cause):
        nextstate.rollout("copy", **settings)


@pytest.mark.parametrize("simulator", [(), ("--simulator", "oracle")])
def test_play_ends_with_the_episode_in_words_that_suit_any_world(cli, monkeypatch, simulator):
    typed = ["/help", "jump", *Lock().solution(1), "wait", "/undo", "turn 2"]
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(typed)))
    out = cli("play", "--world", LOCK, "--variant", 1, *simulator).out
    assert out.startswith("Open the lock.\n\nShut.")
    assert out.count("Click.\n") == 8
    assert out.count("  reward 1\nYou have won. The episode is over.") == 2
    assert "> wait\nThe episode is over." in out
    assert not re.search(r"score|\bID\b|object|game", out)
    assert "either a GAME" in cli("play").err


def test_reports_of_every_kind(tmp_path):
    nextstate.rollout(never_sticks, world=Lock, out="runs/rollout")
    nextstate.plan(never_sticks, world=Lock, out="runs/plan")
    for suffix in ("html", "md", "csv", "svg"):
        nextstate.report("runs", out=f"report.{suffix}")
    text = (tmp_path / "report.md").read_text("utf-8")
    assert "Rollouts by world" in text
    assert "intervals across episodes" in text
    assert "across games" not in text


def test_a_recorded_log_is_judged_stored_and_judged_again():
    nextstate.record(world=Lock, episodes=1, policy="random", steps=30, out="log.jsonl")
    stuck = [r for r in lines("log.jsonl") if r["step"] % 3 == 2 and r["action"] != "wait"]
    strict = nextstate.run(never_sticks, data="log.jsonl", out="run").conditions[0].strict
    assert strict.dynamic.correct == strict.dynamic.n > 0
    assert strict.static.n - strict.static.correct == len(stuck) > 0
    assert nextstate.score("run").conditions[0].strict == strict


def test_the_docs_show_the_example_as_it_is():
    page = (ROOT / "docs/environments.md").read_text("utf-8")
    assert (ROOT / "examples/jugs.py").read_text("utf-8") in page


def test_a_text_world_may_mark_a_reply_as_an_error():
    class Refusing(Parrot):
        def step(self, at, command):
            return super().step(at, command).replace(error=True)

    assert open_world(Refusing).faults(variants=1) == []
