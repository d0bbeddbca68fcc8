"""`play` in a world of tools."""

import io

import nextstate
from tests.agents.till import Till, call, simulator


def played(lines, monkeypatch, capsys, **keywords):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    nextstate.play(**keywords)
    return capsys.readouterr().out


def test_only_the_typed_calls_are_made(monkeypatch, capsys):
    world = Till()
    lines = ['pay {"amount": 4, "note": "a  b"}', "/undo", "pa", "pay {", "count", "/restart"]
    lines.append('{"name": "pay", "arguments": {"amount": 10}}')
    out = played(lines, monkeypatch, capsys, world=world)
    assert world.calls == [
        call("pay", amount=4, note="a  b"),
        call("count"),
        call("pay", amount=10),
    ]
    for text in ("cannot be taken back", "unknown tool 'pa'", "must be an object", "the goal"):
        assert out.count(text) == 1


def test_a_simulated_call_can_be_taken_back(monkeypatch, capsys):
    world = Till()
    lines = ['pay {"amount": 4}', "/undo", "count"]
    out = played(lines, monkeypatch, capsys, world=world, simulator=simulator)
    assert "cash 4" in out
    assert "> count\ncash 0" in out
    assert world.calls == []
