"""`probe`, and twins in other commands."""

import json
import re
from pathlib import Path

import pytest

import nextstate
from nextstate.bytesized32.games.registry import builtin_names
from nextstate.bytesized32.rule_writing.source import game_source
from nextstate.envs.registry import open_world
from tests.models.stub import Stub

pytestmark = pytest.mark.slow

BOIL = "--games", "boil-water"
OWN = """
from nextstate.engine import *

GAIN = law("gain", 1, 3, "What a push adds.")
DIAL = Kind("Dial", "Has a level.", {"level": 0})

def layout(world, dice):
    world.begin("lab")
    world.add(DIAL, "dial", level=dice.choice(range(-30, 0), official=0))
    return "Raise the dial."

@verb("push", f"The level of the dial rises by {GAIN}.")
def push(world):
    world.one("Dial")["level"] += GAIN
    return "Click."

@goal("the level is above 5")
def score(world):
    return world.one("Dial")["level"] > 5

GAME = Game("dial", layout, [DIAL], [push, *LOOKING], score, lambda world: ["push"] * 40)
"""


def dynamic(summary):
    return {twin.twin: twin.strict.dynamic.accuracy for twin in summary.twins}


def test_the_oracle_is_right_on_every_twin_of_every_game(cli):
    ended = cli("probe", "oracle", "--games", ",".join(builtin_names()), "--json").json
    assert [twin["twin"] for twin in ended["twins"]] == ["original", "renamed", "altered"]
    for twin in ended["twins"]:
        assert len(twin["strict"]["dynamic"]["by_game"]) == 32
        assert [kind["accuracy"] for kind in twin["strict"].values()] == [1, 1]
    assert ended["twins"][2]["original_laws"]["count"] == 0


def test_a_simulator_that_goes_by_memory_is_found_out(cli):
    """It knows the original game by heart, and ignores the rules."""
    game = open_world("boil-water").game

    def by_heart(query):
        known = query.state.objects[0].type == "World"
        return game.step(query.state, query.action).after if known else query.state

    summary = nextstate.probe(by_heart, games="boil-water")
    assert dynamic(summary) == {"original": 1, "renamed": 0, "altered": 0}
    _, renamed, altered = summary.twins
    assert altered.original_laws.count == altered.original_laws.n == altered.dynamic.n > 0
    assert (renamed.drop.value, altered.drop.value, summary.folder) == (1, 1, None)
    assert all(twin.drop.low < 1 == twin.drop.high for twin in (renamed, altered))


@pytest.mark.parametrize("twin", ["", "@renamed", "@altered"])
def test_a_learned_model_knows_only_the_twin_that_it_was_learned_on(cli, twin):
    nextstate.train("m.json", games=f"mix-paint{twin}", exclude="builtin", transitions=1000)
    scores = dynamic(nextstate.probe("learned:m.json", games="mix-paint"))
    assert scores.pop(twin[1:] or "original") > 0.9
    assert twin or max(scores.values()) <= 0.5


def test_a_model_is_shown_each_twins_own_rules_and_never_the_games_name(cli):
    with Stub(lambda prompt: "{}") as stub:
        model = "openai:any", "--base-url", stub.url, "--games", "boil-water@heating=5"
        planned = cli("probe", *model, "--limit", 4, "--dry-run", "--json").json
        assert (planned["requests"], Path("runs").exists()) == (12, False)
        first = cli("probe", *model, "--limit", 4, "--json").json
        assert cli("probe", *model, "--limit", 4, "--json").json == first
    kinds = [("Stove" in p, "5 times" in p, "DishWasher" in p) for p in stub.prompts]
    assert kinds == [(True, False, True)] * 4 + [(False,) * 3] * 4 + [(True,) * 3] * 4
    assert not any("boil-water" in prompt for prompt in stub.prompts)
    stored = nextstate.load_run(Path(first["folder"], "renamed"))
    assert {stored.prompt(record) for record in stored.records()} == set(stub.prompts[4:8])


def test_examples_of_the_same_world_follow_each_twin(cli):
    nextstate.crawl(games="boil-water", variants=2, out="train.jsonl", progress=False)
    with Stub(lambda prompt: "{}") as stub:
        model = "openai:any", "--base-url", stub.url, "--games", "boil-water@heating=0"
        assert "does not win" in cli("probe", *model).err
        model = *model[:-1], "boil-water@heating=5", "--examples", "train.jsonl", "--limit", 8
        assert cli("probe", *model, "--shots", 2, "--rules", "none").status == 0
    shown = [prompt.partition("# The step to simulate")[0] for prompt in stub.prompts]
    assert [text.count('"Stove"') >= 2 for text in shown] == [True] * 8 + [False] * 8 + [True] * 8
    texts = Path("train.jsonl").read_text(), "".join(shown[:8]), "".join(shown[16:])
    crawled, original, altered = (
        set(map(float, re.findall(r'"temperature": ?(\d+)', text))) for text in texts
    )
    assert original <= crawled
    assert max(altered) > max(crawled)


def test_one_cap_holds_for_all_twins_and_a_report_counts_the_cost_once(cli):
    with Stub(lambda prompt: "{}") as stub:
        model = "openai:any", "--base-url", stub.url, "--price", "10,0", "--limit", 6, *BOIL
        capped = cli("probe", *model, "--max-cost", 0.25, "--out", "p", "--json")
        assert (capped.status, 6 < len(stub.requests) < 18) == (3, True)
        assert capped.json["usage"]["cost"] <= 0.25
        assert "Unfinished" in cli("report", "p").out
        whole = cli("probe", *model, "--out", "p", "--json").json
    assert (len(stub.requests), whole["failed"]) == (18, 0)
    runs = cli("report", "p", "--json").json["runs"]
    assert sum(run["usage"]["cost"] for run in runs) == pytest.approx(whole["usage"]["cost"])
    for suffix, words in {"html": "Probe of openai:any", "csv": "altered,original_laws"}.items():
        nextstate.report("p", out=f"r.{suffix}")
        assert words in Path(f"r.{suffix}").read_text("utf-8")
    assert "static,altered,right" in Path("r.csv").read_text("utf-8")
    assert "other settings" in cli("probe", *model, "--out", "p", "--seed", 1).err


@pytest.mark.parametrize(
    ("log", "flags", "words"),
    [
        ("pddl-blocksworld", (), "on|clear|holding|stack|b1"),
        ("minigrid-doorkey", ("--unordered", "objects"), "agent|door|is_open|forward|yellow"),
        ("retail-tools", (), "user_id|orders|pending|address1"),
    ],
)
def test_a_log_has_a_renamed_twin(cli, shared, log, flags, words):
    data = "--data", shared / f"worlds/{log}-test.jsonl.xz", "--limit", 20, *flags
    original, renamed = cli("probe", "copy", *data, "--out", "p", "--json").json["twins"]
    assert original["strict"] == renamed["strict"]
    rows = [list(nextstate.load_run(f"p/{twin}").rows) for twin in ("original", "renamed")]
    texts = [
        json.dumps([(r.before.state, r.action, r.before.task_text) for r in own]) for own in rows
    ]
    assert [bool(re.search(rf'["( ]({words})["(,)]', text)) for text in texts] == [True, False]
    assert [r.dynamic("action") for r in rows[0]] == [r.dynamic("action") for r in rows[1]]


def test_a_probe_says_what_makes_a_twin_weak(cli, shared):
    assert "also shows in the state" in cli("probe", "copy", "--games", "boil-water@boiling=60").out
    data = "--data", shared / "worlds/pddl-blocksworld-test.jsonl.xz", "--limit", 4, "--rules"
    Path("prose.txt").write_text("The fact on says what is on what.")
    assert (
        "ordinary words, which the renamed rules keep: on."
        in cli("probe", "copy", *data, "prose.txt").out
    )
    assert (
        "ordinary"
        not in cli("probe", "copy", *data, shared / "worlds/pddl/blocksworld/domain.pddl").out
    )


def test_an_export_of_a_renamed_twin_has_no_original_example(cli):
    nextstate.export("builtin", games="mix-paint@renamed", limit=2, out="pairs.jsonl")
    assert "isContainer" not in Path("pairs.jsonl").read_text()


def test_a_users_game_declares_laws_for_any_command(cli):
    Path("my@dial.py").write_text(OWN)
    assert dynamic(nextstate.probe("oracle", games="my@dial.py"))["altered"] == 1
    assert "rises by 4." in cli("games", "my@dial.py@gain=4").out
    assert "['level'] += 4" in game_source(open_world("my@dial.py@gain=4").game)
    plans = [
        cli("plan", "oracle", "--games", f"my@dial.py{twin}", "--variants", 2, "--json").json
        for twin in ("", "@gain=2", "@altered@renamed")
    ]
    assert [plan["by_episode"][0]["length"] for plan in plans] == [6, 3, 2]
    Path("mute.py").write_text(OWN.replace("{GAIN}", "1"))
    assert "'gain' changes nothing in the rules" in cli("games", "mute.py", "--check").out
    assert "Left out of the altered twin" in cli("probe", "copy", "--games", "mute.py").out


def test_rows_are_never_judged_beside_the_rules_of_another_twin(cli):
    twin = "--games", "boil-water@boiling=60"
    assert cli("data", "crawl", *twin, "--workers", 2, "--out", "twin.jsonl").status == 0
    assert cli("data", "verify", "twin.jsonl", *twin).status == 0
    assert cli("data", "crawl", *BOIL, "--out", "usual.jsonl").status == 0
    assert (
        "is not from boil-water@boiling=60"
        in cli("run", "copy", "--data", "usual.jsonl", *twin).err
    )
    with Stub(lambda prompt: "{}") as stub:
        model = "run", "openai:any", "--base-url", stub.url, "--limit", 2, "--data", "twin.jsonl"
        assert "does not follow" in cli(*model, "--dry-run").err
        assert "does not follow" in cli(*model).out
        assert "does not follow" not in cli(*model, *twin).out
        shots = "--examples", "usual.jsonl", "--shots", 1
        hotter = "--games", "boil-water@heating=5"
        assert "no examples for that twin" in cli(*model[:-2], *hotter, *shots).err
    assert (
        "does not follow"
        in cli("data", "export", "twin.jsonl", "--limit", 2, "--out", "p.jsonl").err
    )
    assert (
        "starts from the original's rows" in cli("probe", "copy", "--data", "twin.jsonl", *twin).err
    )
    assert '"steam" above 60' in stub.prompts[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run copy --games boil-water@boilng=60", "Did you mean 'boiling'?"),
        ("run copy --games boil-water@boiling=hot", "takes a whole number, not 'hot'"),
        ("run copy --games boil-water@boiling", "takes a whole number"),
        ("run copy --games boil-water@boiling=9000", "the solver does not win"),
        ("run copy --games boil-water@altered --rules human", "not those of boil-water@heating=2"),
        ("run copy --games boil-water,boil-water@renamed", "run them apart"),
        ("run copy --games boil@altered", "Unknown game 'boil'"),
        ("probe copy --games boil-water@renamed", "renames by itself"),
        ("probe copy --rules human", "builtin or none"),
    ],
)
def test_bad_twins_are_refused(cli, arguments, message):
    ended = cli(*arguments.split())
    assert (ended.status, message in ended.err) == (2, True), ended.err


def test_a_renamed_prompt_defines_the_words_that_lose_their_sense(cli):
    """Digging puts the soil "in the inventory", and the freezer works "if it is closed"."""
    for game, word, meaning in (
        ("plant-tree", "inventory", "agent"),
        ("make-ice-cubes", "closed", "isOpen"),
    ):
        twin = open_world(f"{game}@renamed")
        word, meaning = map(twin.game.renaming.name, (word, meaning))
        [row] = nextstate.load_rows("builtin", f"{game}@renamed", limit=1)
        definition = (
            rf"(The {word} is what the {meaning} directly|is {word} if its {meaning} is false)"
        )
        assert re.search(definition, twin.rules.objects)
        assert re.search(definition, row.query().prompt())


@pytest.mark.parametrize(("game", "word"), [("dishwasher", "clean"), ("use-bandage", "get")])
def test_the_worked_example_gives_no_renamed_word_away(cli, game, word):
    shown = cli("probe", "openai:any", "--games", game, "--limit", 1, "--show-prompt", "--json")
    assert "Example from another game" in shown.json["prompt"]
    assert not re.search(rf"(?i)\b{word}\b", shown.json["prompt"])


@pytest.mark.parametrize("game", ["forge-key", "bird-life-cycle", "inclined-plane"])
def test_a_simulator_that_misses_any_one_altered_law_loses_rows(game):
    values = open_world(f"{game}@altered").game.values
    assert len(values) == 2
    for law, value in values.items():
        known = open_world(f"{game}@{law}={str(value).lower()}").game
        summary = nextstate.probe(
            lambda query, known=known: (
                known.step(query.state, query.action).after
                if query.state.objects[0].type == "World"
                else query.state
            ),
            games=game,
        )
        assert dynamic(summary)["altered"] <= 0.75


@pytest.mark.parametrize("game", ["bird-life-cycle", "refrigerate-food"])
def test_a_game_in_which_time_always_changes_something_has_static_altered_rows(game):
    altered = nextstate.probe("copy", games=game).twins[2]
    assert (altered.dynamic.n, altered.static.n, altered.static.count) == (20, 20, 20)


def test_a_probe_that_an_earlier_release_stored_opens_with_its_own_rows():
    [found] = nextstate.report(Path(__file__).parents[1] / "stored" / "v1-probe").probes
    assert [twin.twin for twin in found.twins] == ["original", "renamed", "altered"]
    assert (found.failed, found.twins[2].dynamic.n, found.twins[2].static.n) == (0, 4, 0)


def test_a_flag_that_does_not_apply_is_refused_before_any_twin_is_built(monkeypatch):
    monkeypatch.setattr("nextstate.api.probe.rows_and_conditions", None)
    with pytest.raises(nextstate.NextstateError, match="--device is for hf: models"):
        nextstate.probe("copy", device="cuda")
