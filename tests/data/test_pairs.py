import pytest

from nextstate.bytesized32.games.registry import get_game
from nextstate.core.tasks import TASKS
from nextstate.simulators.llm.prompts import Prompter
from tests.data.support import load, save
from tests.samples import read_rows


def test_a_pair_is_the_prompt_of_a_run(cli, crawled, tmp_path):
    done = cli("data", "export", crawled, "--limit", 6, "--out", "pairs.jsonl", "--json")
    pairs = load(tmp_path / "pairs.jsonl")
    assert done.json["pairs"] == len(pairs) == 6
    assert sum(pair["dynamic"] for pair in pairs) == 3
    rows = {(row.game, row.state_id): row for row in read_rows(crawled)}
    for pair in pairs:
        row = rows[pair["game"], pair["state_id"]]
        query = row.query("full", "diff", get_game(row.game).rules)
        assert pair["prompt"] == Prompter().prompt(query).text
    assert "test rows" not in done.err


@pytest.mark.parametrize("form", ["diff", "state"])
@pytest.mark.parametrize("task", TASKS)
def test_every_completion_is_judged_right(cli, crawled, tmp_path, task, form):
    setting = "--task", task, "--answer", form
    cli("data", "export", crawled, "--limit", 30, "--out", "pairs.jsonl", *setting)
    answers = [pair | {"response": pair["completion"]} for pair in load(tmp_path / "pairs.jsonl")]
    path = save(tmp_path / "answers.jsonl", answers)
    (judged,) = cli("score", path, "--data", crawled, "--json", *setting).json["conditions"]
    assert sum(part["correct"] for part in judged["strict"].values() if "correct" in part) == 30


def test_hugging_face_datasets_loads_both_forms(cli, crawled, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def loaded(name, *flags):
        cli("data", "export", crawled, "--limit", 3, "--task", "full,score", "--out", name, *flags)
        where = {"data_files": str(tmp_path / name), "cache_dir": str(tmp_path / "hf")}
        return datasets.load_dataset("json", split="train", **where)

    plain, chat = loaded("plain.jsonl"), loaded("chat.jsonl.gz", "--chat")
    assert plain.to_list() == load(tmp_path / "plain.jsonl")
    assert [row["messages"] for row in chat] == [
        [
            {"role": "user", "content": row["prompt"]},
            {"role": "assistant", "content": row["completion"]},
        ]
        for row in plain
    ]


def test_exporting_test_rows_gets_a_warning(cli):
    done = cli("data", "export", "builtin", "--games", "mix-paint", "--out", "pairs.jsonl")
    assert (done.status, "These are test rows" in done.out) == (0, True)


def test_a_game_without_rules_is_refused_unless_none_are_wanted(cli, crawled, tmp_path):
    path = save(tmp_path / "rows.jsonl", [load(crawled)[0] | {"game": "foreign"}])
    done = cli("data", "export", path, "--out", "pairs.jsonl")
    assert (done.status, "no built-in rules for foreign" in done.err) == (2, True)
    assert cli("data", "export", path, "--out", "pairs.jsonl", "--rules", "none").status == 0
