"""The HTML report of tool logs, in Chromium."""

import uuid

import pytest
from playwright.sync_api import expect

import nextstate
from tests.reports import shop

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("with_state", [False, True], ids=["trace", "states"])
def test_false_successes_come_first_and_paths_are_marked(visit, tmp_path, with_state):
    page = visit(shop.run(tmp_path / "run", with_state, shop.generous).folder)
    expect(page.locator(".tools tbody th").first).to_have_text("refund")
    expect(page.locator("#count")).to_contain_text("of 24")
    first = page.locator(".answer").first
    badges = ["reply: false success", "state: right"]
    expect(first.locator(".badge")).to_have_text(badges if with_state else badges[:1])
    expect(first.locator("h3")).to_contain_text('"sum": 30')
    page.select_option("[name=reply]", "wrong_value")
    expect(first.locator("del")).to_have_text(['"sum": 25'])
    expect(first.locator("ins")).to_have_text(['"sum": 2500'])
    expect(first.locator(".paths li")).to_have_text(["reply/refunded/sum is 2500, should be 25"])
    assert ("dynamic" in page.locator("main").inner_text()) == with_state
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_open_values_are_shown_as_open(visit, tmp_path):
    page = visit(shop.run(tmp_path / "run", False).folder)
    page.locator(".coverage a", has_text="open").click()
    expect(page.locator("#count")).to_contain_text("of 12")
    card = page.locator(".answer").first
    expect(card.locator(".replies u")).to_have_count(2)
    expect(card.locator("del, ins")).to_have_count(0)
    expect(card).to_contain_text("It needs only the right type.")


def test_a_reply_in_words_is_compared_word_by_word_and_stays_text(visit, tmp_path):
    def lie(name, arguments):
        return {"ping": "All is <b>lost</b>", "open": {"<img src=x>": "⟦a⟧"}}.get(name)

    page = visit(shop.run(tmp_path / "run", False, lie).folder)
    page.fill("[name=q]", "lost")
    expect(page.locator("#count")).to_contain_text("of 12")
    expect(page.locator(".answer").first.locator("ins")).to_have_text(["<b>lost</b>"])
    page.fill("[name=q]", "<img")
    expect(page.locator(".answer").first.locator("ins")).to_have_text(['"<img src=x>": "⟦a⟧"'])


def test_two_simulators_differ_on_their_replies(visit, tmp_path):
    runs = shop.run(tmp_path / "a", True), shop.run(tmp_path / "b", True, shop.generous)
    page = visit(*(run.folder for run in runs))
    expect(page.locator("#differences output")).to_contain_text("of 24")
    expect(page.locator("#differences .notes")).to_be_hidden()


@pytest.mark.parametrize("with_state", [False, True], ids=["trace", "states"])
def test_a_rollout_shows_both_replies_and_the_path(visit, tmp_path, with_state):
    data, simulator = shop.write(tmp_path, with_state), shop.simulator(shop.generous)
    nextstate.rollout(simulator, data=data, out=tmp_path / "run", progress=False)
    step = visit("run").locator(".step")
    expect(step.locator(".replies pre")).to_contain_text(['"sum": 25,', '"sum": 2500,'])
    expect(step.locator("li", has_text="reply/refunded/sum is 2500, should be 25")).to_be_visible()


def test_an_open_word_in_a_wrong_text_is_not_marked_as_wrong(visit, tmp_path):
    ids = [str(uuid.uuid5(uuid.NAMESPACE_DNS, name)) for name in ("true", "own")]
    line = {"state": {}, "action": {"name": "pay", "arguments": {}}, "next_state": {}}
    log = [line | {"next_observation": f"Payment {ids[0]} is accepted"}]

    def simulator(query):
        return nextstate.Step({}, observation=f"Payment {ids[1]} is pending")

    nextstate.run(simulator, data=log, out=tmp_path / "run", progress=False)
    card = visit("run").locator(".answer")
    expect(card.locator("ins")).to_have_text(["pending"])
    expect(card.locator(".replies u")).to_have_text(ids)
    expect(card).to_contain_text(f"Here: {ids[0]}")
