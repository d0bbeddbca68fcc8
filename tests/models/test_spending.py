from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from nextstate.evaluate.runs.folder import open_folder
from nextstate.models.ledger import FILE, Ledger, account, ledger_folders, spent
from nextstate.util.errors import NextstateError, Stopped
from tests.models.helpers import opened, prompt, rows
from tests.models.stub import Stub

# Each reply is as long as its limit allows, and so costs one cent.
A_CENT = {"price": "0,100", "max_tokens": 100, "cache": False}
NAMES = {"openai:simulator": "", "openai:a": "openai:a", "anthropic:b": "anthropic:b"}
CHECK = 0.0001


@pytest.fixture
def stub():
    with Stub(lambda _: "x" * 400, latency=0.005) as stub:
        yield stub


def ask_together(stub, folder, cap, specs=tuple(NAMES)):
    """Each model is asked ten prompts, all at once."""

    def ask(model):
        with suppress(Stopped):
            list(model.complete_all(rows(10)))

    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        models = [stack.enter_context(opened(stub, s, max_cost=cap, **A_CENT)) for s in specs]
        for spec, model in zip(specs, models, strict=True):
            model.attach(folder, NAMES[spec])
        list(pool.map(ask, models))


def test_one_cap_covers_all_models_of_a_run_across_resumes(stub, tmp_path):
    for cap, requests in (0.125, 12), (0.125, 12), (0.205, 20), (1, 30), (1, 30):
        ask_together(stub, tmp_path, cap)
        assert len(stub.requests) == requests
        assert spent(tmp_path).cost == pytest.approx(requests / 100 + len(stub.checks) * CHECK)
    assert len(ledger_folders(tmp_path)) == len(stub.checks) == 3
    assert len({(r.body["model"], r.prompt) for r in stub.requests}) == 30


def test_the_cap_counts_a_model_that_is_not_open_and_what_it_had_in_flight(stub, tmp_path):
    ask_together(stub, tmp_path, 1, ["openai:a"])
    [folder] = ledger_folders(tmp_path)
    killed = Ledger(folder)
    killed.hold("in flight", 0.03)
    killed.close()
    ask_together(stub, tmp_path, 0.155, ["openai:simulator"])
    assert len(stub.requests) == 12
    ask_together(stub, tmp_path, 0.155)
    assert (len(stub.requests), account(tmp_path)[1]) == (12, 0.03)


def test_runs_in_other_folders_have_their_own_caps(stub, tmp_path):
    options = A_CENT | {"max_cost": 0.015}
    with (
        opened(stub, folder=tmp_path / "a", **options) as one,
        opened(stub, folder=tmp_path / "b", **options) as other,
    ):
        assert one.complete(prompt()).text == other.complete(prompt()).text


def test_a_named_models_lost_ledger_is_refused(stub, tmp_path):
    ask_together(stub, tmp_path, 0.05)
    (tmp_path / "episodes.jsonl").write_text("{}\n")
    (ledger_folders(tmp_path)[-1] / FILE).unlink()
    with pytest.raises(NextstateError, match="has lost its"):
        ask_together(stub, tmp_path, 0.05)


def test_a_renewed_run_keeps_every_models_replies(stub, tmp_path):
    for version in 1, 2:
        with open_folder(tmp_path, "run", {"model": {"code": version}}, {}, renews=True):
            ask_together(stub, tmp_path, 1)
    assert len(stub.requests) == 30
