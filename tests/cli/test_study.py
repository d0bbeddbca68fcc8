import shutil
from itertools import product

from nextstate.core.rules import Rules
from nextstate.data.rules import write_rules
from tests.models.stub import Stub
from tests.samples import rows_file


def cells(document):
    return sorted((c["task"], c["answer"], c["rules"]) for c in document["conditions"])


def grid(*sources):
    states = product(("full", "action", "tick"), ("state", "diff"), sources)
    return sorted([*states, *product(["score"], ["diff"], sources)])


def test_the_official_data_gets_the_papers_grid_and_a_report(shared, cli, tmp_path):
    result = cli("study", "oracle", "--data", shared / "bytesized32-sp", "--limit", 4, "--json")
    study = result.json
    assert cells(study) == grid("human", "llm", "none")
    assert study["note"] is None
    for condition in study["conditions"]:
        assert [part["correct"] for part in condition["strict"].values()] == [2, 2]
    assert study["report"] == f"{study['folder']}/report.html"
    assert "oracle" in (tmp_path / study["report"]).read_text()


def test_data_without_the_authors_rules_uses_ours_and_says_so(cli, tmp_path):
    result = cli("study", "copy", "--data", rows_file(tmp_path), "--out", "study")
    assert result.status == 0
    assert "uses --rules builtin,none" in result.err
    assert result.out.endswith("Report: study/report.html\n")
    assert cells(cli("score", "study", "--json").json) == grid("builtin", "none")


def test_only_the_rules_that_exist_are_used(cli, tmp_path):
    rows = rows_file(tmp_path)
    rows.write_text(rows.read_text().replace("mix-paint", "my-game"))
    asked = ("study", "openai:any", "--dry-run", "--json", "--data")
    result = cli(*asked, rows)
    assert "no built-in rules for my-game, so the study uses --rules none." in result.err
    assert result.json["prompts"] == 7 * 16

    rules = dict.fromkeys(["boil-water", "my-game"], Rules("a", "b", "c"))
    write_rules(tmp_path / "copy/rules/human_written_rules", rules)
    shutil.copy(rows, tmp_path / "copy/test.jsonl")
    assert "llm rules, so the study uses --rules human,none." in cli(*asked, "copy").err
    named = cli(*asked, rows, "--rules", "copy/rules/human_written_rules")
    assert named.json["prompts"] == 7 * 16 and "uses --rules" not in named.err


def test_a_study_stopped_by_its_cap_resumes_and_pays_for_nothing_twice(cli, tmp_path):
    with Stub(lambda _: '{"modified": []}') as stub:
        command = ("study", "openai:any", "--base-url", stub.url, "--data", rows_file(tmp_path))
        command += ("--limit", 2, "--price", "1,0", "--out", "study", "--json")
        planned = cli(*command, "--dry-run").json["requests"]
        stopped = cli(*command, "--max-cost", 0.02)
        assert (stopped.status, stopped.json["report"]) == (3, None)
        assert 0 < len(stub.requests) < planned
        finished = cli(*command)
        assert finished.status == 0 and (tmp_path / "study/report.html").exists()
        assert len(stub.prompts) == len(set(stub.prompts)) == planned
