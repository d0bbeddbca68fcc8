import sys
import threading

import pytest

import nextstate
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
