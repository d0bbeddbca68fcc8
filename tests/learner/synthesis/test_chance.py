"""Learning the odds of outcomes, where equal inputs differ."""

import json
import random
import re
import runpy
from collections import Counter

import pytest

import nextstate
from tests.evaluate.test_random_worlds import SLIP, counting, score, tosses, write


def learn(cli, tmp_path, rows):
    log = write(tmp_path / "log.jsonl", rows)
    learned = cli("learn", "--data", log, "--out", "rules.json", "--json")
    assert learned.status == 0, learned.err
    return log, learned.json["games"][0]["held_out"]


def odds(log):
    """Those of the first row's outcomes, smallest first."""
    with nextstate.open_simulator("learned:rules.json") as simulator:
        return sorted(p for p, _ in simulator.predict(nextstate.load_rows(log)[0].query()))


def shown(cli):
    text = cli("rules", "show", "rules.json").out
    return sorted(map(float, re.findall(r"With probability ([\d.]+):", text)))


def test_a_coin_is_learned_shown_and_exported(cli, tmp_path):
    log, held_out = learn(cli, tmp_path, tosses(["heads"] * 280 + ["tails"] * 120))
    assert odds(log) == pytest.approx([0.3, 0.7], abs=0.01)
    assert shown(cli) == pytest.approx([0.3, 0.7], abs=0.01)
    assert all(own["chance"] and own["correct"] == own["n"] for own in held_out.values())
    assert "chance" in cli("learn", "--data", log, "--out", "again.json").out
    assert score("learned:rules.json", log).value == pytest.approx(0.58, abs=0.005)
    assert cli("rules", "export", "rules.json", "--out", "coin.py").status == 0
    step = runpy.run_path(str(tmp_path / "coin.py"))["step"]
    random.seed(0)
    sides = Counter(step({"side": None}, "toss")[0]["side"] for _ in range(4000))
    assert sides["heads"] / 4000 == pytest.approx(0.7, abs=0.025)


def test_rules_with_chance_serve_a_fallback_and_a_probe(cli, tmp_path):
    log, _ = learn(cli, tmp_path, tosses(["heads"] * 70 + ["tails"] * 30))
    mixed = score("learned:rules.json", log, fallback=lambda query: nextstate.Step({}))
    assert mixed.value == pytest.approx(0.58, abs=0.005)
    assert cli("probe", "learned:rules.json", "--data", log).status == 0


def test_a_die_that_is_added_to_a_total(cli, tmp_path):
    rng = random.Random(0)
    rows = []
    for n in range(1200):
        total = rows[-1]["next_state"]["total"] if n % 10 else 0
        after = {"total": total + rng.randint(1, 6)}
        rows.append({"state": {"total": total}, "action": "roll", "next_state": after})
    log, _ = learn(cli, tmp_path, rows)
    assert odds(log) == pytest.approx([1 / 6] * 6, abs=0.03)
    assert shown(cli) == pytest.approx([1 / 6] * 6, abs=0.03)


def test_a_tool_that_is_busy_one_time_in_five(cli, tmp_path):
    call = {"state": {"up": True}, "action": {"name": "ping", "arguments": {}}}
    replies = random.Random(0).sample([{"error": "busy"}] * 60 + [{"ok": True}] * 240, 300)
    rows = [call | {"next_state": {"up": True}, "next_observation": json.dumps(r)} for r in replies]
    log, _ = learn(cli, tmp_path, rows)
    assert odds(log) == pytest.approx([0.2, 0.8], abs=0.01)
    assert shown(cli) == pytest.approx([0.2, 0.8], abs=0.01)


def test_odds_stay_right_where_one_outcome_has_thousands_of_rows(cli, tmp_path):
    log, _ = learn(cli, tmp_path, tosses(["heads"] * 4500 + ["tails"] * 500))
    assert odds(log) == pytest.approx([0.1, 0.9], abs=0.015)


@pytest.mark.parametrize("slips", [[], [SLIP]])
def test_a_deterministic_log_gains_no_chance(cli, tmp_path, slips):
    _, held_out = learn(cli, tmp_path, [*counting(300), *slips])
    assert not any(own.get("chance") for own in held_out.values())
    assert '"chance"' not in (tmp_path / "rules.json").read_text()
