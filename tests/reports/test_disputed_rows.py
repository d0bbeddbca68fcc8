"""The rows on which two simulators differ."""

import pytest
from playwright.sync_api import expect

import nextstate
from tests.reports.logs import counting, scored, step


@pytest.mark.slow
def test_copy_does_not_push_out_the_rows_on_which_contenders_differ(visit, tmp_path):
    for name, wrong in ("a", ()), ("b", range(7, 6000, 10)):
        scored(tmp_path / name, counting([n not in wrong for n in range(6000)]))
    nextstate.run("copy", data=tmp_path / "log.jsonl", answer="state", out=tmp_path / "copy")
    section = visit("a", "b", "copy").locator("#differences")
    expect(section.locator("output")).to_contain_text("of 600")
    expect(section.locator(".notes")).to_be_hidden()


def test_a_flipped_row_shows_where_a_long_value_differs(cli, tmp_path):
    true, said = ({"note": "so it goes " * 5000 + word} for word in ("north", "south"))
    for name, answer in ("a", True), ("b", {"state": said}):
        scored(tmp_path / name, [step(1, {"note": ""}, "write", true, answer)])
    shown = cli("compare", "a", "b").out
    assert "⟦north⟧" in shown
    assert "⟦south⟧" in shown
