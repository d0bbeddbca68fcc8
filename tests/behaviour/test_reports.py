import csv
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest

from tests.behaviour.support import DATA, PARTLY, SOURCES, WORLDS, digest, repeatable


@pytest.fixture
def runs(form, ask, model, teach):
    teach(*SOURCES[form], "--limit", 40)
    for name, simulator in {"copy": ["copy"], "partly": [PARTLY], "model": model}.items():
        ask("run", *simulator, *DATA[form], "--limit", 40, "--out", f"runs/{name}")
    return "runs"


@pytest.fixture
def episodes(form, ask):
    flags = *WORLDS[form], "--variants", 1 if form == "objects" else 6
    for name, simulator in {"copy": "copy", "partly": PARTLY, "oracle": "oracle"}.items():
        ask("rollout", simulator, *flags, "--horizon", 3, "--out", f"runs/rollout-{name}")
        ask("plan", simulator, *flags, "--budget", 200, "--out", f"runs/plan-{name}")
    return "runs"


def walk(value):
    """Every value in a document, nested ones too."""
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from walk(item)


def numbers(values):
    """A hash of the numbers among these, in any order."""
    return digest(sorted(repeatable(float(each)) for each in values if type(each) in (int, float)))


def sections(document):
    return {key: numbers(walk(value)) for key, value in document.items() if isinstance(value, list)}


def keys(document):
    return " ".join(
        sorted({key for each in walk(document) if isinstance(each, dict) for key in each})
    )


def estimate(found):
    """A share or a difference, with its interval and p-values."""
    names = "value", "low", "high", "p", "corrected_p"
    return found and repeatable([found[name] for name in names if name in found])


def ranking(found):
    places = {
        f"{place['rank']}. {place['simulator']}": [
            estimate(rate["over_rows"]) for rate in place["rates"].values()
        ]
        for place in found["places"]
    }
    return {"places": places, "leads": [estimate(lead) for lead in found["leads"]]}


def csv_tables(cli, folder):
    assert cli("report", folder, "--out", "report.csv").status == 0
    tables = defaultdict(list)
    for line in csv.DictReader(Path("report.csv").read_text(encoding="utf-8-sig").splitlines()):
        for cell in line.values():
            with suppress(ValueError):
                tables[line["table"]].append(float(cell))
    return {name: numbers(cells) for name, cells in tables.items() if cells}


@pytest.mark.parametrize("form", DATA)
def test_runs(form, runs, ask, cli, pinned):
    (pair,) = ask("compare", "runs/partly", "runs/model")["pairs"]
    differences = {
        f"{kind} {mean}": estimate(pair[kind][mean])
        for kind in ("dynamic", "static")
        for mean in ("over_rows", "mean_over_games")
    }
    compared, report = ask("compare", runs), ask("report", runs)
    pinned(
        pair=differences,
        rankings=[ranking(each) for each in compared["rankings"]],
        compared=sections(compared),
        report=sections(report),
        csv=csv_tables(cli, runs),
        keys=[keys(compared), keys(report)] if form == "objects" else None,
    )


@pytest.mark.parametrize("form", ["objects", "facts"])
def test_episodes(form, episodes, ask, cli, pinned):
    compared, report = ask("compare", episodes), ask("report", episodes)
    pinned(
        rankings=[ranking(each) for each in compared["rankings"]],
        compared=sections(compared),
        report=sections(report),
        csv=csv_tables(cli, episodes),
        keys=keys(report) if form == "facts" else None,
    )
