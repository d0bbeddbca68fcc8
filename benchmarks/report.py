"""How quickly the HTML report of the whole grid is written, opened and filtered.

    python benchmarks/report.py --data official --folder runs/report-benchmark
    python benchmarks/report.py --episodes

The run is of a simulator with planted errors, and is kept in the folder for next time. Writing is
compared with judging the same answers again, and opening with a report of one condition.
With `--episodes`, the report is of `copy` on a log of two ever longer episodes of text.
"""

import argparse
import json
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from statistics import median
from tempfile import TemporaryDirectory

from planted import Planted
from playwright.sync_api import sync_playwright

import nextstate

SETTLED = """async () => {
  const list = document.getElementById("list");
  while (list.ariaBusy !== "false")
    await new Promise((done) => new MutationObserver(done).observe(list, { attributes: true }));
  await new Promise(requestAnimationFrame);
}"""
CHOOSE = """async ([name, place]) => {
  const select = document.querySelector(`#answers [name=${name}]`);
  const before = location.hash;
  select.selectedIndex = place;
  select.dispatchEvent(new Event("change", { bubbles: true }));
  if (location.hash !== before) await new Promise((done) => addEventListener("hashchange", done));
}"""


def cpu_of(*arguments):
    """The CPU seconds of a command."""
    before = getrusage(RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "nextstate", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    after = getrusage(RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def in_browser(browser, path):
    """The page's CPU milliseconds to its first answers, and for each of some changes of filter."""
    page = browser.new_page(offline=True)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")

    def settled():
        page.evaluate(SETTLED)
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(m["value"] for m in metrics if m["name"] == "ProcessTime")

    page.goto(path.resolve().as_uri())
    times = [settled()]
    for name in ("condition", "game", "verb", "key", "verdict"):
        for place in (1, 2, 3, 0):
            page.evaluate(CHOOSE, [name, place])
            times.append(settled())
    page.close()
    return times[0], [after - before for before, after in pairwise(times)]


def long_episodes():
    """The baseline has as many rows in episodes of ten steps, so a ratio of 1 is linear growth."""

    def writing(episodes):
        with TemporaryDirectory() as place:
            log, out = Path(place, "log.jsonl"), Path(place, "run")
            rows = (
                {"episode": episode, "action": f"go {n}", "next_observation": f"room {n} " * 15}
                for n, episode in enumerate(episodes)
            )
            log.write_text("".join(json.dumps(row) + "\n" for row in rows))
            cpu_of("run", "copy", "--data", log, "--out", out)
            return cpu_of("report", out, "--out", out / "report.html")

    for steps in 300, 1000, 3000, 10_000:
        rows = range(2 * steps)
        baseline = writing(n // 10 for n in rows)
        for order, episodes in (
            ("one after the other", (n // steps for n in rows)),
            ("taking turns", (n % 2 for n in rows)),
        ):
            seconds = writing(episodes)
            ratio = f"{seconds / baseline:.1f} times short episodes"
            print(f"2 x {steps:,} steps, {order}: {seconds:.1f} CPU s, {ratio}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="official")
    parser.add_argument("--folder", type=Path, default=Path("runs/report-benchmark"))
    parser.add_argument("--episodes", action="store_true")
    given = parser.parse_args()
    if given.episodes:
        long_episodes()
        return
    states, progress = given.folder / "states", given.folder / "progress"
    grid = {"data": given.data, "rules": "human,llm,none"}
    nextstate.run(Planted(), task="full,action,tick", answer="state,diff", out=states, **grid)
    nextstate.run(Planted(), task="score", out=progress, **grid)
    files = [folder / "answers.jsonl" for folder in (states, progress)]
    answers = sum(path.read_bytes().count(b"\n") for path in files)
    stored = sum(path.stat().st_size for path in files)

    whole, small = given.folder / "whole.html", given.folder / "small.html"
    writing = cpu_of("report", given.folder, "--out", whole)
    size = whole.stat().st_size
    print(f"{answers:,} answers, {stored / 1e6:.0f} MB stored")
    print(f"page: {size / 1e6:.1f} MB, {size / stored:.1%} of that", flush=True)
    judging = cpu_of("score", states) + cpu_of("score", progress)
    print(f"writing: {writing:.1f} CPU s, {writing / judging:.2f} of judging the answers again")
    print(f"terminal report: {cpu_of('report', given.folder):.1f} CPU s", flush=True)

    cpu_of("report", states, "--task=full", "--answer=diff", "--rules=none", "--out", small)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
        )
        baseline = median(in_browser(browser, small)[0] for _ in range(3))
        visits = [in_browser(browser, whole) for _ in range(3)]
    opened = median(first for first, _ in visits)
    waits = [wait for _, each in visits for wait in each]
    print(f"opening: {opened:.0f} CPU ms, {opened / baseline:.1f} times a report of one condition")
    print(f"a filter: median {median(waits):.0f} CPU ms, slowest {max(waits):.0f}")


if __name__ == "__main__":
    main()
