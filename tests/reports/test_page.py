"""The HTML report, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from nextstate.reports.page import cards, packer
from tests.models.stub import Stub
from tests.reports import planted
from tests.reports.test_tables import FIGURE

pytestmark = pytest.mark.slow


def choose(page, **filters):
    for name, label in filters.items():
        page.locator(f"#answers [name={name}]").select_option(label=label)


def expect_rows(page, *rows):
    expect(page.locator(".answer > .caption")).to_have_text([re.compile(row) for row in rows])


def test_the_tables_and_figure_2_show_the_planted_errors(visit, grid):
    page = visit(grid)
    expect(page.locator(".table-2 tbody tr").first.locator("b")).to_have_text(
        ["53.3", "55.6", "50.0"]
    )
    expect(page.locator(".games tbody tr").first.locator("b")).to_have_text(["60.0", "50.0"])
    for place, (task, expected) in enumerate(FIGURE.items()):
        assert task in page.locator(".figure-2 thead th").nth(place).inner_text()
        drawn = page.locator(f".figure-2 td:nth-of-type({place + 1}) .stack").evaluate_all(
            """bars => Object.fromEntries(bars.map(bar => [bar.dataset.key,
                ["right", "wrong", "unaltered", "unreadable"].map(fate => Math.round(
                    100 * (bar.querySelector(`.${fate}`)?.offsetWidth ?? 0)
                    / bar.firstChild.offsetWidth))]))"""
        )
        assert drawn == expected
    page.locator("#shown").select_option(label="tick/diff/none: planted on world.jsonl")
    expect(page.locator(".games tbody tr").first.locator("b")).to_have_text(["50.0", "80.0"])
    expect(page.locator("#count")).to_contain_text("of 4")


def test_filters_find_the_planted_rows(visit, grid):
    page = visit(grid)
    expect(page.locator("#count")).to_contain_text("of 7")  # The mistakes come first.
    choose(page, game="alpha")
    expect_rows(page, "alpha · row 2", "alpha · row 4", "alpha · row 6")
    choose(page, game="any", verb="wait")
    expect_rows(page, "alpha · row 4", "beta · row 1")
    choose(page, verb="any", key="glow", fate="should change", verdict="any")
    expect_rows(page, "alpha · row 3", "alpha · row 4", "beta · row 1", "gamma · row 2")
    choose(page, fate="was wrong")
    expect_rows(page, "beta · row 1")
    choose(page, key="isOn", fate="was changed without cause")
    expect_rows(page, "alpha · row 6")
    choose(
        page, key="any", fate="should change or was changed", verdict="strict and paper disagree"
    )
    expect_rows(page, "gamma · row 0", "gamma · row 3")
    choose(page, dynamic="static", verdict="right")
    expect_rows(page, "alpha · row 5", "beta · row 3")
    choose(page, condition="any", dynamic="any", verdict="unreadable")
    expect_rows(page, *["beta · row 1"] * 4)
    choose(page, verdict="refused")
    expect(page.locator("#count")).to_have_text("No answer matches.")


def test_a_bar_leads_to_its_mistakes_side_by_side_with_the_truth(visit, grid):
    page = visit(grid)
    page.locator(".stack[data-key=temperature]").last.click()
    expect_rows(page, "alpha · row 4", "beta · row 1")
    card = page.locator(".answer").first
    expect(card.locator("h3")).to_have_text("the tick after wait it")
    true, predicted = card.locator(".is-wrong .true"), card.locator(".is-wrong .predicted")
    expect(true).to_have_text("20 → 30")
    expect(predicted).to_contain_text("20 → 31")
    assert true.bounding_box()["y"] == predicted.bounding_box()["y"]
    for summary in card.locator("summary").all():
        summary.click()
    expect(card.locator("pre")).to_contain_text(['"temperature":31', '"temperature":20'])


def test_pages_turn_across_packed_chunks(visit, grid, monkeypatch):
    monkeypatch.setattr(packer, "CHUNK", 4)
    page = visit(grid)
    choose(page, verdict="any")
    expect(page.locator(".answer")).to_have_count(10)
    page.locator("#next").click()
    expect_rows(page, "beta · row 3", *(f"gamma · row {n}" for n in range(4)))
    expect(page.locator("#next")).to_be_disabled()


def test_nothing_spills_off_a_phone_and_dark_is_dark(visit, grid):
    page = visit(grid)
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".answer")).to_have_count(7)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 27)")


def test_odd_names_and_answers_stay_text(visit, tmp_path):
    page = visit(planted.odd_run(tmp_path / "odd"))
    for number, text in enumerate(planted.ODD_TEXTS):
        page.locator("#shown").select_option(index=number)
        page.locator(".games a").nth(sorted(planted.ODD_TEXTS).index(text)).dispatch_event("click")
        expect(page.locator("#answers .answer h3")).to_have_text(["wait it", f"{text} it"])
        page.locator("#answers .answer summary").first.dispatch_event("click")
        assert page.locator("#answers .answer pre").text_content() == text
        assert page.locator("img, script:not([type])").count() == 0
    expect(page.locator(".accuracy")).to_contain_text(planted.ODD_TEXTS[1])


@pytest.mark.parametrize("answer", ["{}", "so " * 30_000 + "{}"], ids=["short", "long"])
def test_a_model_s_prompt_and_the_end_of_its_answer_are_shown(cli, visit, answer):
    with Stub(lambda _: answer) as stub:
        flags = ("--games", "mix-paint", "--limit", 1, "--base-url", stub.url, "--out", "run")
        cli("run", "openai:any", *flags)
    page = visit("run")
    assert page.locator("#breakdown pre").text_content() == stub.prompts[0]
    page.get_by_text("Raw answer").click()
    shown = page.locator(".answer pre").text_content()
    assert shown.endswith(answer[-100:])
    assert ("characters left out" in shown) == (len(answer) > cards.MAX_TEXT)
