import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextstate import Query
from nextstate.core.formats.objects.state import Object, State
from nextstate.models.base import Reply
from nextstate.util.errors import Unreadable
from tests.samples import differences

CUP = {"name": "cup", "uuid": 2, "type": "Cup", "properties": {"isOpen": True}, "contains": []}
SHUT = CUP | {"properties": {"isOpen": False}}
PLAYING = {"score": 0, "gameOver": False, "gameWon": False}
WON = {"score": 1, "gameOver": True, "gameWon": True}
QUERY = Query("full", "game", State((Object(**CUP | {"contains": ()}),), 3), "look")

EMPTY = {"modified": [], "removed": [], "score": {}}
NOTHING = json.dumps(EMPTY)
CLAIMS = [{"modified": [SHUT]}, {"removed": [2]}, {"score": WON}]
CHANGES = [*CLAIMS, *(EMPTY | claim for claim in CLAIMS)]
SHUTS = json.dumps(EMPTY | CLAIMS[0])
LEADS = ["", "Here it is: ", f"{NOTHING}\nNo, wait:\n", f"```json\n{NOTHING}\n```\nOr rather: "]


def changes(text, query=QUERY):
    """What a text is read to change, or None if it is unreadable."""
    try:
        return list(map(str, differences(query.task, query.read(Reply(text)), query.state)))
    except Unreadable:
        return None


def as_yaml(value, indent=""):
    if not (value and isinstance(value, dict | list)):
        return f" {json.dumps(value)}"
    if isinstance(value, list):
        return "".join(f"\n{indent}- {as_yaml(item, indent + '  ').lstrip()}" for item in value)
    return "".join(f"\n{indent}{key}:{as_yaml(v, indent + '  ')}" for key, v in value.items())


def as_xml(value):
    if isinstance(value, dict):
        return "".join(f"<{key}>{as_xml(item)}</{key}>" for key, item in value.items())
    return "".join(map(as_xml, value)) if isinstance(value, list) else str(value)


def rekeyed(change):
    return lambda answer: json.dumps({change(key): value for key, value in answer.items()})


def requoted(quote):
    return lambda answer: json.dumps(answer).replace('"', quote)


SPELLINGS = [
    json.dumps,
    repr,
    as_yaml,
    as_xml,
    lambda answer: json.dumps(answer, indent=2),
    lambda answer: json.dumps(json.dumps(answer)),
    lambda answer: json.dumps({"answer": json.dumps(answer)}),
    lambda answer: json.dumps({"answer": answer}),
    lambda answer: json.dumps({"answer": answer, "otherwise": EMPTY}),
    lambda answer: json.dumps([answer]),
    lambda answer: json.dumps([answer, EMPTY]),
    lambda answer: json.dumps(answer)[1:-1],
    lambda answer: json.dumps(answer).replace(": ", " = "),
    lambda answer: json.dumps(answer).replace(", ", " "),
    lambda answer: f"{json.dumps(answer)[:-1]}, {NOTHING[1:]}",
    lambda answer: "\n".join(json.dumps({key: value}) for key, value in answer.items()),
    lambda answer: "\n".join(f"{key} = {json.dumps(value)}" for key, value in answer.items()),
    *map(requoted, ["", "”", "`", "«", '""', '\\"', "&quot;"]),
    *map(rekeyed, [str.upper, str.title, lambda key: key[:-1], lambda key: key[0] + key[2:]]),
]


@pytest.mark.parametrize("lead", LEADS)
@pytest.mark.parametrize("answer", CHANGES, ids=str)
def test_no_respelling_of_a_change_is_read_as_no_change(lead, answer):
    for spell in SPELLINGS:
        for text in (spell(answer), f"\n```\n{spell(answer)}\n```"):
            assert changes(lead + text) != [], text


@pytest.mark.parametrize("lead", LEADS)
@pytest.mark.parametrize("claim", CLAIMS, ids=str)
def test_a_change_under_an_unknown_key_is_not_read_as_no_change(lead, claim):
    [(key, value)] = claim.items()
    for rest in (EMPTY, {other: [] for other in ("modified", "removed") if other != key}):
        assert changes(lead + json.dumps(rest | {"changes": value})) is None


@pytest.mark.parametrize("lead", LEADS)
@pytest.mark.parametrize("answer", CHANGES, ids=str)
def test_a_change_cut_at_either_end_is_not_read_as_no_change(lead, answer):
    text = json.dumps(answer)
    for end in range(1, len(text)):
        assert changes(lead + text[:end]) is None, text[:end]
    for start in range(1, len(text.removesuffix('": {}}').rstrip("]}"))):
        assert changes(lead + text[start:]) != [], text[start:]


@settings(max_examples=500)
@given(
    st.sampled_from(LEADS), st.sampled_from(CHANGES), st.sampled_from([json.dumps, repr]), st.data()
)
def test_a_damaged_change_is_not_read_as_no_change(lead, answer, spell, data):
    text = spell(answer).replace("[2]", "[2, 2]")  # So that losing a digit leaves the claim.
    at = data.draw(st.integers(0, len(text)))
    inserted = data.draw(st.sampled_from(["", *"{}[]()\"',:#\\\n x”", "//", "/*", "{}", "]}"]))
    damaged = text[:at] + inserted + text[at + data.draw(st.integers(0, 1)) :]
    assert changes(lead + damaged) != []


@pytest.mark.parametrize(
    "text",
    [
        '{"modified": []}, "added": [2]}',
        '{"modified": [], "removed": [], "score": {}, "gameOver": true}',
        '{"modified": [], "removed": [], "score": {"score": 0, "gameOvr": true}}',
        '{"removed": [2], "removed": [], "why": "\\u003a"}',
        '{"note": oops, "draft": {"modified": []}, "then": "the cup shuts"',
        '{"changes": "the cup shuts", "removed": []}',
        '{"removed": [2]} {"modified": []}',
        '{"modified": [{"name": cup}]} and {"removed": []}',
        f"{NOTHING} But the cup is now {json.dumps(SHUT)}.",
        f"{NOTHING} No: {json.dumps({'game_state': [SHUT, PLAYING]})}",
        f'{NOTHING} No: {{"deleted": [2]}}',
        f'{NOTHING} No: {{"modified": [...], "removed": [], "score": {{}}}}',
        f"{SHUTS}\nNo, nothing changes:\n```json\n{{}}\n```",
    ],
)
def test_an_answer_that_is_in_doubt_is_unreadable(text):
    assert changes(text) is None


@pytest.mark.parametrize(
    "frame",
    [
        '@ I kept {"isOpen": true}.',
        '@ I kept {"isOpen": true, ...} and {"temperature": 20 -> 30}.',
        f"@ Before, it was {json.dumps(CUP)}.",
        f"@\nScore: {json.dumps(PLAYING)}",
        '@ So {"removed": []} and {"score": {}}.',
        '@\n- "modified": the cup (uuid: 2)\n- "removed": [] as nothing goes\n- `score`: {}',
        "@\n**Modified:**\n- cup: it shuts\n\nRemoved: None\nScore: 0\nUnmodified: [1]",
        '@ That has the form {"modified": [...], "removed": [...], "score": {}}.',
        "@}",
        "[@]",
        "{@}",
        '{"reasoning": "It shuts.", "answer": @}',
        "<answer>@</answer>",
        '```json\n{"modified": [{"name": "cup"\n```\nI broke that. Again:\n```json\n@\n```',
        'Start with {"modified": [ and go on. The action "close cup": @',
        "modified:\n- name: cup\n  uuid: 2\nAs JSON, it's @ and that's all.",
        '{"modified": [], "removed": [2]} No: @',
    ],
)
def test_what_surrounds_a_good_answer_does_not_lose_it(frame):
    assert changes(frame.replace("@", SHUTS)) == changes(SHUTS) != []
    assert changes(frame.replace("@", NOTHING)) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("false", "False, // it's shut }\n"),
        ('"uuid"', "/* {'a': [ */ 'uuid' # the \"id\n"),
        ('"contains": []', "contains: (),"),
        ('"uuid": 2', '"uuid": 2, "uuid": 2'),
        ('"uuid": 2', "'uuid': 2, 'uuid': 2"),
        ('"score": {}', '"score": {}, "why": "True # </think> {\\ud83d", "sure": 0.9'),
        ('"score": {}', '"score": {}, "steps": [{"step": 1}], "unchanged": [0, 1]'),
    ],
)
def test_mixed_spellings_are_read(old, new):
    assert changes(SHUTS.replace(old, new)) == changes(SHUTS) != []


def test_a_progress_is_corrected_by_a_later_one_but_not_by_its_quotation():
    query = Query("score", "game", QUERY.state, "look", QUERY.state)
    draft = json.dumps(PLAYING)
    assert changes(f'{draft} So {{"score": 0}}.\nScore: 0\nA win gives score: 1', query) == []
    for spell in SPELLINGS:
        assert changes(f"{draft}\nNo:\n{spell(WON)}", query) != [], spell(WON)
