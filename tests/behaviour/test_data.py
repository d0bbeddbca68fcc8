import pytest

from tests.behaviour.support import LIVE, LOGS, SOURCES, digest, read_lines

CRAWL = "data", "crawl", "--games", "bird-life-cycle,volume", "--variants", 2, "--walks", 2


@pytest.fixture
def source(form, ask):
    """A file in the test's format, with its flags."""
    if form in LOGS:
        return LOGS[form]
    ask(*CRAWL, "--only-walks", "--out", "objects.jsonl")
    return ("objects.jsonl",)


def test_crawl(ask, pinned):
    summary = ask(*CRAWL, "--steps", 5, "--seed", 4, "--out", "rows.jsonl.gz")
    rows = read_lines("rows.jsonl.gz")
    verified = ask("data", "verify", "rows.jsonl.gz")
    pinned(summary=summary, rows=digest(rows), keys=sorted(rows[0]), verified=verified)


@pytest.mark.parametrize("form", LIVE)
def test_record(form, ask, pinned):
    results = {}
    for policy in ("mixed", "solver", "random"):
        flags = "--episodes", 3, "--steps", 6, "--policy", policy, "--out", f"{policy}.jsonl"
        summary = ask("data", "record", *LIVE[form], *flags)
        lines = read_lines(f"{policy}.jsonl")
        results[policy] = ["; ".join(line["action"] for line in lines), digest(lines)]
    pinned(**results, summary=summary, keys=sorted(lines[0]))


@pytest.mark.parametrize("form", SOURCES)
def test_stats(source, ask, pinned):
    pinned(summary=ask("data", "stats", *source))


@pytest.mark.parametrize("form", SOURCES)
def test_split_and_overlap(source, ask, pinned):
    results = {}
    for name, flags in {"plain": ["--seed", 2], "disjoint": ["--disjoint"]}.items():
        summary = ask("data", "split", *source, *flags, "--out", name)
        parts = f"{name}/train.jsonl", f"{name}/test.jsonl"
        results[name] = {
            "summary": summary,
            "parts": [digest(read_lines(part)) for part in parts],
            "overlap": ask("data", "overlap", *parts, *source[1:]),
        }
    pinned(**results)


@pytest.mark.parametrize("form", SOURCES)
def test_export(form, ask, pinned):
    choices = {
        "plain": ["--limit", 10],
        "states": ["--limit", 10, "--seed", 1, "--task", "action", "--answer", "state"],
        "chat": ["--limit", 40, "--chat", "--unique", "--template", "compact"],
    }
    results = {}
    for name, flags in choices.items():
        summary = ask("data", "export", *SOURCES[form], *flags, "--out", "pairs.jsonl")
        pairs = read_lines("pairs.jsonl")
        results[name] = {
            key: digest(pair[key] for pair in pairs) for key in ("prompt", "completion", "truth")
        }
    pinned(**results, summary=summary, keys=sorted(pairs[0]))
