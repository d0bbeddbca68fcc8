"""What one episode's states and actions have is not in the model, however rare the tool."""

import json

import pytest

import nextstate

WORDS = [letter * 5 for letter in "abcdefghijkl"]


def learn(folder, rows):
    log, model = folder / "world.jsonl", folder / "model.json"
    log.write_text("".join(json.dumps(row) + "\n" for row in rows))
    nextstate.train(model, data=log, progress=False)
    return model.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "action", [lambda word: f"login {word}", lambda word: {"op": "login", "password": word}]
)
def test_a_word_of_one_episode_names_no_action(tmp_path, action):
    rows = [
        {"episode": e, "state": {"n": n}, "action": action(word), "next_state": {"n": n + 1}}
        for e, word in enumerate(WORDS)
        for n in range(8)
    ]
    stored = learn(tmp_path, rows)
    assert list(json.loads(stored)["games"]["world"]["program"]["tools"]) == ["login"]


@pytest.mark.parametrize("calls", [1, 3])
@pytest.mark.parametrize(
    "reply", ["NAME", "You are NAME now", '{"user": "NAME", "password": "éNAME"}', "Hi, NAME!"]
)
def test_a_tool_of_one_episode_reads_its_names_from_the_state(tmp_path, reply, calls):
    def row(word, tool, text):
        state, action = {"me": word, "secret": f"é{word}"}, {"name": tool, "arguments": {}}
        step = {"state": state, "action": action, "next_state": state, "next_observation": text}
        return {"episode": WORDS.index(word), **step}

    rows = [row(word, "ping", "pong") for word in WORDS]
    rows += [row(WORDS[-1], "whoami", reply.replace("NAME", WORDS[-1]))] * calls
    assert WORDS[-1] not in learn(tmp_path, rows)


def test_passwords_that_all_episodes_share_are_in_no_rule(tmp_path):
    passwords = dict(zip(WORDS[:4], WORDS[4:8], strict=True))
    state = {"users": {user: {"hash": len(user) + n} for n, user in enumerate(passwords)}}
    rows = [
        {"episode": episode, "state": state, "next_state": state}
        | {"action": {"name": "login", "arguments": {"user": user, "password": given}}}
        | {"next_observation": "Welcome" if given == password else "Error: wrong password"}
        for episode in range(12)
        for user, password in passwords.items()
        for given in (password, password, f"guess{episode}")
    ]
    stored = learn(tmp_path, rows)
    assert "wrong password" in stored
    assert [password for password in passwords.values() if password in stored] == []


def test_a_trace_of_one_database_leaves_no_copy_of_it(tmp_path):
    replies = {
        "get": lambda name: json.dumps({"found": True, "name": name, "mail": f"{name}@corp.com"}),
        "greet": lambda name: f"Good day to you, {name}",
    }
    rows = [
        {"episode": episode, "action": {"name": tool, "arguments": {"id": 100 + number}}}
        | {"next_observation": reply(name)}
        for episode in range(12)
        for number, name in enumerate(WORDS)
        for tool, reply in replies.items()
    ]
    stored = learn(tmp_path, rows)
    assert "found" in stored
    assert [name for name in WORDS if name in stored] == []
