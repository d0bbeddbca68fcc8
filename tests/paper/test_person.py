import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from msgspec import structs, to_builtins
from playwright.sync_api import expect, sync_playwright

from nextstate.data.rows import write_rows
from nextstate.evaluate.one_step.stored import StoredRun
from tests.samples import looking, mixing, played

HOSTILE = "<img src=x onerror=\"document.title='run'\">"


@pytest.fixture
def start(tmp_path):
    """Starts the real command on some rows, and gives the process and the page's address."""
    started = []

    def begin(rows, *flags):
        write_rows(
            tmp_path / "rows.jsonl", [structs.replace(r, state_id=n) for n, r in enumerate(rows)]
        )
        command = [sys.executable, "-m", "nextstate", "human", "test", "ada", "--out", "ada"]
        process = subprocess.Popen(
            [*command, "--data", "rows.jsonl", *flags],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        invitation = next(line for line in process.stderr if "http" in line)
        return process, re.search(r"http://127\.0\.0\.1:\S+", invitation)[0]

    yield begin
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(found, None))


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def call(url, body=None):
    data = None if body is None else json.dumps(body).encode()
    try:
        with build_opener(ProxyHandler({})).open(url, data, timeout=30) as response:
            return json.load(response)
    except HTTPError as error:
        return error.code


def test_a_person_edits_states_stops_goes_on_and_gets_an_ordinary_run(start, page, cli, tmp_path):
    def field(label):
        return page.get_by_label(label, exact=True)

    def submit(then):
        page.click("#submit")
        expect(page.get_by_text(then)).to_be_visible()

    boiling, wiring, mixed = played("boil-water"), played("lit-lightbulb")[0], mixing()
    rows = [boiling[0], boiling[-1], wiring, mixed]
    process, url = start(rows, "--task", "full")
    page.goto(url)
    expect(page.locator("#action")).to_have_text("> take pot (ID: 4)")
    expect(page.locator("#rules")).to_contain_text("If X has isMoveable")
    field("pot (ID: 4) is in").select_option(label="agent (ID: 0)")
    page.reload()
    expect(page.locator("#changes")).to_have_text("pot (ID: 4) is now in agent (ID: 0)")
    submit("Question 2 of 4")

    field("water temperature").fill("[")
    expect(page.locator("#submit")).to_be_disabled()
    field("water temperature").fill("120")
    field("pot (ID: 4) temperature").fill("120")
    field("water stateOfMatter").fill("gas")
    field("Name of uuid 7").fill("steam")
    field("progress score").fill("1")
    field("progress gameOver").click()
    field("progress gameWon").click()
    submit("Question 3 of 4")
    page.click("#stop")
    expect(page.get_by_text("Answers saved: 2 of 4")).to_be_visible()
    assert (process.communicate()[0], process.returncode) == ("", 3)

    process, url = start(rows, "--task", "full")
    page.goto(url)
    field("light bulb (ID: 2) connects.terminal2").fill('["red wire (ID: 3)", "terminal1"]')
    field("red wire (ID: 3) connects.terminal1").fill('["light bulb (ID: 2)", "terminal2"]')
    submit("Question 4 of 4")

    page.click("#create")
    field("Remove new object (ID: 8)").click()
    field("Copy red paint (ID: 5)").click()
    field("Name of uuid 8").fill("black paint (ID: 8)")
    for old in ("red paint (ID: 5)", "blue paint (ID: 3)", "yellow paint (ID: 7)"):
        field(f"Remove {old}").click()
    field("black paint (ID: 8) color").fill("black")
    submit("All done")  # The progress is left as it was: a planted mistake.
    assert "human:ada on rows.jsonl" in process.communicate()[0]

    records = list(StoredRun(tmp_path / "ada").records())
    assert [record.errors for record in records[:3]] == [[], [], []]
    assert [error.split()[0] for error in records[3].errors] == ["score", "gameOver", "gameWon"]
    cli("run", "oracle", "--data", "rows.jsonl", "--answer", "state", "--out", "oracle")
    assert "human:ada" in cli("compare", "ada", "oracle").out
    assert "human:ada" in cli("report", "ada").out


def test_odd_values_and_markup_come_back_untouched_and_stay_text(start, page, tmp_path):
    odd = {"a": "12", "b": "", "c": " x", "d": "1\n2", "e": {}, "f": None, "g": "True", "h": "[x"}
    odd |= {"__proto__": {"x": 1.5}, HOSTILE: HOSTILE}
    row = looking()
    room, *others = row.before.objects
    room = structs.replace(room, name=HOSTILE, properties=odd, contains=("no such thing",))
    state = row.before.replace(objects=(room, *others), task_text=HOSTILE)
    process, url = start([structs.replace(row, before=state, acted=state, action=HOSTILE)])
    page.goto(url)
    expect(page.locator("#action")).to_have_text(f"> {HOSTILE}")
    assert page.locator("img").count() == 0
    page.get_by_role("button", name="Nothing changes").click()
    assert process.wait(30) == 0
    assert [record.errors for record in StoredRun(tmp_path / "ada").records()] == [[]]


def test_the_page_never_gets_the_answer_and_takes_one_answer_a_question(start, tmp_path):
    row = mixing()
    process, url = start([row, row], "--rules", "none")
    question = call(url + "question")
    assert "black paint (ID" not in json.dumps(question) and question["rules"] is None
    answer = {key: question[key] for key in ("question", "progress")}
    answer["objects"] = to_builtins(row.acted.objects)
    assert call(url.rsplit("/", 2)[0] + "/answer", answer) == 404
    assert call(url + "answer", answer | {"objects": [{"uuid": 1}]}) == 400
    following = call(url + "answer", answer)
    assert following["answered"] == 1 and following.keys() == question.keys()
    assert [record.strict for record in StoredRun(tmp_path / "ada").records()] == [True]
    assert call(url + "answer", answer) == 409
    process.send_signal(signal.SIGINT)
    assert "Rows unanswered: 1" in process.communicate()[1] and process.returncode == 3


def test_a_busy_port_a_bad_name_and_the_score_task_are_refused(cli, tmp_path):
    write_rows(tmp_path / "rows.jsonl", [looking()])
    with socket.create_server(("127.0.0.1", 0)) as busy:
        flags = ("--data", "rows.jsonl", "--port", busy.getsockname()[1])
        assert "Give another --port" in cli("human", "test", "ada", *flags).err
    assert "printable" in cli("human", "test", "a\x1b[2J").err
    assert "editing a state" in cli("human", "test", "ada", "--task", "score").err
