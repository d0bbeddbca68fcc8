import json

import pytest

from nextstate.models.remote import batch, retry
from nextstate.models.remote.endpoint import Endpoint


@pytest.fixture
def short_waits(monkeypatch):
    """The real policy, fifty times as fast."""
    for name in ("FIRST_WAIT", "LONGEST_WAIT", *(n for n in vars(retry) if "PATIENCE" in n)):
        monkeypatch.setattr(retry, name, getattr(retry, name) / 50)
    monkeypatch.setattr(batch, "FIRST_POLL", batch.FIRST_POLL / 50)


@pytest.fixture
def as_maker(monkeypatch):
    """Lets the loopback server pass for OpenAI's or Anthropic's own."""
    make = Endpoint.__init__

    def make_as_makers(endpoint, *arguments):
        make(endpoint, *arguments)
        endpoint.is_official = True

    monkeypatch.setattr(Endpoint, "__init__", make_as_makers)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "a key for the stub")


@pytest.fixture
def run_log(cli, tmp_path):
    """Runs a model on a log in which nothing changes, so that `{}` is always right."""

    def run(stub, *flags, rows=6, spec="openai:m", command="run"):
        steps = (
            {"episode": n, "state": {"n": n}, "action": "wait", "next_state": {"n": n}}
            for n in range(rows)
        )
        (tmp_path / "log.jsonl").write_text("".join(json.dumps(step) + "\n" for step in steps))
        return cli(command, spec, "--base-url", stub.url, "--data", "log.jsonl", "--json", *flags)

    return run
