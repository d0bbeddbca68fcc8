"""Our games from their own start, with our own task text, against play of the original games."""

import json
import re
from collections import defaultdict

import pytest

from nextstate import Row
from nextstate.bytesized32.data.rows import read_wire_rows
from nextstate.bytesized32.games.registry import builtin_names, get_game
from tests.samples import differences


@pytest.fixture(scope="module")
def walks(shared):
    by_game = defaultdict(list)
    for _, wire, row in read_wire_rows(shared / "recorded" / "walks.jsonl.xz"):
        by_game[row.world].append((tuple(wire.history), Row.of(row)))
    return by_game


@pytest.mark.parametrize("name", builtin_names())
def test_each_walks_history_leads_from_variant_0_to_its_row(walks, name):
    game = get_game(name)
    reached = {(): game.start()}

    def after(history):
        if history not in reached:
            reached[history] = game.step(after(history[:-1]), history[-1]).after
        return reached[history]

    assert walks[name]
    for history, row in walks[name]:
        for recorded, ours in (
            (row.before, after(history)),
            (row.after, after((*history, row.action))),
        ):
            assert differences("full", recorded, ours) == [], (history, row.action)
            assert (ours.objects, ours.next_uuid) == (recorded.objects, recorded.next_uuid)


def test_the_authors_walkthroughs_win_where_theirs_do(shared):
    paths = json.loads((shared / "recorded" / "gold-paths.json").read_text())
    assert sorted(paths) == list(builtin_names())
    for name, path in paths.items():
        for key, wins in (("actions", path["wins"]), ("repaired_actions", True)):
            if key in path:
                game = get_game(name)
                state = game.start()
                for command in path[key]:
                    state = game.step(state, command).after
                assert state.progress.won == wins, name


@pytest.mark.parametrize("name", builtin_names())
def test_the_rules_cover_each_recorded_verb_and_changing_property(walks, name):
    game = get_game(name)
    verbs = re.findall(r"\w+", " ".join(re.findall(r"^- (.*?): ", game.rules.actions, re.M)))
    words = re.findall(r"\w+", f"{game.rules.objects} {game.rules.actions}")
    rows = [row for _, row in walks[name]]
    changes = (d for row in rows for d in differences("full", row.before, row.after))
    assert {change.key for change in changes if change.kind == "property"} <= set(words)
    assert {row.action.split()[0] for row in rows} <= set(verbs)
