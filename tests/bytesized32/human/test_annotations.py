import json
import shutil
import zipfile

import pytest

from nextstate.bytesized32.data import download
from nextstate.bytesized32.human.annotations import Entry, Item
from nextstate.bytesized32.human.scores import cause, ticking_properties
from nextstate.core.formats.objects.state import Object


@pytest.fixture
def data(shared):
    return shared / "bytesized32-sp"


def test_the_published_annotations_give_the_figures_of_the_authors_analysis(cli, shared, data):
    paper = json.loads((shared / "paper-results.json").read_bytes())
    expected = paper["table_4_from_the_published_annotations"]
    scores = cli("human", "annotations", "--data", data, "--json").json
    assert (scores["games"], scores["paper"]) == (expected["games"], paper["table_4"])
    assert len(scores["people"]) == 5
    for who in (*scores["people"], "gpt-4"):
        assert list(scores["published"][who]["by_game"].values()) == expected[who]
    assert [scores["published"][who]["mean"] for who in ("people", "gpt-4")] == [65.6, 47.0]
    assert [scores["fair"][who]["mean"] for who in ("people", "gpt-4")] == [74.4, 56.0]
    assert sum(scores["causes"]["people"].values()) == 172


def test_by_default_the_download_is_scored_beside_the_paper_and_with_credit(cli, data, tmp_path):
    cache = download.cache_folder() / f"official-{download.COMMIT[:7]}"
    shutil.copytree(data, cache, copy_function=shutil.copyfile)
    lines = [" ".join(line.split()) for line in cli("human", "annotations").out.splitlines()]
    assert "mean 70.0 63.0 67.0 67.0 61.0 65.6 47.0" in lines
    assert "the paper's Table 4 80 50" in lines
    assert "made by five people, and published by Ruoyao Wang" in lines[-1]


def test_missing_damaged_and_incomplete_files_are_refused(cli, data, tmp_path):
    def refusal():
        result = cli("human", "annotations", "--data", tmp_path)
        assert result.status == 2
        return result.err

    archive, rows = sorted(download.ANNOTATIONS)
    assert "annotation.zip does not exist" in refusal()
    (tmp_path / rows).parent.mkdir(parents=True)
    shutil.copyfile(data / rows, tmp_path / rows)
    (tmp_path / archive).write_bytes((data / archive).read_bytes()[:9999])
    assert "damaged or cut short" in refusal()
    with zipfile.ZipFile(tmp_path / archive, "w") as partial:
        for who in ("gpt-4", "human_annotation_1"):
            partial.writestr(f"{who}/mix-paint/mix-paint_2_annotation.json", "{}")
    assert "gpt-4 has no answer to item 13 of bath-tub" in refusal()


def thing(label, uuid, *held, **properties):
    return Object(f"{label} (ID: {uuid})", uuid, label, properties, tuple(o.name for o in held))


def judged(item, objects, ticking=frozenset()):
    return cause(
        item, tuple(Entry(o.uuid, o.properties, o.contains, o.name) for o in objects), ticking
    )


COAL = thing("coal", 2, power=1)


def region(plant, *others):
    return thing("region", 1, plant), plant, *others


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (region(thing("wind", 9, power=1)), "right"),
        (region(thing("wind", 3, power=1)), "uuid"),
        (region(thing("wind", 2, power=1)), "uuid"),
        (region(thing("wind", 1, power=1)), "uuid"),
        (region(thing("wind", 3, power=1), COAL), "leftover"),
        (region(COAL), "other"),
        (region(thing("wind", 3, power=0.1)), "other"),
        (region(thing("wind", 9, power=0.1), thing("wind", 2, power=1)), "other"),
        ((thing("region", 1), thing("wind", 3, power=1)), "other"),
    ],
)
def test_a_new_object_may_have_any_uuid_but_must_be_right_and_alone(answer, expected):
    item = Item(region(COAL), region(thing("wind", 9, power=1)), region(COAL))
    assert judged(item, answer) == expected


@pytest.mark.parametrize(
    ("degrees", "on", "expected"),
    [(45, True, "right"), (40, True, "tick"), (35, True, "other"), (40, False, "other")],
)
def test_the_tick_may_be_left_out_but_not_got_wrong(degrees, on, expected):
    def bath(degrees, on):
        return thing("water", 1, temperature=degrees), thing("tap", 2, isOn=on)

    turning_on = Item(bath(40, False), bath(45, True), bath(40, False))
    running = Item(bath(45, True), bath(50, True), bath(50, True))
    ticking = ticking_properties([turning_on, running])
    assert ticking == {("water", "temperature")}
    assert judged(turning_on, bath(degrees, on), ticking) == expected
