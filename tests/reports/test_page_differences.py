"""A reader sees what differs in a wrong answer or step, however long or alike the values are."""

import json
import random
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

import nextstate
from tests.reports.logs import scored, step

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent.parent / "stored"


def prose(words, seed=0):
    rng = random.Random(seed)
    return " ".join(
        rng.choices(["the", "old", "lamp", "stands", "by", "a", "red", "wall"], k=words)
    )


LONG = prose(12_000)


def talk(true, said):
    row = {"episode": 1, "observation": "A hall.", "action": "look"}
    return row | {"next_observation": true, "answer": said}


def expect_seen(locator, texts):
    """Each is there, and no box that scrolls hides it."""
    expect(locator).to_have_text(texts)
    hidden = """parts => parts.filter(part => {
        const box = part.getBoundingClientRect();
        const frame = (part.closest("pre") ?? part.closest(".card")).getBoundingClientRect();
        return !box.height || box.bottom > frame.bottom + 1 || box.right > frame.right + 1;
    }).length"""
    assert locator.evaluate_all(hidden) == 0


def write_log(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("words", [10_000, 60_000])
def test_a_long_reply_shows_its_few_wrong_words_on_one_screen(visit, tmp_path, words):
    half = prose(words // 2)
    row = talk(f"North {half} gold {half} open.", f"South {half}\n\ntin {half} shut.")
    card = visit(scored(tmp_path / "run", [row])).locator(".answer")
    ending = "." if words == 10_000 else ""  # A reply that the page cannot hold is an excerpt.
    expect_seen(card.locator("del"), ["North", "gold", "open" + ending])
    expect_seen(card.locator("ins"), ["South", "tin", "shut" + ending])
    assert card.bounding_box()["height"] < 700


def test_a_reply_without_spaces_is_marked_where_it_differs(visit, tmp_path):
    true, said = ("中文" * 1500 + f"门{state}了" + "文中" * 1500 for state in "开关")
    card = visit(scored(tmp_path / "run", [talk(true, said)])).locator(".answer")
    expect_seen(card.locator("del, ins"), ["开", "关"])


def test_the_equal_part_of_a_reply_unfolds(visit, tmp_path):
    text = prose(500)
    true = visit(scored(tmp_path / "run", [talk(f"{text} open", f"{text} shut")])).locator(
        ".replies pre"
    )
    true.first.get_by_role("button", name="equal characters").click()
    expect(true.first).to_have_text(f"{text} open")


def test_a_missing_word_has_a_mark_on_both_sides(visit, tmp_path):
    row = talk("The door is not open.", "The door is open.")
    card = visit(scored(tmp_path / "run", [row])).locator(".answer")
    expect_seen(card.locator("del"), ["not"])
    expect_seen(card.locator("ins"), [""])


def test_a_reply_that_only_looks_right_is_spelt_out(visit, tmp_path):
    rows = [talk("A cat naps.", "A c\u0430t naps."), talk("A cat naps.", "A cat\ufeff naps.")]
    rows[1]["episode"] = 2
    page = visit(scored(tmp_path / "run", rows))
    expect(page.locator(".alike")).to_contain_text([r"c\u0430t should be cat", r"cat\ufeff should"])


@pytest.mark.parametrize(
    ("true", "said", "marks"),
    [
        (f"{LONG} open {LONG}", f"{LONG} shut {LONG}", ["open", "shut"]),
        ("f" * 9000 + "a" + "f" * 9000, "f" * 9000 + "b" + "f" * 9000, ["a", "b"]),
        ("9f2c41d07be35a86", "9f2c41d87be35a86", ["0", "8"]),
        ("red wall", "red wall ", ["wall", "wall␣"]),
        ("red wall", "red\xa0wall", ["red␣wall", r"red\u00a0wall"]),
        ("caf\xe9", "cafe\u0301", [r"caf\u00e9", r"cafe\u0301"]),
        ("cop", "\u0441\u043e\u0440", ["cop", r"\u0441\u043e\u0440"]),
        ({"a": [{"b": f"{LONG} up"}]}, {"a": [{"b": f"{LONG} down"}]}, ["down", "up"]),
    ],
    ids=["middle", "no words", "id", "space", "other space", "accent", "script", "nested"],
)
def test_a_wrong_value_is_marked_where_it_differs(visit, tmp_path, true, said, marks):
    row = step(1, {"note": None}, "write", {"note": true}, {"state": {"note": said}})
    card = visit(scored(tmp_path / "run", [row])).locator(".answer")
    expect_seen(card.locator("mark"), marks)
    assert card.bounding_box()["height"] < 400


@pytest.mark.parametrize(
    ("true", "said", "flags"),
    [
        ([f"says({LONG} yes {LONG})"], [f"says({LONG} no {LONG})"], {}),
        ({"bag": [f"{LONG} yes {LONG}"]}, {"bag": [f"{LONG} no {LONG}"]}, {"unordered": "bag"}),
        ({f"{LONG} yes {LONG}": 1}, {f"{LONG} no {LONG}": 1}, {}),
    ],
    ids=["fact", "item", "key"],
)
def test_what_is_missing_is_told_from_what_took_its_place(visit, tmp_path, true, said, flags):
    before = {"bag": ["old"]} if flags else type(true)()
    page = visit(scored(tmp_path / "run", [step(1, before, "say", true, {"state": said})], **flags))
    expect_seen(page.locator(".answer mark"), ["yes", "no"])


def test_wrong_lines_come_first_and_the_rest_are_counted(visit, tmp_path):
    before, after = ({f"k{n}": value for n in range(300)} for value in (0, 1))
    answers = [after | {"k299": 7}, after | {f"k{n}": 7 for n in range(150, 300)}]
    rows = [step(n, before, "all", after, {"state": said}) for n, said in enumerate(answers)]
    cards = visit(scored(tmp_path / "run", rows)).locator(".answer")
    expect(cards.first.locator("tbody tr").first).to_have_text("/k2990 → 10 → 7wrong value")
    expect(cards.locator("caption")).to_have_text(
        ["and 200 more, of which 0 are wrong", "and 200 more, of which 50 are wrong"]
    )


def test_a_verdict_names_the_first_difference_that_counts(tmp_path):
    row = talk(f"{LONG} open", "\n".join(LONG.split()) + "  shut")
    answers = (scored(tmp_path / "run", [row]) / "answers.jsonl").read_text()
    [error] = json.loads(answers)["errors"]
    assert error == f'reply is …{LONG[-39:]} ⟦shut⟧", should be …{LONG[-39:]} ⟦open⟧"'


def shutting(query):
    """Ends each reply on the wrong word."""
    return f"{query.action} {LONG[:30_000]} shut"


def test_a_step_of_text_shows_the_last_word_and_the_episode_so_far(visit, tmp_path):
    rows = [
        {"episode": 1, "action": f"go{n}", "next_observation": f"go{n} {LONG[:30_000]} open"}
        for n in range(3)
    ]
    rows[0]["observation"] = "You wake up."
    nextstate.rollout(shutting, data=write_log(tmp_path / "log.jsonl", rows), out=tmp_path / "run")
    viewer = visit("run").locator(".viewer")
    expect(viewer.locator(".before pre")).to_have_text("You wake up.")
    viewer.locator(".steps button").nth(2).click()
    expect(viewer.locator(".step h3")).to_have_text("Step 3 go2")
    expect_seen(viewer.locator("del, ins"), ["open", "shut"])
    so_far = viewer.locator(".before pre").text_content()
    assert so_far == "You wake up." + "".join(
        f"\n\n> {row['action']}\n{row['next_observation']}" for row in rows[:2]
    )


def test_a_step_shows_its_start_and_its_difference_and_stores_little(visit, tmp_path):
    states = [
        {"🙂": list(range(2000)), "n": n, "note": f"{LONG[:9000]} open"} | {f"k{n % 3}": n}
        for n in range(41)
    ]
    states[7]["🙂"][1000] = "🙃"
    rows = [
        {"episode": 1, "state": states[n], "action": n + 1, "next_state": states[n + 1]}
        for n in range(40)
    ]

    def simulator(query):
        right = states[query.action]
        return nextstate.Step(
            right | {"note": f"{LONG[:9000]} shut"} if query.action > 5 else right
        )

    log = write_log(tmp_path / "log.jsonl", rows)
    nextstate.rollout(simulator, data=log, horizon=40, out=tmp_path / "run")
    assert (tmp_path / "run" / "episodes.jsonl").stat().st_size < log.stat().st_size / 20
    viewer = visit("run").locator(".viewer")
    expect_seen(viewer.locator(".outcome mark"), ["shut", "open"])
    for number in 0, 7, 8, 39:
        viewer.locator(".steps button").nth(number).click()
        expect(viewer.locator(".step h3")).to_contain_text(f"Step {number + 1} ")
        lines = (f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in states[number].items())
        assert viewer.locator(".before pre").text_content() == "\n".join(lines)
    expect(viewer.locator(".before li mark")).to_have_text(["shut", "open"])


def test_episodes_of_the_first_release_show_what_they_have(visit, tmp_path):
    for name in "rollout", "plan":
        shutil.copytree(STORED / "v1" / name, tmp_path / name)
    page = visit("rollout", "plan")
    expect(page.locator("#rollouts .outcome li").last).to_contain_text("should be")
    expect(page.locator(".before")).to_contain_text(["This folder holds no states."] * 2)
