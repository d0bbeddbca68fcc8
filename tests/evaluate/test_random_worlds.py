"""Random worlds are ranked by a proper score."""

import csv
import json
import math
import random
import uuid
from itertools import count, cycle

import pytest

import nextstate
from nextstate import Step
from nextstate.util.errors import NextstateError
from tests.models.stub import Stub, error


def write(path, rows):
    lines = (json.dumps({"episode": n // 10} | row) for n, row in enumerate(rows))
    path.write_text("\n".join(lines) + "\n")
    return path


def tosses(sides, seed=0):
    sides = random.Random(seed).sample(sides, len(sides))
    return [{"state": {"side": None}, "action": "toss", "next_state": {"side": s}} for s in sides]


def calls(rows):
    """A tool that is busy one time in five, and otherwise makes up an id."""
    rng = random.Random(0)
    for n in random.Random(1).sample(range(rows), rows):
        reply = {"id": str(uuid.UUID(int=rng.getrandbits(128), version=4))}
        yield {
            "state": {"up": True},
            "action": {"name": "send", "arguments": {}},
            "next_state": {"up": True},
            "next_observation": json.dumps({"error": "busy"} if n % 5 == 0 else reply),
        }


@pytest.fixture
def coin(tmp_path):
    return write(tmp_path / "coin.jsonl", tosses(["heads"] * 280 + ["tails"] * 120))


def true_coin(query):
    return [(0.7, Step({"side": "heads"})), (0.3, Step({"side": "tails"}))]


def likelier(query):
    return Step({"side": "heads"})


def drawn_coin(query):
    return Step({"side": "heads" if random.Random(query.sample).random() < 0.7 else "tails"})


def score(simulator, data, **flags):
    return nextstate.run(simulator, data=data, progress=False, **flags).conditions[0].proper_score


def test_the_true_coin_ranks_first(coin, tmp_path, cli):
    true = score(true_coin, coin, out=tmp_path / "true")
    assert true.low < true.value == pytest.approx(0.58) and true.value < true.high
    assert score(likelier, coin, out=tmp_path / "likelier").value == pytest.approx(0.40)
    assert score("copy", coin, out=tmp_path / "copy").value == -1
    compared = cli("compare", "likelier", "true", "copy", "--json").json
    places = compared["rankings"][0]["places"]
    assert [place["folder"] for place in places] == ["true", "likelier", "copy"]
    assert places[0]["rates"]["proper_score"]["over_rows"]["value"] == pytest.approx(0.58)
    assert compared["rankings"][0]["leads"][0]["value"] == pytest.approx(0.18)
    worse = cli("compare", "true", "likelier", "--fail-if-worse")
    assert worse.status == 1 and "proper score" in worse.out
    assert cli("compare", "likelier", "true", "--fail-if-worse").status == 0
    assert cli("score", "true", "--min", "0.57").status == 0
    assert cli("score", "likelier", "--min", "0.57").status == 1


def test_the_report_shows_predicted_beside_observed(coin, tmp_path, cli):
    score(true_coin, coin, out=tmp_path / "true")
    score("copy", coin, out=tmp_path / "copy")
    outcomes = cli("report", "true", "--json").json["conditions"][0]["outcomes"]
    assert [each["predicted"] for each in outcomes] == pytest.approx([0.7, 0.3])
    assert [each["observed"] for each in outcomes] == pytest.approx([0.7, 0.3])
    assert "tails" in cli("report", "true", "copy").out
    for suffix in "html", "md", "csv":
        assert cli("report", "true", "copy", "--out", f"report.{suffix}").status == 0
    assert "Outcomes of" in (tmp_path / "report.html").read_text()
    lines = csv.DictReader((tmp_path / "report.csv").read_text("utf-8-sig").splitlines())
    own = [line for line in lines if line["table"] == "outcomes" and line["simulator"] != "copy"]
    assert [float(line["over_rows"]) for line in own] == pytest.approx([0.7, 0.7, 0.3, 0.3])


def test_the_true_die_ranks_first_and_equal_outcomes_add_up(tmp_path):
    die = write(tmp_path / "die.jsonl", tosses([1, 2, 3, 4, 5, 6] * 20))
    halves = [(1 / 12, Step({"side": side})) for side in [1, 2, 3, 4, 5, 6, 1.0, 2, 3, 4, 5, 6]]
    assert score(lambda query: halves, die).value == pytest.approx(1 / 6)
    assert score(lambda query: Step({"side": 6}), die).value == pytest.approx(-2 / 3)


@pytest.mark.parametrize("samples", [2, 4])
def test_the_estimate_from_samples_is_unbiased(tmp_path, samples):
    """Pairing a sample with itself would take off 0.42 / samples."""
    log = write(tmp_path / "coin.jsonl", tosses(["heads"] * 3500 + ["tails"] * 1500))
    assert score(drawn_coin, log, samples=samples).value == pytest.approx(0.58, abs=0.025)


def test_a_run_is_judged_again_from_its_draws(coin, tmp_path):
    for name, simulator in ("listed", true_coin), ("sampled", drawn_coin):
        first = score(simulator, coin, out=tmp_path / name)
        again = nextstate.score(tmp_path / name)
        assert (again.conditions[0].proper_score, again.changed) == (first, 0)


def test_strict_is_one_draw_for_each_row(coin):
    strict = nextstate.run(true_coin, data=coin).conditions[0].strict
    assert strict.dynamic.accuracy == pytest.approx(0.58, abs=0.06)
    assert nextstate.judge(nextstate.load_rows(coin)[0], true_coin(None)).outcome != "unreadable"


def test_an_unreadable_answer_agrees_with_nothing(coin):
    assert score(lambda query: "no idea", coin).value == 0


@pytest.mark.parametrize(
    "odds", [[0.5, 0.4], [1.5, -0.5], [math.nan, 1], [math.inf], ["1"], [1 / 1001] * 1001]
)
def test_bad_probabilities_are_refused(coin, odds):
    with pytest.raises(NextstateError, match="invalid"):
        score(lambda query: [(p, Step({"side": "heads"})) for p in odds], coin)


def test_replies_agree_whatever_ids_they_make_up(tmp_path):
    log = write(tmp_path / "calls.jsonl", calls(100))

    def sends(query):
        return Step(query.state, observation=json.dumps({"id": str(uuid.uuid4())}))

    def true(query):
        busy = Step(query.state, observation='{"error": "busy"}')
        return [(0.4, sends(query)), (0.4, sends(query)), (0.2, busy)]

    assert score(sends, log).value == pytest.approx(0.6)
    assert score(true, log).value == pytest.approx(0.68)


def test_a_trace_is_random_only_if_said_to_be(tmp_path):
    rows = [
        {"episode": n, "observation": "", "action": "toss", "next_observation": side}
        for n, side in enumerate(["heads"] * 7 + ["tails"] * 3)
    ]
    log = write(tmp_path / "text.jsonl", rows)

    def true(query):
        return [(0.7, "heads"), (0.3, "tails")]

    assert score(true, log) is None
    assert score(true, log, random=True).value == pytest.approx(0.58)


def test_a_program_gets_a_seed_for_each_sample(coin, tmp_path, sandbox):
    program = tmp_path / "coin.py"
    program.write_text(
        "import random\n"
        "def step(state, action):\n"
        "    return {'side': 'heads' if random.random() < 0.7 else 'tails'}\n"
    )
    first, second = (score(f"program:{program}", coin, out=tmp_path / name) for name in "ab")
    assert first == second
    assert first.value == pytest.approx(0.58, abs=0.07)


def test_a_paid_model_is_sampled_only_on_request(tmp_path, cli):
    log = write(tmp_path / "coin.jsonl", tosses(["heads"] * 14 + ["tails"] * 6))
    score(true_coin, log, out=tmp_path / "true")
    score(likelier, log, out=tmp_path / "likelier")
    with Stub(lambda prompt: '{"state": {"side": "heads"}}') as stub:
        run = "run", "openai:any", "--base-url", stub.url, "--data", log, "--answer", "state"
        assert "--random" in cli(*run, "--min", "0.1").err
        assert "temperature" in cli(*run, "--random", "--temperature", "0").err
        [plain] = cli(*run, "--out", "plain", "--json").json["conditions"]
    assert (plain["proper_score"], len(stub.requests)) == (None, 1)
    [ranking] = cli("compare", "plain", "true", "likelier", "--json").json["rankings"]
    assert (len(ranking["places"]), ranking["unscored"]) == (2, ["openai:any"])
    assert "proper score" in cli("compare", "true", "plain", "--fail-if-worse").err
    assert "which plain lacks. Accuracy cannot stand in" in cli("compare", "true", "plain").err


@pytest.mark.parametrize("method", [(), ("--votes", "2")])
def test_samples_are_counted_capped_and_paid_for_once(tmp_path, cli, method):
    log = write(tmp_path / "coin.jsonl", tosses(["heads"] * 7 + ["tails"] * 3))
    requests = 60 if method else 30
    numbers = count(1)

    def fault(request):
        return error(401) if next(numbers) == 12 else None

    with Stub(lambda prompt: '{"state": {"side": "heads"}}', fault=fault) as stub:
        run = "run", "openai:any", "--base-url", stub.url, "--data", log, "--answer", "state"
        run += "--samples", "3", "--price", "1,1", "--out", "run", "--json", *method
        run += "--concurrency", "1"
        assert cli(*run, "--dry-run").json["requests"] == requests
        assert cli(*run, "--max-cost", "0").status != 0
        assert not stub.requests
        assert cli(*run).status != 0
        [result] = cli(*run).json["conditions"]
    assert len(stub.requests) == requests + 1
    assert all(request.body["temperature"] > 0 for request in stub.requests)
    assert result["proper_score"]["value"] == pytest.approx(0.4)
    assert result["usage"]["input_tokens"] == requests * (len(stub.requests[0].prompt) // 4)


def alternating(stub):
    """Makes a model that says heads and tails in turn, and gives the flags that sample it."""
    sides = cycle(["heads", "tails"])
    stub.answer = lambda _: json.dumps({"state": {"side": next(sides)}})
    flags = "--limit", "4", "--samples", "4", "--answer", "state", "--price", "0,1000"
    return *flags, "--max-tokens", "20", "--base-url", stub.url, "--out", "run", "--json"


def test_a_dry_run_after_the_cap_counts_only_the_samples_that_are_still_to_buy(cli, coin, tmp_path):
    with Stub() as stub:
        run = "run", "openai:m", "--data", coin, *alternating(stub), "--concurrency", "1"
        assert cli(*run, "--max-cost", "0.053").status == 3
        paid, files = len(stub.requests), {f: f.read_bytes() for f in (tmp_path / "run").iterdir()}
        assert paid % 4  # It has stopped in the middle of a row.
        left = cli(*run, "--dry-run").json
        assert files == {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
        assert cli(*run).status == 0
    assert left["prompts"] == left["requests"] == 16 - paid == len(stub.requests) - paid


@pytest.mark.parametrize("spec", ["openai:m", "anthropic:m"])
def test_samples_go_in_one_batch_that_is_picked_up_after_a_stop(cli, coin, spec):
    with Stub() as stub:
        run = "run", spec, "--data", coin, *alternating(stub), "--batch"
        stub.batch_fault = lambda method, path: method == "GET" and error(402)
        assert cli(*run).status == 3
        stub.batch_fault = None
        [result] = cli(*run).json["conditions"]
    assert (len(stub.batches), len(stub.requests)) == (1, 16)
    assert result["usage"]["output_tokens"] == 16 * 7
    # Each row has two samples of each side: half are right, and a third of the pairs agree.
    assert result["proper_score"]["value"] == pytest.approx(2 * 1 / 2 - 1 / 3)


def counting(rows, **more):
    return [
        {"state": {"n": n % 10}, "action": "add", "next_state": {"n": n % 10 + 1}} | more
        for n in range(rows)
    ]


SLIP = {"state": {"n": 3}, "action": "add", "next_state": {"n": 9}}
NO_MOVE = {"state": {"n": 0}, "action": "left", "next_state": {"n": 0}}
OTHER_TASK = [row | {"task": "b", "next_state": {"n": 0}} for row in counting(50)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (tosses(["heads", "tails"] * 10), True),
        ([*counting(1000), *tosses(["heads", "tails"] * 4)], True),
        (counting(100), False),
        ([*counting(500), SLIP, SLIP], False),
        ([*counting(50, task="a"), *OTHER_TASK], False),
        (counting(10), None),
        ([*counting(10), *[NO_MOVE] * 100], None),
        ([row for row in calls(50) if "busy" not in row["next_observation"]], None),
    ],
)
def test_what_makes_a_log_random(tmp_path, cli, rows, expected):
    log = write(tmp_path / "log.jsonl", rows)
    assert cli("data", "stats", log, "--json").json["random"] is expected
    assert "Equal inputs have equal" not in cli("data", "stats", log).out or expected is False
    assert (score("copy", log, samples=8) is not None) is (expected is True)


def test_a_log_without_next_states_is_found_random(tmp_path):
    rows = [{"episode": "long", "state": n, "action": "add"} for n in range(400)]
    for n in range(20):
        rows += [{"episode": n, "state": -1, "action": "toss"}, {"episode": n, "state": n % 2}]
    assert score("copy", write(tmp_path / "log.jsonl", rows), out=tmp_path / "run")


def test_a_run_begun_without_a_score_resumes_as_it_began(coin, tmp_path):
    folder = tmp_path / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nextstate.data.log.Log.is_random", lambda *_: False)
        score("copy", coin, out=folder)
    answers = folder / "answers.jsonl"
    answers.write_text("".join(answers.read_text().splitlines(keepends=True)[:100]))
    [result] = nextstate.run("copy", data=coin, out=folder).conditions
    assert (result.failed, result.proper_score) == (0, None)


def true_lake(query):
    lake, at = query.state["map"], query.state["player"]
    outcomes = []
    for slip in -1, 0, 1:
        down, right = [(0, -1), (1, 0), (0, 1), (-1, 0)][(query.action + slip) % 4]
        row = min(max(at["row"] + down, 0), len(lake) - 1)
        col = min(max(at["col"] + right, 0), len(lake[0]) - 1)
        state = {"player": {"row": row, "col": col}, "map": lake}
        outcomes.append((1 / 3, Step(state, int(lake[row][col] == "G"), lake[row][col] in "GH")))
    return outcomes


@pytest.mark.slow
def test_learned_rules_come_near_the_true_frozen_lake(shared, tmp_path, cli):
    train, test = (shared / f"more-worlds/frozenlake-{part}.jsonl.xz" for part in ("train", "test"))
    assert cli("learn", "--data", train, "--out", "rules.json").status == 0
    true = score(true_lake, test).value
    assert true == pytest.approx(0.356, abs=0.001)
    assert score("learned:rules.json", test).value == pytest.approx(true, abs=0.03)
    assert score(lambda query: true_lake(query)[1][1], test).value < 0


@pytest.mark.parametrize("steps", [1, 10])
def test_episodes_that_end_alike_by_chance_are_no_copies(tmp_path, steps):
    rows = tosses(["heads"] * 700 + ["tails"] * 300)
    for n, row in enumerate(rows):
        row["episode"] = n // steps
        if n % steps:
            row["state"] = rows[n - 1]["next_state"]
    true = score(true_coin, write(tmp_path / "coin.jsonl", rows))
    assert 0.5 < true.low < 0.58 < true.high < 0.65
