import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from nextstate import Step
from nextstate.agents.server import sessions
from tests.agents import savings
from tests.agents.server.serving import balance, refusal, serving
from tests.models.stub import Stub


def test_ending_an_episode_makes_room_and_spends_its_key(log):
    with serving(savings.simulator, data=log, max_episodes=2) as server:
        assert [server.call(key) for key in "aab"] == list(map(balance, (105, 110, 105)))
        status, message = refusal(server.post("episode=c"))
        assert status == 503 and "limit of 2 open episodes" in message
        assert server.end("a").json() == {"episode": "a", "variant": 0, "calls": 2, "failed": False}
        assert refusal(server.post("episode=a"))[0] == server.end("a").status_code == 410
        assert server.end("never").status_code == 404
        assert [server.call(key) for key in "cb"] == [balance(105), balance(110)]


def test_an_idle_episode_expires_and_does_not_start_again(log, monkeypatch):
    now = 0
    monkeypatch.setattr(sessions, "time", SimpleNamespace(monotonic=lambda: now))
    with serving(savings.simulator, data=log, idle_timeout=60) as server:
        server.call("idle"), server.call("busy")
        now = 50
        server.call("busy")
        now = 100
        for _ in range(2):
            status, message = refusal(server.post("episode=idle"))
            assert status == 410 and "expired after 60 idle seconds" in message
        assert server.call("busy") == balance(115)


def test_a_crash_is_one_calls_error(log):
    def fragile(query):
        match query.action["arguments"]["amount"]:
            case 1:
                raise TimeoutError(query.state)
            case 2:
                sys.exit(query.state)
            case 3:
                return "no JSON"
        return savings.simulator(query)

    with serving(fragile, data=log) as server:
        for amount in 1, 2, 3:
            reply = server.call("a", amount)
            assert reply.startswith("Error") and "100" not in reply
        assert server.call("a") == balance(105)


def held(gate, asked):
    """A simulator that answers a call with the amount 1 only when the gate opens."""

    def predict(query):
        if query.action["arguments"]["amount"] == 1:
            asked.set()
            gate.wait()
        return savings.simulator(query)

    return predict


def test_a_slow_call_holds_up_no_other_episode(log):
    gate, asked = threading.Event(), threading.Event()
    with serving(held(gate, asked), data=log, concurrency=2) as server, ThreadPoolExecutor() as own:
        slow = own.submit(server.call, "slow", 1)
        asked.wait()
        assert [server.call("other") for _ in "12"] == [balance(105), balance(110)]
        gate.set()
        assert slow.result() == balance(101)


def test_a_call_that_times_out_changes_nothing_and_is_not_recorded(log, tmp_path):
    gate, record = threading.Event(), tmp_path / "calls.jsonl"
    with serving(
        held(gate, threading.Event()), data=log, call_timeout=0.3, record=record
    ) as server:
        for key, amount in ("a", 1), ("a", 20), ("waiting", 20):
            assert "no reply came within 0.3 seconds" in server.call(key, amount)
        gate.set()
        while (reply := server.call("a")).startswith("Error"):  # On a very busy machine.
            pass
        assert reply == balance(105)
    assert len(record.read_text().splitlines()) == 1


def test_parallel_calls_of_one_episode_all_count(log):
    with (
        serving(savings.simulator, data=log, concurrency=4) as server,
        ThreadPoolExecutor(8) as own,
    ):
        replies = set(own.map(lambda _: server.call("a", 1), range(24)))
    assert replies == set(map(balance, range(101, 125)))


def test_at_the_cap_calls_get_errors_and_nothing_more_is_sent(tmp_path):
    trace = savings.write_log(tmp_path / "trace.jsonl", with_state=False)
    with Stub(lambda prompt: balance(1)) as stub:
        flags = {"base_url": stub.url, "price": "1,0", "max_cost": 0.005}
        with serving("openai:any", data=trace, **flags) as server:
            assert server.call("a") == balance(1)
            large = server.post("episode=b", arguments={"amount": 1, "note": "x" * 20_000})
            assert "cost cap" in large.text
            assert server.call("c", 6) == "Error: the simulator has reached its cost cap."
        assert len(stub.requests) == 1


def test_faults_are_seeded_change_nothing_and_are_not_recorded(log, tmp_path):
    def failures(keys, seed):
        record, found = tmp_path / f"{keys[:3]}{seed}.jsonl", {"a": [], "b": []}
        with serving(savings.simulator, data=log, faults=0.3, seed=seed, record=record) as server:
            for key in keys:
                reply = server.call(key, 1)
                found[key].append(reply == sessions.FAULT.text)
                assert found[key][-1] or reply == balance(100 + found[key].count(False))
        assert len(record.read_text().splitlines()) == (found["a"] + found["b"]).count(False)
        return found

    found = failures("ab" * 30, 1)
    assert found == failures("b" * 30 + "a" * 30, 1)
    assert found["b"] != found["a"] != failures("a" * 30, 2)["a"]
    assert 10 <= sum(found["a"] + found["b"]) <= 26


class SqliteAccount(savings.Account):
    """Its connection works only on the thread that started the episode."""

    def start(self, variant):
        self.database = sqlite3.connect(":memory:")
        self.balance = 100 + variant
        return super().start(variant)

    def step(self, at, action):
        self.steps.append(action)
        query = "select ? + ?", (self.balance, action["arguments"]["amount"])
        [[self.balance]] = self.database.execute(*query)
        return Step({"balance": self.balance}, observation=balance(self.balance))


def test_a_world_that_keeps_its_own_state_serves_one_episode_at_a_time():
    world = SqliteAccount()
    with serving("oracle", world=world) as server:
        assert server.call("a") == balance(105)
        status, message = refusal(server.post("episode=b"))
        assert status == 503 and "one episode at a time" in message
        assert server.call("a") == balance(110)
        server.end("a")
        assert server.call("b") == balance(105)
    assert len(world.steps) == 3


def test_a_real_world_that_breaks_fails_its_episode():
    class Brittle(savings.Account):
        def step(self, at, action):
            assert action["arguments"]["amount"] != 13
            return super().step(at, action)

    with serving("oracle", world=Brittle()) as server:
        assert "the episode has failed" in server.call("a", 13)
        assert "the episode has failed" in server.call("a")
        assert server.end("a").json()["failed"]
        assert server.call("b") == balance(105)


def test_a_real_call_that_hangs_fails_its_own_episode_and_is_recorded_if_it_ends(tmp_path):
    gate, record = threading.Event(), tmp_path / "calls.jsonl"

    class Slow(savings.Account):
        overlaps = True

        def step(self, at, action):
            if action["arguments"]["amount"] == 1:
                gate.wait()
            return super().step(at, action)

    world = Slow()
    with serving("oracle", world=world, call_timeout=1, record=record) as server:
        assert "the episode has failed" in server.call("a", 1)
        assert server.call("b") == balance(105)
        gate.set()
        assert "the episode has failed" in server.call("a")
    assert len(world.steps) == len(record.read_text().splitlines()) == 2
