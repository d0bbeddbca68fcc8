"""The page as a reader uses it: links, search, rankings, paper, a phone and the keyboard."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import nextstate
from tests.models.stub import Stub
from tests.reports import logs, planted
from tests.reports.logs import counting, scored, step
from tests.reports.test_page import choose, expect_rows
from tests.reports.test_ranking import field

pytestmark = pytest.mark.slow

LONG = "hf:AnOrganisationWithALongName/AModelWithAVeryLongName-360M-Instruct"
CUT_OFF = """width => [...document.querySelectorAll(SELECTOR)].filter(cell => {
    const box = cell.getBoundingClientRect(), frame = cell.closest(".scroll");
    const edge = Math.min(width, frame?.getBoundingClientRect().right ?? width);
    return box.width && (box.right > edge + 1 || cell.scrollWidth > cell.clientWidth + 1);
}).map(cell => cell.textContent)"""


def cut_off(page, selector):
    return page.evaluate(CUT_OFF.replace("SELECTOR", repr(selector)), page.viewport_size["width"])


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """A grid, rivals with a cost, a log of text, rollouts and a plan."""
    folder = tmp_path_factory.mktemp("everything")
    planted.run(folder / "grid", name=LONG, task="full,action,tick,score", answer="state,diff")
    rows = {"data": folder / "world.jsonl", "rules": "none"}
    nextstate.run("copy", out=folder / "copy", **rows)
    with Stub(lambda prompt: "{}") as stub:
        paid = {"base_url": stub.url, "price": "10,10", "no_cache": True}
        nextstate.run("openai:paid", out=folder / "paid", **paid, **rows)
    scored(folder / "text", logs.TEXT)
    for name in "copy", "oracle":
        nextstate.rollout(name, games="boil-water", horizon=3, out=folder / f"rollout-{name}")
    nextstate.plan("oracle", games="sweep-floor", out=folder / "plan")
    return folder


def test_the_page_opens_with_the_ranking_and_accuracy_against_cost(visit, everything):
    page = visit(everything)
    first = page.locator("main table").first
    expect(first).to_be_in_viewport()
    expect(first.locator("tbody th")).to_contain_text([f"1. {LONG}", "2a. copy", "2b. openai:paid"])
    chart = page.locator(".cost").first
    expect(chart.locator("h3")).to_have_text("Accuracy against cost")
    best, free, paid = (dot.bounding_box() for dot in chart.locator(".dots span").all())
    best_x, free_x, paid_x = (dot["x"] + dot["width"] / 2 for dot in (best, free, paid))
    assert best_x == pytest.approx(free_x, abs=0.5)
    assert paid_x > free_x + 50
    assert best["y"] < free["y"] == paid["y"]


def test_the_rows_on_which_two_differ_are_side_by_side(visit, tmp_path):
    page = visit(field(tmp_path / "runs", poor=30, good=2, best=0))
    page.get_by_role("link", name="The rows on which they differ").click()
    section = page.locator("#differences")
    expect(section.locator("output")).to_have_text("1\N{EN DASH}2 of 2")
    cards = section.locator(".pair").first.locator(".answer")
    expect(cards.locator(".whose")).to_have_text(["best", "good"])
    expect(cards.locator(".predicted em")).to_have_text(["right", "left unaltered"])
    expect(cards.first).to_be_in_viewport()
    assert cards.first.bounding_box()["y"] == cards.last.bounding_box()["y"]
    section.get_by_label("Right", exact=False).first.select_option(label="poor")
    section.get_by_role("button", name="Next").click()
    page.reload()
    expect(section.locator("output")).to_have_text("11\N{EN DASH}20 of 30")
    section.get_by_label("Correct on the row").select_option(label="only the right one")
    expect(section.locator("output")).to_have_text("No row differs.")


def test_a_sampled_log_keeps_the_rows_that_differ(visit, tmp_path, monkeypatch):
    monkeypatch.setattr("nextstate.reports.page.cards.MOST_OF_A_KIND", 2)
    for name, wrong in ("a", ()), ("b", (11, 23, 35)):
        scored(tmp_path / name, counting([n not in wrong for n in range(50)]))
    rows = visit("a", "b").locator("#differences .answer > .caption a")
    expect(rows).to_have_text([f"row {n}" for n in (11, 11, 23, 23, 35, 35)])


def test_views_filters_and_rows_survive_a_reload_and_the_back_button(visit, grid):
    page = visit(grid)
    page.locator("#shown").select_option(label="tick/diff/none: planted on world.jsonl")
    choose(page, game="alpha")
    choose(page, verdict="right")
    expect(page.locator("#count")).to_contain_text("of 5")
    page.get_by_role("link", name="row 3").click()
    page.reload()
    expect_rows(page, "alpha · row 3")
    expect(page.locator(".answer")).to_be_in_viewport()
    page.go_back()
    page.get_by_role("link", name="Runs").click()
    page.reload()
    expect(page.locator("#runs")).to_be_in_viewport()
    expect(page.locator("#count")).to_contain_text("of 5")
    expect(page.locator("#shown option:checked")).to_contain_text("tick")
    page.go_back()
    page.go_back()
    expect_rows(page, "alpha · row 4", "alpha · row 6")
    expect(page.locator("[name=verdict]")).to_have_value("wrong")


def test_rows_are_found_by_their_text(visit, grid):
    page = visit(grid)
    search = page.get_by_role("searchbox")
    search.press_sequentially("GHOST")
    expect_rows(page, "gamma · row 3")
    page.reload()
    expect(search).to_have_value("GHOST")
    expect_rows(page, "gamma · row 3")
    search.fill('"type":"World"')
    expect_rows(page, "beta · row 2")
    choose(page, verdict="unreadable")
    expect(page.locator("#count")).to_have_text("No answer matches.")
    page.get_by_label("and the states given").check()
    expect_rows(page, "beta · row 1")


@pytest.mark.parametrize("pause", [150, 255, 270, 350])
def test_the_search_keeps_every_letter_and_ignores_a_trailing_space(visit, grid, pause):
    page = visit(grid)
    search = page.get_by_role("searchbox")
    search.click()
    page.keyboard.type("ghost ", delay=pause)
    page.wait_for_url(re.compile(r"q=ghost\+"))
    expect_rows(page, "gamma · row 3")
    expect(search).to_have_value("ghost ")


def test_letters_typed_while_a_search_is_under_way_are_kept(visit, grid):
    page = visit(grid)
    page.evaluate("""addEventListener("hashchange",
        () => document.execCommand("insertText", false, "st"), { once: true, capture: true })""")
    page.get_by_role("searchbox").click()
    page.keyboard.insert_text("gho")
    page.wait_for_url(re.compile("q=ghost"))


def test_a_link_names_the_same_answer_in_a_report_of_other_runs(visit, tmp_path):
    runs = field(tmp_path / "runs", poor=30, good=2, best=0)
    page = visit(runs / "poor", runs / "good")
    pair = page.get_by_role("link", name="The rows on which they differ").get_attribute("href")
    page.locator("#shown").select_option(index=1)
    expect(page.locator("#count")).to_contain_text("of 2")
    page.locator("#answers .answer .caption a").first.click()
    expect(page.locator("#count")).to_contain_text("of 1")
    row, text = page.url, page.locator("#answers .answer").text_content()
    moved = (runs / "good").rename(runs / "moved")
    for folders, found in ([runs / "best", moved, runs / "poor"], True), ([runs / "poor"], False):
        visit(*folders).goto(row)
        page.reload()
        if found:
            expect(page.locator("#answers .answer")).to_have_text([text])
            expect(page.locator("#shown option:checked")).to_contain_text("good")
            page.goto(row.partition("#")[0] + pair)
            expect(page.locator(".pair").first.locator(".whose")).to_have_text(["good", "poor"])
        else:
            expect(page.locator("#count")).to_contain_text("not in this report")


@pytest.mark.parametrize("width", [1280, 360])
def test_a_link_lands_on_its_row_or_its_step(visit, everything, width):
    page = visit(everything / "rollout-oracle")
    page.set_viewport_size({"width": width, "height": 600})
    page.locator(".steps button").nth(2).click()
    expect(page.locator(".step h3")).to_contain_text("Step 3")
    place = page.url
    visit(everything).locator("#answers .answer .caption a").last.click()
    row, step = page.locator("#answers .answer h3"), page.locator("#rollouts2 .step h3")
    for address, target in (page.url, row), (place, step):
        for start in "about:blank", address.partition("#")[0] + "#overview":
            page.goto(start)
            page.goto(address)
            expect(target).to_be_in_viewport(ratio=1)
            assert target.bounding_box()["y"] > page.locator("nav").bounding_box()["height"]
    expect(step).to_contain_text("Step 3")


@pytest.mark.parametrize("menu", ["#shown", "[name=condition]"])
def test_another_simulator_starts_without_filters(visit, tmp_path, menu):
    page = visit(field(tmp_path / "runs", poor=30, good=2))
    page.get_by_role("searchbox").press_sequentially("nowhere")
    expect(page.locator("#count")).to_have_text("No answer matches.")
    label = page.locator("#shown option", has_text="poor").text_content()
    page.locator(menu).select_option(label=label)
    expect(page.locator("#count")).to_contain_text("of 30")
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.locator("#shown option:checked")).to_have_text(label)


def test_a_bar_opens_the_rows_that_it_counts(visit, tmp_path):
    def rows(count, after, said):
        return [step(None, {"a": 0, "b": 0}, "go", after, {"state": said})] * count

    a, b = {"a": 1, "b": 0}, {"a": 0, "b": 1}
    log = rows(4, a, a) + rows(3, b, {"a": 5, "b": 1}) + rows(2, b, {"a": 0, "b": 7})
    log += rows(1, a, {"a": 1, "b": 9})
    page = visit(scored(tmp_path / "run", [row | {"episode": n} for n, row in enumerate(log)]))
    for link, count, verdict in (
        (page.locator(".stack[data-key='/a']"), 5, None),
        (page.locator(".stack[data-key='/b']"), 2, "wrong"),
        (page.get_by_role("link", name="and 3 changed without cause"), 3, "wrong"),
    ):
        link.click()
        expect(page.locator("#count")).to_contain_text(f"of {count}")
        if verdict:
            expect(page.locator(".answer .badge")).to_have_text([verdict] * count)


def test_closed_folds_are_printed_and_closed_again(visit, everything):
    page = visit(everything)
    expect(page.locator("#answers .answer").first).to_be_visible()
    page.emulate_media(media="print")
    expect(page.locator("details:not([open])")).to_have_count(0)
    expect(page.locator("#answers .answer").first.locator("details pre")).to_have_count(2)
    page.emulate_media(media="screen")
    expect(page.locator("#answers details[open]")).to_have_count(0)


def test_the_paper_verdict_is_refused_for_two_runs_of_a_log(cli, tmp_path):
    for name in "ab":
        scored(tmp_path / name, counting([True, name == "a"]))
    done = cli("report", "a", "b", "--verdict", "paper", "--out", "x.html")
    assert done.status == 2
    assert "has no paper verdict" in done.err


def test_each_common_mistake_leads_to_just_its_rows(visit, tmp_path):
    errors = [("turn", "copy")] * 3 + [("wait", "miscount")] * 2 + [("look", "meddle")]
    errors += [("turn", None), ("wait", "garbage"), ("look", "garbage")] + [("take", "x")] * 2
    page = visit(planted.run(tmp_path / "run", {"alpha": errors}))
    wanted = {
        "no prediction: unreadable": 4,
        "turn: isOn, left unaltered": 3,
        "wait: temperature, wrong value": 2,
        "look: isOn, changed without cause": 1,
    }
    expect(page.locator(".mistakes tbody tr")).to_have_text(
        [re.compile(rf"{name}\s+{rows}") for name, rows in wanted.items()]
    )
    for name, rows in wanted.items():
        page.get_by_role("link", name=name).click()
        expect(page.locator(".answer")).to_have_count(rows)
        expect(page.locator(".answer").first).to_be_in_viewport()


def test_odd_text_stays_text_in_links_and_search(visit, tmp_path):
    page = visit(planted.odd_run(tmp_path / "odd") / "0")
    for text in planted.ODD_TEXTS:
        page.locator(".games a").nth(sorted(planted.ODD_TEXTS).index(text)).dispatch_event("click")
        page.get_by_role("searchbox").fill(sought := text.partition("\n")[0])
        page.wait_for_url(re.compile("q="))
        page.reload()
        expect(page.locator(".answer h3")).to_have_text(["wait it", f"{text} it"])
        expect(page.get_by_role("searchbox")).to_have_value(sought)
    page.evaluate("location.hash = '#<img src=x>?game=<img src=x>&page=-1&shown=%&fate=toString'")
    expect(page.locator("#count")).to_have_text("No answer matches.")
    assert page.locator("img, script:not([type])").count() == 0


def test_no_column_is_lost_on_a4(visit, everything):
    page = visit(everything)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})  # 210 mm, less the margins.
    expect(page.locator(".table-2 th", has_text="F_env diff")).to_be_visible()
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert cut_off(page, "th, td") == []


def test_the_headline_figures_fit_a_phone(visit, everything):
    page = visit(everything)
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator(".ranking td b").first).to_be_in_viewport()
    assert cut_off(page, "#overview :is(th, td)") == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_it_works_by_keyboard(visit, grid):
    page = visit(grid)
    expect(page.locator(".answer")).to_have_count(7)

    def tab_to(target):
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail("Tab never reaches it.")

    tab_to(page.get_by_role("link", name="Where it fails"))
    page.keyboard.press("Enter")
    expect(page.locator("#failures")).to_be_focused()
    tab_to(page.get_by_role("link", name="turn: isOn, left unaltered"))
    page.keyboard.press("Enter")
    expect(page.locator("#answers")).to_be_focused()
    expect_rows(page, "alpha · row 2")
    tab_to(page.get_by_text("Raw answer"))
    page.keyboard.press("Enter")
    expect(page.locator(".answer pre")).to_be_visible()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_axe_finds_nothing_serious(visit, everything, scheme, width):
    page = visit(everything)
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    page.locator("#answers summary").last.click()
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []
