import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import nextstate
from nextstate import NextstateError, Step
from nextstate.api.agents import open_host
from nextstate.util.errors import Stopped
from tests.agents import savings
from tests.models.stub import Stub

FIVE = {"amount": 5}


@pytest.fixture
def log(tmp_path):
    return savings.write_log(tmp_path / "savings.jsonl")


@pytest.fixture
def trace(tmp_path):
    return savings.write_log(tmp_path / "trace.jsonl", with_state=False)


def test_learned_rules_go_on_from_a_variants_start(log, tmp_path):
    nextstate.train(tmp_path / "rules.json", data=log, progress=False)
    with nextstate.open_episode(f"learned:{tmp_path}/rules.json", data=log, variant=3) as episode:
        assert (episode.task, episode.state) == ("Task 3", {"balance": 103})
        assert json.loads(episode.call("deposit", FIVE)) == {"balance": 108}
        assert episode.call("withdraw", {"amount": 119}) == "Error: too little money"
        episode.state["balance"] = 0
        assert episode.state == {"balance": 108}
    with pytest.raises(NextstateError, match="closed"):
        episode.call("deposit", FIVE)


def test_tools_are_inferred_from_the_calls_unless_they_are_given(log):
    with nextstate.open_episode("copy", data=log) as episode:
        assert episode.tools == [
            {"type": "function", "function": {"name": t["name"], "parameters": t["inputSchema"]}}
            for t in savings.SCHEMAS
        ]
        assert (episode.call("deposit", FIVE), episode.state) == ("", {"balance": 100})
    with nextstate.open_episode("copy", data=log, tools=savings.SCHEMAS[:1]) as episode:
        assert [tool["function"]["description"] for tool in episode.tools] == ["Deposit money."]


def test_a_simulator_gets_calls_as_text_if_its_log_has_them_so(log):
    rows = [json.loads(line) for line in log.read_text().splitlines()]
    log.write_text("\n".join(json.dumps(r | {"action": json.dumps(r["action"])}) for r in rows))
    with nextstate.open_episode(lambda q: Step({}, observation=q.action[:18]), data=log) as episode:
        assert episode.call("deposit", FIVE) == '{"name": "deposit"'


def test_a_trace_shows_a_simulator_the_calls_so_far_and_has_no_state(trace):
    def count(query):
        return {"earlier": [turn["observation"] for turn in query.state[1:]]}

    with nextstate.open_episode(count, data=trace, variant=1) as episode:
        first, second = episode.call("deposit", FIVE), episode.call("deposit", FIVE)
        assert (json.loads(first), json.loads(second)) == ({"earlier": []}, {"earlier": [first]})
        assert (episode.task, episode.state) == ("Task 1", None)


@pytest.mark.parametrize("with_state", [True, False])
def test_a_program_keeps_its_state_through_a_crash(sandbox, tmp_path, with_state):
    data, program = savings.write_log(tmp_path / "log.jsonl", with_state), tmp_path / "sim.py"
    program.write_text(savings.PROGRAM)
    with nextstate.open_episode(f"program:{program}", data=data) as episode:
        replies = [episode.call("deposit", {"amount": amount}) for amount in (5, 13, 1)]
    start = 100 if with_state else 0
    assert replies[1] == "Error: the simulator failed on this call."
    assert [json.loads(reply)["balance"] for reply in replies[::2]] == [start + 5, start + 6]


def test_a_program_stays_in_its_sandbox(sandbox, log, tmp_path):
    mark, program = tmp_path / "mark", tmp_path / "sim.py"
    program.write_text(f"def step(state, action):\n    open({str(mark)!r}, 'w')\n")
    with nextstate.open_episode(f"program:{program}", data=log) as episode:
        assert episode.call("deposit", FIVE).startswith("Error")
    assert not mark.exists()


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("steal", FIVE, "unknown tool 'steal'"),
        ("deposit", {}, "'amount' is required"),
        ("deposit", {"amount": "5"}, "must be of type integer"),
        ("deposit", [5], "must be an object"),
        ("deposit", {"amount": float("nan")}, "NaN"),
        ("deposit", FIVE | {"note": "x" * 1_000_000}, "at most 1,000,000 bytes"),
    ],
    ids=range(6),
)
def test_a_bad_call_is_an_error_and_changes_nothing(log, name, arguments, complaint):
    with nextstate.open_episode(savings.simulator, data=log) as episode:
        reply = episode.reply(name, arguments)
        assert reply.error and complaint in reply.text
        assert episode.state == {"balance": 100}


def test_only_the_user_sees_why_a_python_simulator_crashed(log, capsys):
    def crash(query):
        query.state["balance"] = 7
        raise KeyError("the secret")

    with nextstate.open_episode(crash, data=log) as episode:
        assert episode.call("deposit", FIVE) == "Error: the simulator failed on this call."
        assert episode.state == {"balance": 100}
    assert "the secret" in capsys.readouterr().err


def test_nothing_follows_the_end_of_an_episode(log):
    with nextstate.open_episode(lambda q: Step({}, done=True, observation="bye"), data=log) as own:
        assert [own.call("deposit", FIVE) for _ in "12"] == ["bye", "Error: the episode is over."]


def test_a_language_model_keeps_its_cache_and_its_cap(trace):
    with Stub(lambda prompt: '{"balance": 1}') as stub:
        flags = {"data": trace, "base_url": stub.url, "price": "1,1", "no_cache": False}
        flags["tools"] = savings.SCHEMAS
        for _ in range(2):
            with nextstate.open_episode("openai:any", **flags) as episode:
                assert episode.call("deposit", FIVE) == '{"balance": 1}'
        assert len(stub.requests) == 1
        assert "Withdraw money." in stub.prompts[0]
        with (
            nextstate.open_episode("openai:any", max_cost=1e-6, **flags) as episode,
            pytest.raises(Stopped, match="cost cap"),
        ):
            episode.call("withdraw", FIVE)
        assert len(stub.requests) == 1


def test_only_the_oracle_takes_real_steps():
    world = savings.Account()
    with nextstate.open_episode(savings.simulator, world=world, variant=2) as episode:
        assert (episode.call("deposit", FIVE), world.steps) == ('{"balance": 107}', [])
    with nextstate.open_episode("oracle", world=world, variant=2) as episode:
        assert episode.call("deposit", FIVE) == '{"balance": 107}'
    assert world.steps == [{"name": "deposit", "arguments": FIVE}]


def test_episodes_on_threads_keep_to_the_simulators_concurrency(log):
    alone = threading.Lock()

    def careful(query):
        assert alone.acquire(blocking=False)
        threading.Event().wait(0.002)
        alone.release()
        return savings.simulator(query)

    with open_host(careful, data=log) as host, ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda n: host.open(n).call("deposit", FIVE), range(16)))
    assert [json.loads(reply)["balance"] for reply in replies] == list(range(105, 121))


@pytest.mark.parametrize(
    ("simulator", "flags", "complaint"),
    [
        ("copy", {"variant": 30}, "no variant 30, only 0 to 29"),
        ("copy", {"data": None}, "either --data"),
        ("oracle", {}, "Give --world"),
    ],
)
def test_what_cannot_be_opened_is_refused(log, simulator, flags, complaint):
    with pytest.raises(NextstateError, match=complaint):
        nextstate.open_episode(simulator, **{"data": log} | flags)
