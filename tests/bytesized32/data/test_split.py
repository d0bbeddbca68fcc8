import json
from collections import Counter

import pytest

import nextstate
from nextstate.bytesized32.data.builtin import stratum
from nextstate.util.errors import NextstateError
from tests.data.support import load, save
from tests.samples import read_rows, transitions


def split(source, parts, **options):
    return nextstate.split(source, out=parts[0].parent, **options)


@pytest.fixture
def parts(tmp_path):
    return tmp_path / "test.jsonl", tmp_path / "train.jsonl"


@pytest.fixture
def repeating(crawled, tmp_path):
    """Every input twice, as when a path passes a state again."""
    rows = [row for row in load(crawled) if row["game"] == "mix-paint"]
    again = [row | {"state_id": row["state_id"] + 10_000} for row in rows]
    return save(tmp_path / "repeating.jsonl", rows + again)


@pytest.mark.parametrize("most", [5, 2])
def test_each_verb_gives_as_many_dynamic_and_static_rows_as_allowed(crawled, parts, most):
    split(crawled, parts, per_verb=most)
    available = Counter(map(stratum, transitions(read_rows(crawled))))
    drawn = Counter(map(stratum, transitions(read_rows(parts[0]))))
    assert drawn == {group: min(count, most) for group, count in available.items()}


def test_every_row_lands_unchanged_in_one_part(crawled, parts):
    counts = split(crawled, parts)
    test, train = (part.read_bytes().splitlines() for part in parts)
    assert sorted(test + train) == sorted(crawled.read_bytes().splitlines())
    assert (counts.test, counts.train, counts.dropped) == (len(test), len(train), 0)


def test_an_indented_array_is_split_into_lines_with_the_users_keys(crawled, parts, tmp_path):
    rows = [row | {"note": "a\nb"} for row in load(crawled)[:30]]
    (tmp_path / "rows.json").write_text(json.dumps(rows, indent=1))
    split(tmp_path / "rows.json", parts)
    assert sorted(load(parts[0]) + load(parts[1]), key=lambda row: row["state_id"]) == rows


def test_the_draw_depends_on_the_seed_and_not_on_the_order(crawled, parts, tmp_path):
    def drawn(source, seed):
        split(source, parts, seed=seed)
        return sorted(parts[0].read_bytes().splitlines())

    backwards = tmp_path / "backwards.jsonl"
    backwards.write_bytes(b"\n".join(crawled.read_bytes().splitlines()[::-1]))
    assert drawn(crawled, 1) == drawn(backwards, 1) != drawn(crawled, 2)


def inputs(path):
    return [(row.before, row.action) for row in read_rows(path)]


def test_test_inputs_in_the_training_part_are_counted_or_dropped(repeating, parts):
    leaky = split(repeating, parts)
    test, train = map(inputs, parts)
    tested, trained = set(test), set(train)
    ticks = {row.acted for row in read_rows(parts[1])}
    assert leaky.seen_inputs == sum(given in trained for given in test) > 0
    assert leaky.seen_tick_inputs == sum(row.acted in ticks for row in read_rows(parts[0])) > 0

    changes = {(row.before, row.after) for row in read_rows(parts[0]) if row.before != row.after}
    apart = [
        (row.before, row.action)
        for row in read_rows(parts[1])
        if (row.before, row.action) not in tested and (row.before, row.after) not in changes
    ]
    clean = split(repeating, parts, disjoint=True)
    assert inputs(parts[0]) == test
    assert inputs(parts[1]) == apart
    assert (clean.seen_inputs, clean.train + clean.dropped) == (0, leaky.train)


def test_unseen_states_also_keeps_the_inputs_of_tick_out(crawled, parts):
    counts = split(crawled, parts, per_verb=1, unseen_states=True)
    test, train = (
        {state.objects for row in read_rows(part) for state in (row.before, row.acted)}
        for part in parts
    )
    assert not test & train
    assert (counts.seen_inputs, counts.seen_tick_inputs) == (0, 0)
    assert counts.dropped > 0


def test_the_game_of_the_worked_examples_is_never_tested(crawled, parts, tmp_path):
    rows = load(crawled)[:3]
    examples = [row | {"game": "dishwasher"} for row in rows]
    split(save(tmp_path / "rows.jsonl", rows + examples), parts)
    assert (load(parts[0]), load(parts[1])) == (rows, examples)
    with pytest.raises(NextstateError, match=r"no rows to test on\. dishwasher"):
        split(save(tmp_path / "rows.jsonl", examples), parts)
    with pytest.raises(NextstateError, match=r"no rows to test on\.$"):
        split(save(tmp_path / "rows.jsonl", []), parts)


def test_a_test_part_with_a_repeated_id_is_refused(crawled, parts, tmp_path):
    with pytest.raises(NextstateError, match=r"line 2: .*state_id 0 on line 1 too"):
        split(save(tmp_path / "rows.jsonl", load(crawled)[:1] * 2), parts)
    assert not any(part.exists() for part in parts)
