import csv
import io
import json
import random
import shutil
from pathlib import Path

import pytest

import nextstate
from nextstate.evaluate.transfer.stored import Pair, Played
from nextstate.reports.figures.transfer import gap
from tests.evaluate.transfer.worlds import HERE, Bank, hasty, never_refuses

NASTY = "<script>alert(1)</script><img src=x onerror=alert(2)> \x1b[31m **b** $x$"


@pytest.fixture
def run(tmp_path):
    agents = f"{HERE}:careful,{HERE}:hasty,{HERE}:idle"
    options = {"world": Bank, "variants": 9, "repeats": 2, "progress": False}
    return nextstate.transfer(f"{HERE}:never_refuses", agents=agents, out=tmp_path / "r", **options)


def pairs(variants):
    """From each variant's pairs of a real and a simulated outcome."""

    def played(side, won):
        return Played("agent", 0, 0, side, "finished", won=bool(won))

    return [
        Pair(played("real", real), played("simulated", simulated), str(n))
        for n, own in enumerate(variants)
        for real, simulated in own
    ]


@pytest.mark.parametrize(("variants", "repeats"), [(1, 1), (3, 1), (10, 1), (60, 1), (8, 4)])
@pytest.mark.parametrize(("gain", "loss"), [(0, 0), (0.03, 0), (0.3, 0.02), (0.5, 0.5), (0.9, 0)])
def test_the_gaps_interval_covers_the_true_gap(variants, repeats, gain, loss):
    """A variant flatters the agent, or the opposite, in all of its repeats: the worst case."""
    rng, kinds, weights = random.Random(0), [(0, 1), (1, 0), (1, 1)], [gain, loss, 1 - gain - loss]
    covered = 0
    for _ in range(200):
        found = gap(pairs([pair] * repeats for pair in rng.choices(kinds, weights, k=variants)))
        assert found.low < found.high
        covered += found.low <= gain - loss <= found.high
    assert covered >= 190


def test_repeats_do_not_narrow_the_interval_and_variants_do():
    once, often = gap(pairs([[(1, 1)]] * 10)), gap(pairs([[(1, 1)] * 20] * 10))
    assert once.high == pytest.approx(often.high) == pytest.approx(1 - 0.025**0.1)
    assert gap(pairs([[(1, 1)]] * 100)).high < 0.04


def test_a_report_opens_with_the_verdict_and_has_every_figure(run, cli, written):
    shown = cli("report", run.folder).out
    assert shown.split("\n\n")[1].startswith("Scores do not carry over: 6 of the 36 wins")
    assert "Agreement between repeats" in shown and "And 5 more" in shown
    assert written("md", run.folder).count("insufficient funds") == 6
    assert "false successes" in written("tex", run.folder)
    assert "% won in the simulator" in written("svg", run.folder)
    lines = csv.DictReader(io.StringIO(written("csv", run.folder)))
    own = {line["measure"]: line for line in lines if line["item"] == f"{HERE}:hasty"}
    assert [own[key]["count"] for key in ("real", "simulated", "replayed")] == ["12", "18", "12"]
    assert float(own["gap"]["over_rows_low"]) == run.agents[1].gap.low
    assert cli("report", run.folder, "--json").json["transfers"] == [json.loads(run.to_json())]


def test_load_run_gives_the_summary_and_a_line_an_episode(run):
    stored = nextstate.load_run(run)
    assert stored.summary() == run
    frame = stored.to_pandas()
    assert (len(frame), frame.divergence.sum(), frame.won.sum()) == (108, 6, 66)


@pytest.mark.slow
def test_the_page_plots_the_scores_and_follows_each_false_success(run, visit):
    section = visit(run.folder).locator("#transfer")
    assert section.locator(".verdict").inner_text() == run.verdict
    places = [dot.get_attribute("style") for dot in section.locator(".dots span").all()]
    assert places[1] == "left:66.7%;bottom:100.0%" and len(places) == 3
    cards = section.locator(".false-success")
    assert cards.count() == 6
    replies = cards.first.locator("pre").all_inner_texts()
    assert replies == ["Error: insufficient funds", '{"balance": -1}']


@pytest.mark.slow
def test_text_from_users_and_models_stays_text(tmp_path, visit, cli):
    class Nasty(Bank):
        name = NASTY.replace("\x1b", "")

        def start(self, variant):
            start = super().start(variant)
            return start.replace(task_text=f"{start.task_text} {NASTY}")

    def simulator(query):
        return never_refuses(query).replace(observation=NASTY)

    def agent(episode):
        episode.call("look", {"note": NASTY})
        hasty(episode)
        raise ValueError(NASTY)

    agent.__qualname__ = NASTY
    nextstate.transfer(simulator, world=Nasty, agents=[agent], variants=1, out=tmp_path / "r")
    page = visit(tmp_path / "r")
    assert page.locator("main img, main script").count() == 0
    assert page.locator(".false-success pre").last.inner_text() == NASTY
    assert "\x1b" not in cli("report", tmp_path / "r").out


def test_the_stored_sample_keeps_its_figures_and_its_rows(tmp_path):
    sample = shutil.copytree(Path(__file__).parents[1] / "stored" / "v1-transfer", tmp_path / "r")
    found = nextstate.load_run(sample).summary()
    counts = [(a.episodes, a.real, a.simulated, a.false_successes) for a in found.agents]
    assert (counts, found.divergences) == ([(4, 4, 4, 0), (4, 2, 4, 2)], 2)
    assert found.first_wrong_replies[0].real_reply == "Error: insufficient funds"
    rows = list(nextstate.load_rows(sample / "divergences.jsonl"))
    assert [row.action["arguments"]["amount"] for row in rows] == [20, 29]
