"""The demo's commands. Its language model gets one row, to save time."""

import json
import runpy
from pathlib import Path

import pytest

import nextstate

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


def test_the_demo_learns_the_shop_and_its_scores_carry_over(cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    demo = runpy.run_path(str(ROOT / "scripts/demo.py"))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    folder = tmp_path / demo["FOLDER"].relative_to(ROOT)
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    for command in demo["COMMANDS"].strip().splitlines():
        finished = cli(*command.split(), *(["--limit", "1"] if "hf:" in command else []))
        assert finished.status == 0, f"nextstate {command}\n{finished.err}"
        if command.startswith("transfer"):
            agents = json.loads(cli(*command.split(), "--json").out)["agents"]
    scores = [(agent["real"], agent["simulated"], agent["false_successes"]) for agent in agents]
    assert scores == [(12, 12, 0), (9, 9, 0), (5, 5, 0)]
    assert nextstate.run("learned:shop.json", data="test.jsonl", min=0.95).passed()
    page = Path("report.html").read_text("utf-8")
    assert all(text in page for text in ("SmolLM2", "reckless", "bird-life-cycle"))
