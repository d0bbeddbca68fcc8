"""No command lists a flag that it refuses, or accepts one that does nothing."""

import pytest
import typer

from nextstate.cli.app import build
from nextstate.cli.commands import COMMANDS

ROOT = typer.main.get_command(build())
REQUIRED = {
    "run": "",
    "study": "",
    "probe": "--games mix-paint",
    "rollout": "",
    "plan": "",
    "play": "mix-paint --simulator",
    "write": "--data builtin --out sim.py",
    "transfer": "--world mcp:server.json --agents py:json:dumps",
    "serve": "--data calls.jsonl",
    "rules generate": "--out rules",
}
"""What each command that takes a simulator needs before its name."""
LOCAL = {"--threads", "--device", "--ray"}
REMOTE = {
    "--base-url", "--reasoning-effort", "--max-cost", "--price", "--requests-per-minute",
    "--tokens-per-minute", "--timeout", "--batch", "--allow-mixed",
}  # fmt: skip
ANY_MODEL = {"--temperature", "--max-tokens", "--param", "--no-cache", "--concurrency"}
PROMPTS = {
    "--template", "--examples", "--shots", "--history", "--reason", "--votes", "--phases",
    "--method",
}  # fmt: skip
REFUSED = {
    "rollout": {"--batch", "--ray"},
    "plan": {"--batch", "--ray"},
    "play": {"--batch", "--ray"},
    "transfer": {"--batch", "--ray"},
    "serve": {"--batch", "--ray"},
    "write": PROMPTS - {"--shots"} | {"--fallback"},
    "rules generate": PROMPTS | {"--fallback"},
}


def flags_of(path):
    command = ROOT
    for word in path.split():
        command = command.commands[word]
    return {flag.opts[0]: flag for flag in command.params if flag.opts[0].startswith("--")}


def words(flag):
    if flag.is_flag:
        return [flag.opts[0]]
    return [flag.opts[0], "a=1" if flag.name == "param" else "2"]


def assert_refused(result, flag, reason):
    assert (result.status, flag in result.err, reason in result.err) == (2, True, True), result.err


@pytest.mark.parametrize("path", COMMANDS)
def test_help_explains_every_flag_that_is_taken_and_lists_no_other(cli, path):
    flags = flags_of(path)
    assert all(flag.help.endswith(".") for flag in flags.values())
    hidden = {name for name, flag in flags.items() if flag.hidden}
    assert hidden == REFUSED.get(path, set())
    for name in hidden:
        start = *path.split(), *REQUIRED[path].split(), "openai:m"
        assert_refused(cli(*start, *words(flags[name])), name, f"Leave out {name}")


@pytest.mark.slow
@pytest.mark.parametrize("path", REQUIRED)
@pytest.mark.parametrize(
    ("simulator", "useless"),
    [
        ("copy", LOCAL | REMOTE | ANY_MODEL | PROMPTS | {"--fallback"}),
        ("py:json:dumps", LOCAL | REMOTE | ANY_MODEL - {"--concurrency"} | PROMPTS),
        ("hf:m", REMOTE | {"--fallback"}),
        ("openai:m", LOCAL | {"--fallback"}),
    ],
)
def test_a_flag_for_another_kind_of_simulator_is_refused(cli, sandbox, path, simulator, useless):
    if path in ("write", "rules generate") and simulator in ("copy", "py:json:dumps"):
        useless = set()
    if path in ("rollout", "plan", "transfer"):  # There it is the number of episodes at a time.
        useless = useless - {"--concurrency"}
    flags = flags_of(path)
    for name in sorted(useless - REFUSED.get(path, set())):
        result = cli(*path.split(), *REQUIRED[path].split(), simulator, *words(flags[name]))
        assert_refused(result, name, f"{simulator} is not one")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run copy --seed 1", "--seed goes with --limit"),
        ("run openai:m --batch --tokens-per-minute 5", "does not go with --batch"),
        ("run openai:m --batch --concurrency 5", "--concurrency does not go with --batch"),
        ("report runs --details --json", "--details does not go with --json"),
        ("compare a b --flips 3 --json", "--flips does not go with --json"),
        ("rollout copy --limit 1", "--limit goes with --data"),
        ("rollout copy --data log.jsonl --policy random", "--policy does not go with --data"),
        ("plan copy --world gym:Taxi-v4 --games cooking", "--world does not go with --games"),
        ("play cooking --temperature 1", "--temperature goes with --simulator"),
        ("play cooking --answer state", "--answer goes with --simulator"),
        ("learn --data builtin --variants 2 --out r.json", "--variants does not go with --data"),
        ("data crawl --steps 5 --out rows.jsonl", "--steps goes with --walks"),
        ("data crawl --seed 5 --out rows.jsonl", "--seed goes with --walks"),
        ("data crawl --ray auto --workers 2 --out rows.jsonl", "--ray does not go with --workers"),
        ("games cooking --check --world gym:Taxi-v4", "--world does not go with GAME"),
        ("games --variants 2", "--variants goes with --check"),
        ("compare a b --a full --b tick --task full", "leave out --task"),
    ],
)
def test_a_flag_that_others_make_useless_is_refused(cli, line, message):
    result = cli(*line.split())
    assert (result.status, message in result.err) == (2, True), result.err
