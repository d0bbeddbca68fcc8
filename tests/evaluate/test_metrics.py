"""A metric is one entry in one table. These tests add some to a copy of the package."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nextstate

ADDED = """METRICS = (
    Metric(name="length", label="answer length", meaning="characters", kind="number",
           compute=lambda answer: len(answer.reply.text)),
    Metric(name="near", label="near", meaning="one error at most", kind="verdict",
           compute=lambda answer: len(answer.differences) <= 1),
"""


@pytest.mark.slow
def test_a_new_metric_is_stored_and_shown_everywhere(tmp_path):
    package = shutil.copytree(Path(nextstate.__file__).parent, tmp_path / "src/nextstate")
    table = package / "evaluate/metrics.py"
    table.write_text(table.read_text("utf-8").replace("METRICS = (\n", ADDED), "utf-8")

    def command(*arguments):
        return subprocess.check_output(
            [sys.executable, "-m", "nextstate", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(package.parent), "COLUMNS": "200"},
            encoding="utf-8",
        )

    run = "run", "copy", "--games", "boil-water", "--limit", "6", "--out", "run"
    assert {"answer length", "right (near)"} <= set(map(str.strip, command(*run).split("  ")))
    answers = list(map(json.loads, (tmp_path / "run/answers.jsonl").read_text().splitlines()))
    assert all(line["length"] == len(line["response"]) for line in answers)
    assert all(line["near"] == line["copy_near"] for line in answers)
    length = answers[0]["length"]
    [figures] = json.loads(command(*run, "--json"))["conditions"]
    assert figures["length"] == {"dynamic": length, "static": length}
    assert figures["near"] == figures["copy"]["near"]

    nextstate.run("copy", games="boil-water", limit=6, out=tmp_path / "older", progress=False)
    assert "length" not in command("report", "older")
    with pytest.raises(subprocess.CalledProcessError, match="exit status 2"):
        command("report", "older", "--verdict", "near")

    command("report", "run", "--out", "report.csv")
    lines = list(csv.DictReader((tmp_path / "report.csv").read_text("utf-8").splitlines()))
    assert [float(line["value"]) for line in lines if line["measure"] == "length"] == [length] * 2
    assert any(line["verdict"] == "near" for line in lines)
    command("report", "run", "--verdict", "near", "--out", "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "dynamic answer length" in page
    assert "verdict near" in page
