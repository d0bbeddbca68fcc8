import functools
import shutil
import signal
import sys
import threading
from pathlib import Path

import pytest

import nextstate
from tests.envs.own import Lock
from tests.models.stub import Stub
from tests.samples import rows_file

NOISY = """
class Noisy:
    def predict(self, query):
        print("thinking")
        return query.state
"""


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield rows_file(tmp_path)
    sys.modules.pop("mine", None)


def right(summary):
    (figures,) = summary.conditions
    return figures.strict.dynamic.correct, figures.strict.static.correct


@pytest.mark.parametrize(
    "predict", [lambda q: q.state, lambda _: 'Same: {"modified": []}', lambda _: {"modified": []}]
)
def test_a_prediction_is_a_state_a_text_or_a_dict(rows, predict):
    assert right(nextstate.run(predict, data=rows)) == (0, 3)


def test_changing_the_query_in_place_cannot_change_the_truth(rows):
    def vandal(query):
        query.state.objects[0].properties["isOpen"] = False
        return query.state

    assert right(nextstate.run(vandal, data=rows, answer="state")) == (0, 0)
    assert right(nextstate.run(lambda query: query.state, data=rows)) == (0, 3)


def test_a_state_changed_in_place_is_judged_as_changed_in_a_diff_too(rows):
    def switch_on(query):
        for item in query.state.objects:
            if query.action == f"turn on {item.name}":
                item.properties["isOn"] = True
        return query.state

    assert right(nextstate.run(switch_on, data=rows, task="action"))[0] == 2


def test_concurrency_runs_predictions_at_once(rows):
    together = threading.Barrier(4, timeout=30)

    def predict(query):
        together.wait()
        return query.state

    assert right(nextstate.run(predict, data=rows, concurrency=4)) == (0, 3)


@pytest.mark.parametrize(
    ("predict", "message"),
    [
        (lambda _: None, "returned NoneType"),
        (lambda _: 1 / 0, r"ZeroDivisionError.*test_user\.py, line \d+"),
        (lambda query: query.state.replace(objects=["pot"]), "cannot be written as JSON"),
    ],
)
def test_a_faulty_simulator_is_an_error_and_never_a_figure(rows, predict, message):
    with pytest.raises(nextstate.NextstateError, match=message):
        nextstate.run(predict, data=rows)


def test_prints_stay_out_of_the_json_and_an_edit_starts_a_new_run(rows, cli, tmp_path):
    (tmp_path / "mine.py").write_text(NOISY)
    first = cli("run", "py:mine:Noisy", "--data", rows, "--json")
    assert "thinking" in first.err
    (tmp_path / "mine.py").write_text(NOISY + "# edited\n")
    second = cli("run", "py:mine:Noisy", "--data", rows, "--json")
    assert second.json["folder"] != first.json["folder"]


@pytest.mark.parametrize(
    "source",
    [
        "from helping import ANSWER\ndef predict(query): return ANSWER",
        "def predict(query):\n    import helping\n    return helping.ANSWER",
    ],
)
def test_an_edit_to_a_helper_starts_a_new_run(rows, cli, tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    found = []
    for answer in ("{}", "no idea", "no idea"):
        (tmp_path / "helping.py").write_text(f"ANSWER = {answer!r}")
        found.append(cli("run", "py:mine:predict", "--data", rows, "--json"))
    sys.modules.pop("helping")
    assert [each.json["conditions"][0]["unreadable"] for each in found] == [0, 16, 16]
    assert ["reused from this folder" in each.err for each in found] == [False, False, True]


class Says:
    def __init__(self, answer):
        self.answer, self.calls = answer, 0

    def predict(self, query):
        self.calls += 1
        return self.answer


def saying(answer):
    return lambda query: answer


def in_a_notebook(answer):
    exec(f"def predict(query): return {answer!r}", cell := {"__name__": "__notebook__"})
    return cell["predict"]


def by_a_global(answer):
    MOOD["answer"] = answer
    return moody


def moody(query):
    return MOOD["answer"]


def cached(answer):
    return functools.cache(saying(answer))


def with_a_lock(answer):
    simulator = Says(answer)
    simulator.lock = threading.Lock()
    return simulator


MOOD = {}


@pytest.mark.parametrize("make", [Says, saying, in_a_notebook, by_a_global, cached, with_a_lock])
def test_another_simulator_of_the_same_name_never_gets_the_old_figures(rows, tmp_path, make):
    figures = [right(nextstate.run(make(a), data=rows, out=tmp_path / "run")) for a in ("{}", "?")]
    assert figures == [(0, 3), (0, 0)]
    assert len((tmp_path / "run/.replaced-1/answers.jsonl").read_text().splitlines()) == 16


def test_an_object_is_asked_again_unless_its_settings_are_the_same(rows, tmp_path):
    calls = []
    for settings in (None, None, {"checkpoint": 7}, {"checkpoint": 7}, {"checkpoint": 8}):
        simulator = with_a_lock("{}")
        simulator.settings = settings
        nextstate.run(simulator, data=rows, out=tmp_path / "run")
        calls.append(simulator.calls)
    assert calls == [16, 16, 16, 0, 16]


def test_a_program_gets_its_sigterm_once_the_run_is_safe(rows, tmp_path):
    def predict(query):
        signal.raise_signal(signal.SIGTERM)
        return query.state

    def handle(*_):
        kept.append((tmp_path / "run/answers.jsonl").read_text().count("\n"))

    kept, before = [], signal.signal(signal.SIGTERM, handle)
    try:
        nextstate.run(predict, data=rows, out=tmp_path / "run")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert kept == [1]


def test_python_can_give_the_price_that_a_cap_needs(rows, tmp_path):
    with Stub() as stub:
        options = {"base_url": stub.url, "max_cost": 0.01, "price": "1,1", "out": tmp_path / "run"}
        assert "cost cap" in nextstate.run("openai:any", data=rows, **options).stopped


def test_a_module_that_the_caller_imported_is_asked_again(rows, tmp_path, monkeypatch):
    source = "GOOD = True\ndef predict(query):\n    return query.state if GOOD else 'no'\n"
    (tmp_path / "tuned.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    import tuned

    right = []
    for tuned.GOOD in (True, False):
        right.append(
            nextstate.run("py:tuned:predict", data=rows).conditions[0].strict.static.correct
        )
    assert right == [3, 0]


def test_a_world_that_the_simulator_imports_is_known_by_its_file(rows, cli):
    shutil.copy(Path(__file__).parents[2] / "examples/jugs.py", "imported_jugs.py")
    Path("mine.py").write_text("import imported_jugs\ndef predict(query): return '{}'")
    command = "rollout", "py:mine:predict", "--world", "py:imported_jugs:Jugs", "--out", "run"
    assert [cli(*command).status for _ in range(2)] == [0, 0]
    sys.modules.pop("imported_jugs")


@pytest.mark.parametrize("out", [None, "run"])
@pytest.mark.parametrize("given", ["method", "world"])
def test_a_stopped_run_with_an_object_in_memory_pays_for_nothing_twice(rows, cli, given, out):
    def work(**flags):
        flags |= {"base_url": stub.url, "out": out, "concurrency": 1, "price": "1000,0"}
        if given == "world":
            return nextstate.rollout("openai:any", world=Lock(), horizon=6, **flags)
        return nextstate.run("openai:any", data=rows, method=lambda q, ask: ask(q), **flags)

    with Stub(lambda _: "{}") as stub:
        work(dry_run=True)
        assert work(max_cost=1.2 if given == "world" else 12).unfinished()
        paid = len(stub.requests)
        work(dry_run=True)
        assert not work().unfinished()
    prompts = [request.prompt for request in stub.requests]
    assert 0 < paid < len(prompts) == len(set(prompts))
