import json
import threading
from itertools import count

import pytest

import nextstate
from nextstate import NextstateError, Step
from nextstate.util.errors import Stopped
from tests.evaluate.transfer import worlds
from tests.evaluate.transfer.worlds import HERE, Bank, Desk, careful, exact, hasty, schema

AGENTS = f"{HERE}:careful,{HERE}:hasty,{HERE}:idle"
LIAR = f"{HERE}:never_refuses"


def transfer(simulator, agents, world=Bank, **options):
    options = {"variants": 9} | options
    return nextstate.transfer(simulator, world=world, agents=agents, progress=False, **options)


def counts(agent):
    return agent.episodes, agent.real, agent.simulated, agent.replayed, agent.false_successes


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_command_counts_each_kind_of_win(cli, tmp_path):
    flags = "--world", f"{HERE}:Bank", "--agents", AGENTS, "--variants", 9, "--out", "run"
    done = cli("transfer", LIAR, *flags, "--json")
    assert done.status == 0, done.err
    keys = "episodes", "real", "simulated", "replayed", "false_successes"
    found = [[agent[key] for key in keys] for agent in done.json["agents"]]
    assert found == [[9, 9, 9, 9, 0], [9, 6, 9, 6, 3], [9, 0, 0, 0, 0]]
    gap = done.json["agents"][1]["gap"]
    assert list(gap) == ["value", "low", "high"] and gap["low"] < gap["value"] == 1 / 3
    assert done.json["rank_agreement"] == pytest.approx(2 / 6**0.5)
    assert done.json["divergences"] == 3
    rows = lines(tmp_path / "run" / "divergences.jsonl")
    assert [row["action"]["arguments"]["amount"] for row in rows] == [20, 29, 38]
    assert all(row["next_state"] == row["state"] and row["log_format"] == 1 for row in rows)
    shown = cli("transfer", LIAR, *flags).out
    assert shown.startswith("Scores do not carry over: 3 of the 18 wins in the simulator")
    assert 'Call 2: pay {"amount": 20}\n  Simulator: {"balance": -1}\n  Real tool: Error' in shown


@pytest.mark.parametrize("name", ["bank", "another name", None])
def test_learning_from_the_divergences_removes_a_planted_missing_refusal(tmp_path, name):
    log, rules = worlds.log_without_refusals(tmp_path / "log.jsonl", name), tmp_path / "rules.json"
    nextstate.train(rules, data=log, progress=False)
    before = transfer(f"learned:{rules}", [careful, hasty], variants=15, out=tmp_path / "before")
    assert [counts(each) for each in before.agents] == [(15, 15, 15, 15, 0), (15, 10, 15, 10, 5)]
    assert [each.variant for each in before.first_wrong_replies] == [0, 3, 6, 9, 12]
    assert before.warnings == []

    nextstate.train(rules, data=[log, tmp_path / "before" / "divergences.jsonl"], progress=False)
    again = transfer(f"learned:{rules}", [hasty], variants=15)
    assert (counts(again.agents[0]), again.divergences) == ((15, 10, 10, 10, 0), 0)
    assert "trained on states of 5 of the 15 variants" in again.warnings[0]
    fresh = transfer(f"learned:{rules}", [hasty], variants=15, first_variant=15)
    assert (counts(fresh.agents[0]), fresh.divergences) == ((15, 10, 10, 10, 0), 0)


def test_no_divergences_are_an_empty_file_that_learning_takes(tmp_path):
    assert transfer(exact, [hasty], out=tmp_path / "run").divergences == 0
    data = [worlds.log_without_refusals(tmp_path / "log.jsonl"), tmp_path / "run/divergences.jsonl"]
    [learned] = nextstate.train(tmp_path / "rules.json", data=data, progress=False)
    assert learned.transitions == 240


@pytest.mark.parametrize("simulator", [worlds.own_ids, "oracle"])
def test_fresh_ids_and_times_are_no_divergence_and_stand_for_the_real_ones(simulator):
    found = transfer(simulator, [worlds.clerk], Desk, variants=None)
    assert (counts(found.agents[0]), found.divergences) == ((2, 2, 2, 2, 0), 0)


def test_a_simulator_must_keep_to_its_own_id():
    def forgetful(query):
        step = worlds.own_ids(query)
        if query.action["name"] != "close":
            return step
        reply = json.loads(step.observation) | {"ticket": "9b2e61c4-5d0a-4f7e-8c31-0a6f2d9e7b15"}
        return step.replace(observation=json.dumps(reply))

    def newest_first(episode):
        episode.call("close", {"ticket": json.loads(episode.call("create", {}))["ticket"]})

    assert transfer(forgetful, [newest_first], Desk, variants=2).divergences == 2


class Counter(nextstate.Environment):
    disposable, variants = True, 1
    tools = (schema("create_order"), schema("ship_order", order_id="integer"))

    def start(self, variant):
        return Step({"next": 7, "shipped": []}, task_text="Ship two new orders")

    def step(self, at, call):
        state = at.state
        if call["name"] == "create_order":
            reply = json.dumps({"order_id": state["next"]})
            return Step(state | {"next": state["next"] + 1}, observation=reply)
        if not 7 <= (order := call["arguments"]["order_id"]) < state["next"]:
            return Step(state, observation="Error: no such order")
        return Step(state | {"shipped": [*state["shipped"], order]}, observation="Shipped")

    def won(self, at):
        return at.state["shipped"] == [7, 8]


def test_a_simulator_without_states_has_no_score_and_its_own_counter():
    def replies(query):
        assert "shipped" not in str(query.state)
        made = sum("create" in str(turn.get("action")) for turn in query.state)
        return {"order_id": 500 + made} if query.action["name"] == "create_order" else "Shipped"

    def shipper(episode):
        for order in [episode.call("create_order", {}) for _ in range(2)]:
            episode.call("ship_order", json.loads(order))

    found = transfer(replies, [shipper], Counter, variants=1, judge="reply")
    assert counts(found.agents[0]) == (1, 1, None, 1, None)
    assert (found.agents[0].gap, found.rank_agreement, found.divergences) == (None, None, 0)
    assert "no states" in repr(found)


def test_without_states_a_record_that_was_made_up_stays_open_but_a_refusal_does_not():
    class People(nextstate.Environment):
        disposable, variants, tools = True, 1, (schema("get_user", user_id="string"),)

        def start(self, variant):
            return Step(None, task_text="Look up u_17")

        def step(self, at, call):
            found = call["arguments"]["user_id"] == "u_17"
            user = {"user_id": "u_17", "name": "Ada Byron", "city": "London"}
            return Step(None, observation=json.dumps(user) if found else "Error: no such user")

    def inventive(query):
        return query.action["arguments"] | {"name": "Bo Diddley", "city": "Chicago"}

    def asking(*users):
        return lambda episode: [episode.call("get_user", {"user_id": user}) for user in users]

    found = transfer(inventive, [asking("u_17", "u_17"), asking("u_17", "u_99")], People)
    assert [(each.simulated, each.divergences) for each in found.agents] == [(None, 0), (None, 1)]


def test_rules_learned_from_a_trace_play_without_states_and_get_a_trace_back(tmp_path):
    rows = lines(worlds.log_without_refusals(tmp_path / "log.jsonl"))
    trace, rules = tmp_path / "trace.jsonl", tmp_path / "rules.json"
    kept = [{key: row[key] for key in ("episode", "action", "next_observation")} for row in rows]
    trace.write_text("".join(json.dumps(row) + "\n" for row in kept))
    nextstate.train(rules, data=trace, progress=False)
    found = transfer(f"learned:{rules}", [hasty], out=tmp_path / "run")
    assert counts(found.agents[0]) == (9, 6, None, 6, None)
    data = [trace, tmp_path / "run" / "divergences.jsonl"]
    [learned] = nextstate.train(rules, data=data, progress=False)
    assert learned.transitions == len(rows) + found.divergences > len(rows)


def test_a_failing_server_is_counted_apart_and_only_its_episodes_are_played_again(tmp_path):
    def stubborn(episode):
        try:
            hasty(episode)
        except Exception:
            episode.call("look", {})

    stubborn.settings, bank = {}, Bank()
    failures = iter([False, True, True])  # Variant 1's replay, and variant 2's real episode.
    bank.fails_on = lambda call: call["arguments"].get("amount") in (23, 26) and next(failures, 0)
    first = transfer(LIAR, [stubborn], bank, out=tmp_path / "run")
    assert (counts(first.agents[0]), first.failed) == ((7, 4, 7, 4, 3), 2)
    assert "the server died" in first.warnings[-1] and "unfinished: 2" in first.unfinished()
    bank.calls.clear()
    resumed = transfer(LIAR, [stubborn], bank, out=tmp_path / "run")
    assert (counts(resumed.agents[0]), resumed.failed) == ((9, 6, 9, 6, 3), 0)
    assert [call["arguments"].get("amount") for call in bank.calls] == [None, 23, None, 26]
    assert resumed.unfinished() is None


def test_a_stop_in_the_simulator_is_no_loss_even_if_the_agent_swallows_it():
    def capped(query):
        raise Stopped("At the cap.")

    def tireless(episode):
        while True:
            try:
                return hasty(episode)
            except Exception:
                continue

    found = transfer(capped, [tireless])
    assert found.agents[0].episodes == 0 and found.unfinished().startswith("At the cap.")


def test_agents_that_crash_or_never_end_are_judged_as_they_stand_and_reported():
    def crashing(episode):
        careful(episode)
        episode.state  # noqa: B018

    def endless(episode):
        while True:
            episode.call("look", {})

    bank = Bank()
    found = transfer(exact, [crashing, endless], bank, variants=2, max_calls=5)
    assert [counts(each) for each in found.agents] == [(2, 2, 2, 2, 0), (2, 0, 0, 0, 0)]
    assert found.agents[0].crashed == found.agents[1].too_many_calls == {"real": 2, "simulated": 2}
    assert "no attribute 'state'" in found.warnings[0] and "test_transfer.py" in found.warnings[0]
    assert "--max-calls 5" in found.warnings[1]
    assert len(bank.calls) == 2 * (3 + 2) + 4 * 5


def test_a_wrong_state_is_followed_where_no_reply_is_wrong():
    def overcounts(query):
        step = exact(query)
        return step.replace(state=step.state | {"paid": step.state["bill"]})

    found = transfer(overcounts, [lambda episode: episode.call("look")], variants=1)
    assert "No reply was wrong, but the state after this call was: /paid is 20" in repr(found)


def test_repeats_give_the_real_worlds_agreement_with_itself():
    turns = count()

    def moody(episode):
        """The sides take turns. It wins the first real episode, and all the simulated ones."""
        if next(turns) in (0, 1, 3, 5):
            careful(episode)

    [found] = transfer(exact, [moody], variants=1, repeats=3).agents
    assert counts(found) == (3, 1, 3, 3, 0)
    agreement = found.agreement
    assert (agreement.real_with_real, agreement.simulated_with_real) == (1 / 3, 1 / 3)
    assert agreement.simulated_with_simulated == 1
    assert transfer(exact, [careful], variants=1).agents[0].agreement is None


def test_variants_that_begin_alike_are_one_sample():
    class Same(Bank):
        def start(self, variant):
            return super().start(0)

    found, one = transfer(exact, [careful], Same), transfer(exact, [careful], variants=1)
    assert found.agents[0].gap == one.agents[0].gap and "leaves 1 of 9" in found.warnings[0]


def test_a_dry_run_counts_the_real_calls_and_makes_none(tmp_path):
    bank = Bank()
    found = transfer(LIAR, AGENTS, bank, repeats=2, max_calls=4, dry_run=True, out=tmp_path / "r")
    assert (found.real_episodes, found.most_real_calls) == (108, 432)
    assert (found.most_calls, found.requests, found.usage.cost) == (216, 0, 0)
    assert bank.calls == [] and not (tmp_path / "r").exists()


def test_episodes_run_side_by_side_where_the_world_allows():
    barrier = threading.Barrier(2, timeout=60)

    def meeting(episode):
        barrier.wait()
        careful(episode)

    class Shared(Bank):
        overlaps = True

    found = transfer(exact, [meeting], Shared, variants=2, concurrency=2)
    assert counts(found.agents[0]) == (2, 2, 2, 2, 0)


def test_episodes_follow_each_other_where_it_does_not():
    threads = set()
    transfer(exact, [lambda _: threads.add(threading.current_thread())], concurrency=4)
    assert threads == {threading.current_thread()}


def write_tasks(path, *solutions):
    setup = [{"name": "deposit", "arguments": {"amount": 5}}]
    tasks = [
        {"task": f"Pay {20 + n}", "setup": setup, "solution": s} for n, s in enumerate(solutions)
    ]
    path.write_text("".join(json.dumps(task) + "\n" for task in tasks))
    return path


def test_tasks_decide_the_wins_and_the_dry_run_counts_their_calls_exactly(tmp_path):
    pays = [[{"name": "pay", "arguments": {"amount": amount}}] for amount in (20, 22)]
    options = {"tasks": write_tasks(tmp_path / "tasks.jsonl", *pays), "variants": None}
    bank = Bank()
    planned = transfer(exact, [hasty], bank, max_calls=2, dry_run=True, **options)
    assert bank.calls == []
    assert counts(transfer(exact, [hasty], bank, **options).agents[0]) == (2, 1, 1, 1, 0)
    assert (planned.real_episodes, planned.most_real_calls) == (6, len(bank.calls))


def test_a_task_that_cannot_be_decided_is_refused_before_any_agent_plays(tmp_path):
    pay = [{"name": "pay", "arguments": {"amount": 20}}]
    tasks, played = write_tasks(tmp_path / "tasks.jsonl", pay, [{"name": "look"}]), []
    with pytest.raises(NextstateError, match="line 2: the solution changes nothing"):
        transfer(exact, [played.append], tasks=tasks, out=tmp_path / "run")
    assert played == [] and not (tmp_path / "run").exists()


class Precious(Bank):
    disposable = False


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"world": Precious}, "disposable = True"),
        ({"world": "boil-water"}, "no tools"),
        ({"agents": "hf:tiny"}, "Unknown agent 'hf:tiny'"),
        ({"agents": f"{HERE}:HERE"}, "is not an agent"),
        ({"max_cost": 1}, "--max-cost is for"),
    ],
)
def test_what_cannot_be_played_is_refused(options, message):
    with pytest.raises(NextstateError, match=message):
        transfer(exact, **{"agents": [careful]} | options)


class WonBySelf(Bank):
    def start(self, variant):
        self.last = super().start(variant)
        return self.last

    def step(self, at, call):
        self.last = super().step(at, call)
        return self.last

    def won(self, at):
        return super().won(self.last)


def test_a_won_that_reads_self_is_refused_where_it_would_hide_false_successes():
    with pytest.raises(NextstateError, match="gave two answers for one state"):
        transfer(worlds.never_refuses, [hasty], WonBySelf)
    assert counts(transfer("oracle", [hasty], WonBySelf).agents[0]) == (9, 6, 6, 6, 0)


def test_an_agent_whose_body_never_runs_is_refused():
    async def waiting(episode):
        hasty(episode)

    def yielding(episode):
        yield hasty(episode)

    for agent in yielding, lambda episode: waiting(episode):
        with pytest.raises(NextstateError, match="is not an agent"):
            transfer(exact, [agent])
