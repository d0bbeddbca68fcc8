from nextstate.bytesized32.games.registry import builtin_names, get_game
from tests.bytesized32.games.support import tea_file


def test_the_list_has_every_game(cli):
    listed = {game["name"]: game for game in cli("games", "--json").json["games"]}
    assert listed.keys() >= set(builtin_names())
    assert listed["boil-water"]["solution"] == get_game("boil-water").solve()
    assert "Bring some water to the boil." in cli("games").out


def test_one_games_rules_are_those_of_the_prompts(cli):
    rules = get_game("sunburn").rules
    assert all(part in cli("games", "sunburn").out for part in (rules.objects, rules.actions))
    assert cli("games", "sunburn", "--json").json["rules"]["scoring"] == rules.scoring


def test_the_check_exits_with_1_on_a_fault(cli, tmp_path):
    assert cli("games", "--check", "blood-type", "--variants", 2).status == 0
    path, _ = tea_file(tmp_path, "[KETTLE, CUP, LEAVES]", "[KETTLE, LEAVES]")
    failed = cli("games", "--check", path, "--variants", 2, "--json")
    assert failed.status == 1
    assert "Cup is not in" in failed.json["games"][0]["faults"][0]


def test_a_game_that_is_not_there_exits_with_2(cli):
    for name in ("boil", "missing.py"):
        ended = cli("games", name)
        assert (ended.status, ended.out) == (2, "")
        assert name in ended.err
