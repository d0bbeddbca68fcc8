"""The HTML report of logs, in Chromium."""

import random

import pytest
from playwright.sync_api import expect

from tests.models.stub import Stub
from tests.reports import logs, planted
from tests.reports.logs import counting, scored, step
from tests.reports.test_logs import ONLY_OF_GAMES
from tests.reports.test_page import choose, expect_rows

pytestmark = pytest.mark.slow


def expect_changes(card, *lines):
    cells = card.locator(".changes tbody :is(th, td)")
    expect(cells).to_have_text([cell for line in lines for cell in line])


def test_facts(visit, tmp_path):
    page = visit(scored(tmp_path / "run", logs.FACTS))
    page.locator(".stack[data-key=at]").click()
    expect_rows(page, "row 1 · dynamic · episode 1 · reward 0 · not done", "row 5")
    expect_changes(
        page.locator(".answer").first,
        ["at(c)", "added", "no changeleft unaltered"],
        ["at(d)", "no change", "addednot due"],
        ["at(b)", "removed", "removedright"],
    )
    expect(page.locator(".sizes tbody tr")).to_have_count(4)
    assert not ONLY_OF_GAMES.findall(page.locator("main").inner_text())


def test_json_with_an_action_that_is_not_text(visit, tmp_path):
    card = visit(scored(tmp_path / "run", logs.JSON)).locator(".answer")
    expect(card.locator("h3")).to_have_text('{"name": "take", "what": 7}')
    expect_changes(
        card,
        ["/bag", 'null → {"a": 1, "b": 2}', "/bag/b is 3, should be 2wrong value"],
        ["reward", "-1", "0left unaltered"],
        ["done", "true", "falseleft unaltered"],
        ["/y", "no change", "absent → 0not due"],
        ["/x", "1 → 2", "1 → 2right"],
    )
    card.get_by_text("The state given").click()
    expect(card.locator("pre")).to_have_text("x: 1 bag: null")


def test_text_word_by_word_with_the_episode_so_far(visit, tmp_path, monkeypatch):
    monkeypatch.setattr("nextstate.reports.page.cards.MAX_TURNS", 2)
    page = visit(scored(tmp_path / "run", logs.TEXT))
    page.locator(".verbs a", has_text="look").click()
    expect(page.locator(".answer del")).to_have_text(["a red"])
    expect(page.locator(".answer ins")).to_have_text(["the <b>big</b>"])
    expect(page.locator(".replies pre")).to_have_text(
        [logs.TEXT[2]["next_observation"], logs.TEXT[2]["answer"]]
    )
    expect(page.locator(".badge")).to_have_text(["wrong", "word F1 66.7%"])
    page.get_by_text("The episode so far").click()
    expect(page.locator("details pre").nth(0)).to_have_text(
        "[Earlier steps left out: 1; the run folder has them all] > go north No way. > go south "
        "No way."
    )
    assert not ONLY_OF_GAMES.findall(page.locator("main").inner_text())
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_words_that_both_replies_share_are_left_unmarked(visit, tmp_path):
    row = logs.TEXT[0] | {"next_observation": "a b c d e f", "answer": "x b d y e z"}
    page = visit(scored(tmp_path / "run", [row]))
    expect(page.locator(".answer del")).to_have_text(["a", "c", "", "f"])
    expect(page.locator(".answer ins")).to_have_text(["x", "", "y", "z"])


def test_games_and_logs_together(visit, grid, tmp_path):
    page = visit(grid, scored(tmp_path / "run", logs.JSON), "--task", "full")
    choose(page, condition="any", verdict="strict and paper disagree")
    expect_rows(page, "gamma · row 0", "gamma · row 3")
    choose(page, game="log", verdict="right")
    expect(page.locator(".badge")).to_have_text(["right"])
    expect(page.locator("#answers form")).to_contain_text("Path or property")


def test_a_big_log_is_sampled_and_keeps_a_mistake_of_each_kind(visit, tmp_path, monkeypatch):
    monkeypatch.setattr("nextstate.reports.page.cards.MOST_OF_A_KIND", 20)
    rows = [*counting(*[[True, False]] * 300), step("last", {"n": -1}, "rare", {"n": -2}, False)]
    page = visit(scored(tmp_path / "run", rows))
    expect(page.locator("[data-left-out]")).to_contain_text(
        "22 of the 301 wrong answers and 20 of the 300 right ones"
    )
    expect(page.locator(".accuracy b").first).to_have_text("49.9")
    page.locator(".verbs a", has_text="rare").click()
    expect_rows(page, "row 600")


def test_big_states_do_not_make_a_big_page(written, tmp_path, monkeypatch):
    monkeypatch.setattr("nextstate.reports.page.packer.MAX_LOG_TEXT", 300_000)
    states = [{"blob": random.Random(n).randbytes(40_000).hex(), "n": 0} for n in range(40)]
    rows = [step(n, state, "up", state | {"n": 1}, False) for n, state in enumerate(states)]
    text = written("html", scored(tmp_path / "run", rows))
    assert len(text) < 300_000
    assert "5 of the 40 wrong answers" in text


def test_odd_names_stay_text(visit, tmp_path):
    rows = [step(t, {t: t}, t, {t: [t]}, {"state": {t: 1}}, world=t) for t in planted.ODD_TEXTS]
    page = visit(scored(tmp_path / "run", rows))
    expect(page.locator(".answer")).to_have_count(len(rows))
    assert set(page.locator(".answer h3").all_text_contents()) == set(planted.ODD_TEXTS)
    assert page.locator("img, script:not([type])").count() == 0


def test_a_model_s_prompt_is_shown(cli, visit, tmp_path):
    scored(tmp_path / "scored", logs.JSON[:1])
    with Stub(lambda _: "{}") as stub:
        cli("run", "openai:any", "--data", "log.jsonl", "--base-url", stub.url, "--out", "run")
    assert visit("run").locator("#breakdown pre").text_content() == stub.prompts[0]
