"""Rollouts and plans in reports."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from nextstate.cli.app import main
from nextstate.core.step import Progress
from tests import samples
from tests.evaluate.episodes.simulators import truth
from tests.reports.planted import ODD_TEXTS
from tests.reports.reading import bare, csv_lines, markdown_tables

THIRD = samples.played("boil-water")[2]
SLIPPING, HASTY = (f"py:tests.reports.test_episodes:{name}" for name in ("slipping", "hasty"))


def slipping(query):
    """Right, but for the third step of boil-water's solution."""
    slips = (query.state.objects, query.action) == (THIRD.before.objects, THIRD.action)
    return ODD_TEXTS[1] if slips else truth(query)


def hasty(query):
    """Believes that turning the stove on wins."""
    state = truth(query)
    wins = query.action.startswith("turn on stove")
    return state.replace(progress=Progress(1, True, True)) if wins else state


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played")
    for arguments in (
        f"rollout {SLIPPING} --games boil-water,mix-paint --horizon 4",
        f"plan {HASTY} --games boil-water,lit-lightbulb --budget 200",
    ):
        with pytest.raises(SystemExit) as ended:
            main([*arguments.split(), "--out", str(folder / arguments.split()[0])])
        assert not ended.value.code
    return folder


def exact_by_step(cli, played):
    """One episode fails, at step 3. Random play may leave an episode with no change to count."""
    episodes = cli("report", played, "--json").json["rollouts"][0]["summary"]["episodes"]
    return [1, 1, 1 - 1 / episodes, 1 - 1 / episodes]


def test_tables_and_charts_show_the_planted_slip_and_the_false_win(cli, written, played):
    shares = exact_by_step(cli, played)
    text = written("md", played)
    found = markdown_tables(text)
    assert bare(found["Rollouts: still exactly right"])[0][2:] == [
        "100.0",
        f"{100 * shares[3]:.1f}",
    ]
    assert found["What broke first"][1:] == [["(unreadable)", "1"]]
    assert bare(found["Plans"])[0][:6] == [HASTY, "2", "0", "1", "1", "0.0"]
    assert re.search("boil-water, variant 0: .*turn on stove", text)
    lines = csv_lines(written("csv", played))
    assert [float(n["over_rows"]) for n in lines if n.get("measure") == "exact"] == pytest.approx(
        shares
    )
    texts = set(ElementTree.fromstring(written("svg", played)).itertext())
    assert {f"Rollouts of {SLIPPING}", "Plans that win in the real world"} <= texts


@pytest.mark.slow
def test_the_page_draws_the_curve_and_steps_through_an_episode(cli, visit, played):
    page = visit(played)
    points = page.locator("polyline.exact").get_attribute("points").split()[1:]
    drawn = [1 - float(point.split(",")[1]) / 100 for point in points]
    assert drawn == pytest.approx(exact_by_step(cli, played), abs=1e-3)

    rollout = page.locator("#rollouts .viewer")
    expect(rollout.locator(".step h3")).to_have_text(f"Step 3 {THIRD.action}")
    expect(rollout.locator(".step .badge")).to_have_text("unreadable")
    rollout.get_by_text("Raw answer").click()
    expect(rollout.locator("details pre")).to_have_text(ODD_TEXTS[1])
    rollout.locator("[aria-current]").press("ArrowUp")
    expect(rollout.locator(".step .badge")).to_have_text("exact")
    rollout.locator("select").select_option(label="mix-paint, variant 0, solver: exact")
    expect(rollout.locator(".steps button.good")).to_have_count(4)

    plan = page.locator("#plans .viewer")
    expect(plan.locator(".explanation")).to_contain_text("turn on stove")
    expect(plan.locator(".sides .caption")).to_have_text(["Score 0", "Score 1, won"])
    plan.locator("select").select_option(label="lit-lightbulb, variant 0: no plan")
    expect(plan.locator(".steps button")).to_have_count(0)


@pytest.mark.slow
def test_an_episode_and_its_step_have_a_link(visit, played):
    page = visit(played)
    viewer = page.locator("#rollouts .viewer")
    viewer.locator("select").select_option(label="mix-paint, variant 0, solver: exact")
    expect(viewer.locator(".steps button.good")).to_have_count(4)
    viewer.locator(".steps button").nth(1).click()
    page.reload()
    expect(viewer.locator("option:checked")).to_contain_text("mix-paint, variant 0, solver")
    expect(viewer.locator(".step h3")).to_contain_text("Step 2")
    expect(viewer).to_be_in_viewport()
    page.go_back()
    expect(viewer.locator(".step h3")).to_contain_text("Step 1")
    page.go_back()
    expect(viewer.locator(".step h3")).to_have_text(f"Step 3 {THIRD.action}")
