"""Worlds and simulators draw from seeded generators, and chance is no error."""

import json
import uuid
from collections import Counter
from pathlib import Path

import pytest

import nextstate
from nextstate import Environment, Step
from nextstate.gym import GameEnv
from tests.agents.server.serving import serving

LAKE = "gym:FrozenLake-v1"


class Coin(Environment):
    """`look` changes nothing, so random play has a reason to try `flip` out."""

    def start(self, variant):
        return Step({"side": "heads"})

    def commands(self, at):
        return ["flip", "look"]

    def step(self, at, command):
        if command == "look":
            return Step(at.state)
        return Step({"side": "heads" if at.rng.random() < 0.7 else "tails"})


class Die(Environment):
    """A six wins and a one loses. It keeps its state in itself, so going back is a replay."""

    def start(self, variant):
        self.rolls = 0
        return Step({"face": 0, "rolls": 0})

    def commands(self, at):
        return ["roll"]

    def step(self, at, command):
        self.rolls += 1
        face = at.rng.randint(1, 6)
        return Step({"face": face, "rolls": self.rolls}, int(face == 6), face in (1, 6))


class Mailer(Environment):
    """Two calls in five time out."""

    tools = ({"name": "send", "parameters": {"type": "object", "properties": {}}},)
    disposable = overlaps = True

    def start(self, variant):
        return Step({"sent": 0}, task_text="Send a mail.")

    def step(self, at, call):
        if at.rng.random() < 0.4:
            return Step(at.state, observation="Error: timeout", error=True)
        return Step({"sent": at.state["sent"] + 1}, observation="sent")

    def won(self, at):
        return at.state["sent"] > 0


def true_coin(query):
    if query.action == "look":
        return Step(query.state)
    return [(0.7, Step({"side": "heads"})), (0.3, Step({"side": "tails"}))]


def true_die(query):
    rolls = query.state["rolls"] + 1
    faces = range(1, 7)
    return [(1 / 6, Step({"face": n, "rolls": rolls}, int(n == 6), n in (1, 6))) for n in faces]


def sure_mailer(query):
    return Step({"sent": query.state["sent"] + 1}, observation="sent")


def true_mailer(query):
    failed = Step(query.state, observation="Error: timeout", error=True)
    return [(0.4, failed), (0.6, sure_mailer(query))]


def lying_mailer(query):
    return Step({"sent": 7}, observation="sent")


def send_once(episode):
    episode.call("send")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recorded(world, name="log.jsonl", **flags):
    nextstate.record(world=world, out=name, progress=False, **flags)
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


def test_a_log_has_the_true_odds_and_follows_its_seed():
    rows = recorded(Coin(), episodes=100, variants=1)
    for side in "heads", "tails":
        flips = [r for r in rows if r["action"] == "flip" and r["state"]["side"] == side]
        heads = sum(row["next_state"]["side"] == "heads" for row in flips) / len(flips)
        assert heads == pytest.approx(0.7, abs=0.04)
    assert rows == recorded(Coin(), "again.jsonl", episodes=100, variants=1)
    assert rows != recorded(Coin(), "other.jsonl", episodes=100, variants=1, seed=1)


def test_the_oracle_gets_the_true_models_proper_score():
    recorded(Coin(), episodes=40)
    oracle = nextstate.run("oracle", data="log.jsonl", world=Coin(), progress=False)
    true = nextstate.run(true_coin, data="log.jsonl", progress=False)
    expected = true.conditions[0].proper_score.value
    assert oracle.conditions[0].proper_score.value == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("world", "simulator"), [(Coin, true_coin), (Die, true_die), (Mailer, true_mailer)]
)
def test_a_rollout_does_not_call_chance_an_error(world, simulator):
    for asked in simulator, "oracle":
        summary = nextstate.rollout(asked, world=world(), variants=3, progress=False)
        assert summary.exact == summary.episodes == 6
        said = " ".join(summary.warnings)
        assert "Episodes that went otherwise" not in said
        assert ("count as right" in said) == (asked is simulator)
    assert nextstate.rollout("copy", world=world(), variants=3, progress=False).exact == 0


def test_a_program_is_sampled_in_a_rollout_of_a_world_and_of_its_log():
    Path("coin.py").write_text(
        "import random\n"
        "def step(state, action):\n"
        "    if action == 'look':\n"
        "        return state\n"
        "    return {'side': 'heads' if random.random() < 0.7 else 'tails'}\n"
    )
    recorded(Coin(), episodes=4)
    for source in {"world": Coin(), "variants": 2}, {"data": "log.jsonl"}:
        summary = nextstate.rollout("program:coin.py", progress=False, **source)
        assert summary.exact == summary.episodes == 4


def test_bad_luck_is_no_false_win():
    summary = nextstate.plan(true_die, world=Die(), variants=20, budget=400, progress=False)
    assert (summary.false_wins, summary.no_plan) == (0, 0)
    assert summary.won + summary.unlucky == 20
    assert min(summary.won, summary.unlucky) >= 4

    def loaded(query):
        return Step({"face": 6, "rolls": query.state["rolls"] + 1}, 1, True)

    wrong = nextstate.plan(loaded, world=Die(), variants=20, budget=400, progress=False)
    assert (wrong.won, wrong.false_wins) == (summary.won, summary.unlucky)


@pytest.mark.slow
def test_plans_win_on_the_slippery_lake():
    nextstate.train("lake.json", world=LAKE, explore=True, progress=False)
    for simulator in "oracle", "learned:lake.json":
        summary = nextstate.plan(simulator, world=LAKE, variants=20, concurrency=1, progress=False)
        assert (summary.won > 10, summary.false_wins) == (True, 0)


@pytest.mark.parametrize("simulator", [None, "oracle", true_coin])
def test_gymnasium_follows_the_seed_of_its_reset(simulator):
    env = GameEnv(world=Coin(), simulator=simulator, variant=0)

    def flips(seed):
        env.reset(seed=seed)
        return [env.step("flip")[0] for _ in range(40)]

    first = flips(0)
    assert len(set(first)) == 2
    assert flips(None) != first == flips(0) != flips(1)


@pytest.mark.parametrize("simulator", ["oracle", true_mailer])
def test_an_episode_of_a_flaky_tool_follows_its_seed(simulator):
    def replies(**flags):
        with nextstate.open_episode(simulator, world=Mailer(), **flags) as episode:
            return [episode.call("send") for _ in range(200)]

    assert 60 < Counter(replies())["Error: timeout"] < 100
    assert replies(variant=1) != replies() == replies() != replies(seed=1)


@pytest.mark.parametrize("simulator", ["oracle", true_mailer])
def test_served_episodes_differ_by_key_and_repeat_under_a_seed(simulator):
    def replies(seed, *keys):
        with serving(simulator, world=Mailer(), seed=seed) as server:
            return [
                [server.post(f"episode={key}", "send", {}).json()["result"] for _ in range(30)]
                for key in keys
            ]

    a, b = replies(0, "a", "b")
    assert {result["isError"] for result in a} == {True, False}
    assert a != b
    assert replies(0, "b", "a") == [b, a]
    assert replies(1, "a") != [a]


def transferred(simulator, **flags):
    flags = {"variants": 1, "repeats": 40, "progress": False} | flags
    return nextstate.transfer(simulator, world=Mailer(), agents=[send_once], **flags)


@pytest.mark.parametrize("simulator", ["oracle", true_mailer, sure_mailer])
def test_a_possible_outcome_is_no_divergence(simulator):
    summary = transferred(simulator)
    [agent] = summary.agents
    assert (agent.divergences, agent.false_successes, agent.replayed) == (0, 0, agent.simulated)
    assert 15 < agent.real < 33
    assert (agent.simulated == 40) == (simulator is sure_mailer)
    assert "the simulator's luck" in " ".join(summary.warnings)


def test_an_impossible_outcome_is_a_divergence():
    assert transferred(lying_mailer, repeats=3).divergences == 3


def test_a_task_is_set_up_and_solved_though_calls_fail_by_chance():
    send = {"name": "send", "arguments": {}}
    task = {"task": "Send three more.", "setup": [send] * 5, "solution": [send] * 3}
    Path("tasks.jsonl").write_text(json.dumps(task))

    def persistent(episode):
        for _ in range(3):
            while episode.call("send") != "sent":
                pass

    summary = nextstate.transfer(
        true_mailer, world=Mailer(), agents=[persistent], tasks="tasks.jsonl", repeats=5
    )
    [agent] = summary.agents
    assert (agent.real, agent.simulated, agent.replayed, agent.divergences) == (5, 5, 5, 0)


@pytest.mark.parametrize(
    ("command", "source"),
    [
        (nextstate.rollout, {"world": LAKE}),
        (nextstate.rollout, {"data": "log.jsonl"}),
        (nextstate.plan, {"world": LAKE, "budget": 50}),
    ],
)
def test_a_run_that_made_no_allowance_for_chance_does_not_resume(command, source):
    recorded(Coin(), episodes=4)
    flags = source | {"variants": 1, "out": "run", "progress": False}
    assert command("copy", **flags).episodes == command("copy", **flags).episodes
    assert command("copy", dry_run=True, **flags).episodes == 0
    path = Path("run", "manifest.json")
    manifest = json.loads(path.read_text("utf-8"))
    del manifest["about"]["chance"]
    path.write_text(json.dumps(manifest))
    with pytest.raises(nextstate.NextstateError, match="no allowance for the world's chance"):
        command("copy", **flags)


def test_the_table_of_plans_counts_the_unlucky(cli):
    flags = {"variants": 20, "budget": 400, "out": "plans", "progress": False}
    summary = nextstate.plan(true_die, world=Die(), **flags)
    cli("report", "plans", "--out", "plans.md")
    lines = Path("plans.md").read_text("utf-8").splitlines()
    at = next(n for n, line in enumerate(lines) if "no plan" in line and "% won" in line)
    header, row = ([cell.strip() for cell in lines[n].split("|")] for n in (at, at + 2))
    assert row[header.index("unlucky")] == str(summary.unlucky) != "0"


def test_a_dry_run_of_transfer_mentions_the_redraws():
    assert "drawn up to 100 times" in " ".join(str(transferred(sure_mailer, dry_run=True)).split())


class Drafts(Mailer):
    """It makes up ids, which later calls need. So no episode is like another."""

    def start(self, variant):
        return Step({"sent": 0, "draft": str(uuid.uuid4())}, task_text="Send three mails.")

    def step(self, at, call):
        if at.rng.random() < 0.4:
            return Step(at.state, observation="Error: timeout", error=True)
        if call["arguments"].get("draft", at.state["draft"]) != at.state["draft"]:
            return Step(at.state, observation="Error: no such draft", error=True)
        draft = str(uuid.uuid4())
        state = {"sent": at.state["sent"] + 1, "draft": draft}
        return Step(state, observation=json.dumps({"draft": draft}))

    def won(self, at):
        return at.state["sent"] >= 3


def true_drafts(query):
    draft = str(uuid.uuid4())
    state = {"sent": query.state["sent"] + 1, "draft": draft}
    failed = Step(query.state, observation="Error: timeout", error=True)
    return [(0.4, failed), (0.6, Step(state, observation=json.dumps({"draft": draft})))]


@pytest.mark.parametrize("simulator", ["oracle", true_drafts])
def test_a_flaky_tool_that_makes_up_ids_loses_no_episode(simulator):
    def send_five(episode):
        arguments = {}
        for _ in range(5):
            if not (reply := episode.call("send", arguments)).startswith("Error"):
                arguments = json.loads(reply)

    flags = {"variants": 1, "repeats": 20, "progress": False}
    [agent] = nextstate.transfer(simulator, world=Drafts(), agents=[send_five], **flags).agents
    assert (agent.episodes, agent.failed, agent.divergences) == (20, 0, 0)
    assert 0 < agent.replayed == agent.simulated < 20


def test_the_oracle_steps_from_a_tool_logs_states_only_if_the_world_keeps_nothing(tmp_path):
    class Pure(Mailer):
        overlaps = True

    class Unknown(Mailer):
        overlaps = False

    log = tmp_path / "log.jsonl"
    nextstate.record(world=Pure, out=log, episodes=60, steps=10)
    [figures] = nextstate.run("oracle", data=log, world=Pure, out=tmp_path / "a").conditions
    assert figures.proper_score.low < 0.4**2 + 0.6**2 < figures.proper_score.high < 0.7
    with pytest.raises(nextstate.NextstateError, match="overlaps = True"):
        nextstate.run("oracle", data=log, world=Unknown, out=tmp_path / "b")
