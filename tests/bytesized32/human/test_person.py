import json
import random
import signal
import socket
from contextlib import ExitStack
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from msgspec import structs, to_builtins
from playwright.sync_api import expect

from nextstate import load_rows
from nextstate.core.formats.objects.state import Object
from nextstate.evaluate.one_step.stored import StoredRun
from tests.bytesized32.human.entering import by_hand, chromium, sitting, wrong_answers
from tests.samples import looking, mixing, played, write_rows

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=\"document.title='run'\">"


def written(folder, rows):
    write_rows(folder / "rows.jsonl", [structs.replace(r, state_id=n) for n, r in enumerate(rows)])
    return str(folder / "rows.jsonl")


@pytest.fixture
def start(tmp_path):
    """Starts the real command on some rows, and gives the process and the page's address."""

    def begin(rows, *flags, name="ada"):
        written(tmp_path, rows)
        return started.enter_context(sitting(tmp_path, "rows.jsonl", *flags, name=name))

    with ExitStack() as started:
        yield begin


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)  # A busy machine is slow, not wrong.
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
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


def resizes_a_table(row):
    def tables(state):
        properties = ((o.uuid, *item) for o in state.objects for item in o.properties.items())
        return {(uuid, key): set(table) for uuid, key, table in properties if type(table) is dict}

    before, after = tables(row.before), tables(row.acted)
    return any(before[place] != after[place] for place in before.keys() & after.keys())


@pytest.mark.parametrize(("source", "task"), [("official", "action"), ("builtin", "full")])
def test_the_true_state_is_judged_right(source, task, page, tmp_path, request):
    official = source == "official"
    rows = load_rows(request.getfixturevalue("shared") / "bytesized32-sp" if official else source)
    tables = list(filter(resizes_a_table, rows))
    assert {1263, 1638} <= {row.state_id for row in tables} if official else tables
    spread = random.Random(0).sample([row for row in rows if row.dynamic(task)], 20)
    data = written(tmp_path, tables + spread)
    assert wrong_answers(page, tmp_path, data, task) == (len(tables) + 20, [])


def test_entries_of_a_table_are_added_and_removed_with_real_keys(page, tmp_path):
    block, watch, plane = "block (ID: 4)", "stopwatch (ID: 5)", "inclined plane 1 (ID: 2)"
    puts = [f"put {block} on {plane}", f"put {watch} on {plane}"]
    takes = [f"take {block}", f"take {watch}"]
    rows = played("inclined-plane", takes + puts + takes)[2:]
    assert all(map(resizes_a_table, rows))
    assert wrong_answers(page, tmp_path, written(tmp_path, rows), "full", enter=by_hand) == (4, [])


def thing(uuid, *contains, name=None, kind="Thing", **properties):
    return Object(f"t{uuid}" if name is None else name, uuid, kind, properties, contains)


def changing(before, after):
    row = looking()
    before, after = (row.before.replace(objects=each, next_uuid=0) for each in (before, after))
    return structs.replace(row, before=before, acted=after, after=after)


def type_over(box, text):
    box.click()
    box.press("ControlOrMeta+a")
    box.press_sequentially(text)


def test_changes_that_no_game_of_ours_makes_can_be_entered(page, tmp_path):
    awkward = {"": 1, " a": "", "b\n": "12", "c.d": {"": {"e": [1]}, "__proto__": 2}, HOSTILE: 3}
    changes = [
        ([thing(0, a=True, b={"x": 1}, c=1, d={})], [thing(0, a=None, b=2, c={"x": 1})]),
        ([thing(0)], [thing(0, **awkward)]),
        ([thing(0, **awkward)], [thing(0, **{"c.d": {"f": True}})]),
        ([thing(0, "t1"), thing(1)], [thing(0, " x\n", kind=""), thing(1, name=" x\n")]),
        ([thing(0, "t1"), thing(1)], [thing(1, "t0"), thing(0)]),
        ([thing(0, "t1"), thing(1)], [thing(1)]),
        ([thing(3)], [thing(3, "t1"), thing(1, "t90"), thing(90)]),
        ([thing(2**60), thing(2**60 + 1)], [thing(2**60 + 1, a=1), thing(2**60 + 2)]),
        ([thing(0, "t1"), thing(1), thing(2)], [thing(0, "t1"), thing(1), thing(2, "t1")]),
        ([thing(0, "lost")], [thing(0, "t1"), thing(1)]),
        ([], [thing(0)]),
    ]
    rows = [changing(*pair) for pair in changes]
    assert wrong_answers(page, tmp_path, written(tmp_path, rows), "action") == (len(rows), [])


def test_unsent_edits_outlive_a_reload_and_the_tab_but_not_their_question(start, page):
    def edit(tab):
        tab.get_by_label("red paint (ID: 5) color", exact=True).fill("mauve")
        expect(tab.locator("#changes")).to_contain_text("mauve")

    def untouched(count):
        expect(page.locator("#count")).to_have_text(count)
        expect(page.locator("#changes")).to_be_empty()

    rows = [looking()] * 3
    process, url = start(rows)
    with page.context.new_page() as first:
        first.goto(url)
        edit(first)
        first.get_by_label("Copy blue paint").click()
        edits = first.locator("#changes").text_content()
        first.reload()
        expect(first.locator("#changes")).to_have_text(edits)
    page.goto(url)
    expect(page.locator("#changes")).to_have_text(edits)
    page.click("#submit")
    untouched("Question 2 of 3")
    page.reload()
    untouched("Question 2 of 3")
    edit(page)
    process.send_signal(signal.SIGINT)
    process.wait(30)
    page.goto(start(rows, "--port", url.split(":")[2].partition("/")[0], name="bob")[1])
    untouched("Question 1 of 3")
    page.click("#stop")
    expect(page.get_by_text("Stopped for now")).to_be_focused()
    assert page.evaluate("localStorage.length") == 0


def test_unsent_edits_wait_for_the_next_sitting(start, page, tmp_path):
    rows = [looking()] * 2
    process, url = start(rows)
    page.goto(url)
    color = page.get_by_label("red paint (ID: 5) color", exact=True)
    type_over(color, "mauve")
    page.click("#stop")
    expect(page.get_by_text("Your edits to the open question are kept")).to_be_visible()
    assert process.wait(30) == 3

    process, url = start(rows)
    page.goto(url)
    expect(color).to_have_value("mauve")
    with page.expect_response(lambda reply: "teal" in (reply.request.post_data or "")):
        type_over(color, "teal")
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 3

    process, url = start(rows)
    page.goto(url)
    expect(color).to_have_value("teal")
    page.click("#submit")
    expect(page.locator("#count")).to_have_text("Question 2 of 2")
    expect(color).to_have_value("red")
    page.click("#submit")
    assert process.wait(30) == 0
    assert '"teal"' in (tmp_path / "ada" / "answers.jsonl").read_text().replace("\\", "")
    assert not (tmp_path / "ada" / "draft.json").exists()


def test_typing_works_wherever_a_box_is_clicked(start, page):
    page.goto(start([looking()])[1])
    color = page.get_by_label("red paint (ID: 5) color", exact=True)
    color.scroll_into_view_if_needed()
    box = color.bounding_box()
    for offset in range(2, int(box["width"]), 3):
        color.hover(position={"x": offset, "y": box["height"] / 2})
        page.mouse.down()
        page.mouse.up()
        page.keyboard.type("zq", delay=50)
        assert color.input_value().replace("zq", "", 1) == "red" != color.input_value()
        page.click("#reset")


@pytest.mark.parametrize("pause", [0, 300, 1200])
def test_a_holder_is_chosen_by_typing_its_name(start, page, pause):
    page.goto(start(played("boil-water")[:1])[1])
    holder = page.get_by_label("pot (ID: 4) is in")
    holder.focus()
    for keys, name in ("sink", "sink"), ("ss", "sink"), ("Peanut b", "peanut butter"):
        page.keyboard.type(keys, delay=pause)
        expect(page.locator("#changes")).to_contain_text(f"is now in {name} (")
        expect(holder).to_be_focused()
        page.keyboard.press("Escape")


def test_numbers_are_read_as_people_write_them(start, page, tmp_path):
    spellings = {"3.": 3, ".5": 0.5, "04": 4, "+7": 7, "-.5": -0.5, "\N{MINUS SIGN}2": -2}
    spellings |= {"1.E2": 100, "TRUE": True, '"04"': "04"}
    texts = {"a": "04", "b": "1,5", "c": "3.", "d": "TRUE"}
    keys = [f"n{n}" for n in range(len(spellings))]
    before = thing(0, **dict.fromkeys(keys, 9), **texts)
    after = thing(0, **dict(zip(keys, spellings.values(), strict=True)), **texts)
    process, url = start([changing([before], [after])])
    page.goto(url)
    for text in "1,500", "20 degrees", "1.2.3":
        type_over(page.get_by_label("t0 n0", exact=True), text)
        expect(page.locator("#error")).to_contain_text("n0 is not a number")
        expect(page.locator("#submit")).to_be_disabled()
    for key, text in zip(keys, spellings, strict=True):
        type_over(page.get_by_label(f"t0 {key}", exact=True), text)
    expect(page.locator("#changes li").nth(1)).to_have_text("t0: n1 9 → 0.5")
    page.click("#submit")
    assert process.wait(30) == 0
    assert [record.errors for record in StoredRun(tmp_path / "ada").records()] == [[]]


def test_a_new_object_is_not_lost_in_a_removed_one(start, page, tmp_path):
    before = [thing(0, "t1"), thing(1, "t2"), thing(2, "t3"), thing(3)]
    process, url = start([changing(before, [thing(0, "t4"), thing(4)])])
    page.goto(url)
    page.get_by_label("Copy t3").click()
    type_over(page.get_by_label("Name of uuid 4"), "t4")
    page.get_by_label("Remove t1", exact=True).click()
    expect(page.locator("#changes li").last).to_have_text("t4 is new, in t0")
    expect(page.get_by_label("t4 is in").locator("option")).to_have_text(["nothing", "t0"])
    page.click("#submit")
    assert process.wait(30) == 0
    assert [record.errors for record in StoredRun(tmp_path / "ada").records()] == [[]]


def test_on_a_phone_a_link_leads_to_the_rules_and_another_back(start, page):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(start(played("boil-water")[:1])[1])
    link, rule = page.get_by_role("link", name="Rules"), page.locator("#rules p").first
    expect(link).to_be_in_viewport(ratio=1)
    page.get_by_label("pot (ID: 4) temperature", exact=True).click()
    place = page.evaluate("scrollY")
    expect(rule).not_to_be_in_viewport()
    link.click()
    expect(rule).to_be_in_viewport(ratio=1)
    page.locator("#rules p:visible").last.scroll_into_view_if_needed()
    back = page.get_by_role("link", name="Back to the objects")
    expect(back).to_be_in_viewport(ratio=1)
    back.click()
    assert page.evaluate("scrollY") == place > 0


def test_a_slow_second_click_does_not_answer_the_next_question(start, page):
    page.clock.install(time=0)
    page.goto(start([looking()] * 3)[1])
    page.get_by_label("red paint (ID: 5) color", exact=True).fill("mauve")
    page.clock.pause_at(3600)
    box = page.locator("#submit").bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.click(*spot)
    expect(page.locator("#count")).to_have_text("Question 2 of 3")
    page.clock.run_for(1500)
    page.mouse.click(*spot)
    page.keyboard.press("Control+Enter")
    assert call(page.url + "question")["answered"] == 1
    page.clock.run_for(500)
    expect(page.locator("#submit")).to_be_enabled()
    expect(page.locator("#count")).to_have_text("Question 2 of 3")
    page.mouse.click(*spot)
    expect(page.locator("#count")).to_have_text("Question 3 of 3")


@pytest.mark.parametrize("width", [1280, 375])
def test_a_new_question_starts_at_the_top_and_is_answered_by_keyboard(width, start, page, tmp_path):
    page.set_viewport_size({"width": width, "height": 500})
    process, url = start(played("boil-water")[:1] * 2)
    page.goto(url)
    page.locator("#objects .switch").last.click()
    page.locator("#rules p:visible").last.scroll_into_view_if_needed()
    page.click("#submit")
    expect(page.get_by_text("Question 2 of 2")).to_be_in_viewport(ratio=1)
    if width > 800:
        expect(page.get_by_role("heading", name="Rules")).to_be_in_viewport()
    expect(page.get_by_role("heading", name="take pot")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    for _ in range(200):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.ariaLabel") == "pot (ID: 4) is in":
            break
    page.keyboard.press("a")
    expect(page.locator("#changes")).to_have_text("pot (ID: 4) is now in agent (ID: 0)")
    page.keyboard.press("Control+Enter")
    assert process.wait(30) == 0
    assert [record.strict for record in StoredRun(tmp_path / "ada").records()] == [False, True]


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
