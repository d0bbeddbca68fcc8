import asyncio
import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from nextstate.models.ledger import account
from nextstate.util.errors import Stopped
from tests.models.helpers import BOTH, ask, ask_all, opened, prompt, rows
from tests.models.stub import Stub
from tests.test_docs import ROOT


def test_a_caller_may_have_an_event_loop_of_its_own_as_a_notebook_does():
    async def cell():
        return ask(stub).text, len(ask_all(stub, rows(5)))

    with Stub() as stub:
        assert asyncio.run(cell()) == ("{}", 5)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks a process with threads.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_ask_after_its_parent_has():
    with Stub() as stub:
        ask(stub, asked=prompt("parent"))
        child = multiprocessing.get_context("fork").Process(target=ask, args=[stub], daemon=True)
        child.start()
        child.join(120)
    assert (child.exitcode, len(stub.requests)) == (0, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks a process with threads.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_use_its_parents_open_model():
    with Stub() as stub, opened(stub, cache=False, timeout=20) as model:
        model.complete(prompt("before"))
        child = multiprocessing.get_context("fork").Process(
            target=model.complete, args=[prompt("child")], daemon=True
        )
        child.start()
        child.join(120)
        model.complete(prompt("after"))
    assert (child.exitcode, len(stub.requests), stub.connections) == (0, 3, 2)


UNCLOSED = """
import sys
from types import SimpleNamespace
from tests.models.helpers import opened, prompt

def replies():
    with opened(SimpleNamespace(url=sys.argv[1])) as model:
        yield model.complete(prompt())

unfinished = replies()
print(next(unfinished).text)
"""


def test_a_program_that_leaves_its_model_open_still_exits():
    with Stub() as stub:
        command = [sys.executable, "-c", UNCLOSED, stub.url]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "{}\n")


IN_THE_BACKGROUND = """
import sys, threading
from types import SimpleNamespace
from tests.models.helpers import ask

def work():
    threading.main_thread().join()
    print(ask(SimpleNamespace(url=sys.argv[1]), sys.argv[2]).text)

threading.Thread(target=work).start()
"""


@pytest.mark.parametrize("spec", BOTH)
def test_a_thread_can_ask_after_the_main_one_has_ended(spec):
    with Stub() as stub:
        url = stub.url.replace("127.0.0.1", "localhost")
        command = [sys.executable, "-c", IN_THE_BACKGROUND, url, spec]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.stdout == "{}\n", done.stderr


def test_threads_that_ask_the_same_at_once_pay_once():
    with (
        Stub(latency=0.2) as stub,
        opened(stub, cache=False) as model,
        ThreadPoolExecutor() as pool,
    ):
        replies = list(pool.map(model.complete, [prompt()] * 4))
    assert (len(stub.requests), sum(not reply.reused for reply in replies)) == (1, 1)


def test_a_reply_is_stored_though_its_caller_never_reads_it(tmp_path):
    options = {"folder": tmp_path, "cache": False, "price": "0,1000000"}
    with Stub(lambda _: '{"a": 1}') as stub:
        with opened(stub, **options) as model:
            replies = model.complete_all(rows(4))
            next(replies)
            while account(tmp_path)[0].cost < 8:
                time.sleep(0.05)
            replies.close()
        assert len(ask_all(stub, rows(4), **options)) == len(stub.requests) == 4


def test_closing_ends_the_requests_in_flight_and_counts_them_as_maybe_billed(tmp_path):
    options = {"folder": tmp_path, "price": "0,1000", "max_tokens": 100}
    with Stub(latency=3600) as stub, ThreadPoolExecutor() as pool:
        with opened(stub, **options) as model:
            waiting = pool.submit(model.complete, prompt())
            while not stub.requests:
                time.sleep(0.05)
        assert waiting.exception(60)
    assert account(tmp_path)[1] == pytest.approx(0.1)


def test_a_refused_connection_is_named_in_the_systems_words():
    with Stub() as gone:
        pass
    with pytest.raises(Stopped, match=r"cannot connect \(Connection refused\)"):
        ask(gone)
