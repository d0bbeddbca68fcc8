"""Every expected figure here is worked out from the list in `planted.ERRORS`."""

import re
from xml.etree import ElementTree

import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from nextstate.bytesized32.reports.domain import FIGURE_2
from nextstate.reports.figures.results import gather
from nextstate.reports.figures.sources import find_sources
from nextstate.reports.formats import charts
from nextstate.reports.tables.details import change_charts
from tests.reports import planted
from tests.reports.reading import bare, csv_lines, markdown_tables

NONE = "\N{EN DASH}"
TABLE_2 = "Table 2: the next state, planted on world.jsonl"


@pytest.fixture
def tables(written, grid):
    return lambda *flags: markdown_tables(written("md", grid, *flags))


def test_accuracy_over_rows(tables):
    assert bare(tables()["Accuracy of planted on world.jsonl"]) == [
        ["full/diff/none", "11", "54.5", "4", "50.0"],  # 3+1+2 of 5+3+3; 1+1+0 of 2+1+1
        ["action/diff/none", "7", "57.1", "8", "50.0"],  # 2+1+1 of 3+2+2; 2+1+1 of 4+2+2
        ["tick/diff/none", "4", "50.0", "11", "81.8"],  # 1+0+1 of 2+1+1; 4+3+2 of 5+3+3
        ["score/diff/none", "2", "50.0", "13", "92.3"],  # 1 of 2; 7+3+2 of 7+4+2
        ["copy baseline", "", "0.0", "", "100.0"],
    ]


def test_table_2_is_a_mean_over_games(tables):
    found = tables()[TABLE_2]
    assert found[0][3:] == ["F diff", "F_act diff", "F_env diff"]
    assert bare(found) == [
        ["dynamic", "none", "this run", "53.3", "55.6", "50.0"],
        ["", "", "copy baseline", "0.0", "0.0", "0.0"],
        ["static", "none", "this run", "50.0", "50.0", "82.2"],
        ["", "", "copy baseline", "100.0", "100.0", "100.0"],
    ]


def test_the_paper_verdict_drops_the_new_paint_and_passes_the_ghost(tables):
    found = tables("--verdict", "paper", "--task", "full")
    assert [line[3] for line in bare(found[TABLE_2])] == ["42.2", "0.0", "83.3", "100.0"]
    assert bare(found["Accuracy by game"])[2] == ["gamma", "3", "33.3", "1", "100.0"]


def test_table_2_has_a_column_for_each_form_and_a_line_for_each_source_of_rules(written, tmp_path):
    planted.run(tmp_path / "a", answer="state,diff")
    planted.run(tmp_path / "b", answer="state", rules="builtin")
    found = markdown_tables(written("md", "a", "b", "--verdict", "paper"))[TABLE_2]
    assert found[0][3:] == ["F state", "F diff"]
    assert bare(found)[:3] == [
        ["dynamic", "builtin", "this run", "53.3", NONE],
        ["", "none", "this run", "53.3", "42.2"],
        ["", "any", "copy baseline", "0.0", "0.0"],
    ]


def test_table_3_never_gives_the_pooled_figure_alone(tables):
    assert bare(tables()["Table 3: game progress, planted on world.jsonl"]) == [
        ["none", "this run", "50.0", "91.7", "83.3"],
        ["any", "copy baseline", "0.0", "100.0", "83.3"],
    ]


def test_accuracy_by_game_and_by_verb(tables):
    found = tables("--task", "full")
    assert bare(found["Accuracy by game"]) == [
        ["alpha", "5", "60.0", "2", "50.0"],
        ["beta", "3", "33.3", "1", "100.0"],
        ["gamma", "3", "66.7", "1", "0.0"],
    ]
    assert bare(found["Accuracy by verb"]) == [
        ["look", "0", NONE, "4", "50.0"],
        ["turn", "4", "75.0", "0", NONE],
        ["wait", "4", "50.0", "0", NONE],
        ["mix", "2", "50.0", "0", NONE],
        ["take", "1", "0.0", "0", NONE],
    ]


# Right, wrong value, left unaltered, no prediction.
BY_ACTION = {"isOn": [75, 0, 25, 0], "contains": [50, 0, 50, 0]}
BY_TICK = {"temperature": [50, 25, 0, 25], "glow": [75, 0, 0, 25]}
FIGURE = {"full": BY_ACTION | BY_TICK, "action": BY_ACTION, "tick": BY_TICK}


@pytest.mark.parametrize("task", FIGURE)
def test_figure_2_as_a_table(tables, task):
    found = tables("--task", task)[FIGURE_2]
    shares = {line[0]: [*map(float, line[2:-1]), 0][:4] for line in bare(found)}
    assert shares == FIGURE[task]


def test_figure_2_as_drawn(grid):
    (figure,) = change_charts(gather(find_sources([grid])))
    charts._changes(figure, page := Figure(layout="constrained"))
    names = [label.get_text() for label in page.axes[0].get_yticklabels()]
    keys = page.legends[0].get_patches()
    assert [key.get_label() for key in keys][:3] == ["right", "wrong value", "left unaltered"]
    colours = [to_hex(key.get_facecolor()) for key in keys]
    for axes, (task, expected) in zip(page.axes, FIGURE.items(), strict=True):
        drawn = {}
        for bar in axes.patches:
            widths = drawn.setdefault(names[round(bar.get_center()[1])], [0] * 4)
            widths[colours.index(to_hex(bar.get_facecolor()))] = bar.get_width()
        assert task in axes.get_title()
        assert drawn == expected


def test_error_rates_by_group(tables):
    assert bare(tables("--task", "full")["Error rate by group of properties"]) == [
        ["plain switches", "4", "2", "25.0", "16.7"],
        ["arithmetic", "4", "3", "50.0", "50.0"],
        ["other", "4", "3", "25.0", "33.3"],
        ["contains", "4", "2", "50.0", "50.0"],
    ]


def test_what_the_paper_omits(tables):
    found = tables("--task", "full")
    assert bare(found["Objects created or removed, names and progress"]) == [
        [change, "2", "50.0", "0.0", "50.0", "50.0"]
        for change in ("object created", "object removed", "score", "gameOver", "gameWon")
    ]
    assert bare(found["Changes made where none was due"]) == [
        ["dynamic", "10", "0", "0.0", "0.0"],
        ["static", "4", "2", "50.0", "50.0"],
    ]
    assert bare(found["What was changed without cause"]) == [["isOn", "1"], ["object created", "1"]]
    assert found["No prediction"] == [["asked", "unreadable"], ["15", "1"]]


def test_csv_and_json_hold_the_figures_unrounded(cli, written, grid):
    lines = csv_lines(written("csv", grid, "--task", "full"))

    def line(**wanted):
        (found,) = [each for each in lines if wanted.items() <= each.items()]
        return found

    top = line(table="accuracy", verdict="strict", rows="dynamic")
    assert (top["n"], top["count"], float(top["over_rows"])) == ("11", "6", 6 / 11)
    assert float(top["mean_over_games"]) == pytest.approx(1.6 / 3)
    assert line(table="properties", item="temperature", measure="wrong")["over_rows"] == "0.25"
    assert line(table="by_verb", item="turn", rows="dynamic")["count"] == "3"
    (result,) = cli("report", grid, "--task", "full", "--json").json["conditions"]
    assert result["strict"]["dynamic"]["over_rows"]["low"] == float(top["over_rows_low"])
    assert result["breakdown"]["properties"]["isOn"]["unaltered"] == 1


def test_latex_and_the_terminal_show_the_same_table_2(cli, written, grid):
    line = r"dynamic\W+none\W+this run" + "".join(f" .*?{n}" for n in ("53.3", "55.6", "50.0"))
    assert re.search(line, written("tex", grid))
    assert re.search(line, cli("report", grid).out)


def test_svg_and_pdf_hold_each_chart(written, grid):
    texts = set(ElementTree.fromstring(written("svg", grid)).itertext())
    assert {FIGURE_2, "Accuracy on world.jsonl", "F_env (tick)", "temperature"} <= texts
    pdf = written("pdf", grid)
    assert pdf.startswith("%PDF")
    assert "/Count 2" in pdf
