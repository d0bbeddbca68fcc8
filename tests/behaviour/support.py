"""Inputs in every state format, and ways to make results short and repeatable."""

import gzip
import json
import random
import re
import zlib
from hashlib import sha256
from pathlib import Path

from tests.behaviour.worlds import Courier, Lift, Packing, ToldLift

PARTLY = "py:worlds.py:partly"
GAMES = "--games", "boil-water,lit-lightbulb,mix-paint"
LOGS = {
    "facts": ("facts.jsonl",),
    "json": ("json.jsonl",),
    "unordered": ("unordered.jsonl", "--unordered", "bag,shelf"),
    "text": ("text.jsonl",),
    "chat": ("chat.jsonl",),
}
SOURCES = {"objects": ("builtin", *GAMES), **LOGS}
DATA = {name: ("--data", *source) for name, source in SOURCES.items()}
LIVE = {
    "facts": ("--world", "py:worlds.py:Courier"),
    "json": ("--world", "py:worlds.py:Lift"),
    "unordered": ("--world", "py:worlds.py:Packing", "--unordered", "bag,shelf"),
    "text": ("--world", "py:worlds.py:ToldLift", "--shape", "text"),
}
WORLDS = {"objects": ("--games", "mix-paint,sunburn"), **LIVE}

PROSE = {"warnings", "errors", "explanation", "stopped", "notes", "setting"}
"""Keys whose wording is free: only how many messages they hold is pinned."""
UNREPEATABLE = {"seconds", "cpu_seconds", "created", "reused_since", "bought"}


def episodes(world, count=12, steps=12):
    """Seeded play, as lists of (before, command, after). Most commands change something."""
    dice = random.Random(1)
    for variant in range(count):
        at, episode = world.start(variant), []
        while len(episode) < steps and not at.done:
            commands = world.commands(at)
            useful = [each for each in commands if world.step(at, each).state != at.state]
            command = dice.choice(dice.choice([commands, useful, useful[-1:]]))
            episode.append((at, command, at := world.step(at, command)))
        yield episode


def log(world, text=False):
    key, field = ("observation", "observation") if text else ("state", "state")
    return [
        {
            "episode": number,
            "task": episode[0][0].task_text or None,
            key: getattr(before, field),
            "action": command,
            f"next_{key}": getattr(after, field),
            "reward": after.reward,
            "done": after.done,
        }
        for number, episode in enumerate(episodes(world))
        for before, command, after in episode
    ]


def chat(episode):
    messages = [{"role": "user", "content": episode[0][0].task_text}]
    for number, (_, command, after) in enumerate(episode):
        function = {"name": command, "arguments": '{"lift": 1}'}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": after.observation})
    return {"messages": messages}


def logs():
    return {
        "facts": log(Courier()),
        "json": log(Lift()),
        "unordered": log(Packing()),
        "text": log(ToldLift(), text=True),
        "chat": [chat(episode) for episode in episodes(ToldLift())],
    }


def write_lines(path, lines):
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")


def read_lines(path):
    content = Path(path).read_bytes()
    if str(path).endswith(".gz"):
        content = gzip.decompress(content)
    return [json.loads(line) for line in content.splitlines()]


def digest(values):
    """How many there are, and a hash of them."""
    values = list(values)
    return f"{len(values)} x {sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]}"


def sent(stub):
    """Every request's messages, in any order."""
    bodies = (request.body for request in stub.requests)
    return digest(sorted(json.dumps(body["messages"], sort_keys=True) for body in bodies))


def settings(folder):
    return json.loads(Path(folder, "manifest.json").read_text(encoding="utf-8"))["settings"]


def patchy(answers):
    """A model that, by a hash of the prompt, is right, right in prose, idle or unreadable."""

    def reply(prompt):
        right = answers.get(prompt, "{}")
        wordy = f"<think>Hm.</think>Here it is:\n```json\n{right}\n```"
        replies = right, right, right, right, wordy, "{}", "{}", "I cannot say."
        return replies[zlib.crc32(prompt.encode()) % len(replies)]

    return reply


def figures(condition):
    """One condition of a run, on one line."""
    parts = [f"{condition['rows']} rows"]
    for verdict in ("strict", "paper"):
        if found := condition[verdict]:
            shares = (
                f"{found[kind]['correct']}/{found[kind]['n']}" for kind in ("dynamic", "static")
            )
            parts.append(f"{verdict} dynamic {next(shares)} static {next(shares)}")
    parts += [f"{condition[key]} {key}" for key in ("unreadable", "misordered") if condition[key]]
    return ", ".join(parts)


def by_condition(summary):
    return {f"{each['task']}/{each['answer']}": figures(each) for each in summary["conditions"]}


def repeatable(value):
    """Without wording, times, ports, this test's folder, and the last digits of floats."""
    match value:
        case dict():
            return {str(key): _under(key, item) for key, item in value.items()}
        case list() | tuple():
            return [repeatable(item) for item in value]
        case float():
            return float(f"{round(value, 10):.6g}") + 0.0
        case str():
            return re.sub(r"127\.0\.0\.1:\d+", "STUB", value.replace(f"{Path.cwd()}/", ""))
    return value


def _under(key, value):
    if key in UNREPEATABLE:
        return "varies"
    if key in PROSE and isinstance(value, list | str):
        return f"{len(value) if isinstance(value, list) else int(bool(value))} message(s)"
    return repeatable(value)
