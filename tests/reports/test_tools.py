"""Reports and comparisons of tool logs, whose replies are judged."""

import csv
import io
import json

import pytest

import nextstate
from tests.reports import shop

both_forms = pytest.mark.parametrize("with_state", [False, True], ids=["trace", "states"])


def counts(rates):
    return {name: (rate.count, rate.n) for name, rate in rates.items()}


@both_forms
def test_known_and_open_replies_stand_beside_the_commonest_reply(tmp_path, with_state):
    run = shop.run(tmp_path / "run", with_state, shop.generous)
    [result] = nextstate.report(run).conditions
    whole = {"whole": (24, 48)} if with_state else {}
    assert counts(result.reply.rates) == whole | {"known": (12, 36), "open": (12, 12)}
    assert counts(result.reply.baseline)["known"] == (13, 36)
    known = result.reply.rates["known"]
    assert known.units == shop.EPISODES
    assert known.over_rows.low < 1 / 3 < known.over_rows.high


@both_forms
def test_the_tool_with_false_successes_comes_first(cli, tmp_path, with_state):
    shop.run(tmp_path / "run", with_state, shop.generous)
    printed = cli("report", "run").out.split("Replies by tool and class")[1].splitlines()
    rule = next(number for number, line in enumerate(printed) if line.startswith("─"))
    header, first = printed[rule - 1].split(), printed[rule + 1].split()
    assert header == ["tool", "false", "success", "wrong", "value", "right", "rows"]
    assert first == ["refund", "12", "12", "\N{EN DASH}", "24"]


@pytest.mark.slow
def test_a_trace_is_not_split_into_dynamic_and_static(cli, written, tmp_path):
    shop.run(tmp_path / "a", False)
    shop.run(tmp_path / "b", False, shop.generous)
    texts = [written(suffix, "a", "b") for suffix in ("md", "csv", "tex", "svg")]
    for text in *texts, cli("report", "a", "--details").out, cli("compare", "a", "b").out:
        assert "known" in text
        assert "dynamic" not in text.lower()
        assert "static" not in text.lower()


def test_the_spreadsheet_has_figures_classes_and_coverage(written, tmp_path):
    shop.run(tmp_path / "run", True, shop.generous)
    lines = csv.DictReader(io.StringIO(written("csv", "run")))
    found = {(x["table"], x["rows"] or x["item"], x["measure"]): x["count"] for x in lines}
    assert found["replies", "whole", "right"] == "24"
    assert found["commonest", "known", "right"] == "13"
    assert found["tools", "refund", "false_success"] == "12"
    assert found["coverage", "refund", "kinds_of_error"] == "1"
    assert ("coverage", "ping", "never_fail") in found


def test_coverage_names_tools_that_never_fail_or_never_occur(written, tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps(shop.SCHEMAS))
    shop.run(tmp_path / "all", False, tools=tmp_path / "tools.json")
    text = written("md", "all")
    assert "Never fail in the log, so no false success can show: open, ping." in text
    assert "never occur in the log: close." in text


def test_a_sample_is_not_called_the_log(written, tmp_path):
    shop.run(tmp_path / "some", False, limit=8)
    text = written("md", "some")
    assert "Never fail in these 8 rows" in text
    assert "in the log" not in text


def test_a_word_of_a_phrase_in_the_call_makes_no_new_kind_of_error():
    log = [
        {"episode": n, "action": {"name": "list", "arguments": {"status": status}}}
        | {"next_observation": reply}
        for n, (status, reply) in enumerate(
            [
                ("in progress", "Error: log in first"),
                ("done", "Error: log in first"),
                ("on hold", "Error: unknown on hold"),
                ("lost", "Error: unknown lost"),
            ]
        )
    ]
    [tool] = nextstate.run("copy", data=log, progress=False).conditions[0].reply.tools
    assert tool.errors == {"Error log in first": 2, "Error unknown *": 2}


@both_forms
def test_runs_are_ranked_by_their_replies(tmp_path, with_state):
    liar = shop.run(tmp_path / "liar", with_state, shop.generous)
    honest = shop.run(tmp_path / "honest", with_state)
    comparison = nextstate.compare(liar, honest)
    [ranking] = comparison.rankings
    measure = "whole" if with_state else "known"
    assert ranking.measures[0] == measure
    assert [place.folder for place in ranking.places] == [honest.folder, liar.folder]
    assert ranking.places[0].beats == [1]
    assert comparison.pairs[0].measures[measure].gained == len(comparison.pairs[0].flipped) == 24
    assert nextstate.report(liar, honest).rankings == [ranking]


def test_one_that_gives_no_replies_is_never_above_one_that_gives_right_ones(tmp_path):
    log = shop.lines(with_state=True)
    for line in log:  # Most tools return nothing, so silence is mostly right.
        if line["action"]["name"] != "ping":
            del line["next_observation"]
    runs = [
        nextstate.run(shop.simulator(lie), data=log, out=tmp_path / name, progress=False)
        for name, lie in (("silent", shop.silent), ("talking", None))
    ]
    assert runs[0].conditions[0].whole.correct > runs[1].conditions[0].whole.correct
    [ranking] = nextstate.compare(runs).rankings
    assert [(p.folder, p.rank, p.beats) for p in ranking.places] == [
        (runs[1].folder, 1, []),
        (runs[0].folder, 2, []),
    ]
    assert "gives no replies" in repr(nextstate.report(runs[0]))
    assert "A gives no replies" in repr(nextstate.compare(runs))
    assert "significantly better than the rest" not in repr(nextstate.report(runs))
    assert nextstate.compare(runs, fail_if_worse=True).passed()
    assert not nextstate.compare(runs[::-1], fail_if_worse=True).passed()


@pytest.mark.parametrize("flags", [{"judge": "state"}, {"ignore": "sum"}, {"errors": "already"}])
def test_runs_that_were_judged_differently_are_not_ranked_together(tmp_path, flags):
    usual, other = shop.run(tmp_path / "a", True), shop.run(tmp_path / "b", True, **flags)
    with pytest.raises(nextstate.NextstateError, match=f"judged differently.*--{min(flags)}"):
        nextstate.compare(usual, other)
    report = nextstate.report(usual, other)
    assert not report.rankings
    assert "judged differently" in repr(report)
    third = shop.run(tmp_path / "c", True, shop.generous)
    assert "judged differently" in repr(nextstate.compare(usual, other, third))


@both_forms
def test_the_baseline_of_a_rollout_gives_the_commonest_reply(tmp_path, with_state):
    """Nothing changes in the first step, but only one episode has the commonest reply there."""
    data = shop.write(tmp_path, with_state)
    rollout = nextstate.rollout(shop.simulator(), data=data, out=tmp_path / "run", progress=False)
    assert rollout.exact == shop.EPISODES
    assert rollout.copy_by_step[0] == 1 / shop.EPISODES
    assert "each tool's commonest reply" in repr(rollout)
    assert "copy" not in repr(nextstate.report(rollout))


def test_rollouts_that_were_judged_differently_are_not_compared(tmp_path):
    options = {"data": shop.write(tmp_path, True), "progress": False}
    runs = [
        nextstate.rollout(shop.simulator(), out=tmp_path / judge, judge=judge, **options)
        for judge in ("state", "both")
    ]
    with pytest.raises(nextstate.NextstateError, match="judged differently"):
        nextstate.compare(runs)


@both_forms
def test_a_data_frame_has_the_call_both_replies_and_the_class(tmp_path, with_state):
    frame = nextstate.load_run(shop.run(tmp_path / "run", with_state, shop.generous)).to_pandas()
    line = frame[frame.reply_class == "false_success"].iloc[0]
    assert line.tool == "refund"
    assert json.loads(line.action)["arguments"] == {"order": "order-a", "sum": 30}
    assert json.loads(line.true_reply) == {"error": "order-a is refunded already"}
    assert json.loads(line.predicted_reply)["refunded"]["sum"] == 3000


@pytest.mark.parametrize("limit", [None, 400])
@pytest.mark.slow
def test_runs_of_one_task_count_once(shared, tmp_path, limit):
    """The sample has 25 tasks with 4 trials each, which begin in different words."""
    data = shared / "traces/tau-bench-airline.json.xz"
    run = nextstate.run("copy", data=data, limit=limit, out=tmp_path / "run", progress=False)
    unit = nextstate.report(run).conditions[0].unit
    assert unit.name == "tasks"
    assert 20 < unit.count <= 25
